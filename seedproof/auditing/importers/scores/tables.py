"""Long and wide tables of scores or learning curves, without dates."""

from typing import Any

import numpy as np
import pandas as pd

from seedproof.auditing.importers.context import ColumnReader, ImportContext, SourceTable
from seedproof.auditing.importers.labels import RunLabel
from seedproof.auditing.importers.scores.rows import (
    DEFAULT_TASK,
    STEP_COLUMNS,
    TASK_COLUMNS,
    build_label,
    build_score_rows,
    choose_metric_column,
    read_required_numbers,
    reject_duplicate_scores,
)
from seedproof.errors import InputError
from seedproof.parsing.tables import normalize_column_name


def read_scores(source: SourceTable, context: ImportContext) -> pd.DataFrame:
    """Read a long or wide table as rows of label, task, step and score."""
    table, reader = source.table, ColumnReader(source.table, context)
    task = table.find_column(*TASK_COLUMNS)
    step = table.find_column(*STEP_COLUMNS)
    batch = table.find_column("batch")
    numeric = reader.list_numeric_columns(task, step, batch)
    if not numeric:
        raise InputError(f"{table.path}: found no column of dates, and none of scores.")
    tasks = DEFAULT_TASK if task is None else reader.read_names(task)
    steps = np.nan if step is None else read_required_numbers(reader, step)
    has_one_agent = len(numeric) == 1 and not context.is_baseline(table.names[numeric[0]])
    has_metric = table.find_column(context.settings.metric or "score") is not None
    if reader.agent_column is None and not has_one_agent and not has_metric:
        return _read_wide_scores(source, reader, numeric, tasks, steps, context)
    column = choose_metric_column(reader, numeric, context)
    scores = read_required_numbers(reader, column)
    agents = (
        [""] * len(scores)
        if reader.agent_column is None
        else reader.read_names(reader.agent_column)
    )
    seeds = (
        reader.read_text(reader.seed_column)
        if batch is None
        else reader.read_text(batch) + "/" + reader.read_text(reader.seed_column)
    )
    file_label = RunLabel.from_file(table.path, source.agent_name)
    is_run_name = reader.agent_column is not None and normalize_column_name(
        table.names[reader.agent_column]
    ).endswith("name")
    pairs = list(zip(agents, seeds, strict=True))
    label_by_pair = {
        pair: build_label(*pair, file_label, is_run_name=is_run_name) for pair in set(pairs)
    }
    labels = [label_by_pair[pair] for pair in pairs]
    if step is None and reader.seed_column is None:
        labels = [
            label
            if label.seed or label.numeric_suffix
            else RunLabel(label.agent, f"{table.path}:{row}")
            for row, label in enumerate(labels)
        ]
    rows = build_score_rows(labels, scores, steps, tasks)
    reject_duplicate_scores(rows, reader, column)
    return rows


def _read_wide_scores(
    source: SourceTable,
    reader: ColumnReader,
    numeric: list[int],
    tasks: Any,
    steps: Any,
    context: ImportContext,
) -> pd.DataFrame:
    """Read one agent per column and one run per row or, with steps, one run per column."""
    table, parts = source.table, []
    reader.warn_empty_columns(context, table.find_column(*TASK_COLUMNS))
    if np.ndim(steps):
        for column in numeric:
            label = RunLabel.from_column(table.names[column], source)
            parts.append(build_score_rows(label, reader.read_numbers(column), steps, tasks))
        context.add_note("a learning curve in each column", table.path)
    else:
        runs = [f"{table.path}:{row}" for row in table.cells.index]
        for column in numeric:
            labels = [RunLabel(table.names[column], run) for run in runs]
            parts.append(build_score_rows(labels, reader.read_numbers(column), steps, tasks))
        context.add_note("scores, with an agent in each column and a run in each row", table.path)
    rows = pd.concat(parts)
    if rows["score"].hasnans:
        context.add_note("empty cells left out", table.path)
    return rows.dropna(subset="score")
