"""From an agent's measurements to the audit and the report's section."""

import json

import numpy as np
import pandas as pd
import pytest

from seedproof.auditing import AuditSettings, Evidence, build_audit
from seedproof.reports.blocks import Figure
from seedproof.reports.plotting import use_report_style
from seedproof.reports.schema import parse_audit
from seedproof.reports.sections.internals import build_internals_section

ASSET = "<b>$x$ & y</b>"


def audit_measurements(tables, dates):
    rng = np.random.default_rng(0)
    returns = pd.concat(
        pd.DataFrame({"date": dates, "return": rng.normal(0, 0.01, len(dates))}).assign(
            agent=agent, seed=pd.array([None] * len(dates), "Int64"), split="test"
        )
        for agent in ("her", "equal_weight")
    )
    evidence = Evidence(returns, 252, measurements={"her": tables} if tables else {})
    return json.loads(json.dumps(build_audit(evidence, AuditSettings(reps=200)), allow_nan=False))


def build_measurements(dates):
    """Tables with known summaries. The validation rows differ, and must not leak in."""
    rows = np.arange(len(dates))
    cost = 0.001 * (1 + rows % 10)
    regimes = {"distance": 1.0 + 5 * (rows == 7), "threshold": 2.0, "market_return": 0.001}
    seeded = {
        "trades": {"date": dates, "asset": ASSET, "weight": 0.1, "limit": 0.05},
        "trades_by_liquidity": {"fifth": [1, 2], "weight": 0.1, "trade": 0.01, "limit": 0.05},
        "attention_time": {"age": [0, 1], "weight": [0.8, 0.2]},
        "attention_assets": {"asset": [ASSET, "B"], "received": [0.3, 0.7]},
    }
    test = {
        "regimes": pd.DataFrame({"date": dates, "fired": rows == 7, **regimes}),
        "markov": pd.DataFrame({"date": dates, "fired": False}),
        "liquidity": pd.DataFrame({"date": dates, "predicted": cost, "realised": 2 * cost}),
    } | {
        name: pd.concat(pd.DataFrame(columns).assign(seed=seed) for seed in (0, 1))
        for name, columns in seeded.items()
    }
    test["trades"]["weight"] += 0.2 * test["trades"]["seed"]
    tables = {
        name: pd.concat([table.assign(split="test"), other.assign(split="validation")])
        for name, table in test.items()
        for other in [table.assign(**dict.fromkeys(table.select_dtypes(float), 9.0))]
    }
    trial = {
        "break_delays": {"lstm": [2, 4, 6, 51], "hmm": [24, 26, 25, 25], "horizon": 50},
        "false_alarms": {"lstm": [0.011], "hmm": 0.009, "stated": 0.01},
    }
    tables |= {name: pd.DataFrame(part).assign(split="validation") for name, part in trial.items()}
    return {name: table.assign(window=0) for name, table in tables.items()}


@pytest.fixture(scope="module")
def audit():
    dates = pd.date_range("2021-03-01", periods=700, freq="h", tz="America/New_York")
    return audit_measurements(build_measurements(dates), dates)


def test_audit_recovers_test_split_measurements(audit):
    found = audit["internals"]["her"]
    assert found["delay_reduction"]["estimate"] == pytest.approx(0.37)
    assert found["breaks"]["lstm"] == {"delay": 15.75, "missed": 0.25, "false_alarms": 0.011}
    assert found["cost_correlation"]["estimate"] == pytest.approx(1)
    np.testing.assert_allclose(found["costs"]["realised"], 0.002 * np.arange(1, 11))
    regimes = found["regimes"]
    assert regimes["alarms"] == {"lstm": ["2021-03-01T07:00:00-05:00"], "hmm": []}
    assert len(regimes["dates"]) < 700 and max(regimes["signal"]) == 3
    assert regimes["growth"][-1] == pytest.approx(np.exp(0.7), abs=1e-6)
    weight = found["weights"][ASSET]
    assert [weight[key][0] for key in ("low", "median", "high", "limit")] == [0.1, 0.2, 0.3, 0.05]
    assert found["attention_time"]["weight"]["mean"] == [0.8, 0.2]


def test_section_draws_each_part_and_notes_estimated_spreads(audit):
    with use_report_style():
        blocks = build_internals_section(parse_audit(audit)).blocks
    figures = {block.name: block for block in blocks if isinstance(block, Figure)}
    assert list(figures) == ["regimes", "liquidity", "costs", "attention"]
    assert "spreads are estimated" in figures["costs"].caption
    assert b"&lt;b&gt;$x$ &amp; y" in figures["liquidity"].panels[0].svg
    assert "saves 37%" in blocks[1].caption


def test_parts_without_data_are_omitted():
    dates = pd.bdate_range("2021", periods=3)
    assert not build_internals_section(parse_audit(audit_measurements({}, dates))).blocks
    tables = build_measurements(dates)
    audit = audit_measurements({name: tables[name] for name in ("regimes", "liquidity")}, dates)
    assert audit["internals"]["her"]["cost_correlation"] is None
    assert any("realised cost" in entry["statistic"] for entry in audit["omitted"])
    with use_report_style():
        assert [block.name for block in build_internals_section(parse_audit(audit)).blocks] == [
            "regimes",
            "costs",
        ]
