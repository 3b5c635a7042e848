"""Hypothesis tests of an agent against a baseline."""

from typing import Literal

from pydantic import Field, FiniteFloat

from seedproof.reports.schema.base import AuditRecord, FiniteInterval, NullableFloat

VerdictName = Literal["better", "worse", "equivalent", "inconclusive"]
UnknownName = Literal["risk_free", "dividends"]


class VarianceSharesRecord(AuditRecord):
    """The fractions of an estimate's variance, which sum to 1."""

    path: FiniteFloat
    seed: FiniteFloat
    interaction: FiniteFloat


class SamplePlanRecord(AuditRecord):
    """The sample size needed to detect an effect."""

    detectable_effect: FiniteFloat
    target: FiniteFloat
    """The effect size that `seeds_needed` and `years_needed` refer to."""
    seeds_needed: int | None
    years_needed: NullableFloat
    advice: str


class DifferenceTestRecord(AuditRecord):
    """The two-way test of a difference in mean score."""

    estimate: FiniteFloat
    """The agent's mean score minus the baseline's."""
    interval: FiniteInterval | None
    p_value: NullableFloat
    p_adjusted: NullableFloat
    """Holm-adjusted over the family of comparisons."""
    verdict: VerdictName | None
    withheld: str | None
    """Why there is no verdict."""
    depends_on: list[UnknownName] = Field(default=[])
    """The unstated inputs whose values would change the verdict."""
    provisional: bool
    """Whether the verdict rests on too few seeds."""


class BaselineComparisonRecord(DifferenceTestRecord):
    """A two-way test with its variance decomposition."""

    agent: str | None = None
    """Absent where the enclosing record names the agent."""
    baseline: str
    p_equivalence: NullableFloat
    seed_interval: FiniteInterval | None
    """The interval from variation between seeds alone."""
    time_interval: FiniteInterval | None
    """The interval from sampling error over dates alone."""
    shares: VarianceSharesRecord | None
    plan: SamplePlanRecord | None
    notes: list[str]


class ComparisonRecord(BaselineComparisonRecord):
    """A named agent against the baseline."""

    agent: str


class DieboldMarianoRecord(AuditRecord):
    """A two-sided test that a series of return differences has mean zero."""

    mean_difference: FiniteFloat
    """Per period, not annualised."""
    long_run_variance: FiniteFloat
    lags: int
    statistic: NullableFloat
    p_value: NullableFloat


class SeedTestsRecord(AuditRecord):
    """The Diebold-Mariano tests of one agent's seeds."""

    per_seed: list[DieboldMarianoRecord]
    ensemble: DieboldMarianoRecord
    """The test of the equally weighted portfolio of the seeds."""
    per_seed_question: str
    ensemble_question: str
    ahead: int
    """The number of seeds significantly above the baseline."""
    behind: int
    """The number of seeds significantly below the baseline."""


class DieboldMarianoTestsRecord(AuditRecord):
    """Every Diebold-Mariano test of a run."""

    agents: dict[str, SeedTestsRecord]
    matrix: dict[str, list[NullableFloat]]
    """Each agent's test statistic against every agent, in key order."""
