"""Checks of reported windows against the dates of the splits."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import permutations
from typing import Self

import numpy as np
import pandas as pd

from seedproof.harness.calendars import DAY, YEAR
from seedproof.papers.claims.findings import Finding, FindingStatus, get_metric_label
from seedproof.papers.claims.paper import Paper, PaperTable
from seedproof.reports.formatting import format_list, format_whole_percent

SPLITS = ("train", "validation", "test")
SPLIT_SHARE_TOLERANCE = 0.01
"""A boundary's tolerance as a fraction of the data, since shares are rounded and count bars."""


@dataclass(frozen=True)
class DateRange:
    start: pd.Timestamp
    stop: pd.Timestamp
    """Exclusive."""

    @classmethod
    def from_window(cls, window: tuple[str, str]) -> Self:
        return cls(pd.Period(window[0]).start_time, (pd.Period(window[1]) + 1).start_time)

    @property
    def years(self) -> float:
        return (self.stop - self.start) / YEAR

    @property
    def iso_bounds(self) -> list[str]:
        return [f"{self.start:%Y-%m-%d}", f"{max(self.start, self.stop - DAY):%Y-%m-%d}"]

    def __str__(self) -> str:
        return " to ".join(self.iso_bounds)

    def compute_overlap_years(self, other: "DateRange") -> float:
        return max((min(self.stop, other.stop) - max(self.start, other.start)) / YEAR, 0)


def compute_split_dates(paper: Paper) -> dict[str, DateRange]:
    """Compute each split's dates. The result is empty if the paper gives no split."""
    if paper.split.shares and paper.history:
        history, shares = DateRange.from_window(paper.history), np.cumsum([0, *paper.split.shares])
        days = (history.stop - history.start).days
        boundaries = [history.start + DAY * round(days * part / shares[-1]) for part in shares]
        return {
            name: DateRange(*boundaries[index : index + 2]) for index, name in enumerate(SPLITS)
        }
    return {
        name: DateRange.from_window(dates)
        for name in SPLITS
        if (dates := getattr(paper.split, name))
    }


def get_table_dates(paper: Paper, table: PaperTable) -> DateRange | None:
    if table.window:
        return DateRange.from_window(table.window)
    return compute_split_dates(paper).get(table.split or "")


def check_windows(paper: Paper) -> Iterator[Finding]:
    splits = compute_split_dates(paper)
    if not splits:
        text = "No split dates are given, so no result can be confirmed as out of sample."
        question = "What are the first and last dates of training, validation and testing?"
        yield Finding("split", "The split", "unchecked", text, question)
        return
    yield _check_split(paper, splits)
    suspect_tables = []
    for name, table in paper.tables.items():
        if table.window:
            finding = _check_window(paper, name, DateRange.from_window(table.window), table.split)
            yield finding
            suspect_tables += [name] * (finding.status != "consistent")
    for key, claim in paper.claims.items():
        if claim.window:
            finding = _check_window(
                paper, claim.quoted_text, DateRange.from_window(claim.window), None
            )
            yield replace(finding, subject=key, claim=key)
    yield from _check_repeated_values(paper, suspect_tables)


def _check_split(paper: Paper, splits: dict[str, DateRange]) -> Finding:
    text = "; ".join(f"{name} {dates}" for name, dates in splits.items()) + "."
    text = (
        "The shares imply approximately: " if paper.split.shares else "The paper gives: "
    ) + text
    details = {name: dates.iso_bounds for name, dates in splits.items()}
    if any(a.compute_overlap_years(b) for a, b in permutations(splits.values(), 2)):
        question = "Do the training, validation and test periods overlap?"
        return Finding(
            "split", "The split", "conflict", f"{text} These periods overlap.", question, details
        )
    status: FindingStatus = "note" if paper.split.shares else "consistent"
    return Finding("split", "The split", status, text, values=details)


def _check_window(paper: Paper, subject: str, dates: DateRange, stated: str | None) -> Finding:
    """Check that `dates` lie in the `stated` split, which defaults to the test split."""
    splits, expected_split = compute_split_dates(paper), stated or "test"
    total_years = sum(part.years for part in splits.values())
    tolerance = SPLIT_SHARE_TOLERANCE * total_years if paper.split.shares else 0
    shares = {
        name: dates.compute_overlap_years(part) / dates.years for name, part in splits.items()
    }
    parts = [f"{format_whole_percent(part)} in {name}" for name, part in shares.items() if part]
    text = f"The window {dates} lies {format_list(parts) or 'outside every split'}."
    overhang = max(
        splits[expected_split].start - dates.start, dates.stop - splits[expected_split].stop
    )
    if overhang / YEAR <= tolerance:
        return Finding("window", subject, "consistent", text, values=shares)
    text += f" The {expected_split} period is {splits[expected_split]}."
    question = f"Were the results for {subject} obtained on data held out from training and tuning?"
    return Finding("window", subject, "conflict" if stated else "doubtful", text, question, shares)


def _check_repeated_values(paper: Paper, suspect_tables: list[str]) -> Iterator[Finding]:
    """Find test values that equal those of `suspect_tables`. Other repeats may be chance."""
    for name, method, row in paper.iter_rows():
        if paper.tables[name].split != "test" or name in suspect_tables:
            continue
        for other in suspect_tables:
            other_row = paper.tables[other].methods.get(method)
            for metric in row.cells:
                if (
                    other_row
                    and (figure := row.get_value(metric))
                    and figure == other_row.get_value(metric)
                ):
                    text = (
                        f"The test {get_metric_label(metric)}, {figure}, equals the figure in "
                        f"{other}, whose window is not the test period."
                    )
                    question = f"Do {name} and {other} report the same run and dates for {method}?"
                    yield Finding("repeat", f"{method} ({name})", "doubtful", text, question)
