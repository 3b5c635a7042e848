import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from seedproof import InputError, stats
from seedproof.auditing import AuditSettings, build_audit, read_evidence
from seedproof.reports.document import render_report_files
from tests.auditing.samples import BASELINE, audit_returns, build_returns_table, generate_returns

MATRICES = generate_returns(a=(3, 0.001), cash=(2, 0))
MATRICES["cash"][:] = 0
RATE = np.linspace(0, 0.0002, 300)
SETTINGS = AuditSettings(reps=200)


@pytest.fixture(scope="module")
def evidence(tmp_path_factory):
    directory, returns = tmp_path_factory.mktemp("result"), build_returns_table(MATRICES)
    returns.to_csv(directory / "returns.csv", index=False)
    context = {"date": returns["date"].unique(), "risk_free": RATE, "mkt": MATRICES[BASELINE][0]}
    pd.DataFrame(context).to_parquet(directory / "context.parquet")
    is_trading = returns["agent"] == "a"
    activity = returns.assign(
        turnover=0.1 * is_trading, cash=0.0, distance=0.1, cost=0.0005 * is_trading
    )
    activity.to_parquet(directory / "activity.parquet")
    manifest = {
        "format": 1,
        "market": {"name": "generated", "assets": 3, "periods_per_year": 252},
        "trading": {
            "cost": 0.001,
            "lag": 1,
            "cash": True,
            "spread": 0.0004,
            "impact": 0.5,
            "capital": 1e7,
        },
    }
    (directory / "manifest.json").write_text(json.dumps(manifest))
    return read_evidence(directory)


@pytest.fixture(scope="module")
def audit(evidence):
    return build_audit(evidence, SETTINGS)


def test_ratios_and_comparisons_use_dated_rate(audit):
    agent_excess, baseline_excess = MATRICES["a"] - RATE, MATRICES[BASELINE] - RATE
    sharpe = 252**0.5 * agent_excess[0].mean() / agent_excess[0].std(ddof=1)
    assert audit["agents"]["a"]["runs"][0]["sharpe"] == pytest.approx(sharpe)
    expected = stats.compare(agent_excess, baseline_excess, periods_per_year=252)
    assert audit["comparisons"][0]["interval"] == pytest.approx(expected.interval)
    assert audit["explanations"]["a"]["on_factors"]["betas"].keys() == {"mkt"}


def test_idle_run_scores_zero_with_dated_rate(audit):
    assert audit["agents"]["cash"]["runs"][0]["sharpe"] is None
    assert audit["comparisons"][1]["estimate"] == pytest.approx(-audit["agents"][BASELINE]["score"])


def test_conflicting_or_incomplete_rate_is_rejected(evidence):
    with pytest.raises(InputError, match=r"Remove audit\.risk_free"):
        build_audit(evidence, AuditSettings(risk_free=0.02))
    with pytest.raises(InputError, match="risk-free rate has no value on 2020-09-01"):
        build_audit(replace(evidence, risk_free=evidence.risk_free[1:]), SETTINGS)


def test_break_even_multiple_equalises_mean_returns(audit):
    extra_cost = 0.0005 * (audit["explanations"]["a"]["break_even_multiple"] - 1)
    assert MATRICES["a"].mean() - extra_cost == pytest.approx(MATRICES[BASELINE].mean())


def test_report_states_rate_and_costs(audit):
    page = render_report_files(audit)["report.html"]
    assert "own risk-free return, which comes to a risk-free rate of 2.55% a year" in page
    assert "4 bp spread and square-root impact with a coefficient of 0.5" in page
    assert "capital of 10,000,000" in page


def test_guard_setting_reaches_comparison():
    interval = audit_returns(build_returns_table(MATRICES), guard="cautious")["comparisons"][0][
        "interval"
    ]
    sides = MATRICES["a"], MATRICES[BASELINE]
    assert tuple(interval) == stats.compare(*sides, periods_per_year=252, guard="cautious").interval
    assert tuple(interval) != stats.compare(*sides, periods_per_year=252).interval


def test_uncalibrated_tests_are_omitted_on_short_splits():
    short = audit_returns(build_returns_table(generate_returns(59, a=(3, 0))))
    assert short["selection"]["confidence_set"] is short["explanations"]["a"]["on_baseline"] is None
    assert sum("over 10%" in entry["reason"] for entry in short["omitted"]) == 2
