"""Comparing returns whose bits cannot be expected to match, because the setup differs."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from seedproof.auditing import read_evidence
from seedproof.auditing.evidence import read_run_metadata
from seedproof.auditing.split_returns import build_split_returns
from seedproof.errors import InputError
from seedproof.replays.results import ReplayCheck, ReplayVerdict
from seedproof.stats import non_inferiority, sharpe
from seedproof.stats.metrics import RiskFree

MAX_DRIFT = 0.01
"""How far a stored policy's run may move: in Sharpe ratio, and as a share of its volatility."""


class ReturnsPair(NamedTuple):
    stored: np.ndarray
    """Stored returns, `[seeds, dates]`."""
    replayed: np.ndarray
    """The same, replayed."""
    risk_free: RiskFree


def _read_return_pairs(stored: Path, replayed: Path) -> Iterator[tuple[str, str, ReturnsPair]]:
    """Yield the agent, the split and its stored and replayed returns."""
    evidence = read_evidence(replayed)
    old, new = read_evidence(stored).returns, evidence.returns
    splits = build_split_returns(evidence)
    if not old.drop(columns="return").equals(new.drop(columns="return")):
        raise InputError(f"{stored / 'returns.csv'} has other agents, seeds or dates than its run")
    if not np.isfinite(old["return"]).all():
        raise InputError(f"{stored / 'returns.csv'} has a return that is empty or not finite")
    for (agent, split), rows in new.assign(old=old["return"]).groupby(["agent", "split"]):
        seeds = rows["seed"].nunique(dropna=False)
        before, after = (rows[side].to_numpy().reshape(seeds, -1) for side in ("old", "return"))
        yield str(agent), str(split), ReturnsPair(before, after, splits[str(split)].risk_free)


def _compute_sharpe_ratios(pair: ReturnsPair, periods_per_year: float) -> list[np.ndarray]:
    """A run that only holds cash scores 0."""
    return [
        np.nan_to_num(sharpe(side, periods_per_year=periods_per_year, risk_free=pair.risk_free))
        for side in (pair.stored, pair.replayed)
    ]


def compare_policies(stored: Path, replayed: Path, periods_per_year: float) -> ReplayCheck:
    """Require every run to stay within `MAX_DRIFT`, since evaluation has no training noise."""
    drifts = []
    for agent, split, pair in _read_return_pairs(stored, replayed):
        old, new = pair.stored, pair.replayed
        before, after = _compute_sharpe_ratios(pair, periods_per_year)
        # Sharpe alone would miss returns that were scaled or shuffled.
        volatility = np.maximum(new.std(1), np.finfo(float).eps)
        deviations = (
            np.abs(after - before).max(),
            (np.sqrt(((new - old) ** 2).mean(1)) / volatility).max(),
        )
        drifts.append((max(deviations), deviations, agent, split))
    worst, (sharpe_change, tracking_error), agent, split = max(drifts)
    return ReplayCheck(
        "drift",
        "agrees" if worst <= MAX_DRIFT else "mismatch",
        f"largest for {agent} on {split}: {sharpe_change:.2g} in Sharpe, and a tracking error of "
        f"{tracking_error:.2g} of its volatility; the limit for each is {MAX_DRIFT}",
    )


def compare_training(
    stored: Path, replayed: Path, learners: list[str], periods_per_year: float, margin: float
) -> Iterator[ReplayCheck]:
    """Apply the gate's test in both directions, since a better result also differs."""
    manifest_agents = read_run_metadata(replayed)["manifest"]["agents"]
    for agent, split, pair in _read_return_pairs(stored, replayed):
        if split != "test" or agent not in learners:
            continue
        old, new = _compute_sharpe_ratios(pair, periods_per_year)
        is_deterministic = "runs" not in manifest_agents[agent]
        tests = [
            non_inferiority(
                a, b, margin=margin, deterministic=is_deterministic, agents=len(learners)
            )
            for a, b in ((old, new), (new, old))
        ]
        verdicts = {test.verdict for test in tests}
        verdict: ReplayVerdict = "agrees" if verdicts == {"pass"} else "cannot tell"
        detail = f"mean test Sharpe {old.mean():.3f} stored, {new.mean():.3f} retrained"
        if interval := tests[0].interval:
            detail += f", change {interval[0]:+.3f} to {interval[1]:+.3f}"
        detail += f", margin {margin:g}"
        if "regression" in verdicts:
            verdict = "mismatch"
        elif seeds_needed := max(test.seeds_needed or 0 for test in tests):
            detail += f"; {seeds_needed} seeds would settle it"
        yield ReplayCheck(f"retrained {agent}", verdict, detail)
