import json

import pandas as pd
import pytest
from pydantic import ValidationError

from seedproof.auditing import AuditSettings, build_audit, read_evidence, write_audit
from seedproof.errors import InputError
from tests.auditing.samples import (
    BASELINE,
    audit_returns,
    build_full_evidence,
    build_returns_table,
    generate_returns,
)

SETTINGS = AuditSettings(reps=200)


def write_result_directory(evidence, directory):
    evidence.returns.to_csv(directory / "returns.csv", index=False)
    evidence.final_returns.to_csv(directory / "returns_final.csv", index=False)
    evidence.activity.to_parquet(directory / "activity.parquet")
    evidence.curves.to_csv(directory / "curves.csv", index=False)
    (directory / "manifest.json").write_text(json.dumps(evidence.manifest))


def test_directory_gives_same_audit_as_tables(tmp_path):
    evidence = build_full_evidence(learner="NA", other="007")
    write_result_directory(evidence, tmp_path)
    audit, expected = (build_audit(e, SETTINGS) for e in (read_evidence(tmp_path), evidence))
    for entry in expected["explanations"].values():
        entry["on_factors"] = None
    assert audit == expected

    write_audit(audit, tmp_path)
    assert json.loads((tmp_path / "audit.json").read_text()) == audit
    metrics = json.loads((tmp_path / "metrics.json").read_text())
    assert metrics["sharpe"]["NA"] == round(audit["agents"]["NA"]["mean"]["sharpe"], 3)
    plots = {path.stem: path.read_text().splitlines() for path in (tmp_path / "plots").iterdir()}
    assert plots["learning"][:2] == ["agent,step,validation_sharpe", "NA,0,4.5"]
    assert (plots["growth"][0], len(plots["growth"])) == ("date,agent,growth", 1 + 4 * 300)
    assert (plots["sharpe"][0], len(plots["sharpe"])) == ("agent,seed,validation,test", 1 + 22)


def test_directory_without_learners_is_audited(tmp_path):
    evidence = build_full_evidence()
    write_result_directory(evidence, tmp_path)
    evidence.curves[:0].to_csv(tmp_path / "curves.csv", index=False)
    evidence.returns[:0].to_csv(tmp_path / "returns_final.csv", index=False)
    (tmp_path / "activity.parquet").unlink()
    audit = build_audit(read_evidence(tmp_path), SETTINGS)
    write_audit(audit, tmp_path)
    assert audit["learning"] == {}
    assert (tmp_path / "plots/learning.csv").read_text() == "agent,step,validation_sharpe\n"


def test_csv_escapes_formula_names(tmp_path):
    write_audit(
        audit_returns(build_returns_table(generate_returns(30, **{"=1+1": (1, 0)}))), tmp_path
    )
    assert list(pd.read_csv(tmp_path / "plots/sharpe.csv")["agent"]) == ["'=1+1", BASELINE]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("manifest.json", None, "No such file"),
        ("manifest.json", "{", "line 1"),
        ("manifest.json", '{"format": 2}', "format 2"),
        ("manifest.json", '{"format": 1}', "'market' is missing"),
        ("returns.csv", "", "Empty CSV"),
        ("returns.csv", "date,agent,seed,return\n2020-01-02,a,inf,0\n", "infinity"),
        ("activity.parquet", "cut short", "Parquet"),
        ("curves.csv", "agent,seed\n", "no column named step"),
    ],
)
def test_corrupt_file_error_names_file(tmp_path, name, content, message):
    write_result_directory(build_full_evidence(), tmp_path)
    (tmp_path / name).unlink()
    if content is not None:
        (tmp_path / name).write_text(content)
    with pytest.raises(InputError, match=f"{name}: .*{message}"):
        read_evidence(tmp_path)


def test_regime_rejects_reversed_dates():
    with pytest.raises(ValidationError, match="before its start"):
        AuditSettings(regimes={"crash": {"start": "2020-03-01", "end": "2020-02-01"}})
