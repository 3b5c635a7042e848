import json

import numpy as np
import pandas as pd
import pytest

from seedproof.replays.statistical import compare_training


def write_run(folder, returns):
    folder.mkdir()
    manifest = {"format": 1, "market": {"periods_per_year": 252}, "agents": {"ppo": {"runs": []}}}
    (folder / "manifest.json").write_text(json.dumps(manifest))
    index = pd.MultiIndex.from_product(
        [["ppo"], range(len(returns)), ["test"], pd.bdate_range("2020", periods=returns.shape[1])],
        names=["agent", "seed", "split", "date"],
    )
    pd.DataFrame({"return": returns.ravel()}, index).to_csv(folder / "returns.csv")
    return folder


@pytest.mark.parametrize(
    ("shift", "noise", "verdict"),
    [(0, 0.03, "agrees"), (0.5, 0.03, "mismatch"), (-0.5, 0.03, "mismatch"), (0, 1, "cannot tell")],
)
def test_better_and_worse_are_both_a_mismatch(tmp_path, shift, noise, verdict):
    old = np.random.default_rng(0).normal(0, 0.01, (10, 200))
    change = shift + noise * np.linspace(-1, 1, 10)[:, None]
    new = old + change * 0.01 / 252**0.5
    folders = write_run(tmp_path / "old", old), write_run(tmp_path / "new", new)
    (check,) = compare_training(*folders, ["ppo"], 252, margin=0.2)
    assert check.verdict == verdict
    assert ("seeds would settle it" in check.detail) == (verdict == "cannot tell")


def test_a_run_that_earns_only_the_risk_free_rate_scores_zero(tmp_path):
    rate = np.linspace(1e-4, 2e-4, 200)
    folders = [write_run(tmp_path / name, np.tile(rate, (3, 1))) for name in ("old", "new")]
    context = pd.DataFrame({"date": pd.bdate_range("2020", periods=200), "risk_free": rate})
    context.to_parquet(folders[1] / "context.parquet")
    (check,) = compare_training(*folders, ["ppo"], 252, margin=0.2)
    assert "0.000 stored, 0.000 retrained" in check.detail
