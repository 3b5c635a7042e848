import numpy as np
import pandas as pd
import pytest

from seedproof.auditing import Evidence, build_audit
from seedproof.auditing.settings import AuditSettings
from seedproof.reports.schema import parse_audit
from seedproof.reports.sections.training import build_training_section

STEPS = np.arange(1, 21)


@pytest.fixture(scope="module")
def audit():
    """`slow` takes three times as long as `fast`, and its seeds 0 to 2 each fail differently."""
    rng, dates = np.random.default_rng(0), pd.bdate_range("2020", periods=10)
    runs = [(agent, seed) for agent in ("fast", "slow") for seed in range(10)]
    returns = [
        pd.DataFrame({"date": dates, "agent": a, "seed": s, "return": rng.normal(0, 0.01, 10)})
        for a, s in [*runs, ("equal_weight", None)]
    ]
    curves = pd.concat(
        pd.DataFrame(
            {"agent": agent, "seed": seed, "step": 320 * STEPS, "episodes": 10 * STEPS}
            | {"reward": -np.exp((1 - STEPS) / scale), "validation_sharpe": -abs(STEPS - 5.0)}
            | ({"relabel_kl": seed * STEPS} if agent == "fast" else {})
        )
        for agent, seed in runs
        for scale in [(1 if agent == "fast" else 3) * (1 + seed / 50)]
    )
    slow, seed = curves["agent"] == "slow", curves["seed"]
    curves.loc[slow & (seed == 0), "reward"] = -1.0
    curves.loc[slow & (seed == 1), "validation_sharpe"] = STEPS
    curves.loc[slow & (seed == 2) & (curves["step"] > 3200), ["reward", "validation_sharpe"]] = None
    return build_audit(Evidence(pd.concat(returns), 252, curves=curves), AuditSettings(reps=100))


def test_failed_and_under_trained_seeds_are_distinguished(audit):
    states = [run["state"] for run in audit["learning"]["slow"]["runs"]]
    assert states == ["failed", "under-trained", "failed", *[None] * 7]
    assert build_training_section(parse_audit(audit)).blocks[-1].items == [
        ("slow", "failed: seeds 0 and 2; under-trained: seed 1")
    ]


def test_agent_has_bands_only_for_own_diagnostics(audit):
    band = audit["learning"]["fast"]["series"]["relabel_kl"]
    assert [band[edge][1] for edge in ("low", "median", "high")] == [0, 9, 18]
    assert list(audit["learning"]["slow"]["series"]) == ["reward"]


def test_speedup_is_ratio_of_episodes(audit):
    fast, slow = (audit["learning"][name]["efficiency"] for name in ("fast", "slow"))
    assert slow["runs"][0] is None
    assert fast["speedup"]["slow"]["estimate"] == pytest.approx(slow["estimate"] / fast["estimate"])
    assert 1 < fast["speedup"]["slow"]["interval"][0] < 3
