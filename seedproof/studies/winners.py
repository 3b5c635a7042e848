"""Selection of configurations on validation data, recorded before any test."""

from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from seedproof.harness.task import Task
from seedproof.pipeline.cache_keys import get_market_digest
from seedproof.storage.checksums import VALIDATION_FILE
from seedproof.studies.experiment_runner import ScoresByRun
from seedproof.studies.trial_history import read_record, write_record


def record_validation_selection(
    scores: ScoresByRun, tasks: Mapping[str, Task], output_directory: Path
) -> dict[str, Any]:
    """Write validation.json. Selections that a later execution replaces are kept in `earlier`."""
    contests = [
        contest for contest in _group_candidates(scores, tasks) if len(contest["candidates"]) > 1
    ]
    stored = read_record(output_directory / VALIDATION_FILE)
    earlier = stored.get("earlier", [])
    earlier += [old for old in stored.get("contests", []) if old not in [*contests, *earlier]]
    record = {"contests": contests, "earlier": earlier}
    write_record(output_directory / VALIDATION_FILE, record)
    return record


def _group_candidates(scores: ScoresByRun, tasks: Mapping[str, Task]) -> list[dict[str, Any]]:
    """Group by agent, market, splits and trading settings, so lower costs cannot win a contest."""
    groups = defaultdict[Any, dict[str, dict[str, Any]]](dict)
    for run, agents in scores.items():
        task = tasks[run]
        market_digest = get_market_digest(task.market, task.splits.validation.stop)
        for agent, score in agents.items():
            candidate = {"run": run, "seeds": len(score.seeds), "validation_sharpe": score.mean}
            groups[agent, market_digest, task.splits, task.trading].setdefault(score.key, candidate)
    return [
        {
            "agent": agent,
            "winner": max(candidates.values(), key=lambda c: c["validation_sharpe"])["run"],
            "candidates": list(candidates.values()),
        }
        for (agent, *_), candidates in groups.items()
    ]
