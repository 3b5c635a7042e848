"""Wording for the tests of a paper's claim, and for the reason behind its verdict."""

from collections import Counter
from collections.abc import Iterator, Mapping

from seedproof.reports.formatting import (
    MINUS_SIGN,
    NumberFormatter,
    format_estimate,
    format_list,
    format_number,
    format_p_value,
    format_percent,
    format_signed,
    format_signed_percent,
    format_whole_percent,
)
from seedproof.reports.schema.reproduction import ClaimPartRecord, ClaimRecord
from seedproof.reports.unknowns import format_option_advice, format_unknowns

METRIC_LABELS = {
    "sharpe": "Sharpe ratio",
    "sortino": "Sortino ratio",
    "total_return": "total return",
    "cagr": "annual return",
    "volatility": "volatility",
    "max_drawdown": "maximum drawdown",
    "turnover": "annual turnover",
    "cost": "annual costs",
}
_PERCENT_METRICS = METRIC_LABELS.keys() - {"sharpe", "sortino", "turnover"}
_QUANTITY_LABELS = {
    "beats": "gap",
    "matches": "gap",
    "gain": "gain",
    "gain_at_least": "gain",
    "ratio": "ratio",
    "steadier": "ratio of SDs over seeds",
}


def get_formatters(metric: str | None) -> tuple[NumberFormatter, NumberFormatter]:
    """Return the formatters for a value of `metric` and for a difference in it."""
    if metric in _PERCENT_METRICS:
        return format_percent, format_signed_percent
    return format_number, format_signed


def typeset_minus(printed: str) -> str:
    return printed.replace("-", MINUS_SIGN)


def _get_candidate_labels(part: ClaimPartRecord) -> dict[str, str]:
    """Map each candidate to its label, which is just its run if all share one agent."""
    addresses = [address.split("/") for address in part.agents]
    has_one_agent = len({agent for _, agent in addresses}) == 1
    labels = [run for run, _ in addresses] if has_one_agent else part.among
    return dict(zip(part.among, labels, strict=False))


def format_check_subject(part: ClaimPartRecord) -> str:
    """Say what a test measures, and on which table, run and dates."""
    candidates = format_list([*_get_candidate_labels(part).values()])
    match part.kind:
        case "figure":
            text = f"The audit's {part.figure}"
        case "inversion":
            text = f"Validation against test ranking (tau) of {candidates}"
        case "seeds_dominate":
            text = f"SD between configurations divided by SD between seeds, for {candidates}"
        case kind:
            quantity = _QUANTITY_LABELS[kind]
            if quantity == "gain" and part.lower_is_better:
                quantity = "reduction"
            metric = METRIC_LABELS.get(part.metric or "", part.metric)
            text = f"{part.method} against {part.against}: {metric}, {quantity}"
            if part.margin:
                text += f", with a margin of {get_formatters(part.metric)[0](part.margin)}"
    # A run is often named after its table, as in "Table 1, bull" and "bull": list that once.
    scopes = [*(part.table or "").split(", "), part.run]
    if part.dates and part.window and not part.table:
        scopes.append(f"{part.window.start} to {part.window.end}")
    scope = ", ".join(dict.fromkeys(filter(None, scopes)))
    return f"{text} ({scope})" if scope else text


def format_claimed_value(part: ClaimPartRecord) -> str:
    bound = "at least " * (part.kind == "gain_at_least")
    bound += "at most " * (part.kind == "figure" and part.lower_is_better)
    values = [
        " against ".join(map(typeset_minus, part.printed or [])),
        part.claimed and bound + part.claimed,
    ]
    return "; ".join(filter(None, values)) or "no value"


def format_reproduced_value(part: ClaimPartRecord) -> str:
    if part.missing:
        return f"Not run: {part.missing}"
    format_value, format_gap = get_formatters(part.metric)
    formatter: NumberFormatter = format_number
    if part.kind in ("beats", "matches"):
        formatter = format_gap
    elif part.kind in ("gain", "gain_at_least"):
        formatter = format_signed_percent
    elif part.kind == "figure" and (part.claimed or "").endswith("%"):
        formatter = format_percent
    text = format_estimate(part, formatter)
    if part.gap and not part.interval:
        text += f", unbounded; gap {format_estimate(part.gap, format_gap)}"
    if (null := part.null) and part.winners:
        validation_best, test_best = map(_get_candidate_labels(part).get, part.winners)
        text += (
            f"; best on validation {validation_best}, on test {test_best}. At the last checkpoints "
            f"tau is {format_number(null.tau)}, against {format_number(null.null_tau)} under noise "
            f"alone (p {format_p_value(null.p_value, '= ')}); noise changes the winner "
            f"{format_whole_percent(null.winner_changes)} of the time"
        )
    return f"{' against '.join(map(format_value, part.sides))}; {text}" if part.sides else text


def format_verdict_counts(claims: Mapping[str, ClaimRecord]) -> str:
    """Count the claims per verdict, and the undecided claims that were never tested."""
    counts = Counter[str](claim.verdict for claim in claims.values())
    verdicts = ("supported", "contradicted", "undecided")
    text = format_list([f"{counts[verdict]} {verdict}" for verdict in verdicts if counts[verdict]])
    untested_count = sum(not claim.tested for claim in claims.values())
    return f"{text}, {untested_count} of them untested" if untested_count else text


def explain_verdict(claim: ClaimRecord, alpha: float) -> Iterator[str]:
    """Yield the reasons for a claim's verdict, and its caveats."""
    measured = [part for part in claim.parts if not part.missing]
    if not measured:
        yield "Not run." if claim.parts else "A rerun cannot test this."
        return
    if claim.verdict == "undecided":
        yield from _explain_undecided(claim, measured, alpha)
    elif claim.verdict == "contradicted" and len(claim.parts) > 1:
        failed_count = sum(_is_significant(part.p_against, alpha) for part in measured)
        yield f"{failed_count} of its {len(claim.parts)} comparisons go against it."
    if any(part.few_seeds for part in measured):
        yield "The verdict is based on few seeds."


def _is_significant(p_value: float | None, alpha: float) -> bool:
    return p_value is not None and p_value < alpha


def _explain_undecided(
    claim: ClaimRecord, measured: list[ClaimPartRecord], alpha: float
) -> Iterator[str]:
    opposing = [part for part in measured if _is_significant(part.p_against, alpha)]
    all_support = all(_is_significant(part.p_for, alpha) for part in measured)
    blocked = opposing or [part for part in measured if all_support and part.weak_rival]
    direction = "go against" if opposing else "favour"
    if unproven := dict(item for part in blocked for item in part.unproven.items()):
        statuses = format_list([f"{address}: {status}" for address, status in unproven.items()], 3)
        yield (
            f"The results {direction} it, but a learner has not passed the planted-signal control "
            f"with its training budget ({statuses})."
        )
    elif opposing or _is_significant(claim.p_value, alpha):
        yield f"The results {direction} it, but not after correction for multiple comparisons."
    if unknowns := sorted({name for part in measured for name in part.depends_on}):
        advice = format_option_advice(unknowns, imported=False)
        yield f"The result depends on {format_unknowns(unknowns)}.{advice}"
    if missing_count := len(claim.parts) - len(measured):
        yield f"Not run: {missing_count} of its {len(claim.parts)} comparisons."
    if any(part.kind == "matches" and not part.margin for part in measured):
        yield "Equivalence cannot be shown without a margin."
