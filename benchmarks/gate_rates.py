"""Print the gate's error rates as Markdown. Exit with status 1 if one violates its bound.

Each trial gates a small pilot and, on "cannot tell", adds seeds up to the advised count and gates
again. Old and new runs are independent, the hardest case for pairing.
"""

import argparse
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from benchmarks.calibration.markdown import format_table
from seedproof.gating import AgentResult, GateResult
from seedproof.stats import non_inferiority

ScoreSampler = Callable[[np.random.Generator, tuple[int, int]], np.ndarray]
SD = 0.27
DIGITS = (1, 1, 1, 1, 1, 0)


class Case(NamedTuple):
    label: str
    sample_scores: ScoreSampler
    """Scores `[agents, seeds]`."""
    margin: float
    pilot: int = 5
    agents: int = 1
    harm: ScoreSampler | None = None
    """A loss that averages the margin, where it is not the same for every seed."""


class Rates(NamedTuple):
    """Percentages, except `advice`, which is a seed count."""

    naive: float
    false_regression: float
    advised_pass: float
    advised_false_pass: float
    false_pass: float
    advice: float

    def violates_bounds(self) -> bool:
        errors = self.false_regression, self.advised_false_pass, self.false_pass
        return not (max(errors) <= 5 and self.advised_pass >= 80)


def sample_normal_scores(rng: np.random.Generator, shape: tuple[int, int]) -> np.ndarray:
    return rng.normal(0, SD, shape)


def generate_cases(scores: Path | None) -> Iterator[Case]:
    for pilot in (3, 5, 10):
        yield Case("Normal", sample_normal_scores, 0.1, pilot)
    yield Case("Normal", sample_normal_scores, 0.2, 10)
    yield Case("Normal", sample_normal_scores, 0.5)
    yield Case("Normal, 6 agents", sample_normal_scores, 0.2, agents=6)
    yield Case("Heavy tails, t(3)", lambda rng, n: rng.standard_t(3, n) * SD / 3**0.5, 0.2)
    yield Case(
        "1 seed in 5 fails",
        lambda rng, n: sample_normal_scores(rng, n) - (rng.random(n) < 0.2),
        0.2,
    )
    for name, runs in pd.read_csv(scores).groupby("algorithm")["score"] if scores else ():
        pool = runs.to_numpy() * SD / runs.std()
        for margin, pilot in ((0.1, 5), (0.2, 5), (0.2, 10)):
            label = f"{name}, {len(pool)} real runs"
            yield Case(label, lambda rng, n, pool=pool: rng.choice(pool, n), margin, pilot)


def generate_rare_failure_cases() -> Iterator[Case]:
    """Harm that a pilot may not sample at all. These are published, and no bound is claimed."""
    for pilot in (5, 10, 20):
        yield Case(
            "SD 0.05; the change costs 1 seed in 5 a Sharpe of 1",
            lambda rng, n: rng.normal(0, 0.05, n),
            0.2,
            pilot,
            harm=lambda rng, n: 1.0 * (rng.random(n) < 0.2),
        )


def sample_score_pair(case: Case, rng: np.random.Generator, seeds: int, worse: bool) -> np.ndarray:
    """`[old and new, agents, seeds]`. If `worse`, the first agent loses the margin on average."""
    scores = np.stack([case.sample_scores(rng, (case.agents, seeds)) for _ in range(2)])
    if worse:
        scores[1, :1] -= case.harm(rng, (1, seeds)) if case.harm else case.margin
    return scores


def run_gate(case: Case, scores: np.ndarray) -> GateResult:
    tests = (
        non_inferiority(old, new, margin=case.margin, agents=case.agents)
        for old, new in zip(*scores, strict=True)
    )
    return GateResult(case.margin, {str(i): AgentResult(0, 0, 0, t) for i, t in enumerate(tests)})


def simulate_two_stage_gate(case: Case, trials: int, worse: bool) -> pd.DataFrame:
    """Per trial: the naive rule's answer, the advice if there was any, and the last verdict."""
    rng, rows = np.random.default_rng(int(worse)), []
    for _ in range(trials):
        scores = sample_score_pair(case, rng, case.pilot, worse)
        naive = ((scores[1] - scores[0]).mean(1) < -case.margin).any()
        result, advice = run_gate(case, scores), None
        if result.verdict == "cannot tell":
            advice = result.seeds_needed
            more = sample_score_pair(case, rng, advice - case.pilot, worse)
            result = run_gate(case, np.concatenate([scores, more], -1))
        rows.append((naive, advice, result.verdict))
    return pd.DataFrame(rows, columns=["naive", "advice", "verdict"])


def measure_rates(case: Case, trials: int) -> Rates:
    harmless, worse = (simulate_two_stage_gate(case, trials, worse) for worse in (False, True))
    shares = (
        harmless["naive"],
        harmless["verdict"] == "regression",
        harmless.dropna()["verdict"] == "pass",
        worse.dropna()["verdict"] == "pass",
        worse["verdict"] == "pass",
    )
    return Rates(*(100 * share.mean() for share in shares), harmless["advice"].median())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scores", type=Path, help="a CSV with columns algorithm and score")
    parser.add_argument("--trials", type=int, default=10_000)
    options = parser.parse_args()
    rows, missed = [], []
    for case in (*generate_cases(options.scores), *generate_rare_failure_cases()):
        rates = measure_rates(case, options.trials)
        cells = ["n/a" if np.isnan(r) else f"{r:.{d}f}" for r, d in zip(rates, DIGITS, strict=True)]
        rows.append([case.label, case.margin, case.pilot, *cells])
        if rates.violates_bounds() and not case.harm:
            missed.append(f"{case.label}, margin {case.margin}, pilot {case.pilot}")
    header = ["Scores", "Margin", "Pilot", "Naive rule blocks", "False regression"]
    header += ["Harmless passes at advice", "Worse passes at advice", "Worse passes in all"]
    print(format_table([*header, "Median advice"], rows))
    sys.exit(f"Missed: {'; '.join(missed)}" if missed else 0)


if __name__ == "__main__":
    main()
