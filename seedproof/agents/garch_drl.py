"""PPO that also observes GARCH(1,1) forecasts of each asset's volatility."""

import hashlib
import warnings

import numpy as np

from seedproof.agents.ppo import PPO
from seedproof.harness.features.observations import Observations, compute_scaled_returns
from seedproof.harness.task import Task

MIN_FIT_BARS = 100
"""An asset with fewer non-zero training returns uses `DEFAULT_GARCH_PARAMETERS`."""
DEFAULT_GARCH_PARAMETERS = (0.02, 0.08, 0.90)
"""omega, alpha and beta of a persistent process with unit variance."""

_garch_cache: dict[bytes, tuple[float, ...]] = {}
"""Keyed by a hash of the returns. Every block needs the same fits, in training and evaluation."""


class GarchDRL(PPO):
    """PPO with one-step GARCH(1,1) volatility forecasts among its inputs."""

    def compute_observations(self, task: Task) -> Observations:
        returns, priced, train = compute_scaled_returns(task), task.market.priced, task.splits.train
        histories = (
            column[is_priced]
            for column, is_priced in zip(returns[train].T, priced[train].T, strict=True)
        )
        parameters = np.array([_fit_garch_cached(history) for history in histories])
        return self.compute_features(
            task, extra=(np.log(forecast_variance(returns, priced, parameters)) / 2,)
        )


def _fit_garch_cached(returns: np.ndarray) -> tuple[float, ...]:
    key = hashlib.sha256(returns.tobytes()).digest()
    if key not in _garch_cache:
        _garch_cache[key] = fit_garch(returns)
    return _garch_cache[key]


def fit_garch(returns: np.ndarray) -> tuple[float, ...]:
    """Estimate omega, alpha and beta by maximum likelihood, for returns of about unit variance."""
    from arch import arch_model

    if np.count_nonzero(returns) < MIN_FIT_BARS:
        return DEFAULT_GARCH_PARAMETERS
    with warnings.catch_warnings(action="ignore"):
        fit = arch_model(returns, mean="zero", rescale=False).fit(disp="off", show_warning=False)
    return DEFAULT_GARCH_PARAMETERS if fit.convergence_flag else tuple(fit.params)


def forecast_variance(
    returns: np.ndarray, priced: np.ndarray, parameters: np.ndarray
) -> np.ndarray:
    """Forecast `[dates, assets]` variances, where row `t` refers to bar `t + 1`.

    arch's filter bounds the variance by statistics of the whole series, which is look-ahead.
    """
    omega, alpha, beta = parameters.T
    forecasts, variance = np.empty_like(returns), np.ones(returns.shape[1])
    for row, (shock, is_priced) in enumerate(zip(omega + alpha * returns**2, priced, strict=True)):
        forecasts[row] = variance = np.where(is_priced, shock + beta * variance, variance)
    return forecasts + 1e-12
