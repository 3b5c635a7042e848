"""Parquet files of the agents' diagnostic tables in a result directory."""

from collections.abc import Collection, Mapping
from pathlib import Path

import pandas as pd

from seedproof.storage.atomic import write_atomically

MEASUREMENTS_DIRECTORY = "measurements"


def get_measurement_path(output_directory: Path, agent: str, name: str) -> Path:
    return output_directory / MEASUREMENTS_DIRECTORY / agent / f"{name}.parquet"


def write_measurements(
    output_directory: Path, agent: str, tables: Mapping[str, pd.DataFrame]
) -> None:
    """Replace all of the agent's tables with `tables`."""
    directory = output_directory / MEASUREMENTS_DIRECTORY
    directory.mkdir(parents=True, exist_ok=True)
    for stale_path in (directory / agent).glob("*.parquet"):
        stale_path.unlink()
    for name, table in tables.items():
        path = get_measurement_path(output_directory, agent, name)
        write_atomically(path, table.to_parquet(index=False))


def read_measurements(
    directory: Path, agents: Collection[str]
) -> dict[str, dict[str, pd.DataFrame]]:
    """Read the tables of `agents` from a result's `MEASUREMENTS_DIRECTORY`, by agent and name.

    The directory may also hold the agents of an earlier run. An agent without tables is omitted.
    """
    tables: dict[str, dict[str, pd.DataFrame]] = {}
    for path in sorted(directory.glob("*/*.parquet")):
        if path.parent.name in agents:
            tables.setdefault(path.parent.name, {})[path.stem] = pd.read_parquet(path)
    return tables
