"""Stable-Baselines3's monitors, progress tables and evaluations, as learning curves.

A run may have all three, so each curve names its metric, and `sb3_selection` keeps one per run.
"""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from pandas.io.common import get_handle  # type: ignore[import-not-found]

from seedproof.auditing.importers.context import ColumnReader, ImportContext, SourceTable
from seedproof.auditing.importers.labels import RunLabel
from seedproof.auditing.importers.scores.resumed_steps import unwrap_steps
from seedproof.auditing.importers.scores.rows import (
    DEFAULT_TASK,
    build_score_rows,
    choose_metric_column,
    read_required_numbers,
)
from seedproof.errors import InputError, prefix_errors
from seedproof.parsing.tables import RawTable, normalize_column_name
from seedproof.storage.json_files import parse_json

EVALUATION_REWARD, TRAINING_REWARD = "eval/mean_reward", "rollout/ep_rew_mean"
EVALUATION_MONITOR_REWARD = "eval/monitor"
ROLLING_EPISODE_COUNT = 100
"""A monitor's score is the mean of this many episodes, as `TRAINING_REWARD` is."""
MAX_HEADER_BYTES = 65_536
_TIMESTEPS_COLUMN = "time/total_timesteps"
_LOG_DIRECTORY_PATTERN = re.compile(
    r"(?i)(eval(uations?)?|train(ing)?|monitors?|logs?|csv|tb|tensorboard)(_logs?|_env)?"
)
_MONITOR_PREFIX_PATTERN = re.compile(r"(?i)^(\d+|train|eval)[._](?=monitor\.csv)")
_RUN_DIRECTORY_PATTERN = re.compile(r"([A-Za-z][A-Za-z0-9]*)_\d+")
_ZOO_DIRECTORY_PATTERN = re.compile(r"(.+-v\d+)(?:_(\d+))?")
_ALGORITHMS = (
    *("a2c", "ars", "crossq", "ddpg", "dqn", "ppo", "ppo_lstm", "qrdqn", "sac", "td3", "tqc"),
    "trpo",
)


@dataclass(frozen=True)
class _Sb3Run:
    label: RunLabel
    task: str
    directory: str
    """Tells apart two runs that have one label."""

    def build_curve(self, metric: str, path: Path, steps: Any, scores: Any) -> pd.DataFrame:
        rows = build_score_rows(self.label, scores, steps, self.task).dropna(
            subset=["step", "score"]
        )
        rows = rows.drop_duplicates("step", keep="last")
        return rows.assign(metric=metric, log=str(path), directory=self.directory)


def is_monitor(table: RawTable) -> bool:
    return table.names[:3] == ("r", "l", "t")


def is_progress(table: RawTable) -> bool:
    return _TIMESTEPS_COLUMN in table.names


def read_monitors(sources: list[SourceTable], context: ImportContext) -> Iterator[pd.DataFrame]:
    """Yield one curve per run and `env_id`, merging parallel environments by wall-clock time."""
    episodes_by_run: dict[tuple[_Sb3Run, str, Path], list[np.ndarray]] = defaultdict(list)
    for source in sources:
        reader, path = ColumnReader(source.table, context), source.table.path
        start_time, environment = _read_monitor_header(path)
        rewards, lengths, times = (read_required_numbers(reader, column) for column in range(3))
        # With override_existing=False a resumed run appends rows, and `t` restarts from 0.
        times = times + np.r_[0, np.where(np.diff(times) < 0, times[:-1], 0).cumsum()]
        is_evaluation = any(
            _LOG_DIRECTORY_PATTERN.fullmatch(part) and part.lower().startswith("eval")
            for part in (path.parent.name, re.split("[._]", path.name)[0])
        )
        metric = EVALUATION_MONITOR_REWARD if is_evaluation else TRAINING_REWARD
        file_name = path.name.removeprefix(f"{environment}.")
        merged_path = path.with_name(_MONITOR_PREFIX_PATTERN.sub("", file_name))
        key = _identify_run(merged_path, source.agent_name, environment), metric, merged_path
        episodes_by_run[key].append(np.array([rewards, lengths, start_time + times]))
    for (run, metric, path), parts in episodes_by_run.items():
        episodes = np.hstack(parts)
        rewards, lengths, _ = episodes[:, episodes[2].argsort(kind="stable")]
        recent_mean = pd.Series(rewards).rolling(ROLLING_EPISODE_COUNT, min_periods=1).mean()
        yield run.build_curve(metric, path, lengths.cumsum(), recent_mean)


