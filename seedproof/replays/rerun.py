"""Recomputing one market's results in a temporary directory with an empty cache."""

import json
import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

from seedproof.agents.base import Learner
from seedproof.agents.trainer import TrainingResult
from seedproof.errors import InputError
from seedproof.harness.task import Task
from seedproof.pipeline.blocks import get_checkpoint_path, read_block, serialize_block
from seedproof.pipeline.cache_keys import compute_block_keys
from seedproof.pipeline.config.run_settings import RunSettings, load_settings
from seedproof.pipeline.config.serialization import RESOLVED_PARAMS_FILE
from seedproof.pipeline.execution.devices import choose_device
from seedproof.pipeline.external_agents.checkpoints import compute_seed_keys
from seedproof.pipeline.external_agents.settings import select_external_agents
from seedproof.pipeline.main_job import audit_directory
from seedproof.pipeline.manifest import make_manifest
from seedproof.pipeline.runner import evaluate_run, make_task
from seedproof.pipeline.training import TrainingPlan, train_agents
from seedproof.replays.audits import compare_audits, migrate_audit_settings
from seedproof.replays.data import load_stored_market, migrate_data_settings
from seedproof.replays.exact import (
    MISSING_VALUE,
    find_first_divergence,
    find_json_divergence,
    flatten_json,
)
from seedproof.replays.external_agents import (
    UnavailableAgent,
    mark_unavailable_agents,
    require_allowed_agents,
    stub_external_agents,
)
from seedproof.replays.results import ReplayCheck, ReplayResult
from seedproof.replays.statistical import compare_policies, compare_training
from seedproof.reports.formatting import format_count
from seedproof.storage.atomic import write_atomically
from seedproof.storage.checksums import TABLE_FILES
from seedproof.storage.json_files import parse_json

SETUP_KEY_PATTERN = re.compile(r"(hardware|versions|agents\.[^.]+\.sources)\..+|code_sha256")
"""The entries of a manifest that describe the setup, and so may differ in a valid replay."""
DERIVED_KEY_PATTERN = re.compile(r"(splits|windows|trading|agents\.[^.]+\.settings)\..+")
"""The entries of a manifest that follow from the data and the parameters."""


class ReplayOptions(NamedTuple):
    retrain: bool
    data_path: Path | None
    allowed_agents: set[str]
    margin: float
    workers: int | None


def recompute_results(
    directory: Path, stored: dict[str, Any], options: ReplayOptions
) -> Iterator[ReplayCheck | str]:
    """Yield checks, and a line for each setup difference. `stored` is the run's manifest."""
    recorded = load_settings(directory / RESOLVED_PARAMS_FILE)
    recorded = recorded.model_copy(update={"data": migrate_data_settings(recorded.data)})
    if options.retrain:
        require_allowed_agents(recorded.agents, options.allowed_agents)
    # Use the stored run's device type if it is available, and otherwise the CPU.
    device = choose_device(
        "cpu" if dict(flatten_json(stored)).get("hardware.device") == "cpu" else "auto"
    )
    trainable = recorded.model_copy(update={"device": device})
    params = trainable.model_copy(update={"agents": stub_external_agents(recorded.agents)})
    described_plan = replace(
        params.make_training_plan(), agents=mark_unavailable_agents(recorded.agents)
    )
    task = make_task(params, load_stored_market(params.data, options.data_path))
    manifest = parse_json(
        json.dumps(make_manifest(described_plan, task, params.data, recorded.compute_hash(), {}))
    )
    old, new = dict(flatten_json(stored)), dict(flatten_json(manifest))
    changed_keys = [
        key for key in new if SETUP_KEY_PATTERN.fullmatch(key) and old.get(key) != new[key]
    ]
    for key in changed_keys:
        before, after = (_abbreviate_hash(side.get(key, MISSING_VALUE)) for side in (old, new))
        yield f"{key} was {before}, and here is {after}"
    for name, agent in described_plan.agents.items():
        if isinstance(agent, UnavailableAgent):
            yield f"the code of {name}, {agent.use}, is not here, so its hash was not checked"
    yield from _check_inputs(old, new, changed_keys)

    with TemporaryDirectory(prefix="seedproof-replay-") as temporary_name:
        replay_directory = Path(temporary_name)
        try:
            _rekey_checkpoints(directory, replay_directory, params.make_training_plan(), task)
            evaluate_run(params, task, replay_directory, options.workers)
        except (RuntimeError, LookupError) as error:
            cause = " ".join(str(error).split())[:300]
            raise InputError(f"{directory}: the stored policies cannot be run: {cause}") from error
        check = _check_tables(
            "stored policies", directory, replay_directory, "every return and weight"
        )
        if check.divergence and changed_keys:
            drift = compare_policies(directory, replay_directory, task.market.periods_per_year)
            yield replace(check, verdict=drift.verdict)
            check = drift
        yield check
    audit = audit_directory(directory, migrate_audit_settings(directory, params.audit))
    yield from compare_audits(directory, audit, not changed_keys)
    if options.retrain:
        yield from _check_retraining(directory, trainable, task, options, not changed_keys)


