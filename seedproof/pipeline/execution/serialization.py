"""Serializing jobs so that the arrays which they share are sent only once."""

import hashlib
import io
import pickle
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import cloudpickle
import numpy as np

MIN_SHARED_BYTES = 2**16
"""An array of fewer bytes stays in its job's pickle."""
CHUNK_BYTES = 2**22
"""Larger arrays are split, so that a market's first rows share chunks with the whole market."""


class SerializedJob(NamedTuple):
    pickled: bytes
    array_chunk_hashes: list[list[str]]
    """For each out-of-band array, the hashes of its chunks."""

    def list_chunk_hashes(self) -> list[str]:
        return list(dict.fromkeys(name for names in self.array_chunk_hashes for name in names))

    def deserialize(self, chunks: Mapping[str, bytes]) -> Any:
        """Unpickle the job with copies of its arrays, so that no job can modify another's data."""
        buffers = (
            bytearray().join(chunks[name] for name in names) for names in self.array_chunk_hashes
        )
        return pickle.loads(self.pickled, buffers=buffers)


def serialize_jobs(
    jobs: Iterable[Any], pickler: type[pickle.Pickler] = cloudpickle.Pickler
) -> tuple[list[SerializedJob], dict[str, memoryview]]:
    """Return the serialized jobs, and their chunks by hash as views of the original arrays."""
    # By address. Holding the view keeps any other array from taking that address.
    hashed: dict[tuple[int, int], tuple[str, memoryview]] = {}

    def hash_chunk(chunk: memoryview) -> str:
        address = np.frombuffer(chunk, np.uint8).ctypes.data, len(chunk)
        if address not in hashed:
            hashed[address] = hashlib.sha256(chunk).hexdigest(), chunk
        return hashed[address][0]

    def serialize_job(job: Any) -> SerializedJob:
        file, arrays = io.BytesIO(), []

        def is_in_band(buffer: pickle.PickleBuffer) -> bool:
            if len(raw := buffer.raw()) >= MIN_SHARED_BYTES:
                arrays.append(
                    [
                        hash_chunk(raw[offset : offset + CHUNK_BYTES])
                        for offset in range(0, len(raw), CHUNK_BYTES)
                    ]
                )
            return len(raw) < MIN_SHARED_BYTES

        pickler(file, protocol=5, buffer_callback=is_in_band).dump(job)
        return SerializedJob(file.getvalue(), arrays)

    return [serialize_job(job) for job in jobs], dict(hashed.values())
