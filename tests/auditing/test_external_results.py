import json
import re

import pytest

from seedproof import InputError
from seedproof.auditing import AuditSettings, audit, build_audit, read_evidence, write_audit
from tests.auditing.samples import (
    BASELINE,
    SPECIAL_CHARACTER_NAMES,
    build_returns_table,
    generate_returns,
)

RETURNS = build_returns_table(
    generate_returns(80, a=(3, 0), top_5=(1, 0), rule=(1, 0)), validation=30
)


@pytest.fixture
def directory(tmp_path):
    RETURNS.to_csv(tmp_path / "returns.csv", index=False)
    manifest = {"format": 1, "market": {"name": "generated", "assets": 2, "periods_per_year": 250}}
    (tmp_path / "manifest.json").write_text(json.dumps(manifest))
    settings = AuditSettings(reps=100, risk_free=0.03, margin=0.1)
    write_audit(build_audit(read_evidence(tmp_path), settings), tmp_path)
    return tmp_path


def test_run_returns_reproduce_run_comparisons(directory):
    own = json.loads((directory / "audit.json").read_bytes())
    again = audit(directory / "returns.csv", BASELINE)
    assert (again["comparisons"], again["ranking"]) == (own["comparisons"], own["ranking"])
    RETURNS.query("split == 'test'").drop(columns="split").to_csv(
        directory / "test.csv", index=False
    )
    options = {"periods_per_year": 250, "risk_free": 0.03, "margin": 0.1}
    options["deterministic"] = ["rule"]
    assert audit(directory / "test.csv", BASELINE, **options)["comparisons"] == own["comparisons"]


def test_result_directory_and_inputs_are_not_overwritten(directory):
    with pytest.raises(InputError, match="would be overwritten"):
        audit(RETURNS, BASELINE, out=directory, reps=100)
    for _ in range(2):  # an earlier audit is replaced
        audit(RETURNS.query("agent == @BASELINE"), BASELINE, out=directory / "own", reps=100)
    with pytest.raises(InputError, match="would be overwritten"):
        audit(directory / "own/returns.csv", BASELINE, out=directory / "own", reps=100)


@pytest.mark.parametrize("name", ["audit.json", "figures/paths-1.pdf", "plots/sharpe.csv"])
def test_user_file_of_same_name_is_kept(name, tmp_path):
    (tmp_path / name).parent.mkdir(exist_ok=True)
    (tmp_path / name).write_text("{}")
    with pytest.raises(InputError, match="would be overwritten"):
        audit(RETURNS, BASELINE, out=tmp_path, reps=100)
    assert (tmp_path / name).read_text() == "{}"


def test_notebook_repr_shows_report_and_escapes_names():
    result = audit(
        build_returns_table(generate_returns(30, **{SPECIAL_CHARACTER_NAMES[0]: (2, 0)})),
        BASELINE,
        reps=100,
    )
    shown = result._repr_html_()
    assert "What was read" in shown
    assert re.findall(r"<(/?\w+)", shown) == ["iframe", "/iframe"]


def test_unknown_option_error_names_option():
    with pytest.raises(InputError, match="Did you mean 'margin'"):
        audit(RETURNS, BASELINE, margn=0.1)
