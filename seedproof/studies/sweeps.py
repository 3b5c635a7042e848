"""Expansion of a sweep or a grid into named runs."""

import json
import re
from collections.abc import Mapping
from itertools import product
from typing import Any, NamedTuple

SweepPoint = tuple[str, dict[str, Any]]
"""A run's name and its changes."""


class SweepSeries(NamedTuple):
    """Runs that are compared with each other."""

    entry: str
    parameter: str | None
    """The one key in which they differ, or None for a whole grid or sweep of several."""
    runs: tuple[str, ...]


def expand_sweep(name: str, vary: Mapping[str, list[Any]]) -> list[SweepPoint]:
    """Name the runs NAME-VALUE for one key, and NAME-KEY-VALUE for several."""
    return [
        ("-".join([name, *_find_unique_key_suffix(key, list(vary)), label]), {key: value})
        for key, values in vary.items()
        for label, value in _label_values(values)
    ]


def expand_grid(name: str, vary: Mapping[str, list[Any]]) -> list[SweepPoint]:
    """Name the runs NAME-VALUE-VALUE..., with the values in key order."""
    points = (zip(*point, strict=True) for point in product(*map(_label_values, vary.values())))
    return [
        ("-".join([name, *tokens]), dict(zip(vary, values, strict=True)))
        for tokens, values in points
    ]


def _label_values(values: list[Any]) -> list[tuple[str, Any]]:
    """Label `values` by their text, or by 1-based index if any is invalid in a directory name."""
    labels = [
        value if isinstance(value, str) else json.dumps(value, default=str) for value in values
    ]
    if not all(re.fullmatch(r"[\w.-]{0,23}\w", label, re.ASCII) for label in labels):
        labels = [str(index) for index in range(1, len(values) + 1)]
    return list(zip(labels, values, strict=True))


def _find_unique_key_suffix(key: str, keys: list[str]) -> list[str]:
    """Return the shortest suffix of the dotted `key` that is unique among `keys`."""
    parts, others = key.split("."), [other.split(".") for other in keys if other != key]
    for length in range(len(parts) + 1):
        if all(length and other[-length:] != parts[-length:] for other in others):
            break
    return [re.sub(r"[^\w-]", "all", part, flags=re.ASCII) for part in parts[len(parts) - length :]]
