"""The model of a claims file: a paper's tables and its claims about them."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any, ClassVar, Literal, Self

from pydantic import Field, model_validator

from seedproof.errors import InputError, prefix_errors
from seedproof.harness.prices.settings import DataSettings
from seedproof.harness.splits import SplitSettings
from seedproof.papers.claims.fields import (
    MAX_SEEDS,
    RELATIVE_KINDS,
    BaseClaim,
    CellField,
    ClaimsFileModel,
    DateWindow,
    NameList,
    NumberField,
    NumberList,
    validate_date_order,
)
from seedproof.papers.claims.printed import PrintedCell, PrintedNumber, ValueRange
from seedproof.papers.claims.rerun import OneOrMany, Question, ReproducedTable, RerunCheck
from seedproof.parsing.yaml_input import format_suggestion, read_yaml, validate_settings
from seedproof.stats.scenarios import MAX_RISK_FREE

MAX_COMPARISONS = 1_000
PERCENT_METRICS = ("total_return", "cagr", "volatility", "max_drawdown", "worst_return")
METRICS = ("sharpe", *PERCENT_METRICS)


class PaperRow(ClaimsFileModel):
    """One method's printed metrics in one window."""

    sharpe: CellField | None = None
    total_return: CellField | None = None
    cagr: CellField | None = None
    volatility: CellField | None = None
    max_drawdown: CellField | None = None
    worst_return: CellField | None = None
    other: dict[str, CellField] = Field(default={})
    seeds: int | None = Field(None, ge=1, le=MAX_SEEDS)
    runs: dict[str, NumberList] = Field(default={})
    tickers: NameList = ()

    @property
    def cells(self) -> dict[str, PrintedCell]:
        cells = self.other | {key: cell for key in METRICS if (cell := getattr(self, key))}
        if (loss := self.max_drawdown) and loss.centre:
            cells["max_drawdown"] = replace(loss, centre=loss.centre.as_loss())
        return cells

    @property
    def is_seed_average(self) -> bool:
        return (self.seeds or 1) > 1 or any(cell.spread for cell in self.cells.values())

    def get_value(self, metric: str) -> PrintedNumber | None:
        return cell.centre if (cell := self.cells.get(metric)) else None

    def get_seed_values(self, metric: str) -> list[PrintedNumber]:
        """Return the per-seed results that the paper prints."""
        runs = self.runs.get(metric, ())
        return [run.as_loss() if metric == "max_drawdown" else run for run in runs]

    @model_validator(mode="after")
    def _validate_cells(self) -> Self:
        cells = self.cells
        for metric, runs in self.runs.items():
            if not self.get_value(metric):
                raise ValueError(
                    f"runs.{metric} has no printed mean. {format_suggestion(metric, cells)}"
                )
            if len(runs) > (self.seeds or 0):
                raise ValueError(
                    f"runs.{metric} lists {len(runs)} results: set `seeds` to at least {len(runs)}"
                )
        for metric, cell in cells.items():
            numbers = [
                n for n in (cell.centre, *cell.range_bounds, *self.get_seed_values(metric)) if n
            ]
            percent_flags = {number.is_percent for number in numbers}
            if False in percent_flags and (True in percent_flags or metric in PERCENT_METRICS):
                raise ValueError(f"write every {metric} with a % sign: 0.23 as 23%")
        return self


class PaperTable(ClaimsFileModel):
    """Results over one window. A printed table of several windows is several of these."""

    window: DateWindow | None = None
    split: Literal["train", "validation", "test"] | None = None
    plus_minus: Literal["sd", "se"] = "sd"
    methods: dict[str, PaperRow] = Field(min_length=1, max_length=100)
    rerun: OneOrMany[ReproducedTable] = (ReproducedTable(),)

    @property
    def evaluation_split(self) -> Literal["validation", "test"]:
        """The split that a rerun evaluates. Reruns store no training returns."""
        return "validation" if self.split == "validation" else "test"


class Claim(BaseClaim):
    required_fields: ClassVar = {
        **dict.fromkeys(["beats", "matches", "steadier"], ("method",)),
        "same": ("method", "against"),
        **dict.fromkeys(RELATIVE_KINDS, ("method", "value")),
        "equal": ("values",),
        "dirichlet_entropy": ("value", "assets"),
        "other": (),
    }

    text: str
    tables: NameList = ()
    values: NumberList = ()
    assets: int | None = Field(None, ge=2, le=1_000_000)
    window: DateWindow | None = None
    rerun: OneOrMany[RerunCheck] | None = None

    @property
    def quoted_text(self) -> str:
        return f'the statement "{self.text.strip().rstrip(".")}"'

    @model_validator(mode="after")
    def _validate_fields(self) -> Self:
        self.validate_kind()
        if self.kind == "equal" and len(self.values) < 2:
            raise ValueError("kind 'equal' needs two or more `values`")
        return self


