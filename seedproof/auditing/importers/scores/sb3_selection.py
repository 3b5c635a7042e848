"""Select one Stable-Baselines3 curve per run, so that every run is scored by the same metric."""

import pandas as pd

from seedproof.auditing.importers.context import ImportContext
from seedproof.auditing.importers.scores.rows import DEFAULT_TASK, choose_metric
from seedproof.auditing.importers.scores.sb3 import (
    EVALUATION_MONITOR_REWARD,
    EVALUATION_REWARD,
    ROLLING_EPISODE_COUNT,
    TRAINING_REWARD,
)
from seedproof.errors import InputError

_METRIC_DESCRIPTIONS = {
    EVALUATION_REWARD: "the mean reward of each evaluation's episodes",
    TRAINING_REWARD: f"the mean reward of the last {ROLLING_EPISODE_COUNT} training episodes",
    EVALUATION_MONITOR_REWARD: (
        f"the mean reward of the last {ROLLING_EPISODE_COUNT} evaluation episodes"
    ),
}
"""In order of preference."""
_RUN_KEY_COLUMNS = ["directory", "label", "task"]


def select_sb3_curves(rows: pd.DataFrame, context: ImportContext) -> pd.DataFrame:
    """Drop the SB3 curves that duplicate a run or have another metric.

    `rows` has a unique index. Only rows from `sb3` have `metric`, `log` and `directory`.
    """
    if "metric" not in rows or rows["metric"].isna().all():
        return rows
    curves = rows.dropna(subset="metric")
    curves = curves.assign(task=_resolve_tasks(curves))
    run_ids = curves.groupby(_RUN_KEY_COLUMNS, sort=False).ngroup()
    metric = _select_metric(curves.assign(run=run_ids).drop_duplicates(["run", "metric"]), context)
    curves = curves[curves["metric"] == metric]
    curves = curves[curves["log"] == curves["log"].groupby(run_ids).transform("first")]
    logs = curves.drop_duplicates(_RUN_KEY_COLUMNS)
    if (repeated := logs.duplicated(["label", "task"])).any():
        raise InputError(
            f"{logs['log'][repeated].iloc[0]}: another directory has a run with the same agent "
            "name and seed, so the run comes twice. Name each agent with NAME=FILE."
        )
    context.add_note(f"the score is {_METRIC_DESCRIPTIONS.get(metric, repr(metric))}", *logs["log"])
    return pd.concat([rows[rows["metric"].isna()], curves])


def _resolve_tasks(curves: pd.DataFrame) -> pd.Series:
    """Give each log the environment of the monitor in its directory, which alone records it."""
    known = curves["task"].where(curves["task"] != DEFAULT_TASK)
    if known.nunique() < 2:
        return pd.Series(DEFAULT_TASK, curves.index)
    by_directory = known.groupby(curves["directory"])
    inherited = by_directory.transform("first").where(by_directory.transform("nunique") == 1)
    return known.fillna(inherited).fillna(DEFAULT_TASK)


def _select_metric(logs: pd.DataFrame, context: ImportContext) -> str:
    """Select the metric that every run has, from one row per run and metric."""
    run_counts = logs["metric"].value_counts(sort=False)
    metrics = list(
        dict.fromkeys([*filter(run_counts.__contains__, _METRIC_DESCRIPTIONS), *logs["metric"]])
    )
    # A name without a slash, such as `r`, may be a monitor's column or meant for another table.
    if (requested := context.settings.metric) and (len(metrics) > 1 or "/" in requested):
        metrics = [choose_metric(metrics, logs["log"].iloc[0], context)]
    for metric in metrics:
        if run_counts[metric] == logs["run"].nunique():
            return str(metric)
    has_metric = logs["metric"] == metrics[0]
    other = logs[~logs["run"].isin(logs["run"][has_metric])].iloc[0]
    raise InputError(
        f"{other['log']} has {other['metric']!r} but not {metrics[0]!r}, which "
        f"{logs['log'][has_metric].iloc[0]} has. Runs must be scored by one metric: pass the logs "
        "that every run has."
    )
