"""Audits, reports and reproduced claims under an unstated rate and omitted dividends."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from seedproof import InputError
from seedproof.auditing import AuditSettings, Evidence, build_aggregate, build_audit
from seedproof.auditing.build import build_run_audit
from seedproof.auditing.settings import read_stored_settings
from seedproof.papers.reproduction import build_reproduction_record
from seedproof.reports import format_summary_lines, verdict_lines
from seedproof.reports.claim_wording import explain_verdict
from seedproof.reports.document import render_report_files
from seedproof.reports.schema import parse_audit
from seedproof.reports.sections.checklist import format_audit_command

DATES = pd.bdate_range("2015-01-01", periods=800)
RANDOM = np.random.default_rng(8)
MARKET = RANDOM.normal(0.0005, 0.01, len(DATES))
NOISE = RANDOM.normal(0, 0.0003, (10, len(DATES)))
WITH_BILLS = 0.5 * MARKET + 0.5 * 0.04 / 252 + NOISE
FUND = MARKET + 0.02 / 252 + NOISE
TRADING = {"cost": 0.0, "lag": 1, "cash": True}


def build_evidence(agent, cash=None):
    """With `cash`, the agent's weight in it, the runs are those of seedproof's ledger."""
    runs = [("market", None, MARKET), *(("agent", seed, row) for seed, row in enumerate(agent))]
    returns = pd.concat(
        pd.DataFrame({"date": DATES, "agent": name, "seed": seed, "split": "test", "return": row})
        for name, seed, row in runs
    ).astype({"seed": "Int64"})
    if cash is None:
        return Evidence(returns, 252)
    activity = returns.assign(cash=cash * (returns["agent"] == "agent"))
    return Evidence(returns, 252, activity=activity, manifest={"trading": TRADING})


def build_settings(**options):
    return AuditSettings(baseline="market", reps=100, **options)


def run_audit(evidence, **options):
    return build_audit(evidence, build_settings(**options))


def test_report_names_unstated_rate_and_option():
    audit = run_audit(build_evidence(WITH_BILLS))
    assert audit["comparisons"][0]["verdict"] == "inconclusive"
    assert audit["risk_free"] == {"dated": False, "stated": False, "annual": 0}
    assert "no rate is stated" in verdict_lines(audit)[0]
    assert "audit.risk_free" in verdict_lines(audit)[0]
    assert "--risk-free" in format_summary_lines(audit | {"read": []})[1]
    assert "risk-free" not in format_audit_command(parse_audit(audit))
    files = render_report_files(audit)
    assert "depends on the unstated risk-free rate" in files["report.html"]
    assert "figures use zero" in " ".join(files["methods.tex"].split())


def test_stated_zero_rate_is_used():
    audit = run_audit(build_evidence(WITH_BILLS), risk_free=0)
    assert audit["comparisons"][0]["verdict"] == "better"
    assert "--risk-free=0.0" in format_audit_command(parse_audit(audit))


def test_ledger_cash_is_credited_with_tested_rate():
    half = 0.5 * (MARKET + 0.03 / 252) + NOISE
    assert run_audit(build_evidence(half))["comparisons"][0]["verdict"] == "inconclusive"
    assert run_audit(build_evidence(half, cash=0.5))["comparisons"][0]["verdict"] == "better"


@pytest.mark.parametrize("baseline", ["market", "agent"])
def test_stated_rate_is_paid_on_ledger_cash(baseline):
    evidence = build_evidence(0.5 * MARKET + NOISE / 10, cash=0.5)
    original = evidence.returns.copy()
    settings = AuditSettings(baseline=baseline, reps=100, risk_free=0.04)
    (comparison,) = build_audit(evidence, settings)["comparisons"]
    assert comparison["estimate"] == pytest.approx(0, abs=0.01)
    assert comparison["verdict"] == "inconclusive"
    pd.testing.assert_frame_equal(evidence.returns, original)


def test_stated_rate_replaces_demo_rate_on_ledger_cash():
    bills = pd.Series(np.linspace(0, 0.0002, len(DATES)), DATES)
    evidence = replace(
        build_evidence(0.5 * (MARKET + bills.to_numpy()) + NOISE / 10, cash=0.5),
        risk_free=bills,
        manifest={"trading": TRADING, "market": {"demo_risk_free": True}},
    )
    (comparison,) = run_audit(evidence, risk_free=0.04)["comparisons"]
    assert comparison["estimate"] == pytest.approx(0, abs=0.01)


def test_stated_rate_leaves_all_cash_run_idle():
    audit = run_audit(build_evidence(0 * NOISE, cash=1.0), risk_free=0.04)
    assert audit["agents"]["agent"]["mean"]["cagr"] == pytest.approx(0.04)
    assert audit["agents"]["agent"]["runs"][0]["flags"] == ["idle"]
    assert audit["agents"]["agent"]["score"] == 0


def test_fund_never_beats_its_price_index():
    audit = run_audit(build_evidence(FUND), price_indices="market")
    for family in ("comparisons", "mean_return_comparisons"):
        assert audit[family][0]["verdict"] == "inconclusive"
        assert audit[family][0]["depends_on"] == ["dividends"]
    assert not audit["diebold_mariano"]["agents"]
    assert not audit["selection"]["superiority"]
    assert not audit["selection"]["deflated"]
    assert not audit["explanations"]["agent"]["on_baseline"]
    assert "--price-index=market" in format_audit_command(parse_audit(audit))
    assert "market is a price index" in render_report_files(audit)["report.html"]


def test_unknown_price_index_is_rejected():
    with pytest.raises(InputError, match="price_indices: 'markte'"):
        run_audit(build_evidence(FUND), price_indices="markte")


@pytest.mark.parametrize(
    ("agent", "metric", "options", "cause"),
    [
        (WITH_BILLS, "sharpe", {}, "risk-free rate"),
        (WITH_BILLS, "sortino", {}, "risk-free rate"),
        (FUND, "cagr", {"price_indices": ["market"]}, "dividends"),
    ],
)
def test_claim_must_hold_over_range(agent, metric, options, cause):
    check = {"kind": "beats", "method": "A", "against": "M", "metric": metric}
    paper = {
        "title": "Invented",
        "tables": {"T": {"methods": {"A": {"sharpe": "1.5"}, "M": {"sharpe": "1.0"}}}},
        "agents": {"A": "agent", "M": "market"},
        "claims": {"C": {"text": "A wins.", "rerun": [check]}},
    }

    def reproduce_claim(**options):
        evidence, settings = build_evidence(agent), build_settings(**options)
        audits = {"run": build_run_audit(evidence, settings)}
        return build_reproduction_record(paper, {"run": evidence}, audits, settings).claims["C"]

    assert reproduce_claim(risk_free=0).verdict == "supported"
    claim = reproduce_claim(**options)
    assert claim.verdict == "undecided"
    assert cause in " ".join(explain_verdict(claim, 0.05))


def test_aggregate_has_no_win_that_depends_on_rate():
    audit = run_audit(build_evidence(WITH_BILLS))
    aggregate = build_aggregate({"east": audit, "west": audit}, build_settings())
    assert aggregate["agents"]["agent"]["iqm"]["interval"][0] > 0
    assert "no overall verdict" in verdict_lines(aggregate)[0]
    assert "audit.risk_free" in format_summary_lines(aggregate)[-1]
    files = render_report_files(aggregate)
    for name in ("report.html", "report.md", "report.tex", "methods.tex"):
        text = " ".join(files[name].split())
        assert "seeds alone" in text
        assert "beats market" not in text


@pytest.mark.parametrize(
    ("stored", "expected"),
    [
        ({"risk_free": 0.0}, None),
        ({"risk_free": 0.02}, 0.02),
        ({"risk_free": 0.0, "price_indices": []}, 0.0),
    ],
)
def test_zero_rate_of_first_release_is_unstated(stored, expected):
    assert read_stored_settings({"settings": stored})["risk_free"] == expected
