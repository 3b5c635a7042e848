"""The input data of an audit, and its loading from a result directory."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet

from seedproof.errors import InputError, prefix_errors
from seedproof.harness.measurements import Measurements
from seedproof.reports.audit_file import load_audit
from seedproof.reports.schema import RunAudit
from seedproof.reports.schema.parsing import validate_record
from seedproof.reports.schema.provenance import ManifestRecord
from seedproof.storage.json_files import read_json, read_versioned_json
from seedproof.storage.measurement_files import MEASUREMENTS_DIRECTORY, read_measurements
from seedproof.storage.transactions import require_complete_output

MANIFEST_FORMAT = 1
RETURN_COLUMNS = ["date", "return"]
ACTIVITY_COLUMNS = ["turnover", "cash", "distance"]
CATEGORICAL_COLUMNS = ["agent", "split"]


@dataclass(frozen=True, eq=False)
class Evidence:
    """Dated returns, and any other recorded data about the runs.

    Only `returns` and `periods_per_year` are required. Each other field adds sections to the audit.
    """

    returns: pd.DataFrame
    """Columns date, agent, seed (missing for a deterministic agent), split and return.

    Without a split column every row is a test row.
    """
    periods_per_year: float
    """The annualisation factor, such as 252."""
    final_returns: pd.DataFrame | None = None
    """Like `returns`, but from the learners' last checkpoints instead of the selected ones."""
    activity: pd.DataFrame | None = None
    """Columns date, agent, seed, split, turnover, cash, distance and, optionally, cost."""
    curves: pd.DataFrame | None = None
    """Columns agent, seed, step and validation_sharpe."""
    factors: pd.DataFrame | None = None
    """Factor returns of shape (n_dates, n_factors), indexed by date."""
    risk_free: pd.Series | None = None
    """The risk-free simple return of each bar, by date. It must cover every split."""
    manifest: dict[str, Any] = field(default_factory=dict)
    """The content of manifest.json, which records how the runs were produced."""
    data_quality: dict[str, Any] | None = None
    """The content of data_check.json."""
    measurements: dict[str, Measurements] = field(default_factory=dict)
    """The diagnostic tables that each agent recorded."""


def read_evidence(directory: Path) -> Evidence:
    """Read the input of `build_audit` from a result directory.

    Parameters
    ----------
    directory : Path
        Written by `seedproof run`, or by `seedproof audit` from dated returns.

    Returns
    -------
    Evidence

    Raises
    ------
    InputError
        If a required file is missing or invalid.
    """
    require_complete_output(directory)
    if read_imported_audit(directory):
        audit = load_audit(directory)
        if not isinstance(audit, RunAudit):
            raise InputError(f"{directory}: this is an audit of scores, which has no dated returns")
        return Evidence(
            _read_file(directory / "returns.csv", _read_table, RETURN_COLUMNS),
            audit.periods_per_year,
        )
    metadata = read_run_metadata(directory)

    def read_optional_table(name: str, columns: list[str]) -> pd.DataFrame | None:
        return (
            _read_file(directory / name, _read_table, columns)
            if (directory / name).exists()
            else None
        )

    returns = _read_file(directory / "returns.csv", _read_table, RETURN_COLUMNS)
    return Evidence(
        returns=returns,
        measurements=_read_file(
            directory / MEASUREMENTS_DIRECTORY, read_measurements, returns["agent"].unique()
        ),
        final_returns=read_optional_table("returns_final.csv", RETURN_COLUMNS),
        activity=read_optional_table("activity.parquet", ["date", "split", *ACTIVITY_COLUMNS]),
        curves=read_optional_table("curves.csv", ["step", "validation_sharpe"]),
        **metadata,
    )


def read_imported_audit(directory: Path) -> dict[str, Any] | None:
    """Return the content of audit.json if `seedproof audit` wrote it, and otherwise None."""
    if (directory / "manifest.json").exists():
        return None
    try:
        audit = read_json(directory / "audit.json")
    except InputError:
        return None
    return audit if isinstance(audit, dict) and {"format", "read"} <= audit.keys() else None


