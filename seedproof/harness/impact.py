"""Transaction cost estimates from bars: square-root market impact and bid-ask spreads.

The impact law is that of Toth et al. (2011). `Ledger.apply_costs` charges the transaction cost.
"""

import numpy as np
import pandas as pd

from seedproof.harness.market import Market

IMPACT_WINDOW_BARS = 21
"""The length of the trailing window for volatility and volume, ending at the trade's close."""
MAX_IMPACT = 0.25
"""The cap on impact. The law extrapolates for huge orders, and could exceed the portfolio."""


def compute_market_impact(market: Market, coefficient: float, capital: float) -> np.ndarray:
    """Compute `[dates, assets]` coefficient x volatility x sqrt(capital / value traded)."""
    returns = pd.DataFrame(market.returns).where(market.priced)
    volume = pd.DataFrame(market.volume).where(market.priced)
    volatility = returns.rolling(IMPACT_WINDOW_BARS, min_periods=5).std()
    mean_volume = volume.rolling(IMPACT_WINDOW_BARS, min_periods=1).mean().clip(lower=1.0)
    return fill_missing_costs(coefficient * volatility * (capital / mean_volume) ** 0.5, market)


def fill_missing_costs(costs: pd.DataFrame, market: Market) -> np.ndarray:
    """Forward-fill `[dates, assets]` cost estimates.

    An asset with no earlier estimate gets the members' maximum, so that missing data never makes a
    trade free.
    """
    costs = costs.ffill()
    max_costs = costs.where(market.member).max(axis=1).fillna(0).to_numpy()
    return np.where(costs.isna(), max_costs[:, None], costs)


def estimate_squared_spreads(market: Market) -> np.ndarray:
    """Estimate `[dates, assets]` squared spreads (Abdi and Ranaldo, 2017); NaN where unknown.

    A close lies half a spread from the efficient price, whose proxies are the mid-ranges of the
    adjacent bars. The estimate is unbiased, but often negative for a single bar.
    """
    squared = np.full(market.returns.shape, np.nan)
    if market.high is not None and market.low is not None:
        mid_range = (_compute_log_or_nan(market.high) + _compute_log_or_nan(market.low)) / 2
        squared[1:] = (
            4 * mid_range[:-1] * (mid_range[1:] + _compute_log_or_nan(1 + market.returns[1:]))
        )
    return squared


def estimate_bar_volatility(market: Market) -> np.ndarray:
    """Estimate `[dates, assets]` volatility from the range (Feller, 1951), else from the return."""
    volatility = np.sqrt(np.pi / 2) * abs(_compute_log_or_nan(1 + market.returns))
    # An asset's first price has no return.
    volatility[market.priced.argmax(0), np.arange(len(market.assets))] = np.nan
    if market.high is not None and market.low is not None:
        range_volatility = np.sqrt(np.pi / 8) * abs(
            _compute_log_or_nan(market.high) - _compute_log_or_nan(market.low)
        )
        volatility = np.where(np.isnan(range_volatility), volatility, range_volatility)
    return np.where(market.priced, volatility, np.nan)


def _compute_log_or_nan(values: np.ndarray) -> np.ndarray:
    return np.log(np.where(values > 0, values, np.nan))
