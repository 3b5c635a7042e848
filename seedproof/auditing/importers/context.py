"""The state of one import, and access to a source table's columns by role."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from functools import cached_property

import numpy as np
import pandas as pd

from seedproof.auditing.importers.date_columns import find_date_column, read_dates
from seedproof.auditing.importers.settings import DEFAULT_KIND_KEY, ReadSettings, ValueKind
from seedproof.errors import InputError
from seedproof.harness.prices.anomalies import AcceptedMoves
from seedproof.parsing.cells import NumberParser, convert_to_text, read_identifiers
from seedproof.parsing.dates import Timestamps
from seedproof.parsing.tables import RawTable, normalize_column_name
from seedproof.reports.formatting import MINUS_SIGN, format_list

AGENT_COLUMNS = ("agent", "algorithm", "algo", "strategy", "model", "method", "name", "run name")
SEED_COLUMNS = ("seed", "run", "trial", "run id")
_INDEX_COLUMNS = ("", "index", "unnamed0", "unnamed01", "level0")


@dataclass
class ImportContext:
    """The options of one import, and the notes and warnings that it produces."""

    settings: ReadSettings
    baseline: str
    notes: dict[str, list[str]] = field(default_factory=dict)
    """The files that each note on interpretation applies to."""
    agent_notes: dict[str, list[str]] = field(default_factory=dict)
    """The source files of each note on an agent's runs."""
    warnings: list[str] = field(default_factory=list)
    """The limitations of the audit, one sentence each."""
    local_times: dict[str, pd.Series] = field(default_factory=dict)
    """The local times of each intraday source, indexed by UTC."""
    periods_per_year: float | None = None
    """Set by alignment if the test dates are a subset of a regular calendar."""
    risk_free: float | None = None
    """The stated annual rate, which the cash in imported weights earns."""
    price_indices: list[str] = field(default_factory=list)
    """Set by merging: the agents whose files show that they omit dividends."""
    has_baseline_file: bool = False
    matched_names: set[str] = field(default_factory=set)
    """The names in options that matched a column or a series."""

    def add_note(self, note: str, *files: object) -> None:
        self.notes.setdefault(note, []).extend(map(str, files))

    def format_notes(self) -> list[str]:
        """Format the notes as sentences, joining those that apply to the same files."""
        groups: dict[tuple[str, ...], list[str]] = {}
        for note, files in self.notes.items():
            groups.setdefault(tuple(dict.fromkeys(files)), []).append(note)
        general_notes = groups.pop((), [])
        has_several_files = len({file for files in self.agent_notes.values() for file in files}) > 1
        return [
            *(
                f"{_format_file_list(files)}: {'; '.join(notes)}."
                for files, notes in groups.items()
            ),
            *(
                f"{note}, from {_format_file_list(files)}." if has_several_files else f"{note}."
                for note, files in self.agent_notes.items()
            ),
            *(f"{note}." for note in general_notes),
        ]

    def is_baseline(self, name: str) -> bool:
        return normalize_column_name(name) == normalize_column_name(self.baseline)

    def find_column(self, table: RawTable, *names: str) -> int | None:
        """Find the first of the columns that an option names, and record the matches."""
        self.matched_names.update(name for name in names if table.find_column(name) is not None)
        return table.find_column(*names)

    def find_date_column(self, table: RawTable) -> int | None:
        stated = self.find_column(table, *self.settings.date_column)
        return find_date_column(table) if stated is None else stated

    def get_named_kind(self, aliases: Sequence[str]) -> ValueKind | None:
        """Get the last `--values NAME=KIND` whose name or pattern matches one of `aliases`."""
        names = [
            name
            for name in self.settings.values
            if name != DEFAULT_KIND_KEY
            and any(
                fnmatchcase(alias, name)
                or ("*" not in name and normalize_column_name(alias) == normalize_column_name(name))
                for alias in aliases
            )
        ]
        self.matched_names.update(names)
        return self.settings.values[names[-1]] if names else None

    def get_accepted_moves(self, aliases: Sequence[str]) -> AcceptedMoves:
        """Get the `--accept-move` periods of any of `aliases`, keyed by the first alias."""
        if isinstance(moves := self.settings.accept_move, str):
            return moves
        keys = set(map(normalize_column_name, aliases))
        names = [name for name in moves if normalize_column_name(name) in keys]
        return {aliases[0]: [period for name in names for period in moves[name]]}

    def check_option_names(self) -> None:
        """Refuse a name that matched nothing, as its option would silently have no effect."""
        settings = self.settings
        options = {
            "--values": [name for name in settings.values if name != DEFAULT_KIND_KEY],
            "--metric": [settings.metric] if settings.metric else [],
            "--date-column": settings.date_column,
            "--value-column": settings.value_column,
            "--deposit-column": settings.deposit_column,
            "--withdrawal-column": settings.withdrawal_column,
        }
        for option, names in options.items():
            if unmatched := [name for name in names if name not in self.matched_names]:
                raise InputError(f"{option} names {unmatched[0]!r}, which no input has.")


