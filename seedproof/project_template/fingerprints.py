"""Hash files for DVC stages to depend on, because DVC cannot track installed packages."""

from pathlib import Path
from typing import Any

from seedproof.errors import prefix_errors
from seedproof.pipeline import provenance
from seedproof.pipeline.cache_keys import describe_environment, describe_training_setup
from seedproof.pipeline.external_agents.inputs import refresh_input_index
from seedproof.pipeline.external_agents.settings import ExternalAgent
from seedproof.pipeline.external_agents.sources import find_sources
from seedproof.pipeline.training import TrainingPlan
from seedproof.storage.atomic import write_json
from seedproof.storage.checksums import hash_file


def write_fingerprints(
    plan: TrainingPlan, claims: Path | None, directory: Path, store: Path
) -> None:
    """Write training.json, seedproof.json, claims.json and agents/NAME.json.

    Training stages depend on the first, and all other stages on the second. The file of a
    built-in agent is empty.
    """
    records: dict[str, Any] = {
        "training": describe_training_setup(plan.device),
        "seedproof": {"sha256": provenance.hash_package(), **describe_environment(plan.device)},
        "claims": claims and hash_file(claims),
    }
    for name, agent in plan.agents.items():
        records[f"agents/{name}"] = record = {}
        if isinstance(agent, ExternalAgent):
            with prefix_errors(f"agents.{name}"):
                record.update(find_sources(agent).compute_fingerprint())
                record["inputs"] = refresh_input_index(agent, store)["revision"]
    for name, content in records.items():
        write_json(directory / f"{name}.json", content)
