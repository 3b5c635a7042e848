"""The append-only history of every configuration tried in a study's directory."""

from contextlib import suppress
from pathlib import Path
from typing import Any

from seedproof.agents import Agent
from seedproof.errors import InputError
from seedproof.harness.ledger import TradingSettings
from seedproof.harness.splits import SplitSettings
from seedproof.harness.task import Task
from seedproof.pipeline.cache_keys import describe_agent_and_task
from seedproof.pipeline.external_agents.settings import ExternalAgent
from seedproof.pipeline.external_agents.sources import find_sources
from seedproof.pipeline.provenance import hash_json
from seedproof.pipeline.training import TrainingPlan
from seedproof.storage.atomic import write_json
from seedproof.storage.json_files import read_json, read_versioned_json

RECORD_FORMAT = 1
TRIAL_HISTORY_FILE = "configurations.json"


def list_evaluated_agents(plan: TrainingPlan, task: Task, baseline: str) -> list[str]:
    """List the agents under evaluation, which exclude baselines unless there are no others."""
    agents = plan.select_runnable_agents(task.market).agents
    others = [name for name in agents if agents[name].kind != "baseline"]
    return others or [name for name in agents if name != baseline]


def compute_configuration_key(agent: Agent, task: Task) -> str:
    """Hash an agent's settings and task, excluding seeds, library versions and test data."""
    sources = (
        find_sources(agent).compute_fingerprint()["sha256"]
        if isinstance(agent, ExternalAgent)
        else None
    )
    return _compute_key(agent, task, sources)


def migrate_configuration_key(
    history: dict[str, Any], name: str, agent: Agent, task: Task, output_directory: Path
) -> None:
    """Rekey an external agent in `history`, whose 0.1.0 key included library versions."""
    key = compute_configuration_key(agent, task)
    if key in history or not isinstance(agent, ExternalAgent):
        return
    sources = find_sources(agent).compute_fingerprint()
    known_versions = [sources["versions"]]
    for path in output_directory.glob("runs/*/manifest.json"):
        with suppress(InputError, LookupError, TypeError):
            known_versions.append(read_json(path)["agents"][name]["sources"]["versions"])
    for versions in known_versions:
        if (old_key := _compute_key(agent, task, sources | {"versions": versions})) in history:
            entries = {
                key if stored_key == old_key else stored_key: entry
                for stored_key, entry in history.items()
            }
            history.clear()
            history.update(entries)
            return


def _compute_key(agent: Agent, task: Task, sources: object) -> str:
    return hash_json(list(describe_agent_and_task(agent, task, sources).values()))[:16]


def describe_configuration(
    name: str, agent: Agent, split: SplitSettings, trading: TradingSettings, label: str, trial: bool
) -> dict[str, Any]:
    """Build a history entry, without its score."""
    return {
        "agent": name,
        "first_run": label,
        "trial": trial,
        "validation_sharpe": None,
        "settings": agent.model_dump(mode="json", exclude={"folder"}),
        "split": split.model_dump(mode="json"),
        "trading": trading.model_dump(mode="json"),
    }


def read_trial_history(output_directory: Path) -> dict[str, dict[str, Any]]:
    """Read the entries by configuration key, in order of first use."""
    return read_record(output_directory / TRIAL_HISTORY_FILE)


def write_trial_history(output_directory: Path, history: dict[str, dict[str, Any]]) -> None:
    write_record(output_directory / TRIAL_HISTORY_FILE, history)


def read_record(path: Path) -> dict[str, Any]:
    """Read one of a study's JSON files, or return {} if it does not exist."""
    record = read_versioned_json(path, RECORD_FORMAT).get("content") if path.exists() else {}
    if not isinstance(record, dict):
        raise InputError(f"{path}: `content` is not an object, so a study did not write this file")
    return record


def write_record(path: Path, record: dict[str, Any]) -> None:
    if record != read_record(path) or not path.exists():
        write_json(path, {"format": RECORD_FORMAT, "content": record}, allow_nan=False)
