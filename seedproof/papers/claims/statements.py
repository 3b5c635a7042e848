"""Checks of each claim against the printed values that it cites."""

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from seedproof.papers.claims.comparisons import (
    PrintedPair,
    build_comparison,
    check_significance,
    list_printed_pairs,
)
from seedproof.papers.claims.fields import RELATIVE_KINDS
from seedproof.papers.claims.findings import (
    Finding,
    FindingStatus,
    format_like_printed,
    get_metric_label,
)
from seedproof.papers.claims.paper import Claim, Paper, PaperRow
from seedproof.papers.claims.printed import ValueRange
from seedproof.papers.claims.seeds import summarize_seeds
from seedproof.reports.formatting import format_count, format_list, format_number, format_percent


def check_claim(paper: Paper, key: str) -> tuple[list[Finding], list[dict[str, Any]]]:
    """Return the findings and the comparisons of the claim `key`."""
    claim = paper.claims[key]
    is_pairwise = claim.kind in ("beats", "matches", *RELATIVE_KINDS)
    pairs = list_printed_pairs(paper, claim) if is_pairwise else []
    tests = [build_comparison(paper, claim, pair) for pair in pairs]
    findings = list(_check_missing_comparators(paper, key, claim))
    if pairs and claim.kind in RELATIVE_KINDS:
        findings += _check_arithmetic(key, claim, pairs)
    elif pairs:
        findings += check_significance(key, claim, pairs, tests)
    elif claim.kind in _CHECKS_BY_KIND:
        findings += _CHECKS_BY_KIND[claim.kind](paper, key, claim)
    if not findings:
        text = f"No printed figure can test {claim.quoted_text}."
        findings = [Finding("evidence", key, "unchecked", text, _format_question(claim))]
    return [replace(finding, claim=key) for finding in findings], tests


def _format_question(claim: Claim) -> str:
    return f"Which figures support {claim.quoted_text}?"


def _check_missing_comparators(paper: Paper, key: str, claim: Claim) -> Iterator[Finding]:
    tabulated = dict.fromkeys(method for _, method, _ in paper.iter_rows())
    paired = {comparator for _, comparator, *_ in paper.iter_pairs(claim)}
    for comparator in claim.against:
        if comparator not in tabulated:
            text = f"{comparator} is in no table; the tables list {format_list(list(tabulated))}."
        elif comparator not in paired and claim.kind != "same":
            label = get_metric_label(claim.metric)
            text = f"No table gives the {label} of both {claim.method} and {comparator}."
        else:
            continue
        yield Finding("evidence", key, "unchecked", text, f"What are the results of {comparator}?")


def _compute_relative_change(claim: Claim, pair: PrintedPair) -> tuple[float, ValueRange] | None:
    """Return the gain or ratio and its range under rounding, or None if the divisor may be 0."""
    numerator, denominator = pair.method_value, pair.comparator_value
    if claim.has_inverted_ratio:
        numerator, denominator = denominator, numerator
    if denominator.overlaps_range(0, 0):
        return None

    def compute_change(a: float, b: float) -> float:
        return a / b if claim.kind == "ratio" else claim.direction * (a - b) / abs(b)

    corners = [
        compute_change(a, b)
        for a in (numerator.low, numerator.high)
        for b in (denominator.low, denominator.high)
    ]
    return compute_change(numerator.value, denominator.value), (min(corners), max(corners))


def _check_arithmetic(key: str, claim: Claim, pairs: list[PrintedPair]) -> Iterator[Finding]:
    claimed = claim.value
    assert claimed
    format_value = format_number if claim.kind == "ratio" else format_percent
    rows: list[dict[str, Any]] = []
    for pair in pairs:
        if not (change := _compute_relative_change(claim, pair)):
            text = f"The comparison with {pair} divides by a figure that may be zero."
            yield Finding(claim.kind, key, "unchecked", text)
            continue
        value, (low, high) = change
        holds = claimed.overlaps_range(-math.inf if claim.kind == "gain_at_least" else low, high)
        rows.append(
            {"table": pair.table, "against": pair.comparator, "value": value}
            | {"range": (low, high), "holds": holds}
        )
    if not rows:
        return
    failure_count = sum(not row["holds"] for row in rows)
    weakest: dict[str, dict[str, Any]] = {}
    for row in sorted(rows, key=lambda row: row["value"]):
        weakest.setdefault(row["table"], row)
    shown = list(weakest.values()) if claim.kind == "gain_at_least" else rows
    listed = format_list(
        [f"{format_value(r['value'])} against {r['against']} ({r['table']})" for r in shown]
    )
    text = f"The printed figures give {listed}; the paper says {claimed}."
    if claim.kind == "gain_at_least":
        text = (
            f"Allowing for rounding, {failure_count} of {format_count(len(rows), 'comparison')} "
            f"fall short of {claimed}. The smallest gain in each table is {listed}."
        )
        exact = [row for row in rows if claimed.overlaps_range(row["value"], row["value"])]
        if failure_count and exact:
            text += f" {claimed} is the gain against {exact[0]['against']} ({exact[0]['table']})."
    status: FindingStatus = "conflict" if failure_count else "consistent"
    question = _format_question(claim) if failure_count else None
    yield Finding(
        claim.kind, key, status, text, question, {"failed": failure_count, "changes": rows}
    )


