"""A review as terminal text, HTML and LaTeX. Nothing here computes a statistic."""

import shutil
import textwrap
from collections import Counter
from collections.abc import Container
from typing import Any

from seedproof.papers.claims.comparisons import get_typical_correlation_row
from seedproof.papers.claims.findings import PROBLEM_STATUSES, STATUSES, get_metric_label
from seedproof.papers.claims.significance import CORRELATIONS, TYPICAL_CORRELATION
from seedproof.reports import blocks
from seedproof.reports.formatting import (
    format_count,
    format_number,
    format_p_value,
    format_percent,
    format_range,
    format_signed,
    replace_control_characters,
)

ReviewData = dict[str, Any]

STATUS_DESCRIPTIONS = {
    "conflict": "The printed figures contradict each other, even allowing for rounding.",
    "doubtful": "A mismatch that an unstated convention or another data source might explain.",
    "inconclusive": "The figures favour the claim, but the difference could be due to chance.",
    "note": "Not an error, but relevant to interpreting the results.",
    "unchecked": "The paper does not report the values that this check requires.",
    "consistent": "The figures agree with each other. This does not verify them.",
}
UNCHECKABLE_POINTS = (
    "Whether features or scaling used future data, and whether delisted assets were included.",
    "How many configurations were tried, and whether test results guided the choice among them.",
    "Whether costs were charged as described, and trades used attainable prices.",
)


def format_status_counts(review: ReviewData) -> str:
    counts = Counter(finding["status"] for finding in review["findings"])
    listed = ", ".join(f"{counts[status]} {status}" for status in STATUSES if counts[status])
    opening = format_count(review["raised"], "point") if review["raised"] else "Nothing"
    return f"{opening} to raise. Findings: {listed}."


def format_summary_lines(review: ReviewData) -> list[str]:
    """Format the terminal summary, which omits consistent findings."""
    width, indent = min(max(shutil.get_terminal_size().columns, 60), 110), " " * 14
    lines = [replace_control_characters(review["title"]), format_status_counts(review), ""]
    for status, subject, text in _list_finding_rows(review, STATUSES[:-1]):
        line = replace_control_characters(f"{status:<14}{subject} {text}")
        lines += textwrap.wrap(line, width, subsequent_indent=indent, break_on_hyphens=False)
    return lines


def build_review_document(review: ReviewData) -> blocks.Document:
    claims = [(c["status"], key + ":", c["text"]) for key, c in review["claims"].items()]
    problems, unchecked = (
        [f"{subject} {text}" for _, subject, text in _list_finding_rows(review, statuses)]
        for statuses in (PROBLEM_STATUSES, ["unchecked"])
    )
    checked = [status for status in STATUSES if status != "unchecked"]
    content: dict[str, list[blocks.Block]] = {
        "Findings": [
            _build_verdicts_block(_list_finding_rows(review, checked)),
            *_build_gain_tables(review),
            blocks.Facts("What the labels mean", list(STATUS_DESCRIPTIONS.items())),
        ],
        "Are the differences statistically significant?": _build_significance_tables(review),
        "Limitations": [
            blocks.Points("Not checkable in this paper", unchecked),
            blocks.Points("Not checkable from any printed table", UNCHECKABLE_POINTS),
        ],
        "Questions for the authors": [blocks.Points("Suggested questions", review["questions"])],
        "The figures as entered": _build_input_tables(review),
    }
    summary: list[blocks.Block] = [
        _build_verdicts_block(claims),
        blocks.Points("Points to raise", problems or ["None."]),
    ]
    scope = "Checked from the printed numbers, each read as a rounding interval. "
    scope += format_status_counts(review)
    first, *sections = blocks.drop_empty_sections(
        [blocks.Section(review["title"], summary), *map(blocks.Section, content, content.values())]
    )
    return blocks.Document(first, sections, scope)


def _list_finding_rows(review: ReviewData, statuses: Container[str]) -> list[tuple[str, str, str]]:
    findings = [finding for finding in review["findings"] if finding["status"] in statuses]
    return [(f["status"], f["subject"] + ":", f["text"]) for f in findings]


