"""The typed models of audit.json."""

import json
import tarfile
from importlib.resources import files
from pathlib import Path

import numpy as np
import pytest

from seedproof import stats
from seedproof.errors import InputError
from seedproof.reports.schema import AggregateAudit, RunAudit, StudyAudit, parse_audit
from seedproof.reports.schema.learning import EfficiencyRecord, ScoreCurveRecord
from seedproof.reports.schema.parsing import build_json_schema

ARCHIVE = Path(__file__).parents[1] / "compatibility" / "format-1.tar.xz"


@pytest.fixture(scope="module")
def stored_audits():
    """The bytes of each audit.json of version 0.1.0, by directory."""
    with tarfile.open(ARCHIVE) as archive:
        return {
            Path(member.name).parent.as_posix(): archive.extractfile(member).read()
            for member in archive
            if Path(member.name).name == "audit.json"
        }


@pytest.mark.parametrize(
    ("directory", "model"),
    [("run", RunAudit), ("audit", RunAudit), ("markets", AggregateAudit), ("study", StudyAudit)],
)
def test_stored_audit_round_trips(stored_audits, directory, model):
    content = json.loads(stored_audits[directory])
    audit = parse_audit(content)
    assert type(audit) is model
    assert audit.statistics_version == 1
    # Comparing text also distinguishes 1 from 1.0.
    assert json.dumps(audit.to_dict(), sort_keys=True) == json.dumps(content, sort_keys=True)


def test_unknown_keys_are_kept(stored_audits):
    content = json.loads(stored_audits["run"])
    content["added"] = content["window"]["added"] = {"count": 3}
    assert parse_audit(content).to_dict() == content


def test_invalid_value_error_names_key_and_value(stored_audits):
    content = json.loads(stored_audits["run"])
    content["comparisons"][0]["p_value"] = "small"
    with pytest.raises(InputError, match=r"'comparisons\.0\.p_value'.*'small'.*valid number"):
        parse_audit(content)


@pytest.mark.parametrize(
    ("directory", "key"), [("run", "window"), ("markets", "tasks"), ("study", "variants")]
)
def test_missing_key_error_names_key(stored_audits, directory, key):
    content = json.loads(stored_audits[directory])
    del content[key]
    with pytest.raises(InputError, match=f"key '{key}' is missing"):
        parse_audit(content)


def test_non_object_is_rejected():
    with pytest.raises(InputError, match=r"expected a JSON object, got \[1\]"):
        parse_audit([1])


def test_dataclasses_and_integer_arrays_are_converted():
    estimate = stats.Estimate(np.float32(0.5), (0.25, 0.75), "t", None)
    curve = ScoreCurveRecord.model_validate({"steps": np.array([64]), "iqm": (estimate,)})
    assert json.dumps(curve.to_dict()["steps"]) == "[64]"
    assert curve.to_dict()["iqm"] == [
        {"estimate": 0.5, "interval": [0.25, 0.75], "method": "t", "bootstrap_interval": None}
    ]


def test_non_finite_values_become_none():
    record = EfficiencyRecord(
        start=0.0,
        best=1.0,
        improved=np.array([True, False]),
        improves=np.True_,
        still_rising=False,
        runs=np.array([8.0, np.inf]),
        estimate=np.nan,
        interval=(8.0, np.inf),
        speedup={},
    )
    assert (record.runs, record.estimate, record.interval) == ([8.0, None], None, (8.0, None))


def test_shipped_json_schema_is_current():
    text = files("seedproof.reports.schema").joinpath("audit.schema.json").read_text("utf-8")
    assert json.loads(text) == build_json_schema(), "run: python -m seedproof.reports.schema"