def _compute_seed_range(row: PaperRow, metric: str) -> float | None:
    known = row.get_seed_values(metric)
    bounds = row.cells[metric].range_bounds or (known if len(known) == row.seeds else ())
    return (
        max(bound.value for bound in bounds) - min(bound.value for bound in bounds)
        if bounds
        else None
    )


def _check_steadier(paper: Paper, key: str, claim: Claim) -> Iterator[Finding]:
    for name, comparator, *rows in paper.iter_pairs(claim):
        method_cell, comparator_cell = cells = [row.cells[claim.metric] for row in rows]
        unit = method_cell.centre or method_cell.range_bounds[0]
        measure, spreads = "range", [_compute_seed_range(row, claim.metric) for row in rows]
        has_mixed_measures = any(cell.spread for cell in cells) and any(
            cell.range_bounds for cell in cells
        )
        if method_cell.spread and comparator_cell.spread:
            measure = "SD"
            spreads = [summarize_seeds(paper.tables[name], row, claim.metric).sd for row in rows]
        range_text = method_cell.text if method_cell.range_bounds else comparator_cell.text
        text = (
            f"The paper compares a range ({range_text}) with a ± figure. "
            if has_mixed_measures
            else ""
        )
        status: FindingStatus = "doubtful" if has_mixed_measures else "unchecked"
        if spreads[0] is None or spreads[1] is None:
            text += f"No common measure of spread is given for {claim.method} and {comparator}."
        else:
            first, second = (format_like_printed(unit, s) for s in (spreads[0], spreads[1]))
            text += f"The {measure} over seeds is {first} for {claim.method} "
            text += f"and {second} for {comparator}."
            printed = [
                n for cell in cells for n in (cell.centre, cell.spread, *cell.range_bounds) if n
            ]
            if spreads[0] - spreads[1] > 4 * max(n.rounding_error for n in printed):
                status = "conflict"
            elif not has_mixed_measures:
                status = "consistent"
        question = f"What are the seed counts and SDs of {claim.method} and {comparator}?"
        open_question = None if status == "consistent" else question
        yield Finding("spread", key, status, text, open_question, {measure.lower(): spreads})


def _check_same(paper: Paper, key: str, claim: Claim) -> Iterator[Finding]:
    method_values, comparator_values = (
        [
            (figure, f"{figure} for {method} ({table})")
            for table, method, row in paper.iter_rows()
            if method in methods and table in (claim.tables or paper.tables)
            if (figure := row.get_value(claim.metric))
        ]
        for methods in ([claim.method], claim.against)
    )
    if method_values and comparator_values:
        is_consistent = any(
            a.overlaps_range(b.low, b.high) for a, _ in method_values for b, _ in comparator_values
        )
        text = f"For what is described as one configuration, the {get_metric_label(claim.metric)} "
        text += f"is {format_list([label for _, label in method_values + comparator_values])}."
        question = (
            None
            if is_consistent
            else f"How does {claim.method} differ from {format_list(claim.against)}?"
        )
        yield Finding("same", key, "consistent" if is_consistent else "doubtful", text, question)


def _check_equal(paper: Paper, key: str, claim: Claim) -> Iterator[Finding]:
    is_consistent = max(n.low for n in claim.values) <= min(n.high for n in claim.values)
    text = f"What appears to be one quantity is reported as {format_list(claim.values)}."
    question = (
        None if is_consistent else f"Do the figures in {claim.quoted_text} describe one quantity?"
    )
    yield Finding("equal", key, "consistent" if is_consistent else "doubtful", text, question)


def _check_dirichlet_entropy(paper: Paper, key: str, claim: Claim) -> Iterator[Finding]:
    assert claim.value and claim.assets
    max_entropy = -math.lgamma(claim.assets)  # that of the uniform distribution on the simplex
    text = (
        f"A Dirichlet distribution over {claim.assets} weights has an entropy of at most "
        f"{format_number(max_entropy, 1)} nats; the paper prints {claim.value}."
    )
    is_consistent = claim.value.low <= max_entropy
    question = None if is_consistent else f"Of which distribution is {claim.value} the entropy?"
    status: FindingStatus = "consistent" if is_consistent else "conflict"
    yield Finding("entropy", key, status, text, question, {"maximum": max_entropy})


_CHECKS_BY_KIND = {
    "steadier": _check_steadier,
    "same": _check_same,
    "equal": _check_equal,
    "dirichlet_entropy": _check_dirichlet_entropy,
}
