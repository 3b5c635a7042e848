"""Safetensors files with a JSON header and a checksum of that header and all tensors."""

import hashlib
import json
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from seedproof.errors import InputError
from seedproof.storage.json_files import parse_json

Arrays = dict[str, np.ndarray]


def serialize_tensors(arrays: Arrays, metadata_key: str, header: dict[str, Any]) -> bytes:
    """Serialize contiguous `arrays`, with `header` and its `sha256` under `metadata_key`."""
    header = header | {"sha256": _compute_checksum(arrays, header)}
    # One metadata key, because safetensors writes several in an order that varies by process.
    return save(arrays, metadata={metadata_key: json.dumps(header)})


def read_tensors(
    path: Path, metadata_key: str, expected_format: int
) -> tuple[Arrays, dict[str, Any]]:
    """Read the arrays and header, and verify any checksum. An InputError omits `path`."""
    try:
        with safe_open(path, framework="numpy") as file:
            header = parse_json((file.metadata() or {})[metadata_key])
            if header["format"] != expected_format:
                raise ValueError(
                    f"it has format {header['format']} and this version reads format "
                    f"{expected_format}"
                )
            arrays = {name: file.get_tensor(name) for name in sorted(file.keys())}
    except (OSError, SafetensorError, LookupError, TypeError, ValueError, AttributeError) as error:
        raise InputError(str(error)) from error
    if "sha256" in header and header["sha256"] != _compute_checksum(arrays, header):
        raise InputError("the file is damaged: its content does not match its SHA-256 checksum")
    return arrays, header


def _compute_checksum(arrays: Arrays, header: dict[str, Any]) -> str:
    fields = {name: value for name, value in header.items() if name != "sha256"}
    checksum = hashlib.sha256(json.dumps(fields, sort_keys=True).encode())
    for name, array in sorted(arrays.items()):
        checksum.update(f"{name} {array.dtype.str} {array.shape}".encode())
        checksum.update(array.data)
    return checksum.hexdigest()
