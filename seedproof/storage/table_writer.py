"""Writing tables one seed block at a time, so that no whole table is held in memory."""

from contextlib import ExitStack
from pathlib import Path
from typing import BinaryIO

import pandas as pd
import pyarrow as pa
from pyarrow.parquet import ParquetWriter

from seedproof.storage.atomic import open_atomic_writer, set_error_filename

KEY_COLUMNS = ["date", "agent", "seed", "split"]


class StreamingTableWriter(ExitStack):
    """Files are created atomically when the `with` block ends, and not at all if it raises."""

    def __init__(self) -> None:
        super().__init__()
        self._parquet_writers: dict[Path, ParquetWriter] = {}
        self._csv_files: dict[Path, BinaryIO] = {}

    def append_parquet(self, path: Path, table: pd.DataFrame) -> None:
        """Append rows to a Parquet file. The first table sets the column types."""
        with set_error_filename(path):
            if path not in self._parquet_writers:
                file = self.enter_context(open_atomic_writer(path))
                schema = pa.Schema.from_pandas(table, preserve_index=False)
                # Floats seldom repeat, and no reader looks rows up by them.
                keys = [field.name for field in schema if not pa.types.is_floating(field.type)]
                writer = ParquetWriter(file, schema, use_dictionary=keys, write_statistics=keys)
                self._parquet_writers[path] = self.enter_context(writer)
            writer = self._parquet_writers[path]
            writer.write_table(pa.Table.from_pandas(table, writer.schema, nthreads=1))

    def append_returns(self, path: Path, table: pd.DataFrame, column: str) -> None:
        """Append `KEY_COLUMNS` and `column` to a CSV file, for the rows where `column` is set."""
        with set_error_filename(path):
            if path not in self._csv_files:
                self._csv_files[path] = self.enter_context(open_atomic_writer(path))
                self._csv_files[path].write(",".join([*KEY_COLUMNS, "return\n"]).encode())
            if column in table:
                self._csv_files[path].write(
                    _format_csv_rows(table[table[column].notna()], column).encode()
                )


def _format_csv_rows(table: pd.DataFrame, column: str) -> str:
    """Format rows as `to_csv` does, in half the time. Agent names never need quoting."""
    texts = []
    for key in KEY_COLUMNS:
        codes, values = pd.factorize(table[key], use_na_sentinel=False)
        texts.append(values.astype("str").fillna("").to_numpy()[codes])
    rows = zip(*texts, map(repr, table[column].tolist()), strict=True)
    return "".join([",".join(row) + "\n" for row in rows])
