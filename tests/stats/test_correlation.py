import numpy as np
import pytest

from seedproof.stats.correlation import estimate_pooled_correlation


def test_interval_covers_with_correlated_assets():
    rng, dates = np.random.default_rng(0), np.repeat(np.arange(100), 8)
    covered = 0
    for _ in range(300):
        signal, noise = rng.standard_normal((2, 100))[:, dates] + rng.normal(0, 0.3, (2, 800))
        found = estimate_pooled_correlation(signal, 0.6 * signal + 0.8 * noise, dates)
        covered += found.interval[0] < 0.6 < found.interval[1]
    assert found.estimate == pytest.approx(np.corrcoef(signal, 0.6 * signal + 0.8 * noise)[0, 1])
    assert 0.91 < covered / 300 < 0.99


def test_correlation_rejects_degenerate_input():
    with pytest.raises(ValueError, match="hardly vary"):
        estimate_pooled_correlation(np.full(40, 0.001), np.arange(40), np.arange(40))
    with pytest.raises(ValueError, match="needs 20 dates"):
        estimate_pooled_correlation(np.arange(40), np.arange(40), np.arange(40) // 4)
