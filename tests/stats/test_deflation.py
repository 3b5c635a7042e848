import numpy as np
import pytest
from scipy.stats import kurtosis, skew

from seedproof import stats


@pytest.mark.parametrize(
    ("trials", "moments", "expected"),
    [
        (100, {"skew": -3, "kurtosis": 10}, 0.900397),
        (46, {"skew": -3, "kurtosis": 10}, 0.950502),
        (88, {}, 0.950491),
    ],
)
def test_deflated_sharpe_matches_bailey_and_lopez_de_prado_2014(trials, moments, expected):
    hurdle = stats.expected_best_sharpe(trials, (0.5 / 250) ** 0.5)
    deflated = stats.probabilistic_sharpe(2.5 / 250**0.5, 1250, hurdle=hurdle, **moments)
    assert deflated == pytest.approx(expected, abs=5e-7)


def test_expected_best_sharpe_matches_published_value():
    assert stats.expected_best_sharpe(100, (0.5 / 250) ** 0.5) == pytest.approx(0.113172, abs=5e-7)


def test_probabilistic_sharpe_matches_bailey_and_lopez_de_prado_2012():
    moments = {"skew": -2.448, "kurtosis": 10.164}
    assert stats.probabilistic_sharpe(0.458, 24) == pytest.approx(0.981675, abs=5e-7)
    assert stats.probabilistic_sharpe(0.458, 24, **moments) == pytest.approx(0.913361, abs=5e-7)
    assert stats.probabilistic_sharpe(0.458, 36, **moments) == pytest.approx(0.953505, abs=5e-7)
    months = stats.minimum_track_record(2 / 12**0.5, hurdle=1 / 12**0.5, skew=-0.72, kurtosis=5.78)
    assert months == pytest.approx(59.895, abs=5e-4)
    assert stats.minimum_track_record(0.1, hurdle=0.1) is None


def test_formulas_match_tables_of_lo_2002():
    errors = [stats.sharpe_standard_error(*case) for case in [(0.5, 12), (1.5, 60), (3, 60)]]
    assert errors == pytest.approx([0.306, 0.188, 0.303], abs=5e-4)
    factors = [stats.annualising_factor(rho ** np.arange(1, 12)) for rho in (0.2, 0, -0.2)]
    assert factors == pytest.approx([2.88, 3.46, 4.17], abs=5e-3)


def test_deflated_sharpe_uses_sample_moments():
    returns = 0.012 - np.random.default_rng(0).exponential(0.01, 500)
    result = stats.deflated_sharpe(returns, periods_per_year=252, trials=30, trial_sd=0.7)
    sharpe = float(stats.sharpe(returns, periods_per_year=1))
    moments = {"skew": skew(returns), "kurtosis": kurtosis(returns, fisher=False)}
    hurdle = stats.expected_best_sharpe(30, 0.7)
    assert (result.sharpe, result.hurdle) == pytest.approx((sharpe * 252**0.5, hurdle))
    assert result.deflated == pytest.approx(
        stats.probabilistic_sharpe(sharpe, 500, hurdle=hurdle / 252**0.5, **moments)
    )
    alone = stats.deflated_sharpe(returns, periods_per_year=252)
    assert alone.deflated == alone.probabilistic > result.deflated


def test_default_hurdle_matches_null_maximum():
    noise = np.random.default_rng(0).normal(size=(400, 50, 100))
    best = stats.sharpe(noise / 100, periods_per_year=12).max(axis=1).mean()
    hurdle = stats.deflated_sharpe(noise[0, 0], periods_per_year=12, trials=50).hurdle
    assert hurdle == pytest.approx(best, rel=0.04)


def test_deflated_sharpe_accepts_ruined_run():
    assert stats.deflated_sharpe(np.r_[-1, np.zeros(29)], periods_per_year=12).deflated < 0.5


@pytest.mark.parametrize(
    ("returns", "options", "message"),
    [
        (np.full(30, 0.1), {}, "do not vary"),
        (np.resize([1e-17, -3e-17, 0], 30), {}, "do not vary"),
        (np.arange(19), {}, "at least 20"),
        (np.arange(30), {"trials": 0}, "trials"),
        (np.arange(30), {"trial_sd": np.nan}, "trial_sd"),
    ],
)
def test_deflation_rejects_invalid_input(returns, options, message):
    with pytest.raises(ValueError, match=message):
        stats.deflated_sharpe(returns, periods_per_year=12, **options)
