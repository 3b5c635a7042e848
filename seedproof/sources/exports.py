"""Reading of WRDS exports, identified by their columns and renamed to one schema."""

from collections import Counter
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal

import numpy as np
import pandas as pd

from seedproof.errors import InputError
from seedproof.parsing.cells import MISSING_MARKERS, NumberParser, convert_to_text
from seedproof.parsing.dates import DateOrder, read_timestamps
from seedproof.parsing.table_files import (
    MAX_TABLE_BYTES,
    count_content_bytes,
    is_table_file,
    read_table,
)
from seedproof.parsing.tables import RawTable, check_size

DecimalMark = Literal[".", ","]

OPEN_END_DATE = pd.Timestamp("2199-12-31")
"""The end of an open interval. Using today's date would change the files' hashes every day."""
MISSING_RETURN_CODES = (-44, -55, -66, -77, -88, -99)


@dataclass(frozen=True)
class ExportSchema:
    """The columns of one table, each written as `name` or `name=alias|alias`."""

    source: str
    identifying_columns: str
    """The columns that distinguish this table from the others."""
    required_columns: str
    optional_columns: str = ""


SCHEMAS = {
    "stocks": ExportSchema(
        "crsp.dsf_v2, msf_v2, dsf or msf",
        "permno ret=dlyret|mthret",
        "date=dlycaldt|mthcaldt prc=dlyprc|mthprc",
        "permco vol=dlyvol|mthvol shrout cap=dlycap|mthcap delflg=dlydelflg|mthdelflg "
        "cfacshr=dlycumfacshr|mthcumfacshr",
    ),
    # The web forms put the delisting and exchange columns in the stock file, under its dates.
    "legacy_delistings": ExportSchema(
        "crsp.dsedelist or msedelist", "permno dlstcd", "dlstdt=date dlret"
    ),
    "ciz_delistings": ExportSchema("crsp.stkdelists", "permno delistingdt", "delret delactiontype"),
    "exchanges": ExportSchema(
        "crsp.stksecurityinfohist or msenames",
        "permno exchange=primaryexch|exchcd",
        "since=secinfostartdt|namedt|date|dlycaldt|mthcaldt",
        "permco",
    ),
    "members": ExportSchema(
        "crsp.dsp500list_v2 or dsp500list",
        "permno start=mbrstartdt",
        "end=mbrenddt|ending",
        "indno",
    ),
    "index": ExportSchema("crsp.dsp500_v2 or dsp500", "caldt vwretd", ""),
    "links": ExportSchema(
        "crsp.ccmxpf_lnkhist",
        "gvkey linkdt",
        "permno=lpermno linktype linkprim end=linkenddt",
        "permco=lpermco",
    ),
    "quarters": ExportSchema(
        "comp.fundq",
        "gvkey fyearq",
        "datadate fqtr rdq",
        "indfmt datafmt consol popsrc curcdq atq ltq ceqq seqq pstkq txditcq saleq revtq cogsq "
        "ibq niq oiadpq dlttq dlcq epsfxq epspxq ajexq cshoq prccq oancfy capxy",
    ),
    "filings": ExportSchema("comp.co_filedate", "gvkey filedate", "datadate", "srctype"),
    "sectors": ExportSchema("comp.co_hgic", "gvkey indfrom", "gsector end=indthru", "indtype"),
    "estimates": ExportSchema(
        "ibes.statsumu_epsus", "ticker statpers", "fpedats fpi meanest", "measure stdev curcode"
    ),
    "actuals": ExportSchema(
        "ibes.actu_epsus", "ticker pends", "pdicity anndats value", "measure curr_act"
    ),
    "ibes_links": ExportSchema("wrdsapps.ibcrsphist", "ticker sdate", "permno end=edate score"),
}
_DATE_COLUMNS = {
    *("date", "dlstdt", "delistingdt", "since", "start", "end", "caldt", "linkdt", "datadate"),
    *("rdq", "indfrom", "statpers", "fpedats", "pends", "anndats", "sdate", "filedate"),
}
_TEXT_COLUMNS = {
    *("gvkey", "ticker", "delflg", "delactiontype", "exchange", "linktype", "linkprim", "indfmt"),
    *("datafmt", "consol", "popsrc", "curcdq", "indtype", "fpi", "measure", "curcode", "pdicity"),
    *("curr_act", "srctype"),
}
_RETURN_COLUMNS = {"ret", "dlret", "delret", "vwretd"}
_ABSENT_IF_EMPTY = {"stocks", "index"}
"""Other tables keep their meaning without rows: an empty delistings table lists no delisting."""
_KEY_COLUMNS = {
    "stocks": ("permno", "date"),
    "members": ("permno", "start"),
    "quarters": ("datadate",),
}


