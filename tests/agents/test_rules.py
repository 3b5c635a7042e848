import numpy as np
import pandas as pd
import pytest
from arch import arch_model
from scipy.optimize import minimize

from seedproof.agents import garch_drl
from seedproof.agents.ewma_crp import EwmaCRP, compute_ewma_covariance, solve_minimum_variance
from seedproof.agents.garch_drl import DEFAULT_GARCH_PARAMETERS, fit_garch, forecast_variance


@pytest.mark.parametrize("seed", range(5))
def test_minimum_variance_matches_general_solver(seed):
    covariance = np.cov(np.random.default_rng(seed).normal(size=(6, 9)) * np.arange(1, 7)[:, None])
    budget = {"type": "eq", "fun": lambda w: w.sum() - 1}
    solved = minimize(
        lambda w: w @ covariance @ w,
        np.full(6, 1 / 6),
        bounds=[(0, 1)] * 6,
        constraints=budget,
        tol=1e-14,
    )
    assert solve_minimum_variance(covariance) == pytest.approx(solved.x, abs=1e-5)


def test_ewma_covariance_matches_pandas():
    returns = np.random.default_rng(0).normal(size=(80, 2))
    expected = pd.Series(returns.prod(1)).ewm(alpha=0.06).mean().iloc[-1]
    assert compute_ewma_covariance(returns, np.ones((80, 2)), 0.94)[0, 1] == pytest.approx(expected)


def test_ewma_crp_excludes_recent_listing(task, tiny):
    early, later = tiny("ewma_crp").targets(task, [95, 140], 0)[:, 0]
    assert early == 0 < later < 0.5


def test_garch_recovers_parameters_and_matches_arch_forecast():
    rng, variance, returns = np.random.default_rng(0), 1.0, np.empty(8000)
    for t in range(8000):
        returns[t] = rng.normal() * np.sqrt(variance)
        variance = 0.1 + 0.2 * returns[t] ** 2 + 0.7 * variance
    parameters = fit_garch(returns)
    assert parameters == pytest.approx((0.1, 0.2, 0.7), abs=0.04)
    actual = forecast_variance(returns[:, None], np.ones((8000, 1), bool), np.array([parameters]))
    reference = arch_model(returns, mean="Zero").fix(parameters).forecast(start=200).variance
    assert actual[200:] == pytest.approx(reference.to_numpy())
    assert fit_garch(np.zeros(500)) == DEFAULT_GARCH_PARAMETERS


def test_garch_drl_observations_are_ppo_features_plus_forecast(task, tiny):
    ppo_indicators, garch_indicators = (
        tiny(name).compute_observations(task).indicators for name in ("ppo", "garch_drl")
    )
    np.testing.assert_array_equal(garch_indicators[:, :-1], ppo_indicators)
    assert garch_indicators[100:, -1, 5].std() > 0


def test_garch_is_fitted_once_for_each_history(task, tiny, monkeypatch):
    fits = []
    monkeypatch.setattr(garch_drl, "_garch_cache", {})
    monkeypatch.setattr(
        garch_drl, "fit_garch", lambda returns: fits.append(returns) or DEFAULT_GARCH_PARAMETERS
    )
    for observed_task in (task.without_test(), task.without_test(), task):
        tiny("garch_drl").compute_observations(observed_task)
    assert len(fits) == len(task.market.assets)


@pytest.mark.parametrize(
    ("name", "columns"), [("buy_and_hold", [0, 1, 3, 4, 5, 6]), ("index", [6])]
)
def test_passive_returns_match_price_growth(task, prices, tiny, name, columns):
    rows = task.splits.test
    growth = (prices.ffill().iloc[-1] / prices.iloc[rows.start - 1]).iloc[columns].mean()
    returns = tiny(name).run_backtest(task, rows, [0]).returns
    assert np.prod(1 + returns) == pytest.approx(0.999 * growth)


def test_cap_weights_use_last_known_caps(task, prices, tiny):
    caps = prices.iloc[298].fillna(0).to_numpy()
    assert tiny("cap_weight").targets(task, [300], 0)[0] == pytest.approx(caps / caps.sum())


def test_minimum_shrinkage_handles_duplicate_assets(prices, market_of, task_of):
    task = task_of(market_of(prices.assign(twin=prices.iloc[:, -1])))
    assert EwmaCRP(shrinkage=1e-6).targets(task, [300], 0).sum() == pytest.approx(1)
    with pytest.raises(ValueError, match="shrinkage"):
        EwmaCRP(shrinkage=1e-18)
