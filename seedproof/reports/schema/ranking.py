"""Validation ranks against test ranks."""

from pydantic import FiniteFloat

from seedproof.reports.schema.base import AuditRecord, FiniteInterval
from seedproof.reports.schema.estimates import EstimateRecord


class RankInversionRecord(AuditRecord):
    """How validation and test rank the candidates by mean Sharpe ratio."""

    validation: dict[str, FiniteFloat]
    test: dict[str, FiniteFloat]
    selected: list[str]
    """The best candidates on validation; several if they tie."""
    test_best: list[str]
    tau: EstimateRecord | None
    """Kendall's tau-b. None if all candidates tie on either split."""
    inversion_share: EstimateRecord
    """The fraction of pairs whose order reverses."""
    regret: EstimateRecord
    """The best test score minus the selected candidate's."""
    gain: EstimateRecord
    """The selected candidate's test score minus the candidates' mean."""
    selection_frequency: dict[str, FiniteFloat]
    """The fraction of resamples that select each candidate."""


class InversionNullRecord(AuditRecord):
    """The distribution of rank agreement under noise alone."""

    tau: FiniteFloat
    """The observed tau-b."""
    p_value: FiniteFloat
    null_tau: FiniteFloat
    """The mean of tau under the null hypothesis."""
    null_tau_range: FiniteInterval
    """Its 5th and 95th percentiles."""
    winner_changes: FiniteFloat
    """The probability that noise alone changes the best candidate."""
    block: int
    """The block length in periods."""
    final_checkpoints: bool = False
    """In a run's audit, whether the last checkpoints' returns were used."""


class RankingRecord(AuditRecord):
    """Rank inversion across agents, and across each agent's seeds."""

    agents: RankInversionRecord | None
    null: InversionNullRecord | None
    seeds: dict[str, RankInversionRecord]
