import json
import shutil
import subprocess

import numpy as np
import pytest
from scipy.stats import trim_mean

from seedproof import InputError
from seedproof.auditing import AuditSettings, build_aggregate, write_aggregate_audit
from seedproof.reports import verdict_lines, write_report
from tests.auditing.samples import BASELINE, audit_returns, build_returns_table, generate_returns

SETTINGS = AuditSettings(reps=200)
SPECIAL_NAME = "a b#%&_~{é}"


@pytest.fixture(scope="module")
def audits():
    return {
        "us": audit_returns(
            build_returns_table(generate_returns(100, good=(10, 0.002), rule=(1, 0), rare=(3, 0)))
        ),
        SPECIAL_NAME: audit_returns(
            build_returns_table(generate_returns(100, seed=1, good=(10, -0.002), rule=(1, 0)))
        ),
    }


@pytest.fixture(scope="module")
def aggregate(audits):
    return build_aggregate(audits, SETTINGS)


def test_scores_are_sharpe_ratios_minus_baseline(audits, aggregate):
    gaps = np.array([audit["rliable"]["agents"]["good"]["scores"] for audit in audits.values()])
    good = aggregate["agents"]["good"]
    assert good["iqm"]["estimate"] == pytest.approx(trim_mean(gaps, 0.25, axis=None))
    assert good["optimality_gap"]["estimate"] == pytest.approx(np.maximum(-gaps, 0).mean())
    assert good["improvement"]["estimate"] == 0.5
    assert good["profile"][0]["estimate"] == 1


def test_deterministic_agent_has_estimates_without_intervals(audits, aggregate):
    gaps = [audit["comparisons"][1]["estimate"] for audit in audits.values()]
    rule = aggregate["agents"]["rule"]
    assert rule["mean"]["estimate"] == pytest.approx(np.mean(gaps))
    assert rule["mean"]["interval"] is rule["improvement"]["interval"] is None


def test_summary_counts_verdicts_and_missing_tasks(aggregate):
    good, _, rare, baseline = verdict_lines(aggregate)
    assert "gets no overall verdict: it is better on 1 task and worse on 1 task." in good
    assert good.endswith("the interval covers seeds alone.")
    assert "beats" not in good
    assert "on only 1 of 2 tasks" in rare
    assert baseline == f"{BASELINE} is the baseline."


def test_tasks_must_share_baseline(audits):
    with pytest.raises(InputError, match="us: its baseline is 'equal_weight', not 'rule'"):
        build_aggregate(audits, AuditSettings(baseline="rule"))


def test_report_links_to_each_task(aggregate, tmp_path):
    write_aggregate_audit(aggregate, tmp_path)
    write_report(aggregate, tmp_path)
    assert json.loads((tmp_path / "audit.json").read_bytes()) == aggregate
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert 'href="markets/us/report.html"' in page
    assert 'href="markets/a%20b%23%25%26_~%7B%C3%A9%7D/report.html"' in page
    assert b"/Type3" not in (tmp_path / "figures" / "iqm-1.pdf").read_bytes()
    if shutil.which("pdflatex"):
        command = ["pdflatex", "-interaction=nonstopmode", "-halt-on-error", "report.tex"]
        subprocess.run(command, cwd=tmp_path, check=True, capture_output=True)
