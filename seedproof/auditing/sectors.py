"""Each agent's sector weights on the test split."""

from typing import Any

import numpy as np
import pandas as pd

from seedproof.auditing.context import AuditContext
from seedproof.harness.measurements import SECTOR_TABLE_NAME


def summarize_sectors(context: AuditContext) -> dict[str, Any]:
    """Summarise the sector weights of each agent that recorded them."""
    measurements = context.evidence.measurements
    return {
        name: _summarize_allocation(measurements[name][SECTOR_TABLE_NAME], name, context)
        for name in context.test.returns
        if SECTOR_TABLE_NAME in measurements.get(name, {})
    }


def _summarize_allocation(table: pd.DataFrame, agent: str, context: AuditContext) -> dict[str, Any]:
    """Return the weights of the seed with the median Sharpe ratio, and the concentration."""
    wide = table.pivot(index=["seed", "date"], columns="sector", values="weight")
    seeds, names = context.test.seeds[agent], wide.columns
    weights = wide.to_numpy("float64").reshape(len(seeds), -1, len(names))
    dates = wide.index.get_level_values("date")[: weights.shape[1]]
    median_index = int(
        np.argsort(context.test.sharpe_ratios[agent], kind="stable")[(len(seeds) - 1) // 2]
    )
    largest = weights.max(axis=2)
    return {
        "seed": seeds[median_index],
        "dates": [date.isoformat() for date in dates],
        "weights": dict(zip(names, weights[median_index].T.round(3), strict=True)),
        "favourite": names[int(weights.mean(axis=(0, 1)).argmax())],
        "largest": {"usual": np.median(largest), "peaks": largest.max(axis=1)},
    }