def _build_verdicts_block(rows: list[tuple[str, str, str]]) -> blocks.Verdicts:
    return blocks.Verdicts([(subject, status, text) for status, subject, text in rows])


def _build_gain_tables(review: ReviewData) -> list[blocks.Table]:
    return [
        blocks.Table(
            f"Gains computed for {finding['subject']}",
            review["claims"][finding["claim"]]["text"],
            ["Against", "Gain", "Within rounding", "Claim holds"],
            [
                [
                    f"{row['against']} ({row['table']})",
                    format_percent(row["value"]),
                    format_range(row["range"], format_percent),
                    "yes" if row["holds"] else "no",
                ]
                for row in changes
            ],
        )
        for finding in review["findings"]
        if finding["check"].startswith("gain")
        and len(changes := finding["values"].get("changes", ())) > 1
    ]


def _build_significance_tables(review: ReviewData) -> list[blocks.Block]:
    seed_rows, two_way_rows, power_rows = [], [], []
    tests = {
        (
            f"{test['methods'][0]} against {test['methods'][1]} ({test['table']})",
            test["metric"],
        ): test
        for claim in review["claims"].values()
        for test in claim["comparisons"]
    }
    for (name, metric), test in tests.items():
        if result := test["over_seeds"]:
            p = "at least " * result["at_least"] + format_p_value(result["p_value"])
            wilcoxon = format_p_value(result.get("wilcoxon"))
            seed_rows.append([name, get_metric_label(metric), *test["printed"], p, wilcoxon])
        if result := test["over_paths"]:
            p_values = [format_p_value(row["p_value"][0]) for row in result["by_correlation"]]
            min_correlation, typical = (
                result["correlation_needed"],
                get_typical_correlation_row(result),
            )
            two_way_rows.append(
                [name, format_signed(test["gap"]), *p_values, format_number(min_correlation, 3)]
            )
            widths = " to ".join(dict.fromkeys(map(format_number, typical["half_width"])))
            years = [format_number(result["years"], 1), format_number(typical["years_needed"], 0)]
            power_rows.append([name, format_number(typical["path_se"]), widths, *years])
    frequency_note = " Returns are assumed to be daily." * (not review["periods_per_year"])
    return [
        blocks.Table(
            "Seed variation only",
            "These tests ignore sampling error over dates, so they overstate the evidence.",
            ["Comparison", "Metric", "Method", "Comparator", "p, t test", "p, Wilcoxon"],
            seed_rows,
        ),
        blocks.Table(
            "Seed variation and sampling error over dates",
            "The smallest possible p-value of each Sharpe ratio difference. It depends on the "
            "correlation of the two return series, which the paper's tables do not give. Returns "
            "are assumed independent and normal, and there is no correction for the number of "
            f"comparisons or of configurations tried.{frequency_note}",
            [
                "Comparison",
                "Difference",
                *(f"p at {c}" for c in CORRELATIONS),
                "Correlation needed",
            ],
            two_way_rows,
        ),
        blocks.Table(
            f"Precision at a correlation of {TYPICAL_CORRELATION}",
            "Years needed is the shortest test period that would detect the printed difference "
            "with 80% power, even with unlimited seeds.",
            ["Comparison", "SE over dates", "95% half-width", "Years tested", "Years needed"],
            power_rows,
        ),
    ]


def _build_input_tables(review: ReviewData) -> list[blocks.Block]:
    tables: dict[str, list[dict[str, Any]]] = {}
    for figure in review["figures"]:
        tables.setdefault(figure["table"], []).append(figure)
    table_blocks: list[blocks.Block] = []
    for name, figures in tables.items():
        cells = {(figure["method"], figure["metric"]): figure["printed"] for figure in figures}
        methods, metrics = (list(dict.fromkeys(keys)) for keys in zip(*cells, strict=True))
        rows = [[row, *(cells.get((row, metric), "") for metric in metrics)] for row in methods]
        window = " to ".join(figures[0]["window"] or ["No window is given"]) + "."
        table_blocks.append(
            blocks.Table(f"From {name}", window, ["Method", *map(get_metric_label, metrics)], rows)
        )
    return table_blocks
