"""Locating the first value that differs between two result directories."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import fields
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from seedproof.errors import InputError
from seedproof.pipeline.blocks import read_block
from seedproof.replays.results import Divergence
from seedproof.storage.checksums import hash_file

KEY_COLUMNS = ("agent", "seed", "split", "date")
MISSING_VALUE = "nothing"


def find_first_divergence(stored: Path, replayed: Path, files: Iterable[str]) -> Divergence | None:
    """Compare `files` by value: a library version or a cache key can change only their bytes."""
    for name in files:
        if not (stored / name).is_file():
            raise InputError(f"{stored / name} is missing")
        if hash_file(stored / name) != hash_file(replayed / name):
            compare = (
                _find_checkpoint_divergence
                if name.endswith(".safetensors")
                else _find_table_divergence
            )
            if divergence := compare(name, stored / name, replayed / name):
                return divergence
    return None


def _read_table(path: Path) -> pd.DataFrame:
    try:
        if path.suffix == ".parquet":
            return pd.read_parquet(path)
        # As text: a float is written with exactly the digits that identify it.
        return pd.read_csv(path, dtype="str", keep_default_na=False, na_values=[""])
    except (OSError, ValueError) as error:
        raise InputError(f"{path}: not a readable table: {error}") from error


def _find_table_divergence(name: str, stored: Path, replayed: Path) -> Divergence | None:
    old, new = _read_table(stored), _read_table(replayed)
    if list(old) != list(new):
        return Divergence(name, "columns", list(old), list(new))
    row_count = min(len(old), len(new))
    left, right = old.iloc[:row_count], new.iloc[:row_count]
    is_equal = ((left == right).fillna(False) | (left.isna() & right.isna())).to_numpy(bool)
    if is_equal.all():
        return None if len(old) == len(new) else Divergence(name, "rows", len(old), len(new))
    row, column = divmod(int(is_equal.argmin()), is_equal.shape[1])
    location = new.iloc[row][new.columns.intersection(list(KEY_COLUMNS))].dropna()
    return Divergence(
        name,
        str(new.columns[column]),
        old.iat[row, column],
        new.iat[row, column],
        replayed.stem if name.startswith("weights/") else location.get("agent"),
        int(location["seed"]) if "seed" in location else None,
        str(location["date"]).removesuffix(" 00:00:00") if "date" in location else None,
    )


def _find_checkpoint_divergence(name: str, stored: Path, replayed: Path) -> Divergence | None:
    old, new = read_block(stored), read_block(replayed)
    for part in fields(new):
        for label, replayed_value in getattr(new, part.name).items():
            stored_value, key_path = getattr(old, part.name).get(label), f"{part.name}/{label}"
            if np.shape(stored_value) != replayed_value.shape:
                return Divergence(
                    name, f"shape of {key_path}", np.shape(stored_value), replayed_value.shape
                )
            if len(
                indices := np.argwhere(
                    (stored_value != replayed_value)
                    & ~(pd.isna(stored_value) & pd.isna(replayed_value))
                )
            ):
                location = tuple(indices[0])
                seed = int(new.runs["seed"][location[0]])
                return Divergence(
                    name,
                    key_path,
                    stored_value[location],
                    replayed_value[location],
                    replayed.parent.name,
                    seed,
                )
    return None


def find_json_divergence(name: str, old: Any, new: Any, tolerance: float = 0) -> Divergence | None:
    """Compare two JSON values. `tolerance` is both relative and absolute."""
    before, after = dict(flatten_json(old)), dict(flatten_json(new))
    for key_path in after | before:
        stored_value, replayed_value = (
            before.get(key_path, MISSING_VALUE),
            after.get(key_path, MISSING_VALUE),
        )
        are_floats = isinstance(stored_value, float) and isinstance(replayed_value, float)
        if stored_value != replayed_value and not (
            are_floats
            and math.isclose(stored_value, replayed_value, rel_tol=tolerance, abs_tol=tolerance)
        ):
            return Divergence(name, key_path, stored_value, replayed_value)
    return None


def flatten_json(tree: Any, key_path: str = "") -> Iterator[tuple[str, Any]]:
    """Yield each scalar of a JSON value with its dotted key path."""
    if isinstance(tree, dict | list):
        for key, child in tree.items() if isinstance(tree, dict) else enumerate(tree):
            yield from flatten_json(child, f"{key_path}.{key}" if key_path else str(key))
    else:
        yield key_path, tree
