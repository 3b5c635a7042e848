"""manifest.json: the data, settings, code and hardware that produced a run's returns."""

from typing import Any

from seedproof.agents.baselines import Index
from seedproof.auditing.evidence import MANIFEST_FORMAT
from seedproof.harness.prices import DataSettings
from seedproof.harness.prices.index_dividends import has_total_return_index
from seedproof.harness.splits import Splits
from seedproof.harness.task import Task
from seedproof.pipeline import provenance
from seedproof.pipeline.cache_keys import describe_environment, get_market_digest
from seedproof.pipeline.config.serialization import RESOLVED_PARAMS_FILE
from seedproof.pipeline.external_agents.settings import ExternalAgent
from seedproof.pipeline.external_agents.sources import find_sources
from seedproof.pipeline.training import TrainingPlan


def make_manifest(
    plan: TrainingPlan, task: Task, data: DataSettings, params_hash: str, runs: dict[str, list[Any]]
) -> dict[str, Any]:
    """Build the manifest. `runs` has a record for each seed of each learner."""
    market, windows = task.market, task.make_window_tasks()
    dates = market.dates.astype(str)
    agents: dict[str, dict[str, Any]] = {}
    notes = []
    for name, agent in plan.agents.items():
        if missing := agent.find_missing_data(market):
            notes.append(f"{name} was not run: the data has no {missing}.")
            continue
        entry: dict[str, Any] = {
            "kind": "learner" if name in runs else agent.kind,
            "summary": agent.get_summary(),
            "settings": agent.model_dump(mode="json", exclude={"folder"}),
            "notes": agent.get_notes(task),
        }
        agents[name] = entry
        if name in runs:
            entry["runs"] = runs[name]
        if isinstance(agent, ExternalAgent):
            entry["sources"] = find_sources(agent).compute_fingerprint()
        if isinstance(agent, Index):
            stated = agent.includes_dividends
            entry["price_index"] = not (has_total_return_index(data) if stated is None else stated)
    if len(windows) > 1:
        notes.append(
            f"Walk-forward: learners were trained from scratch for each of {len(windows)} windows "
            "of the test split, on earlier rows only. Validation figures and learning curves are "
            "those of the first window."
        )

    def describe_splits(splits: Splits) -> dict[str, Any]:
        return {
            name: {"start": dates[rows[0]], "end": dates[rows[-1]], "periods": len(rows)}
            for name, rows in vars(splits).items()
        }

    return {
        "format": MANIFEST_FORMAT,
        "command": f"seedproof run --params {RESOLVED_PARAMS_FILE} --out rerun",
        "market": {
            "name": market.name,
            "assets": len(market.assets),
            "periods_per_year": market.periods_per_year,
            "sha256": get_market_digest(market),
            "notes": market.notes,
            "demo_risk_free": data.uses_demo_risk_free,
        },
        "splits": describe_splits(task.splits),
        "windows": [describe_splits(window.splits) for window in windows],
        "trading": task.trading.model_dump(mode="json"),
        "agents": agents,
        "notes": notes,
        "params_sha256": params_hash,
        "code_sha256": provenance.hash_result_code(),
        **describe_environment(plan.device),
    }
