"""Wording for verdicts that depend on an unstated risk-free rate or on omitted dividends."""

from collections.abc import Iterator, Mapping, Sequence

from seedproof.reports.formatting import format_list

_UNKNOWN_LABELS = {
    "risk_free": "the unstated risk-free rate",
    "dividends": "a price index's dividends",
}


def format_unknowns(unknowns: Sequence[str]) -> str:
    return format_list([_UNKNOWN_LABELS[name] for name in unknowns])


def format_dependence(unknowns: Sequence[str]) -> str:
    """Return the suffix of a verdict that depends on `unknowns`, or "" if there are none."""
    return f" (depends on {format_unknowns(unknowns)})" if unknowns else ""


def format_option_advice(unknowns: Sequence[str], *, imported: bool) -> str:
    """Return a space and a sentence with the options that resolve `unknowns`, or "" if none."""
    options = {
        "risk_free": "--risk-free" if imported else "data.risk_free or audit.risk_free",
        "dividends": "a total-return series",
    }
    return f" Provide {format_list([options[name] for name in unknowns])}." if unknowns else ""


def list_steps_for_unknowns(
    depends_on: Mapping[str, Sequence[str]], *, imported: bool
) -> Iterator[str]:
    """Yield the step that resolves each unknown in `depends_on`, which is keyed by agent.

    `imported` results came through `seedproof audit`, which takes options instead of parameters.
    """
    steps = {
        "risk_free": "state the annual risk-free rate with --risk-free (0.03 is 3%; 0 is accepted)",
        "dividends": "replace the price index with its total-return version or a fund's adjusted "
        "closes; if it already includes dividends, add --total-return NAME",
    }
    if not imported:
        steps = {
            "risk_free": "give a dated rate in data.risk_free, or a constant in audit.risk_free",
            "dividends": "give a total-return index in data.benchmark, and set "
            "agents.index.includes_dividends to true",
        }
    for unknown, step in steps.items():
        if agents := [name for name, unknowns in depends_on.items() if unknown in unknowns]:
            yield f"To resolve the verdict on {format_list(agents, max_items=4)}, {step}."
