"""Claims that one method beats or matches another."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from seedproof.harness.calendars import TRADING_DAYS_PER_YEAR
from seedproof.papers.claims.findings import (
    Finding,
    FindingStatus,
    format_like_printed,
    get_metric_label,
)
from seedproof.papers.claims.paper import Claim, Paper, PaperRow
from seedproof.papers.claims.printed import PrintedNumber
from seedproof.papers.claims.seeds import summarize_seeds
from seedproof.papers.claims.significance import (
    ALPHA,
    TYPICAL_CORRELATION,
    run_seed_t_test,
    run_two_way_tests,
)
from seedproof.papers.claims.windows import get_table_dates
from seedproof.reports.formatting import format_list, format_number, format_p_value, lowercase_first


@dataclass(frozen=True)
class PrintedPair:
    """The two printed values that a claim compares."""

    table: str
    comparator: str
    rows: tuple[PaperRow, PaperRow]
    method_value: PrintedNumber
    comparator_value: PrintedNumber

    def __str__(self) -> str:
        return f"{self.comparator} ({self.table})"


def list_printed_pairs(paper: Paper, claim: Claim) -> list[PrintedPair]:
    return [
        PrintedPair(table, comparator, (method_row, comparator_row), method_value, comparator_value)
        for table, comparator, method_row, comparator_row in paper.iter_pairs(claim)
        if (method_value := method_row.get_value(claim.metric))
        and (comparator_value := comparator_row.get_value(claim.metric))
    ]


def build_comparison(paper: Paper, claim: Claim, pair: PrintedPair) -> dict[str, Any]:
    """Build the claims.json entry of one comparison, with its significance tests."""
    table = paper.tables[pair.table]
    a, b = (summarize_seeds(table, row, claim.metric) for row in pair.rows)
    dates, two_way = get_table_dates(paper, table), None
    if dates and claim.metric == "sharpe":
        two_way = run_two_way_tests(
            a, b, dates.years, paper.periods_per_year or TRADING_DAYS_PER_YEAR
        )
    return {
        "table": pair.table,
        "window": dates and dates.iso_bounds,
        "metric": claim.metric,
        "methods": [claim.method, pair.comparator],
        "agents": [paper.agents.get(claim.method or ""), paper.agents.get(pair.comparator)],
        "printed": [str(pair.method_value), str(pair.comparator_value)],
        "values": [pair.method_value.value, pair.comparator_value.value],
        "gap": a.mean - b.mean,
        "over_seeds": run_seed_t_test(a, b),
        "over_paths": two_way,
    }


def check_significance(
    key: str, claim: Claim, pairs: list[PrintedPair], tests: list[Any]
) -> Iterator[Finding]:
    """Test a `beats` or `matches` claim. With several comparators, the weakest result decides."""
    advantages = [claim.direction * test["gap"] for test in tests]
    worse_results = [
        f"{pair.method_value} against {pair.comparator_value} for {pair}"
        for pair, gap in zip(pairs, advantages, strict=True)
        if gap < -pair.method_value.rounding_error - pair.comparator_value.rounding_error
    ]
    if claim.kind == "beats" and worse_results:
        text = (
            f"The printed {get_metric_label(claim.metric)} is worse: {format_list(worse_results)}."
        )
        yield Finding("order", key, "conflict", text, f"Which figures support {claim.quoted_text}?")
        return
    status: FindingStatus = "inconclusive"
    if claim.kind == "matches":
        conclusion = "Showing equivalence requires a margin that was chosen in advance."
        question = f"What is the equivalence margin for {claim.method}, and was it set in advance?"
    else:
        conclusion = "The printed figures do not establish the claim."
        question = (
            f"Can the dated returns of every seed of {claim.method} and its baselines be shared?"
        )
        if min(advantages) > 0 and all(map(_is_always_significant, pairs, tests)):
            status, conclusion = (
                "consistent",
                "The difference is significant at every correlation tested.",
            )
    order = sorted(range(len(pairs)), key=lambda index: advantages[index])
    if claim.kind == "matches":
        order.sort(key=lambda index: -abs(advantages[index]))
    shown = order if len(order) <= 2 else order[:1]
    text = " ".join(_format_comparison(claim, pairs[index], tests[index]) for index in shown)
    if len(shown) < len(order):
        text = f"The weakest of {len(order)} comparisons: {lowercase_first(text)}"
    open_question = question if status == "inconclusive" else None
    yield Finding("significance", key, status, f"{text} {conclusion}", open_question)


def _is_always_significant(pair: PrintedPair, test: dict[str, Any]) -> bool:
    seeds, two_way = test["over_seeds"], test["over_paths"]
    method_row, comparator = pair.rows
    has_seed_counts = method_row.seeds and (comparator.seeds or not comparator.is_seed_average)
    if not (seeds and two_way and has_seed_counts) or seeds["at_least"]:
        return False
    return all(row["p_value"][1] < ALPHA for row in two_way["by_correlation"])


def get_typical_correlation_row(two_way: dict[str, Any]) -> dict[str, Any]:
    return next(r for r in two_way["by_correlation"] if r["correlation"] == TYPICAL_CORRELATION)


def _format_comparison(claim: Claim, pair: PrintedPair, test: dict[str, Any]) -> str:
    difference = format_like_printed(pair.method_value, test["gap"], sign="+")
    text = f"The difference from {pair} is {difference}."
    if not (seeds := test["over_seeds"]):
        text += " No spread over seeds is given."
    elif seeds["at_least"]:
        text += (
            f" Counting only seed variation, p is at least about {format_number(seeds['p_value'])}."
        )
    else:
        low, high = (
            format_like_printed(pair.method_value, end, sign="+") for end in seeds["interval"]
        )
        text += (
            f" Counting only seed variation, its 95% interval is {low} to {high} "
            f"(p {format_p_value(seeds['p_value'], '= ')})"
        )
        if "seeds" in seeds:
            wins = seeds["above" if claim.direction > 0 else "below"]
            text += f", with {wins} of {seeds['seeds']} seeds better"
        text += "."
    if two_way := test["over_paths"]:
        min_correlation = two_way["correlation_needed"]
        half_width = format_number(get_typical_correlation_row(two_way)["half_width"][0])
        text += (
            f" Counting sampling error over dates too, the 95% margin is at least ±{half_width} "
            f"if the two return series have a correlation of {TYPICAL_CORRELATION}"
        )
        if claim.kind == "beats" and min_correlation is None:
            text += "; no correlation would make it significant"
        elif claim.kind == "beats" and min_correlation:
            text += f"; significance needs a correlation above {format_number(min_correlation, 3)}"
        text += "."
    return text
