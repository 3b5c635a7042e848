"""Verdicts on generated runs with known effects."""

import json
import re

import numpy as np
import pandas as pd
import pytest

from seedproof import stats
from seedproof.auditing import AuditSettings, Evidence
from seedproof.errors import InputError
from seedproof.papers.reproduction import build_reproduction_record, validate_claims_file
from seedproof.reports.blocks import Table, Verdicts
from seedproof.reports.schema import RunAudit, StudyAudit
from seedproof.reports.schema.agents import AgentRecord
from seedproof.reports.schema.context import AuditSettingsRecord
from seedproof.reports.schema.tuning import ControlRecord, ControlResultRecord
from seedproof.reports.sections.reproduced import build_reproduction_section

DATES = pd.bdate_range("2018-01-01", "2021-12-31")
TEST = DATES >= "2020"
RNG = np.random.default_rng(0)
MARKET = RNG.normal(0.002, 0.01, len(DATES))
DRIFTS = np.linspace(-0.0004, 0.0004, 12)


def generate_returns(edge=0.0, noise=0.001, exposure=1.0, seeds=10):
    return exposure * MARKET + edge + RNG.normal(0, noise, (seeds, len(DATES)))


RUNS = {
    "headline": {
        "good": generate_returns(0.001),
        "twin": generate_returns(),
        "wild": generate_returns(noise=0.01),
        "calm": generate_returns(exposure=0.4, noise=0.0003),
        "fading": generate_returns(np.where(DATES.year == 2020, 0.002, -0.002)),
        "alone": generate_returns(0.001, seeds=1),
    },
    "other": {"good": generate_returns(0.001), "bad": generate_returns(-0.001)},
    "alike": {f"a{n}": generate_returns() for n in range(4)},
    "sweep": {
        f"k{n}": generate_returns(np.where(TEST, d, -d), 0.002, seeds=2)
        for n, d in enumerate(DRIFTS)
    },
}
LEARNERS = [f"{run}/{name}" for run, agents in RUNS.items() for name in agents]


def build_evidence(agents):
    returns = pd.concat(
        pd.DataFrame({"date": DATES, "split": np.where(TEST, "test", "validation")}).assign(
            agent=name, seed=None if name == "equal_weight" else seed, **{"return": row}
        )
        for name, rows in (agents | {"equal_weight": MARKET[None]}).items()
        for seed, row in enumerate(rows)
    )
    costs = np.where(returns["agent"] == "good", 0.7e-4, 1e-4) * RNG.uniform(0, 2, len(returns))
    return Evidence(returns, 252, activity=returns.assign(cost=costs))


EVIDENCE = {run: build_evidence(agents) for run, agents in RUNS.items()}
AUDITS = {
    run: RunAudit.model_construct(
        settings=AuditSettingsRecord.model_construct(baseline="equal_weight", risk_free=0.0),
        agents={name: AgentRecord.model_construct(kind="learner") for name in agents}
        | {"equal_weight": AgentRecord.model_construct(kind="rule")},
        steps={"good": [9, 10, 11, 10], "twin": [29, 31, 30, 30]},
        loss={"0.2": {"estimate": 0.2, "interval": [0.15, 0.25]}},
    )
    for run, agents in RUNS.items()
}
PAPER = {
    "title": "Invented",
    "tables": {"T": {"methods": {"Ours": {"sharpe": "1.5"}, "Rule": {"sharpe": "1.0"}}}},
    "agents": {"Ours": "good", "Rule": "equal_weight"},
}


def reproduce_paper(failed=(), **paper):
    results = {a: ControlResultRecord.model_construct(passed=a not in failed) for a in LEARNERS}
    study = StudyAudit.model_construct(control=ControlRecord.model_construct(agents=results))
    return build_reproduction_record(PAPER | paper, EVIDENCE, AUDITS, AuditSettings(), study)


def build_comparison_check(kind, method, against="Rule", **options):
    return {"kind": kind, "method": method, "against": against, **options}


def build_figure_check(value, **options):
    return {"kind": "figure", "figure": "loss.0.2", "value": value, **options}