@dataclass
class WrdsExports:
    """The tables found in a directory, and counts of the rows that the import changed."""

    directory: Path
    tables: dict[str, pd.DataFrame] = field(default_factory=dict)
    files: dict[Path, list[str]] = field(default_factory=dict)
    """The tables that each file holds."""
    row_counts: Counter[str] = field(default_factory=Counter)

    def require_table(self, name: str, purpose: str) -> pd.DataFrame:
        if name not in self.tables:
            schema = SCHEMAS[name]
            columns = ", ".join(
                "/".join(names)
                for names in _parse_column_aliases(schema.identifying_columns).values()
            )
            raise InputError(
                f"{self.directory}: {purpose} needs an export of {schema.source}, and no file has "
                f"its columns ({columns}). `seedproof data wrds-queries` prints the query."
            )
        return self.tables[name]

    def record_row_count(self, description: str, rows: pd.Series) -> None:
        self.row_counts[description] += int(rows.sum())

    def drop_rows(
        self, frame: pd.DataFrame, is_dropped: pd.Series, description: str
    ) -> pd.DataFrame:
        self.record_row_count(description, is_dropped)
        return frame[~is_dropped]


def read_exports(
    directory: Path,
    date_order: DateOrder | None = None,
    encoding: str | None = None,
    decimal: DecimalMark | None = None,
) -> WrdsExports:
    """Read every table in `directory`. A table may be split across files of any name."""
    paths = sorted(
        path for path in directory.iterdir() if path.name[0] not in ".~" and path.is_file()
    )
    if archives := [
        p for p in paths if p.suffix.lower() in (".gz", ".zip") and not is_table_file(p)
    ]:
        raise InputError(f"{archives[0]}: unpack it, and move the archive out of the directory.")
    paths = list(filter(is_table_file, paths))
    check_size(directory, sum(map(count_content_bytes, paths)), MAX_TABLE_BYTES, "bytes")
    exports = WrdsExports(directory)
    parts: dict[str, list[pd.DataFrame]] = {}
    for path in paths:
        table = read_table(path, encoding=encoding, may_be_empty=True)
        exports.files[path] = [
            name for name, schema in SCHEMAS.items() if _matches_schema(table, schema)
        ]
        if not exports.files[path]:
            raise InputError(
                f"{path}: its columns ({', '.join(table.names[:12])}) are those of no table that "
                "`seedproof data wrds-queries` asks for. Export it again, or move it out of the "
                "directory."
            )
        if table.cells.empty:
            exports.row_counts["Export files with a header and no rows"] += 1
        for name in exports.files[path]:
            if table.cells.empty and name in _ABSENT_IF_EMPTY:
                continue
            parts.setdefault(name, []).append(
                _read_frame(table, name, date_order, decimal, exports)
            )
    if len({frame["ciz"].iloc[0] for frame in parts.get("stocks", [])}) > 1:
        raise InputError(f"{directory}: there are both CIZ and legacy stock files. Keep one kind.")
    for name, frames in parts.items():
        exports.tables[name] = pd.concat(frames, ignore_index=True)
    return exports


