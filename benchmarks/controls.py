"""Does every learner learn? Default settings and budgets, on generated prices with a known answer.

A seed's recovery is its test-split gain over equal weight, in mean log return after costs, as a
share of the gain of a plain momentum rule. Finished work is kept in --out, so a run resumes.
"""

import argparse
import sys
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

import seedproof
from seedproof.agents import AGENTS
from seedproof.harness.synthetic import (
    MIN_RECOVERY,
    compute_momentum_gain,
    compute_recovery_ratios,
    make_synthetic_market,
    passes_control,
)

LEARNERS = [name for name, agent in AGENTS.items() if agent.kind == "learner"]


class Control(NamedTuple):
    label: str
    generator: dict[str, Any]
    required: bool = False


# Defaults were chosen on generator seeds from 1000 up. These seeds were not looked at before.
SIGNALS = [
    Control("Control 1", {"seed": 1}, required=True),
    Control("Control 2", {"seed": 2}, required=True),
    Control("Control 3", {"seed": 3}, required=True),
    Control("Rough noise, 20 assets", {"seed": 4, "shocks": "rough", "assets": 20}),
    Control("Weaker: drift SD 0.1%", {"seed": 5, "signal": 0.001}),
    Control("Faster: half-life 21 days", {"seed": 6, "half_life": 21}),
]
NO_SIGNALS = [
    Control("No signal", {"seed": 7, "signal": 0}),
    Control("No signal, rough noise", {"seed": 8, "signal": 0, "shocks": "rough"}),
]


def run_control(
    control: Control, output_directory: Path
) -> tuple[dict[str, Any], dict[str, Any], Path]:
    """The main job on the control's prices, as a user would run it."""
    directory = output_directory / f"generated-{control.generator['seed']}"
    directory.mkdir(parents=True, exist_ok=True)
    market = make_synthetic_market(**control.generator)
    prices = pd.DataFrame(np.cumprod(1 + market.returns, 0), market.dates, list(market.assets))
    prices.to_csv(directory / "generated.csv", index_label="date")
    params = {"data": {"prices": directory / "generated.csv"}, "agents": LEARNERS}
    params["audit"] = {"risk_free": 0.0}  # The generated market pays no interest.
    return params, seedproof.run(params, out=directory), directory


def measure_recovery(
    control: Control, output_directory: Path
) -> tuple[float, dict[str, np.ndarray]]:
    params, _, directory = run_control(control, output_directory)
    test = pd.read_csv(directory / "returns.csv").query("split == 'test' and agent in @LEARNERS")
    returns = test.pivot(index=["agent", "seed"], columns="date", values="return")
    task = seedproof.load_task(params)
    return compute_momentum_gain(task), {
        n: compute_recovery_ratios(task, returns.loc[n].to_numpy()) for n in LEARNERS
    }


def print_row(*cells: str) -> None:
    print("|", " | ".join(cells), "|", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, default=Path("build/controls"))
    output_directory, failures = parser.parse_args().out, []
    print_row("Generated prices", "Rule's gain, bp a day", *LEARNERS)
    print_row(*["---"] * (2 + len(LEARNERS)))
    for control in SIGNALS:
        momentum_gain, shares = measure_recovery(control, output_directory)
        passed = {name: int((share >= MIN_RECOVERY).sum()) for name, share in shares.items()}
        cells = (f"{np.median(shares[name]):.2f} ({passed[name]})" for name in LEARNERS)
        print_row(control.label, f"{1e4 * momentum_gain:.1f}", *cells)
        if control.required:
            failures += [f"{n}, {control.label}" for n in LEARNERS if not passes_control(shares[n])]
    print()
    print_row("Generated prices", *LEARNERS)
    print_row(*["---"] * (1 + len(LEARNERS)))
    for control in NO_SIGNALS:
        results = {
            item["agent"]: item for item in run_control(control, output_directory)[1]["comparisons"]
        }
        cells = (f"{results[n]['estimate']:+.2f}, {results[n]['verdict']}" for n in LEARNERS)
        print_row(control.label, *cells)
        failures += [f"{n}, {control.label}" for n in LEARNERS if results[n]["verdict"] == "better"]
    sys.exit(f"Failed: {'; '.join(failures)}" if failures else 0)


if __name__ == "__main__":
    main()
