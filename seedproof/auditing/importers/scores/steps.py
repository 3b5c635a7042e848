"""The step at which each learning curve is scored, so that runs are compared at equal budgets."""

import numpy as np
import pandas as pd

from seedproof.auditing.importers.context import ImportContext
from seedproof.errors import InputError

RUN_KEY_COLUMNS = ["agent", "task", "seed"]
STEP_TOLERANCE = 0.1
"""Runs whose last steps differ by less than this fraction have the same training budget."""


def select_final_scores(rows: pd.DataFrame, context: ImportContext) -> pd.DataFrame:
    """Select the row that holds each run's score, in the order of `rows`.

    `rows` has a unique index. A step of NaN marks a final score, which is used unchanged.
    """
    rows = rows.sort_values("step", kind="stable")
    is_final = rows["step"].isna().groupby([rows[key] for key in RUN_KEY_COLUMNS]).transform("any")
    parts = [_truncate_curves(curves, context) for _, curves in rows[~is_final].groupby("task")]
    return (
        pd.concat([rows[is_final], *parts])
        .drop_duplicates(RUN_KEY_COLUMNS, keep="last")
        .sort_index()
    )


def _truncate_curves(rows: pd.DataFrame, context: ImportContext) -> pd.DataFrame:
    """Truncate one task's rows, in step order, at the step at which its runs are scored."""
    intervals = rows.groupby(RUN_KEY_COLUMNS)["step"].diff()
    runs = (
        rows.assign(interval=intervals)
        .groupby(RUN_KEY_COLUMNS, as_index=False)
        .agg(first_step=("step", "min"), last_step=("step", "max"), interval=("interval", "median"))
    )
    # An agent with one row per run, such as a fixed baseline, has no curve to truncate.
    has_curve = runs["interval"].notna().groupby(runs["agent"]).transform("any")
    score_step = context.settings.score_step or _find_common_step(runs[has_curve])
    if score_step is None or score_step == "last":
        context.add_note("A run's score is the last on its curve")
        shortest, longest = runs["last_step"].min(), runs["last_step"].max()
        if shortest < (1 - STEP_TOLERANCE) * longest:
            context.warnings.append(f"Runs end after {shortest:,.0f} to {longest:,.0f} steps.")
        return rows
    context.add_note(f"A run's score is the last on its curve up to step {score_step:,.0f}")
    runs = runs[has_curve]
    uncovered = runs[_ends_before(runs, score_step) | (runs["first_step"] > score_step)]
    if len(uncovered) and (context.settings.score_step is None or len(uncovered) == len(runs)):
        raise _build_coverage_error(uncovered, score_step)
    for agent, run_count in uncovered["agent"].value_counts().items():
        context.warnings.append(
            f"{run_count} of the runs of {agent} have no score at step {score_step:,.0f}, and are "
            "left out. If they failed, scores are biased upwards."
        )
    excluded = pd.MultiIndex.from_frame(rows[RUN_KEY_COLUMNS]).isin(
        uncovered.set_index(RUN_KEY_COLUMNS).index
    )
    return rows[~excluded & ((rows["step"] <= score_step) | ~rows["agent"].isin(runs["agent"]))]


def _find_common_step(runs: pd.DataFrame) -> float | None:
    """Find the smallest training budget of any agent; None if all budgets are equal."""
    budgets = runs.groupby("agent")["last_step"].transform("max")
    if (truncated := _ends_before(runs, budgets)).any():
        # A crash and early stopping look alike, and call for opposite treatments.
        raise _build_coverage_error(runs[truncated], budgets[truncated].iloc[0])
    shorter = _ends_before(runs.assign(last_step=budgets), budgets.max())
    return float(budgets[shorter].min()) if shorter.any() else None


def _ends_before(runs: pd.DataFrame, step: float | pd.Series) -> pd.Series:
    """Return a `[runs]` mask of where `step` exceeds the tolerance and the next logged step."""
    next_step = runs["last_step"] + np.nan_to_num(runs["interval"])
    return (runs["last_step"] < (1 - STEP_TOLERANCE) * step) & (next_step <= step)


def _build_coverage_error(runs: pd.DataFrame, step: float) -> InputError:
    run = runs.iloc[0]
    return InputError(
        f"run {run['seed']!r} of {run['agent']!r} on task {run['task']!r} covers steps "
        f"{run['first_step']:,.0f} to {run['last_step']:,.0f}, but runs are compared at step "
        f"{step:,.0f}. With --score-step STEP, runs are scored at STEP and shorter runs are left "
        "out. For runs that stopped early by design, use --score-step last."
    )
