"""The coverage of the market data and the results of its checks."""

from pydantic import FiniteFloat

from seedproof.reports.schema.base import AuditRecord


class YearCoverageRecord(AuditRecord):
    """The universe in one calendar year."""

    year: int
    members: FiniteFloat
    """The mean member count per bar."""
    priced: FiniteFloat
    """The fraction of members with a price."""


class DataFindingRecord(AuditRecord):
    """The result of one data check."""

    check: str
    title: str
    count: int
    """0 if the check found nothing."""
    examples: list[str]
    text: str


class DataQualityRecord(AuditRecord):
    """The content of data_check.json."""

    name: str
    assets: int
    bars: int
    first: str
    """The date of the first bar."""
    last: str
    """The date of the last bar."""
    frequency: str
    periods_per_year: FiniteFloat
    fields: list[str]
    """The kinds of data that the market has."""
    coverage: list[YearCoverageRecord]
    findings: list[DataFindingRecord]
    notes: list[str]
