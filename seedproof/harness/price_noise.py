"""Multiplicative noise in the prices that agents observe."""

from dataclasses import replace

import numpy as np
import pandas as pd

from seedproof.harness.market import Market

MIN_NOISE_FACTOR = 0.01
"""The minimum ratio of observed to true price, which keeps returns finite."""


def add_price_noise(market: Market, noise: float, start: int) -> Market:
    """Multiply each price from row `start` on by 1 + `noise` x a standard normal draw.

    The seed is fixed, so every agent and every noise level uses the same draws.
    """
    factor = 1 + noise * np.random.default_rng(0).standard_normal(market.returns.shape)
    factor[:start] = 1
    # A return spans the bars without a price, and an asset's first price has none.
    quoted = pd.DataFrame(factor.clip(MIN_NOISE_FACTOR)).where(market.priced).ffill()
    change = (quoted / quoted.shift()).fillna(1).to_numpy()
    return replace(market, returns=market.returns + (1 + market.returns) * (change - 1))