def _abbreviate_hash(value: Any) -> str:
    return re.sub(r"^([0-9a-f]{12})[0-9a-f]{52}$", r"\1", str(value))


def _check_inputs(
    old: dict[str, Any], new: dict[str, Any], changed_keys: list[str]
) -> Iterator[ReplayCheck]:
    code_differs = "code_sha256" in changed_keys
    for name, key in {"data": "market.sha256", "parameters": "params_sha256"}.items():
        stored_hash, current_hash = (
            _abbreviate_hash(old.get(key, MISSING_VALUE)),
            _abbreviate_hash(new[key]),
        )
        if old.get(key) == new[key]:
            yield ReplayCheck(name, "identical", f"SHA-256 {current_hash}")
        elif name == "parameters" and code_differs:
            yield ReplayCheck(
                name, "agrees", "read from the file: other code may hash them differently"
            )
        else:
            cause = ". If no file changed, see CHANGELOG.md for corrected readers" * code_differs
            yield ReplayCheck(
                name, "mismatch", f"SHA-256 {stored_hash} stored, {current_hash} here{cause}"
            )
    if not any("sha256" in key for key in changed_keys):
        yield ReplayCheck("code", "identical", f"SHA-256 {_abbreviate_hash(new['code_sha256'])}")
    keys = [key for key in new if DERIVED_KEY_PATTERN.fullmatch(key) and key in old]
    stored_values, replayed_values = ({key: side[key] for key in keys} for side in (old, new))
    divergence = find_json_divergence("manifest.json", stored_values, replayed_values)
    yield ReplayCheck.from_divergence("manifest", divergence, "splits, costs and agents' settings")


def _select_learners(plan: TrainingPlan, task: Task) -> dict[str, Learner]:
    agents = plan.select_runnable_agents(task.market).agents
    return {name: agent for name, agent in agents.items() if isinstance(agent, Learner)}


def _rekey_checkpoints(
    directory: Path, replay_directory: Path, plan: TrainingPlan, task: Task
) -> None:
    """Copy the checkpoints under this setup's cache keys, which evaluation requires."""

    def copy_block(name: str, seeds: list[int], window: int, key: str) -> TrainingResult:
        block = read_block(get_checkpoint_path(directory, name, seeds, window))
        write_atomically(
            get_checkpoint_path(replay_directory, name, seeds, window), serialize_block(block, key)
        )
        return block

    blocks = plan.seed_blocks
    for name, learner in _select_learners(plan, task).items():
        for window_index, window in enumerate(task.make_window_tasks()):
            keys = compute_block_keys(learner, window, blocks, plan.device)
            for seeds, key in zip(blocks, keys, strict=True):
                copy_block(name, seeds, window_index, key)
    for name, agent in select_external_agents(plan.agents).items():
        keys = compute_seed_keys(agent, task, plan.seeds, plan.device)
        for seed, key in zip(plan.seeds, keys, strict=True):
            if not copy_block(name, [seed], 0, key).runs["seeded"][0]:
                break


def _check_tables(
    name: str, directory: Path, replay_directory: Path, detail: str, *extra_patterns: str
) -> ReplayCheck:
    patterns = [*TABLE_FILES, "weights/*.parquet", "measurements/*/*.parquet", *extra_patterns]
    files = (
        file.relative_to(replay_directory).as_posix()
        for p in patterns
        for file in sorted(replay_directory.glob(p))
    )
    return ReplayCheck.from_divergence(
        name, find_first_divergence(directory, replay_directory, files), detail
    )


def _check_retraining(
    directory: Path, params: RunSettings, task: Task, options: ReplayOptions, same_setup: bool
) -> Iterator[ReplayCheck]:
    plan = params.make_training_plan()
    learners = [*_select_learners(plan, task), *select_external_agents(plan.agents)]
    with TemporaryDirectory(prefix="seedproof-replay-") as temporary_name:
        replay_directory = Path(temporary_name)
        train_agents(plan.select_agents(learners), task, replay_directory, options.workers)
        evaluate_run(params, task, replay_directory, options.workers)
        detail = f"checkpoints, returns and weights of {format_count(len(learners), 'agent')}"
        check = _check_tables(
            "retrained", directory, replay_directory, detail, "checkpoints/*/*.safetensors"
        )
        if same_setup or not check.divergence:
            yield check
            return
        periods_per_year = task.market.periods_per_year
        tests = tuple(
            compare_training(
                directory, replay_directory, learners, periods_per_year, options.margin
            )
        )
        if tests:
            yield replace(check, verdict=ReplayResult(tests).verdict)
            yield from tests
