import copy
import hashlib
import json
import shlex
from pathlib import Path

import pytest

import seedproof
from seedproof.cli import app
from seedproof.reports.advice import list_next_steps
from seedproof.reports.plotting import use_report_style
from seedproof.reports.schema import StudyAudit, parse_audit
from seedproof.reports.sections import headlines
from seedproof.reports.sections.checklist import build_checklist_section
from tests.auditing.samples import BASELINE, build_returns_table, generate_returns

SPLITS = {
    name: {"start": f"{year}-01-02", "end": f"{year}-12-30", "periods": 250}
    for year, name in enumerate(("train", "validation", "test"), 2018)
}
DATA_QUALITY = {
    "name": "prices",
    "assets": 2,
    "bars": 750,
    "first": "2018-01-02",
    "last": "2020-12-30",
    "frequency": "daily",
    "periods_per_year": 252,
    "fields": [],
    "coverage": [],
    "notes": [],
    "findings": [
        {"check": name, "title": name, "count": 0, "examples": [], "text": ""}
        for name in ("gaps", "survivors")
    ],
}
EFFICIENCY = {
    "start": 0,
    "best": 1,
    "improved": [True],
    "improves": True,
    "still_rising": False,
    "runs": [1],
    "estimate": 1,
    "interval": None,
    "speedup": {},
}


def get_answers(audit):
    return {
        question: answer
        for question, answer, _ in build_checklist_section(parse_audit(audit)).blocks[1].rows
    }


@pytest.fixture
def valid_audit(audit):
    content = copy.deepcopy(audit | {"data_quality": DATA_QUALITY})
    content["provenance"] |= {"windows": [copy.deepcopy(SPLITS)], "code_sha256": "cd" * 32}
    content["settings"]["configurations_tried"] = 5
    for agent in content["agents"].values():
        for run in agent["runs"]:
            run["flags"] = []
    for curve in content["learning"].values():
        curve["efficiency"] = EFFICIENCY
        curve["runs"] = [run | {"state": None} for run in curve["runs"]]
    content["learner"] = next(iter(content["learning"].values()))
    return content


def test_checklist_never_passes_a_check_that_did_not_run(valid_audit):
    not_passed = {
        question: answer for question, answer in get_answers(valid_audit).items() if answer != "yes"
    }
    assert not_passed == {"Bit-identical on a rerun?": "not checked"}


@pytest.mark.parametrize(
    ("path", "value", "question", "answer"),
    [
        (["agents", "rule", "few_seeds"], True, "Enough seeds?", "no"),
        (["agents", "rule", "runs", 0, "flags"], ["idle"], "Free of flagged runs?", "no"),
        (["learner", "runs", 0, "state"], "under-trained", "Trained well enough?", "in part"),
        (
            ["provenance", "windows", 0, "test", "start"],
            "2019-12-30",
            "Tested on later data?",
            "no",
        ),
        (["learner", "efficiency"], None, "Trained well enough?", "not checked"),
        (["provenance", "trading", "lag"], 0, "Trades after decisions?", "no"),
        (["provenance", "trading", "cost"], 0, "Costs charged?", "no"),
        (["data_quality", "findings", 0, "count"], 1, "Clean prices?", "in part"),
        (["data_quality", "findings", 1, "count"], 1, "Free of survivorship bias?", "no"),
        (["settings", "configurations_tried"], None, "All trials counted?", "in part"),
        (
            ["agents", "rule", "settings", "use"],
            "a:B",
            "User code free of look-ahead?",
            "not checked",
        ),
    ],
)
def test_checklist_changes_one_answer_per_fault(valid_audit, path, value, question, answer):
    before, parent = get_answers(valid_audit), valid_audit
    for key in path[:-1]:
        parent = parent[key]
    parent[path[-1]] = value
    assert get_answers(valid_audit).items() - before.items() == {(question, answer)}


def test_checklist_of_imported_results_has_hashes_and_a_working_command(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    build_returns_table(generate_returns(40, a=(2, 0))).drop(columns="split").to_csv(
        "input.csv", index=False
    )
    options = {"margin": 0.2, "alpha": 0.1, "risk_free": 0.03, "periods_per_year": 250}
    first = seedproof.audit("input.csv", BASELINE, out="audit", **options)
    assert list(get_answers(first).values()).count("not checked") == 4
    facts = dict(build_checklist_section(parse_audit(first)).blocks[2].items)
    assert (
        facts["SHA-256 of input.csv"] == hashlib.sha256(Path("input.csv").read_bytes()).hexdigest()
    )

    monkeypatch.chdir("audit")
    app(shlex.split(facts["Repeat the audit"])[1:], standalone_mode=False)
    second = json.loads(Path("again/audit.json").read_bytes())
    assert [key for key in first if first[key] != second[key]] == ["provenance", "read"]


def test_study_shows_each_market_with_consistent_colours(audit):
    other = audit | {"agents": dict(reversed(audit["agents"].items())), "too_short": True}
    study = StudyAudit.model_construct(
        agents=parse_audit(audit).agents,
        headlines={"us": parse_audit(audit), "coins": parse_audit(other)},
    )
    with use_report_style():
        first, second = (block.forest.figure for block in headlines.build_verdict_blocks(study))
    assert (first.name, second.title) == ("verdicts-1", "Sharpe gap to the baseline in coins")
    assert first.panels == second.panels
    assert "coins: Test on a longer date range." in headlines.merge_market_remarks(
        study, list_next_steps
    )
    remarks = headlines.merge_market_remarks(
        study, lambda headline: ["Short."] * headline.too_short + ["Both."]
    )
    assert remarks == ["Both.", "coins: Short."]
    assert "runs/coins" in headlines.build_checklists_section(study).blocks[3].text
