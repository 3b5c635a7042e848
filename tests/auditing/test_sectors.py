from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from seedproof.auditing import AuditSettings, build_audit, read_evidence
from seedproof.pipeline.config.run_settings import load_settings
from seedproof.pipeline.runner import evaluate_run, make_task
from seedproof.reports.schema import parse_audit
from seedproof.reports.sections.sectors import build_sectors_section


def run_and_audit(market, directory):
    split, agents = {"shares": [70, 15, 15]}, {"random_topk": {"k": 2, "rebalance": "week"}}
    params = load_settings({"split": split, "agents": agents, "seeds": 3})
    evaluate_run(params, make_task(params, market), directory, workers=1)
    return build_audit(read_evidence(directory), AuditSettings(reps=100))


def test_holdings_are_summed_by_dated_sector(prices, market_of, tmp_path):
    codes = np.tile([0, 0, 1, 1, 1, -1, 0], (len(prices), 1))
    codes[370:, 0] = 1
    market = replace(market_of(prices), sectors=codes, sector_names=("Energy", "Utilities"))
    audit = run_and_audit(market, tmp_path)
    found, runs = audit["sectors"]["random_topk"], audit["agents"]["random_topk"]["runs"]
    assert found["seed"] == sorted(runs, key=lambda run: run["sharpe"])[1]["seed"]

    held = pd.read_parquet(tmp_path / "weights/random_topk.parquet").set_index(["seed", "date"])
    peak = 0
    for place, date in enumerate(pd.to_datetime(found["dates"])):
        weights = held.loc[(found["seed"], date), list(prices)].to_numpy(float)
        for code, name in {0: "Energy", 1: "Utilities", -1: "Unknown"}.items():
            expected = weights[codes[prices.index.get_loc(date)] == code].sum()
            assert found["weights"][name][place] == pytest.approx(expected, abs=6e-4)
            peak = max(peak, expected)
    assert found["largest"]["peaks"][found["seed"]] == pytest.approx(peak)
    assert not audit["internals"]
    assert [row[0] for row in build_sectors_section(parse_audit(audit)).blocks[1].rows] == [
        "random_topk",
        "equal_weight",
    ]


def test_market_without_sectors_has_no_sector_section(prices, market_of, tmp_path):
    assert build_sectors_section(parse_audit(run_and_audit(market_of(prices), tmp_path))) is None