class Paper(ClaimsFileModel):
    title: str
    periods_per_year: float | None = Field(None, ge=1, le=1e8)
    risk_free: NumberField | None = None
    history: DateWindow | None = None
    split: SplitSettings = SplitSettings()
    tables: dict[str, PaperTable] = Field(min_length=1, max_length=100)
    claims: dict[str, Claim] = Field(default={}, max_length=200)
    questions: dict[str, Question] = Field(default={}, max_length=200)
    agents: dict[str, str] = Field(default={})
    data: DataSettings = DataSettings()

    @property
    def risk_free_range(self) -> ValueRange:
        """The minimum and maximum annual rate. They are equal if the paper states a rate."""
        rate = self.risk_free
        return (rate.value, rate.value) if rate else (0.0, MAX_RISK_FREE)

    def iter_rows(self) -> Iterator[tuple[str, str, PaperRow]]:
        """Yield the table name, method name and row of every row."""
        for name, table in self.tables.items():
            for method, row in table.methods.items():
                yield name, method, row

    def iter_pairs(self, claim: Claim) -> Iterator[tuple[str, str, PaperRow, PaperRow]]:
        """Yield the table name, comparator name, method row and comparator row of `claim`."""
        for name in claim.tables or self.tables:
            methods = self.tables[name].methods
            rows = {key: row for key, row in methods.items() if claim.metric in row.cells}
            if method_row := rows.pop(claim.method or "", None):
                for comparator in filter(rows.__contains__, claim.against or rows):
                    yield name, comparator, method_row, rows[comparator]

    @model_validator(mode="after")
    def _validate_references(self) -> Self:
        if (rate := self.risk_free) and not (rate.is_percent and -1 < rate.value < 1):
            raise ValueError(f"risk_free is {rate}: write an annual rate with a % sign, such as 2%")
        if self.split.shares and not self.history:
            raise ValueError("split.shares needs `history`, the first and last date of the data")
        for dates in filter(None, (self.split.train, self.split.validation, self.split.test)):
            validate_date_order(dates)
        methods = dict.fromkeys(method for _, method, _ in self.iter_rows())
        metrics = dict.fromkeys(
            [*METRICS, *(key for *_, row in self.iter_rows() for key in row.other)]
        )
        references: list[tuple[str, Any, Any]] = [("agents", name, methods) for name in self.agents]
        for key, claim in self.claims.items():
            references += [(f"claims.{key}.tables", name, self.tables) for name in claim.tables]
            references += [(f"claims.{key}.metric", claim.metric, metrics)]
            references += [(f"claims.{key}.method", claim.method, methods)] * bool(claim.method)
        for key, table in self.tables.items():
            for scope in table.rerun:
                references += [
                    (f"tables.{key}.rerun.agents", name, methods) for name in scope.agents
                ]
                rows = table.methods | scope.also
                references += [(f"tables.{key}.rerun.method", scope.method, rows)] * bool(
                    scope.method
                )
        for location, name, known in references:
            if name not in known:
                suggestion = format_suggestion(name, known)
                raise ValueError(f"{location}: there is no '{name}'. {suggestion}")
        pairs = (pair for claim in self.claims.values() for pair in self.iter_pairs(claim))
        if any(islice(pairs, MAX_COMPARISONS, None)):
            raise ValueError(
                f"the claims make more than {MAX_COMPARISONS:,} comparisons, which is the limit: "
                "restrict them with `against` or `tables`"
            )
        return self


def load_paper(source: str | Path | Mapping[str, Any]) -> Paper:
    """Load and validate a claims file, or its content as a mapping."""
    if isinstance(source, Mapping):
        return validate_settings(Paper, dict(source))
    with prefix_errors(source):
        content = read_yaml(Path(source), as_printed=True)
        if not isinstance(content, dict):
            raise InputError(
                "a claims file needs `title` and `tables`; "
                "`seedproof claims FILE --template` writes one"
            )
        return validate_settings(Paper, content)
