"""Run every check on one paper and build the content of claims.json."""

from collections.abc import Iterator
from typing import Any

from pydantic_core import to_jsonable_python

from seedproof.harness.prices.settings import DataSettings
from seedproof.papers.claims.agreement import check_metric_consistency
from seedproof.papers.claims.benchmarks import check_benchmarks
from seedproof.papers.claims.findings import PROBLEM_STATUSES, STATUSES, Finding
from seedproof.papers.claims.paper import Paper
from seedproof.papers.claims.seeds import check_seeds
from seedproof.papers.claims.statements import check_claim
from seedproof.papers.claims.windows import check_windows, get_table_dates
from seedproof.reports.formatting import format_list


def review_paper(paper: Paper, data: DataSettings) -> dict[str, Any]:
    checked = {key: check_claim(paper, key) for key in paper.claims}
    findings = [
        *(finding for claim_findings, _ in checked.values() for finding in claim_findings),
        *check_seeds(paper),
        *check_metric_consistency(paper),
        *check_windows(paper),
        *check_benchmarks(paper, data),
        *_check_missing_evidence(paper),
    ]
    findings.sort(key=lambda finding: STATUSES.index(finding.status))
    content = {
        "format": 1,
        "title": paper.title,
        "periods_per_year": paper.periods_per_year,
        "raised": sum(finding.status in PROBLEM_STATUSES for finding in findings),
        "claims": {
            key: {
                "text": claim.text,
                "kind": claim.kind,
                "value": claim.value and claim.value.value,
                "status": next(finding.status for finding in findings if finding.claim == key),
                "comparisons": checked[key][1],
            }
            for key, claim in paper.claims.items()
        },
        "figures": list(_list_printed_values(paper)),
        "findings": findings,
        "questions": list(dict.fromkeys(f.question for f in findings if f.question)),
    }
    return to_jsonable_python(content)


def _list_printed_values(paper: Paper) -> Iterator[dict[str, Any]]:
    for name, method, row in paper.iter_rows():
        dates = get_table_dates(paper, paper.tables[name])
        for metric, cell in row.cells.items():
            yield {
                "table": name,
                "window": dates and dates.iso_bounds,
                "method": method,
                "agent": paper.agents.get(method),
                "metric": metric,
                "printed": cell.text,
                "value": cell.centre and cell.centre.value,
                "interval": cell.centre and (cell.centre.low, cell.centre.high),
            }


def _check_missing_evidence(paper: Paper) -> Iterator[Finding]:
    """Report missing seed counts, per-seed results and windows."""
    rows = list(paper.iter_rows())
    documented = {method for _, method, row in rows if row.seeds or row.tickers}
    if unknown := list(dict.fromkeys(method for _, method, _ in rows if method not in documented)):
        text = f"No seed count is given for {format_list(unknown)}."
        question = "How many seeds were run for each learned method, and what is their SD?"
        yield Finding("evidence", "Seeds", "unchecked", text, question)
    for name, method, row in rows:
        if unverifiable := [
            cell.text
            for key, cell in row.cells.items()
            if cell.spread and not row.get_seed_values(key)
        ]:
            text = f"{format_list(unverifiable)} cannot be checked without per-seed results."
            yield Finding("evidence", f"{method} ({name})", "unchecked", text)
    if undated := [
        name for name, table in paper.tables.items() if not get_table_dates(paper, table)
    ]:
        text = f"No window is given for {format_list(undated)}, so sampling error is unknown."
        question = f"What are the dates of {format_list(undated)}?"
        yield Finding("evidence", "Windows", "unchecked", text, question)
