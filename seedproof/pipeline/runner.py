"""The steps of a run that combine several sections of its settings."""

from pathlib import Path

from seedproof.errors import InputError, prefix_errors
from seedproof.harness.market import Market
from seedproof.harness.prices.market_series import require_quotes
from seedproof.harness.splits import DEMO_SPLIT
from seedproof.harness.task import Task
from seedproof.pipeline.config.run_settings import RunSettings
from seedproof.pipeline.execution.devices import choose_device
from seedproof.pipeline.manifest import make_manifest
from seedproof.pipeline.results import evaluate_agents
from seedproof.pipeline.training import build_task
from seedproof.storage.atomic import write_json


def make_task(params: RunSettings, market: Market) -> Task:
    """Build the task on `market`, and validate every section and agent against it."""
    split = params.split
    if params.data.prices is None and not (split.train or split.shares):
        split = DEMO_SPLIT.model_copy(update={"retrain": split.retrain, "rolling": split.rolling})
    task = build_task(market, split, params.trading)
    for name, rows in vars(task.splits).items():
        if not task.member[rows].any():
            raise InputError(
                f"split.{name}: no asset is a member with a price in this period. Change "
                f"split.{name} or data.membership."
            )
        if name != "train":
            require_quotes(market, name, rows)
    choose_device(params.device)
    if params.trading.impact and market.volume is None:
        raise InputError(
            f"trading.impact={params.trading.impact:g} needs volumes, and the data ({market.name}) "
            "has no volume column. Set data.columns.volume, or set trading.impact to 0."
        )
    has_own_rate = market.risk_free is not None and not params.data.uses_demo_risk_free
    if params.audit.risk_free and has_own_rate:
        raise InputError("give either data.risk_free or audit.risk_free, not both")
    if missing := params.agents[params.audit.baseline].find_missing_data(market):
        raise InputError(
            f"audit.baseline is {params.audit.baseline}, but the data has no {missing}. Add that "
            "data, or set audit.baseline to equal_weight."
        )
    for name, agent in params.agents.items():
        with prefix_errors(f"agents.{name}"):
            agent.validate_task(task)
    return task


def evaluate_run(
    params: RunSettings, task: Task, directory: Path, workers: int | None = None
) -> None:
    """Evaluate the checkpoints in `directory`, and write the result tables and the manifest."""
    plan = params.make_training_plan()
    runs = evaluate_agents(plan.select_runnable_agents(task.market), task, directory, workers)
    manifest = make_manifest(plan, task, params.data, params.compute_hash(), runs)
    write_json(directory / "manifest.json", manifest)
