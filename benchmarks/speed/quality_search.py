"""Search for one side's fastest way to the goal of `quality`, on draws that it does not measure.

A hill climb, from the settings in quality.json, for the highest recovery on the worst draw in a
set CPU time. That time shrinks whenever the goal is met. The winner is timed on fresh seeds, and is
saved if it beats the start there, so another run continues the search.
"""

import argparse
import json
import math
import random
import time
import warnings
from functools import cache
from typing import Any

import numpy as np

from benchmarks.speed.quality import (
    GOAL,
    SEARCH_RESULTS_PATH,
    TRAINER_FACTORIES,
    RecoveryProblem,
    make_trainer,
)
from benchmarks.speed.timing import time_call
from seedproof.pipeline.execution.devices import enable_determinism

Settings = dict[str, Any]
DRAWS = (21, 23, 1001, 1003)
TIMEOUT = 4.0
"""Seconds for a draw's seeds. A draw that takes longer counts as twice this."""
SEEDS = {"seedproof": 16, "peer": 2}
"""Seeds for each draw. seedproof needs a full block to reach its throughput."""
SEARCH_GRID: dict[str, list[Any]] = {
    "network": ["shared", "flat"],
    "hidden": [[4], [8], [16], [16, 16], [64, 64]],
    "window": [1, 5, 50],
    "samples": [1, 2, 4, 8, 16],
    "episodes": [1, 4, 8, 16, 32, 64, 128],
    "episode_length": [1, 2, 4, 8, 16, 32, 128],
    "minibatch": [16, 32, 64, 128, 256, 512, 1024],
    "epochs": [1, 2, 4, 10],
    "updates": [1, 2, 4, 8, 16, 32],
    "learning_rate": [0.001, 0.003, 0.01, 0.02, 0.04, 0.08, 0.16],
    "gamma": [0, 0.5, 0.9, 0.99],
    "action_scale": [1, 2, 3, 5, 10, 20],
    "noise": [0.05, 0.1, 0.2, 0.3, 0.5, 1],
    "temperature": [0.0008, 0.004, 0.02, 0.1],
}
get_problem = cache(RecoveryProblem)


def sample_neighbour(settings: Settings, side: str, rng: random.Random) -> Settings:
    """Move two settings to an adjacent grid value."""
    tunable = [key for key in settings if key in SEARCH_GRID and (side, key) != ("peer", "samples")]
    changed = dict(settings)
    for key in rng.sample(tunable, 2):
        values, index = SEARCH_GRID[key], SEARCH_GRID[key].index(settings[key])
        changed[key] = values[
            rng.choice([to for to in (index - 1, index + 1) if 0 <= to < len(values)])
        ]
    return changed


def measure_recovery(
    side: str, name: str, settings: Settings, time_budget: float, draw: int
) -> float:
    """The mean after the whole rollouts that fit in `time_budget` seconds a seed."""
    problem = get_problem(draw)
    trainer = make_trainer(side, name, settings, problem.task, list(range(SEEDS[side])))
    remaining, last_duration = time_budget * SEEDS[side], 0.0
    while remaining > last_duration:
        last_duration = time_call(trainer.train_iteration, time.process_time)[0]
        remaining -= last_duration
    return 0.0 if remaining < -last_duration / 4 else problem.compute_recovery(trainer)


def run_hill_climb(
    side: str, name: str, settings: Settings, time_budget: float, trials: int
) -> Settings:
    rng, score = random.Random(json.dumps([settings, time_budget])), None
    for _ in range(trials):
        candidate, worst = (
            settings if score is None else sample_neighbour(settings, side, rng),
            math.inf,
        )
        for draw in DRAWS:
            worst = min(worst, measure_recovery(side, name, candidate, time_budget, draw))
            if score is not None and worst <= score:
                break
        else:
            settings, score = candidate, worst
            print(f"{time_budget:.4f} s: {score:.2f} {json.dumps(settings)}", flush=True)
            if score >= GOAL:
                time_budget, score = 0.7 * time_budget, None
    return settings


def measure_seconds_per_seed(side: str, name: str, settings: Settings) -> float:
    seeds = list(range(100, 100 + max(SEEDS[side], 4)))
    seconds = [
        problem.measure_time_to_goal(
            make_trainer(side, name, settings, problem.task, seeds), TIMEOUT, time.process_time
        )
        for problem in map(get_problem, DRAWS)
    ]
    return float(np.minimum(seconds, 2 * TIMEOUT).mean()) / len(seeds)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("side", choices=list(TRAINER_FACTORIES))
    parser.add_argument("algorithm", choices=["ppo", "sac", "ddpg"])
    parser.add_argument("--trials", type=int, default=30)
    side, name, trials = vars(parser.parse_args()).values()
    warnings.filterwarnings("ignore", "You have specified a mini-batch size")
    searched = json.loads(SEARCH_RESULTS_PATH.read_text())
    entry = searched[side][name]
    with enable_determinism():
        start = entry["settings"]
        entry["seconds"] = measure_seconds_per_seed(side, name, start)
        winner = run_hill_climb(side, name, start, 0.7 * entry["seconds"], trials)
        if (
            winner != start
            and (seconds := measure_seconds_per_seed(side, name, winner)) < entry["seconds"]
        ):
            entry |= {"settings": winner, "seconds": seconds}
    entry |= {"trials": entry["trials"] + trials, "seconds": round(entry["seconds"], 5)}
    print(json.dumps(entry))
    SEARCH_RESULTS_PATH.write_text(json.dumps(searched, indent=2) + "\n")


if __name__ == "__main__":
    main()
