"""Synthetic prices and results with realistic shapes."""

import numpy as np
import pandas as pd

from seedproof.harness.synthetic import make_synthetic_market


def make_wide_prices(assets, days):
    """`[dates, assets]` closes. A fifth of the assets list late, and another fifth delist."""
    market = make_synthetic_market(77, assets=assets, days=days, signal=0.0002, shocks="rough")
    values, rng = 100 * np.cumprod(1 + market.returns, axis=0), np.random.default_rng(0)
    for asset in range(0, assets - 1, 5):
        values[: rng.integers(days // 2), asset] = np.nan
        values[rng.integers(days // 2, days) :, asset + 1] = np.nan
    return pd.DataFrame(values, market.dates.rename("date"), list(market.assets))


def make_long_prices(assets, days):
    wide = make_wide_prices(assets, days).rename_axis(columns="ticker")
    table = wide.stack().dropna().rename("adj_close").reset_index()
    return table.assign(volume=np.random.default_rng(0).lognormal(14, 1, len(table)).round())


def make_returns(seeds, days, agents=1, seed=0):
    """`[agents, seeds, days]` returns around a common market, and that market's `[days]`."""
    rng = np.random.default_rng(seed)
    market = rng.normal(0.0004, 0.01, days)
    return market + rng.normal(0, 0.003, (agents, seeds, days)), market


def make_wide_results(agents, seeds, days):
    returns, market = make_returns(seeds, days, agents)
    names = [f"agent{agent}_seed{seed}" for agent in range(agents) for seed in range(seeds)]
    dates = pd.bdate_range("2020-01-01", periods=days, name="date")
    return pd.DataFrame(np.vstack([*returns, market]).T, dates, [*names, "spy"])


def make_long_results(agents, seeds, days):
    wide = make_wide_results(agents, seeds, days)
    long = wide.melt(ignore_index=False, var_name="agent", value_name="return")
    long[["agent", "seed"]] = long["agent"].str.split("_seed", expand=True)
    return long


def write_account_values(directory, agents, seeds, days):
    directory.mkdir()
    for name, returns in make_wide_results(agents, seeds, days).items():
        values = 1e6 * (1 + returns).cumprod().rename("account_value")
        values.to_csv(directory / f"{name}.csv")
