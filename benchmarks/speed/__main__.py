"""seedproof's speed against its peers. The exit status is 1 if a target or a check is missed."""

import argparse
import json
import subprocess
import sys
import traceback
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import loky
import numpy as np
import stable_baselines3
import torch

from benchmarks.speed import allocators, her, ledger, quality, tables, topk
from benchmarks.speed.results import LearningResult, SpeedResult, select_headline_ratio
from benchmarks.speed.timing import Machine, measure_matmul_rate
from seedproof.pipeline.execution.workers import use_executor

TARGETS = {
    "ppo": 20,
    "ppo_vectorised": 4,
    "sac": 4,
    "ddpg": 4,
    "time_to_quality": 10,
    "topk_ppo": 5,
    "ppo_her": 10,
    "ledger": 1000,
}
PEER_ENVIRONMENTS = {"ledger": "cvxportfolio", "rliable": "rliable"}
"""Rows whose peer has an environment of its own."""
ROOT = Path(__file__).parents[2]


class ResultRecorder:
    """Prints each result as it arrives, and updates the output files."""

    def __init__(self, machine: Machine, json_file: Path | None, page: Path | None) -> None:
        self.json_file, self.page = json_file, page
        self.host, numpy = (
            machine.measure_rate(partial(measure_matmul_rate, convert))
            for convert in (torch.tensor, np.array)
        )
        self.description = (
            f"{machine.cores} cores with {machine.seeds} seeds, torch {torch.__version__} and "
            f"Stable-Baselines3 {stable_baselines3.__version__}. The host's rate was "
            f"{self.host / 1e9:.0f} GFLOP/s ({numpy / 1e9:.0f} with NumPy's BLAS)."
        )
        print(
            tables.HOST_PREFIX + self.description,
            tables.SPEED_HEADER,
            tables.LEARNING_HEADER,
            sep="\n",
            flush=True,
        )
        self.ratios: dict[str, float] = {}
        self.cases: dict[str, dict[str, dict[str, float]]] = {}

    def record_row(self, row: str, results: Iterator[SpeedResult | LearningResult]) -> bool:
        """Record `results`. Return whether the row meets its target with comparable learning."""
        speeds, passed, lines = [], True, {tables.SPEED_HEADER: [], tables.LEARNING_HEADER: []}
        for result in results:
            if isinstance(result, SpeedResult):
                speeds.append(result)
                passed &= result.ratio >= TARGETS[row] or result.is_compute_bound(self.host)
                header, line = (
                    tables.SPEED_HEADER,
                    tables.format_speed_line(row, result, TARGETS[row], self.host),
                )
            else:
                passed &= result.is_comparable
                header, line = tables.LEARNING_HEADER, tables.format_learning_line(row, result)
            lines[header].append(line)
            print(line, flush=True)
        self._write_json(row, speeds)
        self._write_page(lines)
        return passed

    def _write_json(self, row: str, speeds: list[SpeedResult]) -> None:
        self.ratios[row] = select_headline_ratio(speeds, self.host)
        self.cases[row] = {
            item.label: {"ratio": item.ratio}
            | ({"share": item.compute_host_shares(self.host)[0]} if item.flops else {})
            for item in speeds
        }
        if self.json_file:
            results = {"ratios": self.ratios, "cases": self.cases, "host_flops": self.host}
            self.json_file.write_text(json.dumps(results, indent=2) + "\n")

    def _write_page(self, lines: dict[str, list[str]]) -> None:
        if self.page:
            text = tables.update_host_line(self.page.read_text(), self.description)
            for header, new_lines in lines.items():
                if header == tables.SPEED_HEADER:
                    header, *new_lines = map(tables.drop_target_column, [header, *new_lines])
                text = tables.update_table(text, header, new_lines, list(TARGETS))
            self.page.write_text(text)


def parse_arguments() -> argparse.Namespace:
    rows, default_machine = [*TARGETS, "rliable"], Machine(loky.cpu_count())
    parser = argparse.ArgumentParser(prog="python -m benchmarks.speed", description=__doc__)
    parser.add_argument("rows", nargs="*", help=f"all, unless some are named: {', '.join(rows)}")
    parser.add_argument("--json", type=Path, help="also write the ratios here")
    parser.add_argument("--docs", action="store_true", help="also update docs/method/speed.md")
    for name, value in default_machine._asdict().items():
        parser.add_argument(f"--{name}", type=int, default=value, help=f"{value} by default")
    for peer in PEER_ENVIRONMENTS.values():
        parser.add_argument(f"--{peer}", metavar="PYTHON", help=f"a Python that has {peer}")
    arguments = parser.parse_intermixed_args()
    arguments.rows = arguments.rows or rows
    for row in arguments.rows:
        if row not in rows:
            parser.error(f"there is no row '{row}'; choose from {', '.join(rows)}")
        if row in PEER_ENVIRONMENTS and not getattr(arguments, PEER_ENVIRONMENTS[row]):
            parser.error(
                f"the row {row} needs --{PEER_ENVIRONMENTS[row]} PYTHON, which nox provides"
            )
    if min(arguments.cores, arguments.seeds, arguments.turns) < 1:
        parser.error("--cores, --seeds and --turns must be at least 1")
    if arguments.json and not arguments.json.parent.is_dir():
        parser.error(f"--json: the directory {arguments.json.parent} does not exist")
    return arguments


def main() -> None:
    arguments, missed = parse_arguments(), []
    machine = Machine(arguments.cores, arguments.seeds, arguments.turns)
    benchmarks: dict[str, Callable[[Machine], Iterator[SpeedResult | LearningResult]]] = {
        **{name: partial(allocators.run_benchmark, name) for name in allocators.AGENTS},
        "time_to_quality": quality.run_benchmark,
        "topk_ppo": topk.run_benchmark,
        "ppo_her": her.run_benchmark,
        "ledger": partial(ledger.run_benchmark, arguments.cvxportfolio),
    }
    with use_executor():
        recorder = ResultRecorder(
            machine, arguments.json, ROOT / "docs/method/speed.md" if arguments.docs else None
        )
        for row in (row for row in arguments.rows if row in benchmarks):
            try:
                if not recorder.record_row(row, benchmarks[row](machine)):
                    missed.append(row)
            except AssertionError:
                # A failed check skips this row only; the remaining rows are still measured.
                traceback.print_exc()
                missed.append(row)
    rliable = [sys.executable, ROOT / "benchmarks/rliable_speed.py", "--peer", arguments.rliable]
    if "rliable" in arguments.rows and subprocess.run(rliable, check=False).returncode:
        missed.append("rliable")
    sys.exit(f"Missed: {', '.join(missed)}" if missed else 0)


if __name__ == "__main__":
    main()
