"""MLflow's and W&B's lists of runs: one row per run, with its parameters and final metrics."""

import re
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd

from seedproof.auditing.importers.context import (
    AGENT_COLUMNS,
    ColumnReader,
    ImportContext,
    SourceTable,
)
from seedproof.auditing.importers.labels import RunLabel
from seedproof.auditing.importers.scores.rows import (
    DEFAULT_TASK,
    STEP_COLUMNS,
    TASK_COLUMNS,
    build_label,
    build_score_rows,
    choose_metric_column,
    reject_duplicate_scores,
)
from seedproof.errors import InputError
from seedproof.parsing.tables import RawTable, normalize_column_name

_HEADER_SIGNATURES = ({"runid", "status"}, {"name", "state"}, {"name", "created", "runtime"})
_KEY_PREFIX_PATTERN = re.compile(r"^(params|metrics|tags|config|summary)\.(mlflow\.)?")
"""`mlflow.search_runs` and flattened W&B API results prefix each key with its kind."""
_RUN_NAME_COLUMNS = ("name", "run name", "run")
_AGENT_COLUMNS = (
    *(name for name in AGENT_COLUMNS if name not in _RUN_NAME_COLUMNS),
    "exp_name",
    "group",
)
_SEED_COLUMNS = ("seed", "random_seed", "random_state", "trial")
_METADATA_COLUMNS = {
    *("starttime", "endtime", "duration", "runid", "experimentid", "id", "user", "created"),
    *("updated", "runtime", "timestamp", "sweep", "notes", "tags", "sourcename", "name", "run"),
}
_HYPERPARAMETER_COLUMNS = {
    *("lr", "learningrate", "gamma", "batchsize", "entcoef", "nsteps", "nepochs", "cliprange"),
    *("gaelambda", "tau", "buffersize", "netarch", "hiddensize", "policy", "totaltimesteps"),
}
_TASK_COLUMNS = (*TASK_COLUMNS, "env_name", "dataset", "ticker", "symbol")
_MINIMIZED_METRIC_PATTERN = re.compile(r"(?i)(?<![a-z])(loss|error|r?mse|mae)(?![a-z])")
_GENERATED_NAME_PATTERN = re.compile(r"[a-z]+-[a-z]+-\d+")


def is_run_export(table: RawTable) -> bool:
    """Return whether it is a tracker's list of runs, whose dates are training times."""
    keys = set(map(normalize_column_name, table.names))
    return table.names[:2] == ("Run", "Run ID") or any(map(keys.issuperset, _HEADER_SIGNATURES))


def read_run_exports(sources: list[SourceTable], context: ImportContext) -> Iterator[pd.DataFrame]:
    """Yield one final score per finished run."""
    for source in sources:
        table = _select_finished_runs(source.table, context)
        names = tuple(_KEY_PREFIX_PATTERN.sub("", name) for name in table.names)
        reader = ColumnReader(replace(table, names=names), context)
        column = _choose_score_column(reader, table.names, context)
        has_score = ~np.isnan(reader.read_numbers(column))
        if excluded_count := len(source.table.cells) - has_score.sum():
            context.warnings.append(
                f"{table.path}: {excluded_count} of {len(source.table.cells)} runs are unfinished "
                "or have no score, and are left out. If they failed, scores are biased upwards."
            )
        reader = ColumnReader(replace(reader.table, cells=table.cells[has_score]), context)
        task, step = (
            reader.table.find_column(*_TASK_COLUMNS),
            _find_first_column(reader.table, *STEP_COLUMNS),
        )
        tasks = DEFAULT_TASK if task is None else reader.read_names(task)
        steps = np.nan if step is None else reader.read_numbers(step)
        labels = _read_labels(reader, source, tasks, context)
        rows = build_score_rows(labels, reader.read_numbers(column), steps, tasks)
        reject_duplicate_scores(rows, reader, column)
        yield rows


def _find_first_column(table: RawTable, *names: str) -> int | None:
    """Like `RawTable.find_column`, but a parameter and a metric may have the same name."""
    keys = list(map(normalize_column_name, table.names))
    return next((keys.index(key) for key in map(normalize_column_name, names) if key in keys), None)


def _select_finished_runs(table: RawTable, context: ImportContext) -> RawTable:
    if (column := _find_first_column(table, "status", "state")) is None:
        return table
    is_finished = (
        pd.Series(ColumnReader(table, context).read_text(column)).str.lower() == "finished"
    )
    if not is_finished.any():
        raise table.make_cell_error(
            column, ~is_finished.to_numpy(), "is not 'finished', and no run is."
        )
    return replace(table, cells=table.cells[is_finished.to_numpy()])


