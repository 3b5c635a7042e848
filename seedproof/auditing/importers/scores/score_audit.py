"""The audit of scores without dates: seed statistics, and no verdict over time."""

from typing import Any

import numpy as np
import pandas as pd

from seedproof import stats
from seedproof.auditing.aggregate import ScoresByTask, build_aggregate_audit
from seedproof.auditing.importers.context import ImportContext
from seedproof.auditing.importers.labels import find_agent, resolve_labels
from seedproof.auditing.importers.scores.sb3_selection import select_sb3_curves
from seedproof.auditing.importers.scores.steps import RUN_KEY_COLUMNS, select_final_scores
from seedproof.auditing.learning import MAX_CURVE_POINTS
from seedproof.auditing.settings import AuditSettings
from seedproof.errors import InputError
from seedproof.reports.formatting import format_count, format_list
from seedproof.reports.schema import AggregateAudit
from seedproof.stats.aggregates import DEFAULT_GAMMA
from seedproof.stats.comparison import MIN_SEEDS


def audit_scores(
    rows: pd.DataFrame, context: ImportContext, settings: AuditSettings
) -> AggregateAudit:
    """Build an aggregate audit from rows of label, task, step and score."""
    rows = select_sb3_curves(rows.reset_index(drop=True), context)
    codes, distinct_labels = pd.factorize(rows["label"])
    labels = pd.DataFrame(
        map(vars, resolve_labels(list(distinct_labels), context)), columns=["agent", "seed"]
    )
    rows = rows.reset_index(drop=True).join(labels.iloc[codes].reset_index(drop=True))
    defects = {
        "has a score that is not finite": ~np.isfinite(rows["score"]),
        "comes twice. Put the seed in each name, or write NAME=FILE": rows.duplicated(
            [*RUN_KEY_COLUMNS, "step"]
        ),
    }
    for defect, mask in defects.items():
        if mask.any():
            raise InputError(f"a run of {rows['agent'][mask].iloc[0]!r} {defect}.")
    final_scores = select_final_scores(rows, context)
    scores: dict[str, ScoresByTask] = {}
    for (agent, task), runs in final_scores.groupby(["agent", "task"], sort=False):
        scores.setdefault(str(agent), {})[str(task)] = runs["score"].to_numpy()
    baseline = find_agent(context.baseline, list(scores), "--baseline")
    _validate_scores(scores, baseline, context)
    settings = settings.model_copy(update={"baseline": baseline})
    curves = {
        name: _build_learning_curve(agent_rows, settings)
        for name, agent_rows in rows.dropna(subset="step").groupby("agent", sort=False)
    }
    return build_aggregate_audit(
        scores,
        settings,
        DEFAULT_GAMMA,
        dated=False,
        tasks={task: {} for task in final_scores["task"]},
        learning={name: curve for name, curve in curves.items() if curve},
    )


def _validate_scores(
    scores: dict[str, ScoresByTask], baseline: str, context: ImportContext
) -> None:
    sizes = {name: sorted(map(len, tasks.values())) for name, tasks in scores.items()}
    if all(runs[0] == 1 for runs in sizes.values()):
        raise InputError(
            "every agent has a task with only one run, and an interval needs two: add more seeds. "
            "In an array, runs go down the rows and tasks across: are the axes swapped?"
        )
    for name, runs in sizes.items():
        if scores[name].keys().isdisjoint(scores[baseline]):
            raise InputError(
                f"{name!r} and the baseline {baseline!r} share no task: {name!r} has "
                f"{format_list(list(scores[name])[:5])}, and the baseline has "
                f"{format_list(list(scores[baseline])[:5])}."
            )
        amount = f"{runs[0]} to " * (runs[0] < runs[-1]) + format_count(runs[-1], "run")
        context.add_note(f"{name} has {amount} on {format_count(len(runs), 'task')}")
    if undersampled := [name for name, runs in sizes.items() if runs[0] < MIN_SEEDS]:
        context.warnings.append(
            f"Fewer than {MIN_SEEDS} runs can miss a failed seed: {format_list(undersampled)}."
        )
    if tied := [
        n
        for n, task_scores in scores.items()
        if all(len(set(r)) < len(r) for r in task_scores.values())
    ]:
        context.warnings.append(
            f"Some runs have identical scores, and may be copies: {format_list(tied)}."
        )
    context.warnings.append("Higher is taken as better, and no score is rescaled between tasks.")


def _build_learning_curve(rows: pd.DataFrame, settings: AuditSettings) -> dict[str, Any] | None:
    """Compute the IQM over the steps that all runs cover; None unless each task has two runs."""
    ends = rows.groupby(RUN_KEY_COLUMNS)["step"]
    first, last = ends.min().max(), ends.max().min()
    if first >= last or rows.groupby("task")["seed"].nunique().min() < 2:
        return None
    steps = np.linspace(first, last, min(MAX_CURVE_POINTS, ends.size().max()))
    tasks = {
        str(task): [
            np.interp(steps, run["step"], run["score"]) for _, run in task_rows.groupby("seed")
        ]
        for task, task_rows in rows.sort_values("step").groupby("task")
    }
    iqm = stats.sample_efficiency({"": tasks}, **settings.resampling)[""]["iqm"]
    return {"steps": steps, "iqm": iqm}