SWEEP = [f"sweep/k{n}" for n in range(len(DRIFTS))]
CASES = {
    "supported": [
        build_comparison_check("beats", "Ours"),
        build_comparison_check("beats", "Ours", "other/bad"),
        build_comparison_check("beats", "fading", window=[2020, 2020]),
        build_comparison_check("beats", "calm", metric="max_drawdown"),
        build_comparison_check("beats", "calm", metric="volatility"),
        build_comparison_check("matches", "twin", margin=0.3),
        build_comparison_check("gain", "Ours", value="40%"),
        build_comparison_check("gain", "other/bad", "Ours", value="-50%"),
        build_comparison_check("gain", "Ours", "twin", metric="cost", value="30%"),
        build_comparison_check("gain_at_least", "Ours", value="10%"),
        build_comparison_check(
            "ratio", "Ours", "twin", metric="steps.{agent}", lower_is_better=True, value="3.0x"
        ),
        build_comparison_check("steadier", "twin", "wild"),
        {"kind": "seeds_dominate", "among": [f"alike/a{n}" for n in range(4)]},
        {"kind": "inversion", "among": SWEEP},
        build_figure_check("21%"),
        build_figure_check("30%", lower_is_better=True),
    ],
    "contradicted": [
        build_comparison_check("beats", "other/bad"),
        build_comparison_check("beats", "Ours", ["Rule", "other/good"], lower_is_better=True),
        build_comparison_check("beats", "fading", window=[2021, 2021]),
        build_comparison_check("matches", "other/bad", margin=0.3),
        build_comparison_check("gain_at_least", "twin", value="30%"),
        build_comparison_check("gain", "Ours", "twin", metric="cost", value="50%"),
        build_comparison_check(
            "ratio", "Ours", "twin", metric="steps.{agent}", lower_is_better=True, value="5.0x"
        ),
        build_comparison_check("steadier", "wild", "twin"),
        {"kind": "seeds_dominate", "among": ["good", "other/bad"]},
        {"kind": "inversion", "among": SWEEP[::-1]},
        build_figure_check("37%"),
        build_figure_check("8.7%", lower_is_better=True),
    ],
    "undecided": [
        build_comparison_check("beats", "twin"),
        build_comparison_check("beats", "Ours", ["Rule", "other/good"]),
        build_comparison_check("beats", "Ours", ["Rule", "absent"]),
        build_comparison_check("beats", "alone"),
        build_comparison_check("beats", "Ours", window=[2018, 2019]),
        build_comparison_check("beats", "Ours", window=["2020-01-01", "2020-01-10"]),
        build_comparison_check("beats", "absent/good"),
        build_comparison_check("matches", "twin"),
        {"kind": "inversion", "among": ["other/bad", "twin", "good"]},
        build_figure_check("20%", figure="study.absent"),
    ],
}


@pytest.fixture(scope="module")
def record():
    claims = {
        f"{verdict} {index}": {"text": "It is so.", "rerun": check}
        for verdict, checks in CASES.items()
        for index, check in enumerate(checks)
    }
    return reproduce_paper(claims=claims)


def test_each_claim_kind_gets_expected_verdict(record):
    actual = {key: claim.verdict for key, claim in record.claims.items()}
    assert actual == {key: key.split()[0] for key in actual}
    json.dumps(record.to_dict(), allow_nan=False)


def test_holm_correction_covers_tested_claims(record):
    tested = [claim for claim in record.claims.values() if claim.tested]
    assert len(record.claims) - len(tested) == 5
    expected = stats.holm([claim.p_value for claim in tested])
    assert [claim.p_adjusted for claim in tested] == pytest.approx(expected)


def test_report_lists_every_part_and_skip_reason(record):
    blocks = build_reproduction_section(record).blocks
    table = next(block for block in blocks if isinstance(block, Table))
    assert len(table.rows) == sum(len(claim.parts) for claim in record.claims.values())
    text = "\n".join(row[3] for row in table.rows)
    for reason in (
        "no run called absent",
        "one distinct run",
        "has no date from 2018",
        "20 periods",
    ):
        assert reason in text


