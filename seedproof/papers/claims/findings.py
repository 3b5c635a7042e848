"""The result of a check."""

from dataclasses import dataclass, field
from typing import Any, Literal, get_args

from seedproof.papers.claims.printed import PrintedNumber
from seedproof.reports.formatting import format_number, format_percent

FindingStatus = Literal["conflict", "doubtful", "inconclusive", "note", "unchecked", "consistent"]
STATUSES: tuple[FindingStatus, ...] = get_args(FindingStatus)
"""In decreasing severity."""
PROBLEM_STATUSES = STATUSES[:2]

_METRIC_LABELS = {
    "sharpe": "Sharpe ratio",
    "cagr": "annual return",
    "max_drawdown": "maximum drawdown",
    "worst_return": "worst period's return",
}


@dataclass(frozen=True)
class Finding:
    check: str
    subject: str
    status: FindingStatus
    text: str
    question: str | None = None
    """A question for the authors."""
    values: dict[str, Any] = field(default_factory=dict)
    """The unrounded values in `text`."""
    claim: str | None = None
    """The key of the claim that it concerns."""


def get_metric_label(metric: str) -> str:
    return _METRIC_LABELS.get(metric, metric.replace("_", " "))


def format_like_printed(
    printed: PrintedNumber, value: float, digits: int = 2, sign: str = ""
) -> str:
    """Format `value` in the unit of `printed`."""
    return (
        format_percent(value, digits - 1, sign)
        if printed.is_percent
        else format_number(value, digits, sign)
    )
