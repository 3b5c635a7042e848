import numpy as np
import pytest
from scipy.stats import norm

from seedproof.stats.detection import (
    COOLDOWN_BARS,
    calibrate_threshold,
    compute_alarms,
    compute_detection_delays,
    compute_rolling_chow,
    estimate_delay_reduction,
    fit_hidden_markov_model,
)


def test_rolling_chow_matches_three_regressions():
    def rss(values):
        return np.linalg.lstsq(np.ones((len(values), 1)), values)[1].item()

    values = np.random.default_rng(0).standard_t(4, 150) + 3 * (np.arange(150) > 90)
    expected = np.zeros(150)
    for end in range(50, 151):
        window = values[end - 50 : end]
        apart = rss(window[:40]) + rss(window[40:])
        expected[end - 1] = (rss(window) - apart) / 1 / (apart / (40 + 10 - 2))
    np.testing.assert_allclose(
        compute_rolling_chow(values, 40, 10), expected, rtol=1e-8, atol=1e-10
    )
    assert not compute_rolling_chow(np.full(80, 0.1), 40, 10).any()


def test_alarms_respect_cooldown():
    scores = np.zeros(100)
    scores[[5, 6, 5 + COOLDOWN_BARS, 6 + COOLDOWN_BARS, 90]] = 1
    assert np.flatnonzero(compute_alarms(scores, 0.5)).tolist() == [5, 6 + COOLDOWN_BARS, 90]
    assert not compute_alarms(scores, 1.0).any()


@pytest.mark.parametrize("rate", [0.001, 0.01, 0.04])
def test_threshold_is_lowest_within_alarm_rate(rate):
    scores = np.random.default_rng(1).standard_normal(400)
    expected = min(level for level in scores if compute_alarms(scores, level).sum() <= rate * 400)
    assert calibrate_threshold(scores, rate) == expected


def test_delays_count_bars_since_break():
    scores = np.zeros(50)
    scores[[10, 23, 29, 30, 45]] = 1
    found = compute_detection_delays(scores, 0.5, [10, 20, 30, 40], horizon=5)
    np.testing.assert_array_equal(found, [1, 4, np.nan, 6])


def test_delay_reduction_interval_covers_true_value():
    rng = np.random.default_rng(2)
    covered = 0
    for _ in range(100):
        difficulty = rng.gamma(2, 2, 150)
        found = estimate_delay_reduction(*(rng.poisson(share * difficulty) for share in (0.63, 1)))
        covered += found.interval[0] < 0.37 < found.interval[1]
    assert 88 <= covered < 100
    assert estimate_delay_reduction([1, 2, 3], [4, 4, 4]).estimate == 0.5


def test_markov_odds_are_filtered_and_match_true_model():
    rng = np.random.default_rng(3)
    turbulent = np.cumsum(rng.random(2000) < 0.02) % 2
    returns = 0.01 * rng.standard_normal(2000) * (1 + turbulent)
    score = fit_hidden_markov_model(returns[:1500])
    chance, expected = 0.5, []
    for move in returns:
        prior = 0.02 + 0.96 * chance
        odds = prior * norm.pdf(move, 0, 0.02) / ((1 - prior) * norm.pdf(move, 0, 0.01))
        chance = odds / (1 + odds)
        expected.append(np.log(odds))
    assert np.corrcoef(score(returns), expected)[0, 1] > 0.98
    np.testing.assert_array_equal(score(returns[:1700]), score(returns)[:1700])


def test_markov_model_rejects_constant_prices():
    with pytest.raises(ValueError, match="cannot be fitted"):
        fit_hidden_markov_model(np.zeros(600))