def _choose_score_column(
    reader: ColumnReader, original_names: tuple[str, ...], context: ImportContext
) -> int:
    table = reader.table
    if context.settings.metric in original_names:
        context.add_note(f"{context.settings.metric!r} is the score", table.path)
        return original_names.index(context.settings.metric)
    excluded = _METADATA_COLUMNS | set(
        map(normalize_column_name, (*STEP_COLUMNS, *_TASK_COLUMNS, *_SEED_COLUMNS))
    )
    columns = [
        column
        for column in reader.list_numeric_columns()
        if normalize_column_name(table.names[column]) not in excluded
        and not original_names[column].startswith(("params.", "tags.", "config."))
    ]
    if not columns:
        raise InputError(f"{table.path}: no finished run has a metric.")
    column = choose_metric_column(reader, columns, context)
    # Nothing in the web exports tells a parameter from a metric.
    is_constant = pd.Series(reader.read_numbers(column)).nunique() == 1 < len(table.cells)
    if not context.settings.metric and (
        is_constant or normalize_column_name(table.names[column]) in _HYPERPARAMETER_COLUMNS
    ):
        raise InputError(
            f"{table.path}: the only numeric column, {table.names[column]!r}, looks like a "
            "parameter. Export the metric too or, if this is the score, name it with --metric."
        )
    if not context.settings.metric and _MINIMIZED_METRIC_PATTERN.search(table.names[column]):
        raise InputError(
            f"{table.path}: the only metric, {table.names[column]!r}, is better when lower, but "
            "scores are ranked as better when higher. Export a reward or the negated metric or, "
            "to use it unchanged, name it with --metric."
        )
    return column


def _read_labels(
    reader: ColumnReader, source: SourceTable, tasks: np.ndarray | str, context: ImportContext
) -> list[RunLabel]:
    table = reader.table
    agent_column = _find_agent_column(reader, source, context)
    is_run_name = agent_column is not None and agent_column == _find_first_column(
        table, *_RUN_NAME_COLUMNS
    )
    agents = reader.read_text(None) if agent_column is None else reader.read_names(agent_column)
    seeds = reader.read_text(_find_first_column(table, *_SEED_COLUMNS))
    file_label = RunLabel.from_file(table.path, source.agent_name)
    labels = [
        build_label(agent, seed, file_label, is_run_name=is_run_name)
        if agent or seed
        else RunLabel(file_label.full_name or file_label.agent)
        for agent, seed in zip(agents, seeds, strict=True)
    ]
    labels = _split_configurations(labels, reader, tasks)
    run_ids = reader.read_text(_find_first_column(table, "run id"))
    return [
        label
        if label.seed or label.numeric_suffix
        else RunLabel(label.agent, run_id or f"{table.path}:{row}")
        for row, run_id, label in zip(table.cells.index, run_ids, labels, strict=True)
    ]


def _find_agent_column(
    reader: ColumnReader, source: SourceTable, context: ImportContext
) -> int | None:
    """Find the first candidate column that names the baseline: `model` may be constant."""
    table = reader.table
    if requested := context.settings.agent_column:
        if (column := _find_first_column(table, _KEY_PREFIX_PATTERN.sub("", requested))) is None:
            raise InputError(f"{table.path}: --agent-column is {requested!r}, which is no column.")
        return column
    candidates = [_find_first_column(table, name) for name in (*_AGENT_COLUMNS, *_RUN_NAME_COLUMNS)]
    values = {column: set(reader.read_text(column)) for column in candidates if column is not None}
    values = {column: names for column, names in values.items() if "" not in names}
    for column, names in values.items():
        if any(context.is_baseline(RunLabel.parse(name).agent) for name in names):
            return column
    if source.agent_name or not values:
        return None
    column, names = next(iter(values.items()))
    stems = {RunLabel.parse(name).agent for name in names}
    if len(stems) == len(table.cells) > 1 and all(map(_GENERATED_NAME_PATTERN.fullmatch, names)):
        raise InputError(
            f"{table.path}, column {table.names[column]!r}: run names such as {min(names)!r} are "
            "generated, and name no agent. Select the column that does with --agent-column."
        )
    return column


def _split_configurations(
    labels: list[RunLabel], reader: ColumnReader, tasks: np.ndarray | str
) -> list[RunLabel]:
    """Label each hyperparameter configuration of a sweep as a separate agent."""
    runs = pd.DataFrame(map(vars, labels)).assign(task=tasks)
    is_sweep = runs.duplicated().groupby(runs["agent"]).transform("any")
    suffixes = pd.Series("", runs.index)
    for column, name in enumerate(reader.table.names):
        if normalize_column_name(name) in _HYPERPARAMETER_COLUMNS:
            values = pd.Series(reader.read_text(column))
            # A setting that only differs between tasks is one agent, tuned for each task.
            varies = values.groupby([runs["agent"], runs["task"]]).transform("nunique") > 1
            varies = varies.groupby(runs["agent"]).transform("any")
            suffixes += (f" {name}=" + values).where(is_sweep & varies, "")
    return [
        RunLabel(label.agent + suffix, label.seed or label.numeric_suffix) if suffix else label
        for label, suffix in zip(labels, suffixes, strict=True)
    ]
