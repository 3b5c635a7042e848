"""The GPU check: the agents' CUDA tests, the main job twice, and a timing table.

It uses generated prices and no network, and needs only this checkout on PYTHONPATH, seedproof's
libraries (skfolio excepted), pytest and pytest-xdist. Without a GPU: --device cpu --tiny.
"""

import argparse
import json
import os
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import torch

from seedproof.agents import AGENTS
from seedproof.errors import InputError
from seedproof.harness.ledger import TradingSettings
from seedproof.harness.splits import SplitSettings, make_splits
from seedproof.harness.synthetic import make_synthetic_market
from seedproof.harness.task import Task
from seedproof.pipeline import provenance
from seedproof.pipeline.execution.devices import (
    choose_device,
    describe_hardware,
    enable_determinism,
)

ROOT = Path(__file__).parents[1]
LEARNERS = [name for name, agent in AGENTS.items() if agent.kind == "learner"]
SUBPROCESS_TIMEOUT = 200
"""Seconds. The subprocesses run concurrently, and the timing table takes about one minute."""


def run_module(*arguments: object) -> bool:
    """Run `python -m ARGUMENTS`, print its output if it fails, and return whether it succeeded."""
    command = [sys.executable, "-m", *map(str, arguments)]
    try:
        process = subprocess.run(
            command, cwd=ROOT, capture_output=True, text=True, timeout=SUBPROCESS_TIMEOUT
        )
    except subprocess.TimeoutExpired as error:
        print(error)
        return False
    output = process.stdout + process.stderr
    print(output if process.returncode else process.stdout.strip().splitlines()[-1])
    return process.returncode == 0


def run_checks(device: str, tiny: bool) -> dict[str, bool]:
    """Run the tests and two copies of the main job, each copy with an empty cache."""
    market = make_synthetic_market(0, assets=20, days=500 if tiny else 1500)
    prices = pd.DataFrame(np.cumprod(1 + market.returns, 0), market.dates, list(market.assets))
    selection = ["-m", "cuda and not slow"] if device == "cuda" else ["-k", "cpu"]
    tests = ["tests/agents/test_devices.py"] if tiny else ["tests/agents"]
    with TemporaryDirectory() as name, ThreadPoolExecutor(3) as executor:
        prices_path = Path(name, "generated-prices.csv")
        prices.to_csv(prices_path, index_label="date")
        outputs = [Path(name, "first"), Path(name, "second")]
        job = ["seedproof", "run", "--prices", prices_path, "--device", device, "--seeds", 4]
        job += ["--set", f"agents.*.steps={200 if tiny else 10_000}", "--set", "block=4"]
        worker_count = min(6, (os.cpu_count() or 1) // 2)
        pytest = executor.submit(run_module, "pytest", "-q", "-n", worker_count, *tests, *selection)
        jobs = [executor.submit(run_module, *job, "--out", output) for output in outputs]
        finished = all(future.result() for future in jobs)
        contents = {(output / "returns.csv").read_bytes() for output in outputs if finished}
        return {
            "Agents' tests": pytest.result(),
            f"Main job with --device {device}": finished,
            "The same seeds twice give the same returns.csv": len(contents) == 1,
        }


def measure_throughput(
    name: str, task: Task, seed_count: int, device: str, duration: float
) -> float:
    """Return training steps per second, summed over seeds, after one warm-up iteration."""
    agent = AGENTS[name]()
    env = agent.make_env(task, agent.compute_observations(task), list(range(seed_count)), device)
    model = agent.build_model(env)
    model.train_iteration()["reward"].cpu()
    iteration_count, start = 0, time.perf_counter()
    while not iteration_count or time.perf_counter() - start < duration:
        model.train_iteration()["reward"].cpu()  # The copy waits for the device.
        iteration_count += 1
    return iteration_count * model.env.rollout_size * seed_count / (time.perf_counter() - start)


def measure_table(device: str, tiny: bool) -> dict[str, dict[str, float]]:
    """Time each learner's default settings on 20 generated assets, as the main job trains them."""
    market = make_synthetic_market(0, assets=20, days=500 if tiny else 5000)
    task = Task(market, make_splits(SplitSettings(), market.dates), TradingSettings())
    cases = [(device, 2)] if tiny else [("cpu", 5), (device, 32), (device, 256)]
    with enable_determinism():
        return {
            name: {
                f"{case_device}, {seed_count} seeds": measure_throughput(
                    name, task, seed_count, case_device, 0 if tiny else 1
                )
                for case_device, seed_count in cases
            }
            for name in LEARNERS
        }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", choices=["cuda", "cpu"], default="cuda")
    parser.add_argument("--tiny", action="store_true", help="few tests and minimal budgets")
    parser.add_argument("--json", type=Path, help="also write the results to this file")
    arguments = parser.parse_args()
    start, device = time.perf_counter(), choose_device(arguments.device)
    setup = (
        describe_hardware(device) | provenance.get_versions() | {"cuda": str(torch.version.cuda)}
    )
    print(", ".join(f"{key} {value}" for key, value in setup.items()), flush=True)
    checks = run_checks(device, arguments.tiny)
    for name, passed in checks.items():
        print("pass" if passed else "FAIL", name, flush=True)
    table = measure_table(device, arguments.tiny)
    print("\nTraining steps per second, summed over seeds")
    print(pd.DataFrame(table).T.to_string(float_format="{:,.0f}".format))
    print(f"\nFinished in {time.perf_counter() - start:.0f} s")
    if arguments.json:
        content = {"setup": setup, "checks": checks, "steps_per_second": table}
        arguments.json.write_text(json.dumps(content, indent=1) + "\n")
    sys.exit(0 if all(checks.values()) else "The GPU check failed: see above.")


if __name__ == "__main__":
    try:
        main()
    except InputError as error:
        sys.exit(f"error: {error}")
