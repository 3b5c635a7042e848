"""The time until 32 seeds recover 80% of a planted edge, each side at its best settings."""

import json
import math
import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from scipy.linalg import solve_discrete_are
from scipy.signal import lfilter

from benchmarks.speed.results import SpeedResult
from benchmarks.speed.sb3 import StableBaselinesTrainer
from benchmarks.speed.timing import Machine, time_call
from benchmarks.speed.trainers import SeedproofTrainer, Trainer, TrainerFactory, make_synthetic_task
from seedproof.agents import AGENTS
from seedproof.harness.rewards import compute_log_return
from seedproof.harness.task import Task
from seedproof.harness.weighting import equal_weights

GOAL, DRAWS = 0.8, range(31, 36)
SIGNAL, NOISE, HALF_LIFE = 0.002, 0.012, 252
TIMEOUT = 8.0
"""Seconds of training after which a run is stopped."""
TRAINER_FACTORIES: dict[str, TrainerFactory] = {
    "seedproof": SeedproofTrainer,
    "peer": partial(StableBaselinesTrainer, fused=True),
}
SEARCH_RESULTS_PATH = Path(__file__).with_name("quality.json")
"""For each side and algorithm: the best settings on other draws, and their seconds a seed."""


class RecoveryProblem:
    """A synthetic market, and the gain of an oracle that knows its generating process.

    The gain is the test-split mean log return after costs, over equal weights, of holding the asset
    with the highest Kalman estimate of drift. Agents train on noisy returns but are evaluated on
    the drifts alone, so that test noise does not move the goal.
    """

    def __init__(self, draw: int) -> None:
        make = partial(make_synthetic_task, draw, signal=SIGNAL, half_life=HALF_LIFE)
        self.task = task = replace(make(noise=NOISE), true_market=make(noise=0).market)
        persistence = 0.5 ** (1 / HALF_LIFE)
        (error,) = solve_discrete_are(persistence, 1, SIGNAL**2 * (1 - persistence**2), NOISE**2)[0]
        filter_decay = persistence * NOISE**2 / (error + NOISE**2)
        estimate = task.seen(lfilter([1], [1, -filter_decay], task.market.returns, axis=0))
        self.passive = self._compute_log_growth(equal_weights(task.member))
        self.gain = (
            self._compute_log_growth(1.0 * (estimate == estimate.max(1, keepdims=True)))
            - self.passive
        )

    def _compute_log_growth(self, targets: np.ndarray) -> float:
        rows = self.task.splits.test
        backtest = self.task.ledger.run_backtest(
            rows, rows, lambda row, _: targets[None, row], runs=1
        )
        return compute_log_return(backtest.returns).mean()

    def compute_recovery(self, trainer: Trainer) -> float:
        """Compute the seeds' mean gain as a share of the oracle's."""
        return float(
            (compute_log_return(trainer.compute_test_returns()).mean() - self.passive) / self.gain
        )

    def measure_time_to_goal(
        self, trainer: Trainer, timeout: float, clock: Callable[[], float]
    ) -> float:
        """Return the training seconds until `GOAL`, excluding the ever rarer evaluations."""
        seconds, completed = 0.0, 0
        while seconds < timeout:
            for _ in range(math.ceil(completed / 5) or 1):
                seconds, completed = (
                    seconds + time_call(trainer.train_iteration, clock)[0],
                    completed + 1,
                )
            if self.compute_recovery(trainer) >= GOAL:
                return seconds
        return math.inf


def make_trainer(
    side: str, name: str, settings: dict[str, Any], task: Task, seeds: list[int]
) -> Trainer:
    agent = AGENTS[name](**settings)
    # torch loads parts of itself on first use.
    TRAINER_FACTORIES[side](agent, task, [0]).train_iteration()
    return TRAINER_FACTORIES[side](agent, task, seeds)


def load_best_settings(side: str) -> tuple[str, dict[str, Any]]:
    results = json.loads(SEARCH_RESULTS_PATH.read_text())[side]
    name = min(results, key=lambda name: results[name]["seconds"])
    return name, results[name]["settings"]


def measure_seed_rate(side: str, draw: int, seeds: list[int]) -> float:
    """Return seeds per second. A timeout is a failure for seedproof and a success for the peer."""
    problem = RecoveryProblem(draw)
    trainer = make_trainer(side, *load_best_settings(side), problem.task, seeds)
    seconds = problem.measure_time_to_goal(trainer, TIMEOUT, time.perf_counter)
    return len(seeds) / (seconds if side == "seedproof" else min(seconds, TIMEOUT))


def run_benchmark(machine: Machine) -> Iterator[SpeedResult]:
    """Each draw of the market is a turn. The peer trains a quarter of the seeds."""
    counts = {"seedproof": machine.seeds, "peer": max(1, machine.seeds // 4)}
    turns = [
        [
            machine.measure_rate(partial(measure_seed_rate, side, draw), count)
            for side, count in counts.items()
        ]
        for draw in DRAWS
    ]
    label = " against ".join(load_best_settings(side)[0] for side in TRAINER_FACTORIES)
    yield SpeedResult(label, "seeds/s", *zip(*turns, strict=True))
