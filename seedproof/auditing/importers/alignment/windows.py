"""Check the span that each run covers: truncated files, and flat warm-up periods."""

from collections import defaultdict
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from seedproof.auditing.importers.context import ImportContext
from seedproof.auditing.importers.returns.runs import ImportedRun, describe_run, format_date_range
from seedproof.errors import InputError

MIN_FLAT_PERIODS = 5
MIN_FLAT_SHARE = 0.05
"""A shorter flat start changes a Sharpe ratio by under 2.6% of itself."""
MIN_SEED_COVERAGE = 1.0
MIN_AGENT_COVERAGE = 0.8
MIN_BASELINE_COVERAGE = 0.5


def _group_by_agent(runs: list[ImportedRun]) -> dict[str, list[ImportedRun]]:
    agents = defaultdict(list)
    for run in runs:
        agents[run.label.agent].append(run)
    return agents


def check_truncation(runs: list[ImportedRun], context: ImportContext) -> None:
    """Refuse a run that would shorten the window of the other `runs`, all of one split.

    A baseline may be longer than the agents, since it is often an asset's whole history.
    """
    if context.settings.common_window:
        return
    agents = _group_by_agent(runs)
    longest = {name: max(seeds, key=_get_duration) for name, seeds in agents.items()}
    start = max(run.returns.index[0] for run in longest.values())
    end = min(run.returns.index[-1] for run in longest.values())
    for run in runs:
        _check_coverage(run, longest[run.label.agent], slice(start, end), MIN_SEED_COVERAGE)
    baseline = longest.pop(context.baseline, None)
    if baseline and longest and start <= end:
        reference = max(longest.values(), key=_get_duration)
        window = slice(baseline.returns.index[0], baseline.returns.index[-1])
        for run in longest.values():
            _check_coverage(run, reference, window, MIN_AGENT_COVERAGE)
        _check_coverage(baseline, reference, slice(None), MIN_BASELINE_COVERAGE)


def _get_duration(run: ImportedRun) -> pd.Timedelta:
    return run.returns.index[-1] - run.returns.index[0]


def _check_coverage(
    run: ImportedRun, reference: ImportedRun, window: slice, min_coverage: float
) -> None:
    dates, expected = run.returns.index, reference.returns.loc[window].index
    # A file may lack the starting capital's row, or an unfinished last period.
    margin = np.diff(dates.to_numpy()).max() if len(dates) > 1 else pd.Timedelta(0)
    is_covered = (expected >= dates[0] - margin) & (expected <= dates[-1] + margin)
    if is_covered.sum() < min_coverage * len(expected):
        raise InputError(
            f"{describe_run(run)} looks truncated: it covers {format_date_range(dates)}, but "
            f"{describe_run(reference)} covers {format_date_range(reference.returns.index)}. "
            "Complete it, or add --common-window to cut every run to the span that all cover."
        )


def resolve_flat_starts(runs: list[ImportedRun], context: ImportContext) -> list[ImportedRun]:
    """Keep, drop or refuse the zero returns with which all of an agent's `runs` start.

    Zero returns during a warm-up are no result, but those of an agent that chose cash are one.
    Dropping the latter would hide the gains that it missed, so an unclear case is refused.
    """
    warmup_ends = {}
    start = max(run.returns.index[0] for run in runs)
    for name, seeds in _group_by_agent(runs).items():
        run = min(seeds, key=_count_flat_start)
        # Rows before the shared window are not tested, whatever they hold.
        returns = run.returns.loc[start:].dropna()
        flat_count = _count_flat_start(run) - (run.returns.count() - len(returns))
        if not 0 < flat_count < len(returns):
            continue
        span = format_date_range(returns.index[:flat_count])
        if context.settings.flat_start == "warmup":
            warmup_ends[name] = returns.index[flat_count - 1]
            context.add_note(f"The warm-up of {name}, {span}, is left out of every run")
        elif not context.settings.flat_start and _is_ambiguous(run, returns, flat_count):
            raise InputError(
                f"{describe_run(run)} is flat for its first {flat_count} of {len(returns)} "
                f"periods ({span}). If that is a warm-up, add --flat-start warmup to leave it out "
                "of every run. If the agent chose to hold cash, add --flat-start cash."
            )
    return [_drop_warmup(run, warmup_ends.get(run.label.agent)) for run in runs]


def _count_flat_start(run: ImportedRun) -> int:
    return int(np.argmax(np.r_[run.returns.dropna().to_numpy() != 0, True]))


def _is_ambiguous(run: ImportedRun, returns: pd.Series, flat_count: int) -> bool:
    # seedproof's returns.csv holds exactly the periods that were tested.
    if run.has_own_format and Path(run.source).name == "returns.csv":
        return False
    # An agent that later stays out of the market for a similar time holds cash by choice.
    longest_later = float(np.diff(np.flatnonzero(returns)).max(initial=1) - 1)
    return flat_count >= max(MIN_FLAT_PERIODS, MIN_FLAT_SHARE * len(returns), 2 * longest_later)


def _drop_warmup(run: ImportedRun, end: pd.Timestamp | None) -> ImportedRun:
    return run if end is None else replace(run, returns=run.returns.where(run.returns.index > end))
