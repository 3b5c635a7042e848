"""Checks of a printed mean and spread against the printed per-seed results."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy.optimize import lsq_linear

from seedproof.papers.claims.findings import (
    Finding,
    FindingStatus,
    format_like_printed,
    get_metric_label,
)
from seedproof.papers.claims.paper import Paper, PaperRow, PaperTable
from seedproof.papers.claims.printed import PrintedNumber
from seedproof.reports.formatting import format_count
from seedproof.stats import trimmed_t


@dataclass(frozen=True)
class SeedSummary:
    """What a row reports about one metric's distribution over seeds."""

    mean: float
    seed_count: int = 1
    sd: float | None = None
    is_lower_bound: bool = False
    """Whether `sd` is only a lower bound."""
    seed_values: tuple[float, ...] = ()
    """Every seed's result, or none."""


def summarize_seeds(table: PaperTable, row: PaperRow, metric: str) -> SeedSummary:
    cell, known_values, seeds = row.cells[metric], row.get_seed_values(metric), row.seeds or 1
    assert cell.centre
    mean = cell.centre.value
    if seeds == 1:
        return SeedSummary(mean)
    if len(known_values) == seeds:
        runs = tuple(run.value for run in known_values)
        return SeedSummary(
            float(np.mean(runs)), seeds, float(np.std(runs, ddof=1)), seed_values=runs
        )
    if cell.spread:
        return SeedSummary(mean, seeds, cell.spread.value * _get_sd_factor(table, seeds))
    if known_values:
        return SeedSummary(
            mean, seeds, compute_min_sd(cell.centre, known_values, seeds), is_lower_bound=True
        )
    return SeedSummary(mean, seeds)


def compute_min_sd(
    mean: PrintedNumber, known_values: Sequence[PrintedNumber], seeds: int, rounded: bool = False
) -> float:
    """Compute the minimum sample SD, reached when all unknown seeds are equal (Samuelson's bound).

    With `rounded`, also minimise over all values that round to the printed ones.
    """
    deviations = np.column_stack([np.eye(len(known_values)), -np.ones(len(known_values))])
    terms = np.vstack([deviations, deviations.sum(0) / np.sqrt(seeds - len(known_values))])
    values, rounding_error = np.array(
        [(n.value, n.rounding_error) for n in (*known_values, mean)]
    ).T
    residuals = terms @ values
    if rounded:
        unit = rounding_error.max()
        shift = lsq_linear(
            terms * rounding_error / unit, -residuals / unit, (-1, 1), method="bvls"
        ).x
        residuals = terms @ (values + rounding_error * shift)
    return float(np.linalg.norm(residuals) / np.sqrt(seeds - 1))


def check_seeds(paper: Paper) -> Iterator[Finding]:
    for name, method, row in paper.iter_rows():
        for metric, cell in row.cells.items():
            subject = f"{method}, {get_metric_label(metric)} ({name})"
            known_values = row.get_seed_values(metric)
            if not (known_values and cell.centre and row.seeds):
                continue
            scale = _get_sd_factor(paper.tables[name], row.seeds)
            if len(known_values) < row.seeds:
                yield _check_sd_bound(
                    subject, cell.centre, cell.spread, scale, known_values, row.seeds
                )
                continue
            yield _check_mean(subject, cell.centre, known_values)
            if cell.spread and row.seeds > 1:
                yield _check_spread(subject, cell.spread, scale, known_values)


def _get_sd_factor(table: PaperTable, seeds: int) -> float:
    return seeds**0.5 if table.plus_minus == "se" else 1.0


def _check_mean(subject: str, printed: PrintedNumber, runs: Sequence[PrintedNumber]) -> Finding:
    values = [run.value for run in runs]
    mean, rounding_error = (
        float(np.mean(values)),
        float(np.mean([run.rounding_error for run in runs])),
    )
    format_value = partial(format_like_printed, printed)
    text = f"The mean of {format_count(len(runs), 'seed')} is {format_value(mean, 3)}; "
    text += f"the paper prints {printed}."
    details: dict[str, object] = {"mean": mean}
    if len(runs) > 1 and (interval := trimmed_t(values, trim=0).interval):
        iqm = trimmed_t(values).estimate
        details |= {"iqm": iqm, "interval": interval}
        text += (
            f" The interquartile mean is {format_value(iqm, 3)}, and the mean's 95% t interval "
            f"over seeds is {format_value(interval[0])} to {format_value(interval[1])}."
        )
    if printed.overlaps_range(mean - rounding_error, mean + rounding_error):
        return Finding("mean", subject, "consistent", text, values=details)
    question = f"How was {printed} obtained from the seeds' results for {subject}?"
    return Finding("mean", subject, "conflict", text, question, details)


def _check_spread(
    subject: str, printed: PrintedNumber, scale: float, runs: Sequence[PrintedNumber]
) -> Finding:
    seeds = len(runs)
    population_sd = float(np.std([run.value for run in runs]))
    # Moving each value moves the population SD by no more than the moves' root mean square.
    rounding_error = float(np.sqrt(np.mean([run.rounding_error**2 for run in runs])))
    bessel = (seeds / (seeds - 1)) ** 0.5

    def matches_printed(factor: float) -> bool:
        return printed.overlaps_range(
            (population_sd - rounding_error) * factor, (population_sd + rounding_error) * factor
        )

    status: FindingStatus
    if matches_printed(bessel / scale):
        status, description = "consistent", "agrees with the sample SD"
    elif matches_printed(1 / scale):
        status, description = (
            "note",
            "uses the population SD (divisor n), which understates the spread",
        )
    elif scale == 1 and (matches_printed(bessel / seeds**0.5) or matches_printed(1 / seeds**0.5)):
        status, description = "conflict", "has the size of a standard error, not of an SD"
    else:
        status, description = "conflict", "matches neither the sample SD nor the population SD"
    text = (
        f"The printed ± {printed} {description}. The seeds' population SD is "
        f"{format_like_printed(printed, population_sd, 3)} and their sample SD "
        f"{format_like_printed(printed, population_sd * bessel, 3)}."
    )
    question = f"Which measure of spread is the ± {printed} for {subject}?"
    details = {"population_sd": population_sd, "sample_sd": population_sd * bessel}
    return Finding(
        "sd", subject, status, text, None if status == "consistent" else question, details
    )


def _check_sd_bound(
    subject: str,
    mean: PrintedNumber,
    spread: PrintedNumber | None,
    scale: float,
    known_values: Sequence[PrintedNumber],
    seeds: int,
) -> Finding:
    min_sd = compute_min_sd(mean, known_values, seeds)
    min_rounded_sd = compute_min_sd(mean, known_values, seeds, rounded=True)
    text = (
        f"If {mean} is a mean of {seeds} seeds, "
        f"the printed {', '.join(map(str, known_values))} implies a "
        f"sample SD of at least {format_like_printed(mean, min_sd)} "
        f"({format_like_printed(mean, min_rounded_sd)} allowing for rounding)."
    )
    details = {"least_sd": min_sd, "least_sd_rounded": min_rounded_sd}
    question = f"What are all {seeds} seeds' results for {subject}?"
    if not spread:
        return Finding("bound", subject, "note", f"{text} No spread is printed.", question, details)
    text += f" The paper prints ± {spread}."
    # The printed SD may be the population SD, which is smaller.
    if spread.high * scale * (seeds / (seeds - 1)) ** 0.5 < min_rounded_sd:
        return Finding("bound", subject, "conflict", text, question, details)
    return Finding("bound", subject, "consistent", text, values=details)