def read_run_metadata(directory: Path) -> dict[str, Any]:
    """Read the fields of `Evidence` that describe a run's market and provenance."""
    manifest = _read_file(directory / "manifest.json", _read_manifest)
    context_path = directory / "context.parquet"
    context = (
        _read_file(context_path, _read_context_table) if context_path.exists() else pd.DataFrame()
    )
    check_path = directory / "data_check.json"
    return {
        "data_quality": read_json(check_path) if check_path.exists() else None,
        "periods_per_year": manifest["market"]["periods_per_year"],
        "factors": context.drop(columns="risk_free", errors="ignore"),
        "risk_free": context.get("risk_free"),
        "manifest": manifest,
    }


def require_columns(table: pd.DataFrame, columns: list[str]) -> None:
    """Raise a ValueError unless `table` has the columns agent, seed and `columns`."""
    if missing := [name for name in ("agent", "seed", *columns) if name not in table]:
        raise ValueError(f"there is no column named {missing[0]}")


def _read_file[Content](path: Path, reader: Callable[..., Content], *arguments: Any) -> Content:
    try:
        return reader(path, *arguments)
    except InputError:
        raise
    except OSError as error:
        raise InputError(f"{path}: {error.strerror or error}") from error
    except KeyError as error:
        raise InputError(f"{path}: {error} is missing") from error
    except (ValueError, TypeError, OverflowError, RecursionError) as error:
        raise InputError(f"{path}: {error}") from error


def _read_manifest(path: Path) -> dict[str, Any]:
    manifest = read_versioned_json(path, MANIFEST_FORMAT)
    with prefix_errors(path):
        validate_record(ManifestRecord, manifest)
    if not manifest["market"]["periods_per_year"] > 0:
        raise ValueError("market.periods_per_year must be above zero")
    return manifest


def _read_context_table(path: Path) -> pd.DataFrame:
    table = pd.read_parquet(path)
    dates = pd.DatetimeIndex(table.pop("date"))
    if dates.has_duplicates:
        raise ValueError(f"{dates[dates.duplicated()][0]} is repeated")
    return table.set_axis(dates).astype("float64")


def _read_table(path: Path, columns: list[str]) -> pd.DataFrame:
    """Read a table of runs. Repeated labels become categories, to save memory."""
    if path.suffix == ".parquet":
        with pyarrow.parquet.ParquetFile(path, read_dictionary=CATEGORICAL_COLUMNS) as file:
            table = _convert_to_frame(file.read(use_threads=False))
    elif "return" in columns:
        table = _read_returns_csv(path)
    else:
        # Only an empty cell is missing: an agent may be called "NA" or "null".
        types = {"agent": "str", "seed": "Int64"}
        table = pd.read_csv(path, dtype=types, keep_default_na=False, na_values=[""])
    pa.default_memory_pool().release_unused()
    require_columns(table, columns)
    return table


def _read_returns_csv(path: Path) -> pd.DataFrame:
    """Read with Arrow, which parses floats exactly, unlike some versions of `read_csv`."""
    labels = dict.fromkeys(["date", *CATEGORICAL_COLUMNS], pa.dictionary(pa.int32(), pa.string()))
    types = labels | {"seed": pa.float64(), "return": pa.float64()}
    with path.open("rb") as file:
        arrow_table = pyarrow.csv.read_csv(
            file,
            pyarrow.csv.ReadOptions(use_threads=False),
            convert_options=pyarrow.csv.ConvertOptions(
                column_types=types, null_values=[""], strings_can_be_null=True
            ),
        )
    table = _convert_to_frame(arrow_table)
    if table.columns.has_duplicates:
        raise ValueError("two columns have the same name")
    return table.astype({"seed": "Int64"}) if "seed" in table else table


def _convert_to_frame(table: pa.Table) -> pd.DataFrame:
    """Convert to pandas, freeing each Arrow column after its conversion."""
    return table.to_pandas(split_blocks=True, self_destruct=True)
