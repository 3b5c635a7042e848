"""Read score arrays: rliable's, marl-eval's JSON and Stable-Baselines3's evaluations."""

import zipfile
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from seedproof.auditing.importers.context import ImportContext
from seedproof.auditing.importers.labels import RunLabel
from seedproof.auditing.importers.returns.values import LONG_SERIES_LENGTH, is_time_series
from seedproof.auditing.importers.scores.rows import build_score_rows, choose_metric
from seedproof.auditing.importers.scores.sb3 import read_evaluations
from seedproof.errors import InputError
from seedproof.parsing.tables import check_size
from seedproof.stats.resampling import split_by_task
from seedproof.storage.json_files import read_json

ARRAY_SUFFIXES = (".json", ".npz")
MAX_FILE_BYTES = 500_000_000
FINAL_METRICS_KEY = "absolute_metrics"


def read_arrays(path: Path, name: str | None, context: ImportContext) -> list[pd.DataFrame]:
    try:
        check_size(path, path.stat().st_size, MAX_FILE_BYTES, "bytes")
        content = (
            read_json(path, MAX_FILE_BYTES) if path.suffix.lower() == ".json" else _read_npz(path)
        )
        if {"timesteps", "results"} <= content.keys():
            return [read_evaluations(content, path, name, context)]
        if all(isinstance(value, dict) for value in content.values()):
            return list(_read_marl_eval(content, path, context))
        return read_rliable(content, path, context)
    except InputError:
        raise
    except OSError as error:
        raise InputError(f"{path}: cannot be read ({error.strerror or error}).") from error
    except (ValueError, TypeError, LookupError, AttributeError, zipfile.BadZipFile) as error:
        raise InputError(
            f"{path}: not in the layout of rliable, marl-eval or Stable-Baselines3 ({error})."
        ) from error


def read_rliable(
    scores: Mapping[str, Any], source: object, context: ImportContext
) -> list[pd.DataFrame]:
    """Read a mapping from agent name to `[runs, tasks]` or `[runs]` scores."""
    try:
        agents = {name: split_by_task(table, name) for name, table in scores.items()}
    except ValueError as error:
        raise InputError(f"{source}: {error}.") from error
    if len(set(map(len, agents.values()))) > 1:
        raise InputError(f"{source}: scores are [runs, tasks], but the numbers of tasks differ.")
    for name, tasks in agents.items():
        across = np.array([runs[0] for runs in tasks])
        if is_time_series(across if len(tasks) >= LONG_SERIES_LENGTH else tasks[0]):
            raise InputError(
                f"{source}: {name!r} looks like values over time, but has no dates. Give a table "
                "with dates or, for scores, one with columns named algorithm, task, run and score."
            )
    context.add_note("scores as [runs, tasks]", source)
    return [
        build_score_rows(
            [RunLabel(name, str(run)) for run in range(len(runs))], runs, task=f"task {task}"
        )
        for name, tasks in agents.items()
        for task, runs in enumerate(tasks, 1)
    ]


def _read_npz(path: Path) -> dict[str, np.ndarray]:
    with zipfile.ZipFile(path) as archive:
        check_size(
            path, sum(entry.file_size for entry in archive.infolist()), MAX_FILE_BYTES, "bytes"
        )
    with np.load(path, allow_pickle=False) as arrays:
        return dict(arrays)


def _read_marl_eval(
    content: dict[str, Any], path: Path, context: ImportContext
) -> Iterator[pd.DataFrame]:
    runs = [
        (f"{environment}/{task}", RunLabel(agent, seed), steps)
        for environment, tasks in content.items()
        for task, agents in tasks.items()
        for agent, seeds in agents.items()
        for seed, steps in seeds.items()
    ]
    metric = choose_metric(list(runs[0][2][FINAL_METRICS_KEY]), path, context)
    context.add_note(f"a run's score is the mean of its episodes under {FINAL_METRICS_KEY}", path)
    for task, label, steps in runs:
        counts = [
            np.nan if key == FINAL_METRICS_KEY else step["step_count"]
            for key, step in steps.items()
        ]
        yield build_score_rows(
            label, [np.mean(step[metric]) for step in steps.values()], counts, task
        )
