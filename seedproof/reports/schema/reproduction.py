"""A paper's claims and tables against the reproduced results."""

from typing import Literal

from pydantic import Field, FiniteFloat

from seedproof.reports.schema.base import AuditRecord, NullableFloat, OpenInterval
from seedproof.reports.schema.comparisons import (
    DieboldMarianoRecord,
    DifferenceTestRecord,
    UnknownName,
)
from seedproof.reports.schema.context import WindowRecord
from seedproof.reports.schema.ranking import InversionNullRecord

ControlStatus = Literal["passed", "failed", "not run"]


class EffectRecord(AuditRecord):
    """An effect size."""

    estimate: NullableFloat
    interval: OpenInterval | None


class ClaimPartRecord(AuditRecord):
    """One test of a claim. The keys after `missing` are absent if it was not run."""

    kind: str
    metric: str | None
    method: str | None
    among: list[str]
    """The candidates, for a test of more than two."""
    figure: str | None
    """The dotted path of an estimate in the audit."""
    run: str | None
    against: str | None
    table: str | None
    dates: tuple[str, str] | None
    """The date range that the claims file requests."""
    lower_is_better: bool
    claimed: str | None
    printed: list[str] | None
    """The paper's values for both sides."""
    missing: str | None
    """Why the test could not be run."""
    agents: list[str] = Field(default=[])
    window: WindowRecord | None = None
    estimate: NullableFloat = None
    interval: OpenInterval | None = None
    over_history: bool = False
    """Whether `interval` includes sampling error over dates."""
    p_for: NullableFloat = None
    p_against: NullableFloat = None
    unproven: dict[str, ControlStatus] = Field(default={})
    """The learners that have not passed the positive control."""
    weak_rival: bool = False
    """Whether a compared learner prevents support because of the positive control."""
    few_seeds: bool = False
    sides: tuple[NullableFloat, NullableFloat] | None = None
    """The statistic of `method` and of `against`."""
    margin: NullableFloat = None
    gap: EffectRecord | None = None
    """The absolute difference, where `estimate` is relative."""
    winners: tuple[str, str] | None = None
    """The best candidate on validation and on test."""
    null: InversionNullRecord | None = None
    depends_on: list[UnknownName] = Field(default=[])
    """The unstated inputs whose values would change the verdict."""


class ClaimRecord(AuditRecord):
    """The verdict on one claim or question."""

    text: str
    verdict: Literal["supported", "contradicted", "undecided"]
    tested: bool
    p_value: NullableFloat
    p_adjusted: NullableFloat
    parts: list[ClaimPartRecord]


class TableCellRecord(EffectRecord):
    """A metric's mean over seeds."""

    sd: NullableFloat
    """The standard deviation over seeds."""


class TableRowRecord(AuditRecord):
    """One method of a table. The keys after `missing` are absent if it was not run."""

    printed: dict[str, str]
    """The paper's values, by metric."""
    missing: str | None
    """Why the method could not be reproduced."""
    ours: dict[str, TableCellRecord] = Field(default={})
    """The reproduced values, by metric."""
    agent: str | None = None
    seeds: int | None = None
    control: ControlStatus | None = None
    """A learner's result in the positive control."""


class TableComparisonRecord(DifferenceTestRecord):
    """The paper's method against another row."""

    diebold_mariano: DieboldMarianoRecord


class ReproducedTableRecord(AuditRecord):
    """A printed table and its reproduction."""

    table: str
    title: str | None
    run: str | None
    split: Literal["validation", "test"] | None
    marks: Literal["week", "month", "quarter"] | None
    """The valuation frequency, if not every bar."""
    method: str | None
    """The row that is tested against each of the others."""
    window: WindowRecord | None
    metrics: list[str]
    rows: dict[str, TableRowRecord]
    comparisons: dict[str, TableComparisonRecord]


class ReproductionRecord(AuditRecord):
    """The reproduction of one paper."""

    title: str
    alpha: FiniteFloat
    headline: str
    """The name of the default run."""
    claims: dict[str, ClaimRecord]
    questions: dict[str, ClaimRecord]
    """Tests that the paper does not claim."""
    tables: list[ReproducedTableRecord]