def read_progress(sources: list[SourceTable], context: ImportContext) -> Iterator[pd.DataFrame]:
    """Yield one curve per table and reward column or, with `--metric`, of that column."""
    for source in sources:
        table, reader = source.table, ColumnReader(source.table, context)
        step_column = table.names.index(_TIMESTEPS_COLUMN)
        steps, numeric = reader.read_numbers(step_column), reader.list_numeric_columns(step_column)
        logged = ~np.isnan(steps)
        steps[logged] = unwrap_steps(steps[logged], table.path, context)
        requested = context.settings.metric
        metrics = [requested] if requested else [EVALUATION_REWARD, TRAINING_REWARD]
        metric_keys = set(map(normalize_column_name, metrics))
        columns = [
            column
            for column in numeric
            if normalize_column_name(table.names[column]) in metric_keys
        ]
        if not columns and not any(table.path.parent.glob("*monitor.csv")):
            columns = [choose_metric_column(reader, numeric, context)]
        run = _identify_run(table.path, source.agent_name)
        for column in columns:
            yield run.build_curve(
                table.names[column], table.path, steps, reader.read_numbers(column)
            )


def read_evaluations(
    arrays: Mapping[str, Any], path: Path, name: str | None, context: ImportContext
) -> pd.DataFrame:
    """Read `EvalCallback`'s `timesteps [evaluations]` and `results [evaluations, episodes]`."""
    scores = np.mean(arrays["results"], axis=1)
    if np.isnan(scores).any():
        raise InputError(f"{path}: an evaluation in 'results' is NaN.")
    steps = unwrap_steps(np.asarray(arrays["timesteps"]), path, context)
    return _identify_run(path, name).build_curve(EVALUATION_REWARD, path, steps, scores)


def _read_monitor_header(path: Path) -> tuple[float, str]:
    """Read `t_start` and `env_id` from the first line, which a data frame lacks."""
    if not path.is_file():
        return 0.0, DEFAULT_TASK
    with get_handle(path, "rb", compression="infer", is_text=False) as opened:
        line = opened.handle.readline(MAX_HEADER_BYTES)
    if not line.startswith(b"#{"):
        return 0.0, DEFAULT_TASK
    with prefix_errors(path):
        header = parse_json(line[1:])
        if not isinstance(start_time := header.get("t_start", 0.0), int | float):
            raise InputError(f"t_start in the first line is {start_time!r:.40}, not a number")
    # Monitor writes the text "None" for an environment that is not registered.
    environment = str(header.get("env_id"))
    return start_time, DEFAULT_TASK if environment == "None" else environment


def _is_numbered_subdirectory(directory: Path) -> bool:
    """Return whether it is SB3's `PPO_1` below a seed's directory, with no other algorithm's."""
    if not (match := _RUN_DIRECTORY_PATTERN.fullmatch(directory.name)):
        return False
    names = (path.name for path in directory.parents)
    parent = next((name for name in names if not _LOG_DIRECTORY_PATTERN.fullmatch(name)), "")
    siblings = (_RUN_DIRECTORY_PATTERN.fullmatch(path.name) for path in directory.parent.glob("*"))
    return bool(RunLabel.parse(parent).seed) and all(
        sibling[1] == match[1] for sibling in siblings if sibling
    )


def _identify_run(path: Path, name: str | None, task: str = DEFAULT_TASK) -> _Sb3Run:
    """Identify a log's run from its path, ignoring directories such as `eval/` and `ENV_ID/`."""
    parts = list(path.absolute().parent.parts)
    while len(parts) > 1 and _LOG_DIRECTORY_PATTERN.fullmatch(parts[-1]):
        parts.pop()
    directory = str(Path(*parts))
    if _is_numbered_subdirectory(Path(directory)):
        parts.pop()
        while len(parts) > 1 and _LOG_DIRECTORY_PATTERN.fullmatch(parts[-1]):
            parts.pop()
    # RL Baselines3 Zoo writes ALGORITHM/ENV_ID_N/.
    for index in range(max(1, len(parts) - 2), len(parts)):
        match = _ZOO_DIRECTORY_PATTERN.fullmatch(parts[index])
        if match and (match[1] == task or parts[index - 1].lower() in _ALGORITHMS):
            task, parts[index] = match[1], f"run{match[2]}" if match[2] else ""
    return _Sb3Run(RunLabel.from_file(Path(*parts, path.name), name), task, directory)
