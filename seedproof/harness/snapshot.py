"""Serialisation of a market, and a digest of all its data that can affect a result."""

import hashlib
import json
from collections.abc import Iterator
from dataclasses import fields
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from seedproof.errors import InputError
from seedproof.harness.market import Market
from seedproof.storage.tensor_files import read_tensors, serialize_tensors

SNAPSHOT_FORMAT = 1
_METADATA_KEY = "seedproof.market"
_AXIS_FIELDS = ("assets", "factor_names", "sector_names", "signal_names", "filing_names")
_LIST_FIELDS = (*_AXIS_FIELDS, "withheld", "notes")


def serialize_market(market: Market) -> bytes:
    """Serialise `market` as a deterministic safetensors file."""
    header = {
        "format": SNAPSHOT_FORMAT,
        "periods_per_year": float(market.periods_per_year),
        "name": market.name,
        **{name: getattr(market, name) for name in _LIST_FIELDS},
    }
    return serialize_tensors(dict(_iter_arrays(market)), _METADATA_KEY, header)


def read_market(path: Path) -> Market:
    """Read a file written from `serialize_market`."""
    try:
        arrays, header = read_tensors(path, _METADATA_KEY, SNAPSHOT_FORMAT)
        if "sha256" not in header:
            raise InputError("it has no checksum")
    except InputError as error:
        raise InputError(
            f"{path}: not a readable market snapshot ({error}). Rebuild it from the prices."
        ) from error
    dates = pd.DatetimeIndex(arrays.pop("dates").view("datetime64[us]"))
    values: dict[str, Any] = {name: tuple(header[name]) for name in _LIST_FIELDS} | arrays
    return Market(
        dates=dates, periods_per_year=header["periods_per_year"], name=header["name"], **values
    )


def market_digest(market: Market) -> str:
    """Compute the SHA-256 digest of the data in a market.

    Parameters
    ----------
    market : Market
        Its `name`, `notes` and `withheld` fields do not affect results, and are excluded.

    Returns
    -------
    str
        64 hexadecimal digits, independent of memory layout and platform.
    """
    labels = [*(getattr(market, name) for name in _AXIS_FIELDS), float(market.periods_per_year)]
    digest = hashlib.sha256(json.dumps(labels).encode())
    for name, array in _iter_arrays(market):
        digest.update(f"{name} {array.dtype.str} {array.shape}".encode())
        digest.update(array.data)
    return digest.hexdigest()


def _iter_arrays(market: Market) -> Iterator[tuple[str, np.ndarray]]:
    yield "dates", np.ascontiguousarray(market.dates.as_unit("us")).view(np.int64)
    for field in fields(market):
        array = getattr(market, field.name)
        if isinstance(array, np.ndarray):
            if array.dtype.kind == "f":
                # NaN has many bit patterns, and which one arithmetic gives depends on the CPU.
                array = np.where(np.isnan(array), np.nan, array)
            yield field.name, np.ascontiguousarray(array)
