import numpy as np
import pandas as pd
import pytest
from skfolio import measures

from seedproof import stats

ANNUAL = (stats.sharpe, stats.sortino, stats.cagr, stats.volatility)


def test_missing_return_error_names_index():
    with pytest.raises(ValueError, match=r"returns\[1\] is nan"):
        stats.sharpe([0.02, np.nan, -0.01, 0.03], periods_per_year=252)
    with pytest.raises(ValueError, match=r"returns\[1\]"):
        stats.total_return(np.ma.masked_equal([0.02, 0, -0.01], 0))
    assert stats.sharpe([0.02, -0.01, 0.03], periods_per_year=252) == pytest.approx(10.1678, 1e-5)


def test_sortino_uses_downside_of_all_periods():
    assert stats.sortino([0.03, -0.01, 0.02, -0.01], periods_per_year=1) == pytest.approx(1.06066)


def test_annual_rate_is_converted_per_period():
    ratio = stats.sharpe([0.02, -0.01, 0.03, 0], periods_per_year=12, risk_free=0.05)
    assert ratio == pytest.approx(1.1244, abs=5e-5)


def test_returns_compound():
    assert stats.total_return([0.5, -0.4]) == pytest.approx(-0.1)
    assert stats.cagr([0.1] * 8, periods_per_year=4) == pytest.approx(1.1**4 - 1)


@pytest.mark.parametrize(
    "returns", [[0.1] * 3, [0.0] * 3, [0.05], np.diff(p := 1.0001 ** np.arange(500)) / p[:-1]]
)
def test_zero_denominator_gives_nan(returns):
    assert np.isnan(stats.sharpe(returns, periods_per_year=252))
    assert np.isnan(stats.sortino(returns, periods_per_year=252))


def test_constant_returns_have_no_volatility():
    assert stats.volatility([0.1] * 3, periods_per_year=252) == 0


def test_drawdown_includes_first_period_loss():
    np.testing.assert_allclose(stats.drawdown([-0.1, 0.5, -0.2, 0.1]), [-0.1, 0, -0.2, -0.12])
    assert stats.max_drawdown([-0.3, 0.1]) == pytest.approx(-0.3)
    assert stats.max_drawdown([0.1, 0.2]) == 0


@pytest.mark.parametrize("returns", [[0.1, -1, 0.5], [-1.5, -1.5, 0.2]])
def test_growth_stays_zero_after_ruin(returns):
    assert stats.total_return(returns) == stats.max_drawdown(returns) == -1
    assert stats.cagr(returns, periods_per_year=12) == -1


def test_metrics_match_skfolio():
    returns = np.random.default_rng(0).normal(0.001, 0.02, 300)
    sd = measures.standard_deviation(returns)
    assert stats.volatility(returns, periods_per_year=1) == pytest.approx(sd)
    assert stats.sharpe(returns, periods_per_year=4) == pytest.approx(2 * returns.mean() / sd)
    drawdowns = measures.get_drawdowns(np.r_[0, returns], compounded=True)[1:]
    np.testing.assert_allclose(stats.drawdown(returns), drawdowns, atol=1e-12)


@pytest.mark.parametrize("metric", ANNUAL)
def test_leading_axes_are_separate_runs(metric):
    returns = np.random.default_rng(1).normal(0, 0.02, (2, 3, 40))
    singly = [[metric(run, periods_per_year=12) for run in agent] for agent in returns]
    np.testing.assert_allclose(metric(returns, periods_per_year=12), singly)


@pytest.mark.parametrize("metric", ANNUAL)
def test_metrics_reject_invalid_input(metric):
    with pytest.raises(ValueError, match="periods_per_year"):
        metric([0.1, 0.2], periods_per_year=0)
    with pytest.raises(ValueError, match="at least one period"):
        metric([], periods_per_year=12)


@pytest.mark.parametrize("form", [list, np.array, pd.Series])
def test_risk_free_accepts_any_sequence(form):
    returns, bills = [0.02, -0.01, 0.05], form([0.01, 0.0, 0.02])
    assert stats.sharpe(returns, periods_per_year=4, risk_free=bills) == pytest.approx(1)
    with pytest.raises(ValueError, match="periods_per_year"):
        stats.sharpe(returns, periods_per_year=-4, risk_free=bills)