def is_one_of(column: pd.Series, *values: str) -> pd.Series:
    """Test for `values`. An absent column passes, because the query may have filtered on it."""
    return column.isin(values) | column.isna()


def _parse_column_aliases(columns: str) -> dict[str, list[str]]:
    return {word.split("=")[0]: word.replace("=", "|").split("|") for word in columns.split()}


def _matches_schema(table: RawTable, schema: ExportSchema) -> bool:
    return all(
        table.find_column(*names) is not None
        for names in _parse_column_aliases(schema.identifying_columns).values()
    )


def _read_frame(
    table: RawTable,
    name: str,
    date_order: DateOrder | None,
    decimal: DecimalMark | None,
    exports: WrdsExports,
) -> pd.DataFrame:
    schema = SCHEMAS[name]
    frame = pd.DataFrame(index=table.cells.index)
    for key, names in _parse_column_aliases(
        f"{schema.identifying_columns} {schema.required_columns} {schema.optional_columns}"
    ).items():
        if (column := table.find_column(*names)) is not None:
            frame[key], is_code = read_column(table, column, key, date_order, decimal)
            exports.record_row_count(
                f"Codes read as missing in {table.names[column].lower()}", is_code
            )
            if key in _KEY_COLUMNS.get(name, ()) and (empty := frame[key].isna()).any():
                raise table.make_cell_error(
                    column,
                    empty.to_numpy(),
                    "is not allowed in this key column. Fill it in, or remove the row.",
                )
        elif key in _parse_column_aliases(schema.optional_columns):
            frame[key] = pd.Series(dtype="str" if key in _TEXT_COLUMNS else "float64")
        else:
            raise InputError(
                f"{table.path}: it looks like {schema.source}, but has no column "
                f"{' or '.join(names)}."
            )
    if name == "stocks":
        frame["ciz"] = table.find_column("dlyret", "mthret") is not None
    return frame


def read_column(
    table: RawTable,
    column: int,
    key: str,
    date_order: DateOrder | None,
    decimal: DecimalMark | None = None,
) -> tuple[pd.Series, pd.Series]:
    """Read a column as the type of `key`. Also return the mask of missing-value codes."""
    cells = table.cells[column]
    is_code, empty = pd.Series(False, cells.index), cells.isna()
    if key in _TEXT_COLUMNS:
        text = convert_to_text(cells).str.upper().str.replace(r"^(-?\d+)[.,]0+$", r"\1", regex=True)
        # A spreadsheet strips the zeros that lead a gvkey.
        return text.mask(text != "", text.str.zfill(6)) if key == "gvkey" else text, is_code
    if cells.dtype.kind not in "fiuM":
        text = convert_to_text(cells).str.lower()
        is_code, empty = text.str.fullmatch(r"\.?[a-z]"), text.isin([*MISSING_MARKERS, "nat"])
    is_valid = ~(is_code | empty)
    valid_table = table if is_valid.all() else replace(table, cells=table.cells[is_valid])
    if key in _DATE_COLUMNS:
        dates = pd.Series(pd.NaT, cells.index, "datetime64[us]")
        if is_valid.any():
            dates[is_valid] = read_timestamps(valid_table, column, date_order).written
        dates = dates.dt.normalize()
        return (dates.fillna(OPEN_END_DATE), is_code & False) if key == "end" else (dates, is_code)
    values = pd.Series(np.nan, cells.index)
    if is_valid.any():
        values[is_valid] = NumberParser(valid_table, decimal).read_column(column)
    if key in _RETURN_COLUMNS:
        is_code |= values.isin(MISSING_RETURN_CODES)
        values = values.mask(is_code)
        if (is_impossible := values < -1).any():
            raise table.make_cell_error(
                column, is_impossible.to_numpy(), "is a return below -100%."
            )
    return values, is_code
