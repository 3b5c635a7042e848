"""Diagnostic tables that agents record about their own behaviour."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

Measurements = dict[str, pd.DataFrame]
"""One agent's tables, by name. A table without a `seed` column applies to every seed."""

SECTOR_TABLE_NAME = "sectors"
"""The only table that evaluation produces instead of the agent."""


def label_measurements(
    tables: Measurements, seeds: list[int], split: str, window: int
) -> Measurements:
    """Add `split` and `window` columns, and replace indices within the block by `seeds`."""

    def add_labels(table: pd.DataFrame) -> pd.DataFrame:
        if "seed" in table:
            table = table.assign(seed=np.array(seeds)[table["seed"]])
        return table.assign(split=split, window=window)

    return {name: add_labels(table) for name, table in tables.items()}


def concat_measurements(parts: Sequence[Measurements]) -> Measurements:
    """Concatenate the tables of several splits, windows or blocks, without duplicate rows."""
    names = dict.fromkeys(name for part in parts for name in part)
    tables = {name: pd.concat(part[name] for part in parts if name in part) for name in names}
    return {name: table.drop_duplicates(ignore_index=True) for name, table in tables.items()}
