import numpy as np
import pytest
import statsmodels.api as sm

from seedproof import stats

MARKET, SIZE, NOISE = np.random.default_rng(0).normal(0, 0.01, (3, 250))
FACTORS = {"market": MARKET, "size": SIZE}
RUN = 0.002 + 0.8 * MARKET - 0.3 * SIZE + NOISE * np.abs(MARKET) * 50


def run_regression(returns, factors=FACTORS):
    return stats.alpha_beta(returns, factors, periods_per_year=252)


def test_alpha_beta_matches_statsmodels_for_one_run():
    result = run_regression(RUN)
    fit = sm.OLS(RUN, sm.add_constant(np.column_stack([MARKET, SIZE]))).fit(
        cov_type="HAC", cov_kwds={"maxlags": result.lags, "use_correction": True}, use_t=True
    )
    coefficients, annual = [result.alpha, *result.betas.values()], np.array([252, 1, 1])
    assert [c.estimate for c in coefficients] == pytest.approx(fit.params * annual)
    assert [c.hac_error for c in coefficients] == pytest.approx(fit.bse * annual)
    assert [c.p_value for c in coefficients] == pytest.approx(fit.pvalues)
    assert result.alpha.interval == pytest.approx(252 * fit.conf_int()[0])
    assert result.r_squared == pytest.approx(fit.rsquared)


def test_alpha_beta_interval_widens_with_seed_variance():
    one, many = (
        run_regression(RUN).alpha,
        run_regression(RUN + np.array([[-0.002], [0], [0.002]])).alpha,
    )
    assert (many.estimate, many.hac_error) == pytest.approx((one.estimate, one.hac_error))
    assert many.seed_error == pytest.approx(252 * 0.002 / 3**0.5)
    assert one.p_value < 0.05 < many.p_value


@pytest.mark.parametrize("returns", [MARKET, np.tile(MARKET / 3 + 0.001, (3, 1)), np.zeros(250)])
def test_alpha_beta_has_no_interval_for_exact_fit(returns):
    result = run_regression(returns)
    for coefficient in (result.alpha, *result.betas.values()):
        assert np.isfinite(coefficient.estimate)
        assert (coefficient.interval, coefficient.p_value) == (None, None)


@pytest.mark.parametrize(
    ("factors", "message"),
    [
        ({"cash": np.zeros(250)}, "'cash' is constant"),
        ({"rate": np.full(250, 0.1)}, "'rate' is constant"),
        (FACTORS | {"mix": MARKET - SIZE}, "'mix' is constant, or a mix"),
        ({"short": MARKET[1:]}, "249 periods"),
    ],
)
def test_alpha_beta_error_names_invalid_factor(factors, message):
    with pytest.raises(ValueError, match=message):
        run_regression(RUN, factors)


def test_break_even_cost_equalises_mean_returns():
    turnover, passive = np.abs([SIZE, NOISE]) * 20, np.full(250, 0.01)
    runs = np.stack([RUN, RUN + 0.001])
    cost = stats.break_even_cost(runs, turnover, MARKET, passive).cost
    assert cost > 0
    assert (runs - cost * turnover).mean() == pytest.approx((MARKET - cost * passive).mean())
    assert stats.break_even_cost(MARKET - 0.001, turnover[0], MARKET, passive).cost < 0
    assert stats.break_even_cost(RUN, passive, MARKET, passive).cost is None


def test_distance_from_equal_weight_counts_cash_and_membership():
    member = np.array([[1, 1, 1, 1]] * 4 + [[1, 1, 0, 0], [0, 0, 0, 0]], dtype=bool)
    weights = np.array([[0.25] * 4, [1, 0, 0, 0], [0] * 4, [0.125] * 4, [0.5, 0, 0.5, 0], [0] * 4])
    distance = stats.distance_from_equal_weight(np.stack([weights] * 2), member)
    assert distance.tolist() == [[0, 0.75, 1, 0.5, 0.5, 0]] * 2
    with pytest.raises(ValueError, match="shape of member"):
        stats.distance_from_equal_weight(weights.T, member)
    with pytest.raises(ValueError, match="holds nan"):
        stats.distance_from_equal_weight(weights * np.nan, member)
