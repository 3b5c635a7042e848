"""Time seedproof against the real rliable on the same scores, and check that they agree.

    python benchmarks/rliable_speed.py --peer PYTHON

PYTHON is an interpreter with benchmarks/rliable-requirements.txt installed. Times are CPU seconds
without imports: rliable's one call, and the median of seedproof's calls before and after it. The
exit status is 1 if the results disagree or a speed target is missed.
"""

import argparse
import json
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np

from seedproof.stats import Estimate, interval_estimates, probability_of_improvement

RUNS, TASKS = 10, 26
GAMMA, CONFIDENCE = 1.0, 0.95

Job = Callable[[np.ndarray, np.ndarray, int], dict[str, Estimate]]


def estimate_aggregates(x: np.ndarray, y: np.ndarray, reps: int) -> dict[str, Estimate]:
    return interval_estimates({"x": x}, reps, gamma=GAMMA, confidence=CONFIDENCE)["x"]


def estimate_improvement(x: np.ndarray, y: np.ndarray, reps: int) -> dict[str, Estimate]:
    return {"improvement": probability_of_improvement(x, y, reps, confidence=CONFIDENCE)}


def compare_speed(peer: str, title: str, job: Job, reps: int, target: int) -> bool:
    """Print one job's speed and agreement; return whether both are good enough."""
    rng = np.random.default_rng(0)
    x, y = rng.lognormal(rng.normal(-1, 1, TASKS), 0.5, (2, RUNS, TASKS))

    def time_job() -> float:
        start = time.process_time()
        job(x, y, reps)
        return time.process_time() - start

    estimates = job(x, y, reps)
    request = {
        "x": x.tolist(),
        "y": y.tolist(),
        "reps": reps,
        "gamma": GAMMA,
        "confidence": CONFIDENCE,
        "seedproof": {key: (r.estimate, r.bootstrap_interval) for key, r in estimates.items()},
    }
    before = [time_job() for _ in range(5)]
    command = [peer, str(Path(__file__).with_name("rliable_peer.py"))]
    peer_result = json.loads(subprocess.check_output(command, input=json.dumps(request), text=True))
    seconds = statistics.median(before + [time_job() for _ in range(5)])
    ratio = peer_result["seconds"] / seconds
    print(
        f"{title}, {RUNS} runs x {TASKS} tasks, {reps:,} replications: rliable "
        f"{peer_result['seconds']:.2f} s, seedproof {seconds:.4f} s, "
        f"{ratio:,.0f}x (target {target:,}x)"
    )
    for key, (same, text) in peer_result["results"].items():
        print(f"  {key:<15} {text}  {'agree' if same else 'DISAGREE'}")
    return ratio >= target and all(same for same, _ in peer_result["results"].values())


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--peer", required=True, help="a Python that has rliable")
    peer = parser.parse_args().peer
    passed = [
        compare_speed(peer, "Four aggregates", estimate_aggregates, reps=50_000, target=100),
        compare_speed(
            peer, "Probability of improvement", estimate_improvement, reps=2_000, target=1_000
        ),
    ]
    return 0 if all(passed) else 1


if __name__ == "__main__":
    sys.exit(main())
