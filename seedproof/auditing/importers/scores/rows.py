"""The rows that every reader of undated results returns: label, task, step and score."""

from typing import Any

import numpy as np
import pandas as pd

from seedproof.auditing.importers.context import ColumnReader, ImportContext
from seedproof.auditing.importers.labels import RunLabel
from seedproof.errors import InputError
from seedproof.parsing.tables import normalize_column_name

TASK_COLUMNS = ("task", "env", "environment", "env_id", "game", "market")
STEP_COLUMNS = ("step", "global_step", "timesteps", "time/total_timesteps", "steps")
DEFAULT_TASK = "all"


def build_score_rows(
    label: Any, score: Any, step: Any = np.nan, task: Any = DEFAULT_TASK
) -> pd.DataFrame:
    """Build rows of label, task, step and score. A step of NaN marks a run's final score."""
    score = np.atleast_1d(score)
    labels = [label] * len(score) if isinstance(label, RunLabel) else label
    return pd.DataFrame({"label": labels, "task": task, "step": step, "score": score})


def choose_metric(names: list[str], path: object, context: ImportContext) -> str:
    """Select the one of `names` that `--metric` matches or, without that option, the only one."""
    requested = context.settings.metric
    matches = [
        name
        for name in names
        if not requested or normalize_column_name(name) == normalize_column_name(requested)
    ]
    if len(matches) != 1:
        raise InputError(
            f"{path}: choose the score with --metric, from {', '.join(map(repr, names[:30]))}."
        )
    context.add_note(f"{matches[0]!r} is the score", path)
    return matches[0]


def choose_metric_column(reader: ColumnReader, columns: list[int], context: ImportContext) -> int:
    """Select the one of `columns` whose name `choose_metric` selects."""
    by_name = {reader.table.names[column]: column for column in columns}
    return by_name[choose_metric(list(by_name), reader.table.path, context)]


def read_required_numbers(reader: ColumnReader, column: int) -> np.ndarray:
    """Read the `[rows]` values of `column`. An empty cell raises InputError."""
    values = reader.read_numbers(column)
    if np.isnan(values).any():
        raise reader.table.make_cell_error(
            column, np.isnan(values), "is not a number, which this column requires."
        )
    return values


def build_label(agent: str, seed: str, file_label: RunLabel, *, is_run_name: bool) -> RunLabel:
    """Build a row's label. With `is_run_name`, `agent` may contain the seed: `ppo_seed3`."""
    if not agent:
        return RunLabel(file_label.full_name or file_label.agent, seed) if seed else file_label
    label = RunLabel.parse(agent) if is_run_name else RunLabel(agent)
    return RunLabel(label.agent or agent, seed) if seed and not label.numeric_suffix else label


def reject_duplicate_scores(rows: pd.DataFrame, reader: ColumnReader, column: int) -> None:
    """Raise InputError if two of `rows`, one per table row, have one label, task and step."""
    if (repeated := rows.duplicated(["label", "task", "step"]).to_numpy()).any():
        raise reader.table.make_cell_error(
            column,
            repeated,
            "is a second score for the same agent, task and run. If another column tells the "
            "two apart, name it with --agent-column.",
        )
