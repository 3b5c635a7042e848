"""Holdings summed by sector, on a few dates of the test split."""

import numpy as np
import pandas as pd

from seedproof.harness.measurements import SECTOR_TABLE_NAME, Measurements
from seedproof.harness.task import Task
from seedproof.stats.thinning import downsample_indices

UNKNOWN_SECTOR = "Unknown"
MAX_DATES = 120


def compute_sector_weights(weights: pd.DataFrame, task: Task) -> Measurements:
    """Sum `weights` by sector into the columns date, seed, split, sector and weight.

    The result is empty if the market has no sectors.
    """
    market = task.market
    if market.sectors is None:
        return {}
    test = np.array(task.splits.test)
    sampled_rows = test[downsample_indices(len(test), MAX_DATES)]
    rows = market.dates.get_indexer(pd.DatetimeIndex(weights["date"]))
    is_sampled = np.isin(rows, sampled_rows)
    holdings = weights.loc[is_sampled].iloc[:, -len(market.assets) :].to_numpy()
    sector, keys = (
        market.sectors[rows[is_sampled]],
        weights.loc[is_sampled, ["date", "seed", "split"]],
    )
    tables = [
        keys.assign(sector=name, weight=(holdings * (sector == code)).sum(axis=1))
        for code, name in [*enumerate(market.sector_names), (-1, UNKNOWN_SECTOR)]
    ]
    return {SECTOR_TABLE_NAME: pd.concat(tables, ignore_index=True)}
