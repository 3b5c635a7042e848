"""The cross-check must pass unmodified audits and fail altered ones.

These tests need the real rliable: set RLIABLE_PYTHON to the Python of its environment.
"""

import json
import os
import subprocess
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from seedproof.auditing.build import build_audit
from seedproof.auditing.evidence import Evidence
from seedproof.auditing.settings import AuditSettings

PEER = os.environ.get("RLIABLE_PYTHON")
SCRIPT = Path(__file__).parents[2] / "benchmarks" / "rliable_check.py"

pytestmark = [pytest.mark.slow, pytest.mark.skipif(not PEER, reason="RLIABLE_PYTHON is not set")]


def make_audit(directory, seeds, baseline_seeds=(None,)):
    """Write returns.csv and curves.csv for agents with the given seed counts; return the audit."""
    rng = np.random.default_rng(0)
    dates = pd.bdate_range("2020-01-01", periods=60)
    market = rng.normal(0.001, 0.01, len(dates))
    runs = [("equal_weight", seed) for seed in baseline_seeds]
    runs += [(name, seed) for name, count in seeds.items() for seed in range(count)]
    returns = pd.concat(
        pd.DataFrame({"date": dates, "agent": name, "seed": seed, "split": "test"}).assign(
            **{"return": (name != "idle") * rng.normal(market, 0.005)}
        )
        for name, seed in runs
    ).astype({"seed": "Int64"})
    curves = pd.DataFrame(
        [(*run, step, rng.normal()) for run in runs if run[0] in seeds for step in range(3)],
        columns=["agent", "seed", "step", "validation_sharpe"],
    )
    returns.to_csv(directory / "returns.csv", index=False)
    curves.to_csv(directory / "curves.csv", index=False)
    return build_audit(Evidence(returns, 252, curves=curves), AuditSettings(risk_free=0.03))


def run_check(directory, audit):
    (directory / "audit.json").write_text(json.dumps(audit))
    return subprocess.run([PEER, SCRIPT, directory], capture_output=True, text=True)


@pytest.mark.parametrize("baseline_seeds", [(None,), (0, 1, 2)])
def test_unmodified_audit_passes_for_any_seed_count(tmp_path, baseline_seeds):
    audit = make_audit(tmp_path, {"two": 2, "three": 3, "ten": 10, "idle": 3}, baseline_seeds)
    result = run_check(tmp_path, audit)
    assert result.returncode == 0, result.stdout + result.stderr
    assert "32 of 32 checks agree" in result.stdout


def test_each_alteration_is_reported(tmp_path):
    names = ["narrowed", "moved", "shown", "profile", "curve", "scores", "dropped", "erased"]
    audit = make_audit(tmp_path, dict.fromkeys(names, 10))
    agents = audit["rliable"]["agents"]
    iqm = agents["narrowed"]["iqm"]
    narrowed = [iqm["estimate"] + 0.75 * (end - iqm["estimate"]) for end in iqm["interval"]]
    iqm.update(interval=narrowed, bootstrap_interval=narrowed)
    agents["moved"]["mean"]["estimate"] += 1e-6
    agents["shown"]["median"]["interval"][0] += 0.01
    agents["profile"]["profile"]["shares"][5]["estimate"] += 0.1
    audit["learning"]["curve"]["iqm"][1]["estimate"] += 0.01
    agents["scores"]["scores"][0] += 1e-6
    del agents["dropped"]
    agents["erased"]["mean"].update(interval=None, bootstrap_interval=None)
    result = run_check(tmp_path, audit)
    assert result.returncode == 1
    disagreeing_agents = [
        line.split()[0] for line in result.stdout.splitlines() if "DISAGREE" in line
    ]
    assert disagreeing_agents == sorted(names)


def test_directory_without_audit_is_rejected(tmp_path):
    result = subprocess.run([PEER, SCRIPT, tmp_path], capture_output=True, text=True)
    assert result.returncode == 2
    assert "audit.json" in result.stderr
    assert "Traceback" not in result.stderr
