"""Trained seed blocks as safetensors files. Nothing is ever unpickled."""

from dataclasses import fields
from pathlib import Path

import numpy as np

from seedproof.agents.trainer import TrainingResult
from seedproof.errors import InputError
from seedproof.storage.tensor_files import read_tensors, serialize_tensors

BLOCK_FORMAT = 1
_METADATA_KEY = "seedproof.block"


def get_checkpoint_path(directory: Path, agent_name: str, seeds: list[int], window: int) -> Path:
    """Get the path of one block in a result directory. `window` is zero-based."""
    file_name = f"window-{window}-seeds-{seeds[0]}-{seeds[-1]}.safetensors"
    return directory / "checkpoints" / agent_name / file_name


def serialize_block(trained: TrainingResult, key: str) -> bytes:
    arrays = {
        f"{field.name}/{name}": np.ascontiguousarray(array)
        for field in fields(trained)
        for name, array in getattr(trained, field.name).items()
    }
    return serialize_tensors(arrays, _METADATA_KEY, {"format": BLOCK_FORMAT, "key": key})


def read_block(path: Path, key: str | None = None) -> TrainingResult:
    """Read a block. If `key` is given, the block must have that cache key and a checksum."""
    groups: dict[str, dict[str, np.ndarray]] = {field.name: {} for field in fields(TrainingResult)}
    try:
        arrays, header = read_tensors(path, _METADATA_KEY, BLOCK_FORMAT)
        if key not in (None, header["key"]):
            raise ValueError("it was trained from other data, parameters or code")
        # Checkpoints of version 0.1.0 have only these two entries. They are replayed, never reused.
        if "sha256" not in header and (key or header.keys() != {"format", "key"}):
            raise ValueError("it has no checksum")
        for tensor_name, array in arrays.items():
            group, name = tensor_name.split("/")
            groups[group][name] = array
    except (KeyError, ValueError) as error:
        raise InputError(f"{path}: cannot use this seed block: {error}") from error
    return TrainingResult(**groups)