def test_learner_that_fails_control_neither_contradicts_nor_supports():
    actual = reproduce_paper(
        ["other/bad", "headline/good"],
        claims={
            "refuted": {"text": "A.", "rerun": build_comparison_check("beats", "other/bad")},
            "flattered": {
                "text": "B.",
                "rerun": build_comparison_check("beats", "other/good", "other/bad"),
            },
            "outrun": {"text": "C.", "rerun": build_comparison_check("beats", "Rule", "other/bad")},
            "earned": {"text": "D.", "rerun": build_comparison_check("beats", "Ours")},
        },
    )
    [rows] = [b.rows for b in build_reproduction_section(actual).blocks if isinstance(b, Verdicts)]
    assert [verdict for _, verdict, _ in rows] == ["undecided"] * 3 + ["supported"]
    assert re.search("go against it.*other/bad: failed", rows[0][2])


def test_learner_without_control_is_not_contradicted():
    paper = PAPER | {
        "claims": {"c": {"text": "A.", "rerun": build_comparison_check("beats", "other/bad")}}
    }
    actual = build_reproduction_record(paper, EVIDENCE, AUDITS, AuditSettings()).claims["c"]
    assert (actual.verdict, actual.parts[0].unproven) == (
        "undecided",
        {"other/bad": "not run"},
    )


def test_claims_and_tables_follow_rerun_scopes():
    scopes = [
        {"run": "other", "method": "Ours", "also": {"Bad": "bad", "Gone": "absent"}},
        {"marks": "quarter"},
        {"agents": {"Ours": "other/bad"}, "judges": False},
    ]
    table = PAPER["tables"]["T"] | {"window": [2021, 2021], "rerun": scopes}
    actual = reproduce_paper(
        tables={"T": table}, claims={"c": {"text": "A.", "kind": "beats", "method": "Ours"}}
    )
    [part] = actual.claims["c"].parts
    assert part.printed == ["1.5", "1.0"]
    assert part.agents == ["other/good", "other/equal_weight"]

    daily, quarterly, _ = actual.tables
    in_2021 = DATES.year == 2021
    good, bad = (RUNS["other"][name][:, in_2021] for name in ("good", "bad"))
    cell = daily.rows["Ours"].ours["sharpe"]
    assert cell.estimate == pytest.approx(stats.sharpe(good, periods_per_year=252).mean())
    expected = stats.compare(good, bad, periods_per_year=252)
    assert daily.comparisons["Bad"].interval == pytest.approx(expected.interval)
    statistic = stats.diebold_mariano(good.mean(0) - bad.mean(0)).statistic
    assert daily.comparisons["Bad"].diebold_mariano.statistic == pytest.approx(statistic)
    assert "no agent called absent" in daily.rows["Gone"].missing

    quarters = [np.prod(1 + MARKET[in_2021 & (DATES.quarter == q)]) - 1 for q in (1, 2, 3, 4)]
    sharpe = 2 * np.mean(quarters) / np.std(quarters, ddof=1)
    assert quarterly.rows["Rule"].ours["sharpe"].estimate == pytest.approx(sharpe)
    assert not quarterly.comparisons
    assert sum(isinstance(b, Table) for b in build_reproduction_section(actual).blocks) == 5


@pytest.mark.parametrize(
    ("check", "message"),
    [
        (build_comparison_check("beets", "Ours"), "claims.c.rerun: .*Did you mean 'beats'"),
        (build_comparison_check("gain", "Ours"), "needs `value`"),
        (build_comparison_check("gain", "Ours", value="0.3"), "% sign"),
        (build_comparison_check("beats", "Ours", metric="sharp"), "Did you mean 'sharpe'"),
        ({"kind": "beats", "method": "Ours"}, "needs `against`"),
        ({"kind": "inversion", "among": ["a", "a"]}, "each once"),
        (build_comparison_check("beats", "Ours", margn=1), "claims.c.rerun"),
    ],
)
def test_invalid_check_is_rejected_by_validation(check, message):
    with pytest.raises(InputError, match=message):
        validate_claims_file(PAPER | {"claims": {"c": {"text": "A.", "rerun": check}}})
