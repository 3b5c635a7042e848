import re
from types import SimpleNamespace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from seedproof.reports import verdict_lines
from seedproof.reports.claim_wording import format_check_subject
from seedproof.reports.escaping import escape_latex
from seedproof.reports.formatting import (
    MINUS_SIGN,
    format_estimate,
    format_list,
    format_p_value,
    format_signed,
    format_signed_percent,
)
from seedproof.reports.schema import RunAudit
from seedproof.reports.schema.reproduction import ClaimPartRecord, EffectRecord
from seedproof.reports.study_verdicts import describe_verdict_counts
from seedproof.reports.verdicts import format_headline


def make_audit(name="ppo", **changes):
    comparison = {
        "agent": name,
        "estimate": -0.04,
        "interval": [-0.31, 0.23],
        "p_adjusted": 0.08,
        "verdict": "inconclusive",
        "withheld": None,
        "provisional": False,
        "depends_on": [],
    }
    return RunAudit.model_construct(
        settings=SimpleNamespace(baseline="spy", alpha=0.05, margin=0.5),
        agents={"spy": SimpleNamespace(mean=SimpleNamespace(sharpe=0.7)), name: None},
        comparisons=[SimpleNamespace(**comparison | changes)],
    )


def test_verdict_lines_returns_one_sentence_per_agent():
    assert verdict_lines(make_audit()) == [
        "ppo cannot be told apart from spy: Sharpe gap -0.04, 95% interval -0.31 to +0.23.",
        "spy is the baseline, with a Sharpe ratio of 0.70.",
    ]


@pytest.mark.parametrize(
    ("changes", "words", "title"),
    [
        ({"verdict": "better"}, "ppo beats spy:", "ppo beats spy"),
        ({"verdict": "better", "provisional": True}, "provisional", "ppo beats spy, provisionally"),
        ({"verdict": "worse"}, "does worse than spy", "No agent is shown to beat spy"),
        ({"verdict": "equivalent"}, "is within 0.5 of spy", "No agent is shown to beat spy"),
        ({"interval": [0.01, 0.4]}, "but p = 0.080 after Holm", "No agent is shown to beat spy"),
        ({"interval": None}, "score the same", "No agent is shown to beat spy"),
        (
            {"verdict": None, "withheld": "One run."},
            "no verdict against spy (Sharpe gap -0.04): one run.",
            "There is too little evidence for a verdict",
        ),
    ],
)
def test_each_verdict_has_its_sentence_and_headline(changes, words, title):
    assert words in verdict_lines(make_audit(**changes))[0]
    assert format_headline(make_audit(**changes)) == title


def test_verdict_lines_removes_terminal_escape_sequences():
    assert verdict_lines(make_audit("a\x1b[2J\nb"))[0].isprintable()


def test_small_numbers_are_not_rounded_to_zero():
    assert [format_signed(x) for x in (0.004, -0.0004, -1e-12)] == [
        "+0.004",
        f"{MINUS_SIGN}0.0004",
        "+0.00",
    ]
    assert format_signed_percent(None) == "n/a"
    assert [format_p_value(p) for p in (1e-9, 0.0494, 0.5)] == ["< 0.001", "0.049", "0.50"]


@pytest.mark.parametrize(
    ("interval", "text"),
    [([0.5, None], "+0.50 or more"), ([None, 2], "+2.00 or less"), ([0.5, 2], "+0.50 to +2.00")],
)
def test_format_estimate_supports_one_sided_intervals(interval, text):
    assert (
        format_estimate(EffectRecord(estimate=1, interval=interval), format_signed)
        == f"+1.00 ({text})"
    )


def test_study_counts_name_decided_variants_and_untested_claims():
    rows = [
        SimpleNamespace(
            run=run,
            agent="ppo",
            against_baseline=SimpleNamespace(verdict=verdict, provisional=False, depends_on=[]),
            against_reference=None,
        )
        for run, verdict in {"main": "better", "slow": "worse", "wide": "inconclusive"}.items()
    ]
    claims = {
        "a": SimpleNamespace(verdict="undecided", tested=False),
        "b": SimpleNamespace(verdict="undecided", tested=True),
        "c": SimpleNamespace(verdict="supported", tested=True),
    }
    study = SimpleNamespace(
        headlines=["main"],
        variants=rows,
        reproduced=SimpleNamespace(claims=claims),
        configurations=SimpleNamespace(tried=3, trials=0),
    )
    variants, paper, _ = describe_verdict_counts(study)
    assert variants.endswith(": 1 inconclusive and 1 worse (slow).")
    assert paper.endswith(": 1 supported and 2 undecided, 1 of them untested.")


@pytest.mark.parametrize(("lower", "word"), [(False, "gain"), (True, "reduction")])
def test_check_subject_states_the_direction_and_names_its_scope_once(lower, word):
    part = {"kind": "gain", "metric": "turnover", "method": "A", "against": "B", "among": []}
    part |= {"lower_is_better": lower, "table": "Table 1, bull", "run": "bull", "dates": None}
    assert (
        format_check_subject(ClaimPartRecord.model_construct(**part))
        == f"A against B: annual turnover, {word} (Table 1, bull)"
    )


def test_format_list_truncates_long_lists():
    assert [format_list("abcde"[:n], max_items=2) for n in (1, 3, 5)] == [
        "a",
        "a, b and c",
        "a, b and 3 others",
    ]


@settings(derandomize=True, deadline=None, database=None)
@given(st.text() | st.text(r"\{}$&#^_~%[]input "))
def test_escape_latex_never_emits_an_injected_command(text):
    escaped = escape_latex(text)
    escape_pattern = (
        r"\\(text[a-z]+|allowbreak|ss|o)\{\}|\\[#$%&_{}]|\{[][*]\}|\\[`'^~\"rvc]\{[A-Za-z]\}"
    )
    rest = re.sub(
        escape_pattern + r"|\\mbox\{-\}|\$(-|\\pm|\\times)\$|\\texttt\{\\char34\}", "", escaped
    )
    assert escaped.isascii()
    assert not set(rest) & set(r"\{}$&#^_~%")