def _format_file_list(files: Sequence[str]) -> str:
    names = list(dict.fromkeys(files))
    return (
        format_list(names) if len(names) < 4 else f"{len(names)} files ({names[0]} ... {names[-1]})"
    )


@dataclass(frozen=True)
class SourceTable:
    """An input table, with the agent name from `NAME=FILE`, if any."""

    table: RawTable
    agent_name: str | None
    is_own_result: bool = False
    """Whether seedproof wrote it, from data that it checked then."""
    price_indices: tuple[str, ...] = ()
    """The agents that the audit.json beside it lists as price indices."""


class ColumnReader:
    """Reads a table's columns by role. Accepts `1.2%`, and `(1.2)` for a negative number."""

    def __init__(self, table: RawTable, context: ImportContext) -> None:
        numeric_cells = table.cells.copy(deep=False)
        self._percent_masks: dict[object, np.ndarray] = {}
        for column, cells in table.cells.items():
            if cells.dtype == "str" and cells.str.contains(f"[%({MINUS_SIGN}]").any():
                self._percent_masks[column] = cells.str.contains("%").to_numpy()
                text = cells.str.replace(" ?%", "", regex=True).str.replace(MINUS_SIGN, "-")
                numeric_cells[column] = text.str.replace(r"^\((.+)\)$", r"-\1", regex=True)
        self.table = table
        self._number_parser = NumberParser(
            replace(table, cells=numeric_cells), context.settings.decimal
        )
        requested = context.settings.agent_column
        self.agent_column = table.find_column(*([requested] if requested else AGENT_COLUMNS))
        if (
            self.agent_column is not None
            and not requested
            and self._number_parser.has_numbers(self.agent_column)
        ):
            self.agent_column = None  # a wide table's series that happens to be called "strategy"
        self.seed_column = table.find_column(*SEED_COLUMNS)
        self._context = context

    @cached_property
    def date_column(self) -> int | None:
        return self._context.find_date_column(self.table)

    @cached_property
    def timestamps(self) -> Timestamps:
        assert self.date_column is not None
        return read_dates(self.table, self.date_column, self._context.settings.date_order)

    def read_numbers(self, column: int) -> np.ndarray:
        return self._number_parser.read_column(column) / np.where(
            self._percent_masks.get(column, False), 100, 1
        )

    def has_numbers(self, column: int) -> bool:
        return self._number_parser.has_numbers(column)

    def has_percent_signs(self, column: int) -> bool:
        return bool(np.any(self._percent_masks.get(column, False)))

    def list_numeric_columns(self, *excluded: int | None) -> list[int]:
        """List the named numeric columns, except the agent, the seed and `excluded`."""
        return [
            column
            for column in range(len(self.table.names))
            if column not in (self.agent_column, self.seed_column, *excluded)
            and self._has_name(column)
            and self._number_parser.has_numbers(column)
        ]

    def warn_empty_columns(self, context: ImportContext, *excluded: int | None) -> None:
        """Warn about columns without numbers, which may be failed runs in a wide table."""
        known = {*self.list_numeric_columns(), *excluded, self.seed_column}
        if empty := [
            n for n in range(len(self.table.names)) if n not in known and self._has_name(n)
        ]:
            context.warnings.append(
                f"{self.table.path} has no numbers in {self.table.format_column_names(empty)}."
            )

    def _has_name(self, column: int) -> bool:
        return normalize_column_name(self.table.names[column]) not in _INDEX_COLUMNS

    def read_names(self, column: int) -> np.ndarray:
        """Read `[rows]` names, using the first spelling of those that differ only in case."""
        names = read_identifiers(self.table, column)
        codes = pd.factorize(names.categories.str.rstrip("."))[0][names.codes]
        first = np.unique(codes, return_index=True)[1]
        return convert_to_text(self.table.cells[column].iloc[first]).to_numpy()[codes]

    def read_text(self, column: int | None) -> np.ndarray:
        """Read `[rows]` labels such as seeds, empty for a missing value or `column`."""
        if column is None:
            return np.full(len(self.table.cells), "", dtype=object)
        codes, uniques = pd.factorize(convert_to_text(self.table.cells[column]))
        labels = uniques.str.replace(r"(?i)^(nan?|none|null|<na>|n/a)$|[.,]0+$", "", regex=True)
        return labels.to_numpy()[codes]
