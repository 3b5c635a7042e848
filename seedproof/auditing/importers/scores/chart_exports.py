"""Learning curves exported from a chart of W&B, MLflow or TensorBoard."""

import re
from collections import Counter
from collections.abc import Iterator

import numpy as np
import pandas as pd

from seedproof.auditing.importers.context import ColumnReader, ImportContext, SourceTable
from seedproof.auditing.importers.labels import RunLabel
from seedproof.auditing.importers.scores.resumed_steps import unwrap_steps
from seedproof.auditing.importers.scores.rows import (
    STEP_COLUMNS,
    build_score_rows,
    choose_metric,
    read_required_numbers,
)
from seedproof.errors import InputError
from seedproof.parsing.tables import DATE_NAMES, RawTable

_WANDB_AUXILIARY_PATTERN = re.compile(r"__(MIN|MAX)$| - _step$")
_MLFLOW_CHART_COLUMNS = ("Run ID", "metric", "step", "timestamp", "value")
_MLFLOW_METRIC_COLUMNS = {"run_id", "key", "value", "step", "timestamp"}
_TENSORBOARD_COLUMNS = ("Wall time", "Step", "Value")
_UNGROUP_ADVICE = "An interval needs the individual runs: turn grouping off and export again."


def is_wandb_chart(table: RawTable) -> bool:
    """Return whether the first column is the x axis and each other is named `RUN - METRIC`."""
    if table.find_column(*DATE_NAMES) is not None or len(table.names) < 2:
        return False
    has_axis = table.find_column(*STEP_COLUMNS) == 0 or any(
        name.endswith("__MIN") for name in table.names
    )
    return has_axis and all(" - " in name for name in table.names[1:])


def is_metric_history(table: RawTable) -> bool:
    """Return whether it is MLflow's or TensorBoard's table with one row per logged value."""
    names = table.names
    return (
        names[1:] == _MLFLOW_CHART_COLUMNS
        or set(names) == _MLFLOW_METRIC_COLUMNS
        or names == _TENSORBOARD_COLUMNS
    )


def read_wandb_charts(sources: list[SourceTable], context: ImportContext) -> Iterator[pd.DataFrame]:
    """Yield one curve per run. A chart of grouped runs raises InputError."""
    for source in sources:
        table, reader = source.table, ColumnReader(source.table, context)
        steps = read_required_numbers(reader, 0)
        series = {
            column: name.rsplit(" - ", 1)
            for column, name in enumerate(table.names)
            if column and not _WANDB_AUXILIARY_PATTERN.search(name)
        }
        metrics = list(dict.fromkeys(metric for _, metric in series.values()))
        metric = choose_metric(metrics, table.path, context)
        run_names = {column: run for column, (run, name) in series.items() if name == metric}
        name_counts = Counter(run_names.values())
        for column, run_name in run_names.items():
            label = RunLabel.from_column(run_name, source)
            _reject_group(reader, column, is_seeded=bool(label.seed or label.numeric_suffix))
            if name_counts[run_name] > 1:  # W&B does not require unique run names
                label = RunLabel(source.agent_name or run_name, f"{table.path}:{column}")
            curve = build_score_rows(label, reader.read_numbers(column), steps).dropna(
                subset="score"
            )
            if curve.empty:
                context.warnings.append(f"{table.path} has no numbers in {table.names[column]!r}.")
            yield curve
        context.add_note("a learning curve in each column", table.path)
        context.warnings.append("W&B samples the history that it exports from a chart.")


def _reject_group(reader: ColumnReader, column: int, *, is_seeded: bool) -> None:
    """Refuse a group's aggregate. Bucketed steps also have a range, so the name must agree."""
    names = reader.table.names
    name = names[column]
    if names[column + 1 : column + 3] != (f"{name}__MIN", f"{name}__MAX"):
        return
    has_group_name = re.match(r"\S+: |Grouped runs", name) or not is_seeded
    if has_group_name and (reader.read_numbers(column + 1) < reader.read_numbers(column + 2)).any():
        raise InputError(
            f"{reader.table.path}, column {name!r}: its __MIN and __MAX differ, so it is the "
            f"aggregate of a group of runs. {_UNGROUP_ADVICE}"
        )


def read_metric_histories(
    sources: list[SourceTable], context: ImportContext
) -> Iterator[pd.DataFrame]:
    """Yield one curve per run ID or, for TensorBoard, per file."""
    for source in sources:
        table, reader = source.table, ColumnReader(source.table, context)
        if table.names[0] == "Group":
            raise InputError(
                f"{table.path}, column 'Group': each curve is the aggregate of a group of runs. "
                f"{_UNGROUP_ADVICE}"
            )
        step = table.find_column("step")
        value = table.find_column("value")
        time = table.find_column("timestamp")
        assert step is not None
        assert value is not None
        history = pd.DataFrame(
            {
                "name": reader.read_text(table.find_column("run")),
                "id": reader.read_text(table.find_column("run id")),
                "metric": reader.read_text(table.find_column("metric", "key")),
                "step": read_required_numbers(reader, step),
                "score": reader.read_numbers(value),
                "time": reader.read_numbers(time or 0),
            }
        )
        if table.names != _TENSORBOARD_COLUMNS:
            metric = choose_metric(list(history["metric"].unique()), table.path, context)
            history = history[history["metric"] == metric]
        file_label = RunLabel.from_file(table.path, source.agent_name)
        id_counts = history.groupby("name")["id"].nunique().to_dict()
        for (name, run_id), run in history.groupby(["name", "id"], sort=False):
            label = RunLabel.from_column(str(name), source) if name else file_label
            if run_id and (id_counts[name] > 1 or not (label.seed or label.numeric_suffix)):
                label = RunLabel(label.full_name or label.agent, str(run_id))
            ordered = run.sort_values(["time", "step"], kind="stable")
            steps = unwrap_steps(ordered["step"].to_numpy(), table.path, context)
            curve = build_score_rows(label, ordered["score"], steps)
            yield curve[np.isfinite(steps)].drop_duplicates("step", keep="last")
        context.add_note("a learning curve for each run", table.path)
