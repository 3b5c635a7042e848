"""The positive control: each learner must recover a planted signal within its training budget."""

from collections.abc import Iterator, Mapping
from functools import lru_cache, partial
from typing import Any

import numpy as np

from seedproof.agents.base import Learner
from seedproof.agents.trainer import train_block
from seedproof.errors import InputError, prefix_errors
from seedproof.harness import synthetic
from seedproof.harness.ledger import TradingSettings
from seedproof.harness.splits import SplitSettings, make_splits
from seedproof.harness.task import Task
from seedproof.parsing.yaml_input import format_suggestion
from seedproof.pipeline import provenance
from seedproof.pipeline.cache_keys import compute_block_keys
from seedproof.pipeline.config.run_settings import RunSettings, load_settings
from seedproof.pipeline.evaluation import evaluate_learner
from seedproof.pipeline.execution.devices import choose_device
from seedproof.pipeline.execution.jobs import Job, ProgressCallback
from seedproof.pipeline.execution.workers import run_jobs
from seedproof.studies.control_settings import ControlSettings
from seedproof.studies.experiment_runner import ExperimentRunner
from seedproof.studies.trial_history import read_record, write_record

MIN_MOMENTUM_GAIN = 0.0002
"""Below this daily gain of the momentum rule, the recovered fraction is mostly noise."""
SCORING_CODE = ("harness/synthetic.py", "pipeline/evaluation.py", "studies/control.py")
"""A cached control result depends on this code as well as on the training code."""


def check_controls(
    control: ControlSettings, runs: Mapping[str, RunSettings], runner: ExperimentRunner
) -> None:
    """Validate the control's settings before any training."""
    with prefix_errors("study.control"):
        for name in control.runs or ():
            if name not in runs:
                raise InputError(
                    f"runs: there is no run called '{name}'. {format_suggestion(name, runs)}"
                )
        for key in control.set:
            if not key.startswith("agents."):
                raise InputError(
                    f"set: only agents can be changed, so '{key}' must start with agents."
                )
        for address, agent, task, _ in _iter_control_learners(control, runs, runner):
            try:
                agent.validate_task(task)
            except InputError as error:
                raise InputError(f"{address}: {error}. Raise `assets`, or use `set`.") from None


def run_controls(
    control: ControlSettings, runs: Mapping[str, RunSettings], runner: ExperimentRunner
) -> dict[str, Any]:
    """Return each learner's result by RUN/AGENT. Identical learners are trained once."""
    seeds, device = list(range(control.seeds)), "cpu"
    files, steps, jobs = {}, {}, {}
    for address, agent, task, device in _iter_control_learners(control, runs, runner):
        block_keys = compute_block_keys(agent, task, [seeds], device)
        key = provenance.hash_json([block_keys, control.days, provenance.hash_code(SCORING_CODE)])
        files[address] = file = runner.output_directory / "control" / f"{key}.json"
        steps[address] = agent.steps
        if not file.exists():
            jobs[file] = Job("control", partial(_measure_recovery, agent, task, seeds, device))
    for index, recoveries in run_jobs(list(jobs.values()), runner.worker_count, device):
        write_record(list(jobs)[index], {"shares": recoveries})
    agents = {
        address: _summarize_recovery(np.array(read_record(file)["shares"]), steps[address])
        for address, file in files.items()
    }
    thresholds = {"enough": synthetic.MIN_RECOVERY, "share_needed": synthetic.MIN_PASSING_SHARE}
    return {"settings": control.model_dump(mode="json"), **thresholds, "agents": agents}


def _iter_control_learners(
    control: ControlSettings, runs: Mapping[str, RunSettings], runner: ExperimentRunner
) -> Iterator[tuple[str, Learner, Task, str]]:
    """Yield each learner's address, settings, control task and device."""
    for name, params in runs.items():
        if control.runs is not None and name not in control.runs:
            continue
        with prefix_errors("set"):
            control_agents = load_settings(params, control.set).agents
        # Market impact requires real volumes and a matching capital.
        trading = params.trading.model_dump(exclude={"impact", "capital", "price_noise"})
        has_volumes = runner.load_task(params).market.volume is not None
        task = _make_control_task(
            control.seed, control.assets, control.days, TradingSettings(**trading), has_volumes
        )
        for agent in params.agents:
            if isinstance(learner := control_agents[agent], Learner):
                yield f"{name}/{agent}", learner, task, choose_device(params.device)


@lru_cache(maxsize=4)
def _make_control_task(
    seed: int, assets: int, days: int, trading: TradingSettings, has_volumes: bool
) -> Task:
    market = synthetic.make_synthetic_market(seed, assets=assets, days=days, volumes=has_volumes)
    task = Task(market, make_splits(SplitSettings(), market.dates), trading)
    if (gain := synthetic.compute_momentum_gain(task)) < MIN_MOMENTUM_GAIN:
        raise InputError(
            f"on these generated prices the momentum rule gains {1e4 * gain:.1f} bp a day after "
            "costs, too little to measure an agent by. Raise `assets` or `days`, or change `seed`."
        )
    return task


def _measure_recovery(
    agent: Learner, task: Task, seeds: list[int], device: str, progress_callback: ProgressCallback
) -> list[float]:
    trained = train_block(agent, task, seeds, device, progress_callback)
    returns = evaluate_learner(agent, task, [trained], device).activity["return"]
    test = returns.xs("test", level="split").to_numpy().reshape(len(seeds), -1)
    return synthetic.compute_recovery_ratios(task, test).tolist()


def _summarize_recovery(recoveries: np.ndarray, steps: int) -> dict[str, Any]:
    recoveries = np.nan_to_num(recoveries)
    return {
        "steps": steps,
        "recoveries": recoveries.tolist(),
        "median": float(np.median(recoveries)),
        "recovered": int((recoveries >= synthetic.MIN_RECOVERY).sum()),
        "passed": synthetic.passes_control(recoveries),
    }
