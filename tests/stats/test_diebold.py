import numpy as np
import pytest
from scipy.stats import ttest_1samp
from statsmodels.api import OLS

from seedproof import stats

D = np.array([0.5, -0.2, 0.9, 1.1, -0.4, 0.3, 0.8, -0.1, 0.6, 1.3, -0.7, 0.2])


@pytest.mark.parametrize(("lags", "expected"), [(0, (1.997203, 0.071144)), (2, (3.22406, 0.0081))])
def test_statistic_matches_r_formula(lags, expected):
    result = stats.diebold_mariano(D, lags)
    assert (result.statistic, result.p_value) == pytest.approx(expected, abs=5e-7)


@pytest.mark.parametrize(
    ("statistic", "periods", "p_value"), [(1.9078, 100, 0.05932), (-0.14392, 20, 0.8871)]
)
def test_p_values_match_r_on_wwwusage(statistic, periods, p_value):
    """R's forecast errors need its model fits, so this is a series with the same statistic."""
    noise = np.resize([1.0, -1.0], periods)
    result = stats.diebold_mariano(noise + statistic / (periods - 1) ** 0.5, lags=0)
    assert result.statistic == pytest.approx(statistic)
    assert result.p_value == pytest.approx(p_value, rel=2e-4)


def test_diebold_mariano_matches_scipy_and_statsmodels():
    assert stats.diebold_mariano(D, 0).p_value == pytest.approx(ttest_1samp(D, 0).pvalue)
    fit = OLS(D, np.ones(12)).fit(cov_type="HAC", cov_kwds={"maxlags": 2})
    error = (stats.diebold_mariano(D, 2).long_run_variance / 12) ** 0.5
    assert error == pytest.approx(fit.bse[0])
    assert error == pytest.approx(0.087867, abs=5e-7)


@pytest.mark.parametrize("scale", [1, 1e-6])
def test_long_run_variance_is_positive_for_alternating_series(scale):
    result = stats.diebold_mariano(scale * np.array([3, -1, 3, -1, 3, -1]), lags=1)
    assert result.long_run_variance / scale**2 == pytest.approx(2 / 3)
    assert result.statistic == pytest.approx(3.0 * ((6 + 1 - 4 + 2 / 6) / 6) ** 0.5)


def test_by_seed_tests_each_seed_and_ensemble():
    rng = np.random.default_rng(0)
    runs, baseline = rng.normal(0, 0.01, (3, 100)), rng.normal(0, 0.01, (2, 100))
    result, gaps = stats.diebold_mariano_by_seed(runs, baseline), runs - baseline.mean(axis=0)
    assert result.per_seed == tuple(map(stats.diebold_mariano, gaps))
    assert result.ensemble == stats.diebold_mariano(gaps.mean(axis=0))
    assert result.ensemble.lags == 4


def test_constant_differences_have_defined_results():
    copies = np.tile(D / 7, (3, 1))
    same = stats.diebold_mariano_by_seed(copies, copies).ensemble
    assert (same.statistic, same.p_value) == (0, 1)
    assert stats.diebold_mariano(copies.mean(axis=0) - copies[0]).p_value == 1
    parallel = stats.diebold_mariano_by_seed(D + 0.1, D).ensemble
    assert parallel.mean_difference == pytest.approx(0.1)
    assert (parallel.statistic, parallel.p_value) == (None, None)


@pytest.mark.parametrize(
    ("series", "lags", "message"),
    [([1], None, "at least"), (D, 11, "at least 13"), (D, -1, "negative"), ([1, np.nan], 0, "nan")],
)
def test_diebold_mariano_rejects_invalid_input(series, lags, message):
    with pytest.raises(ValueError, match=message):
        stats.diebold_mariano(series, lags)
