"""Parsing of the claims file, and the written report."""

import json
import shutil
import subprocess

import pytest

import seedproof
from seedproof import InputError
from seedproof.papers.claims import claims, write_template
from seedproof.papers.claims.printed import PrintedCell, PrintedNumber


@pytest.fixture
def claims_file(tmp_path):
    write_template(tmp_path / "paper.yaml")
    return tmp_path / "paper.yaml"


def replace_text(claims_file, old, new):
    text = claims_file.read_text(encoding="utf-8")
    assert old in text
    claims_file.write_text(text.replace(old, new), encoding="utf-8")


@pytest.mark.parametrize(
    ("text", "value", "rounding"),
    [
        ("1.10", 1.1, 0.005),
        ("\N{MINUS SIGN}23.0 %", -0.23, 0.0005),
        ("12.3k", 12_300, 50),
        ("3.2\N{MULTIPLICATION SIGN}", 3.2, 0.05),
        (".5", 0.5, 0.05),
        ("1,234.5%", 12.345, 0.0005),
    ],
)
def test_printed_number_keeps_precision(text, value, rounding):
    number = PrintedNumber.parse(text)
    assert (number.value, number.rounding_error) == pytest.approx((value, rounding))


def test_percent_sign_applies_to_mean_and_spread():
    for text in ("+134.3% ± 22.3", "134.3+-22.3%"):
        cell = PrintedCell.parse(text)
        assert (cell.centre.value, cell.spread.value) == pytest.approx((1.343, 0.223))


def test_template_has_no_problems_and_result_equals_written_json(claims_file, tmp_path):
    review = seedproof.claims(claims_file, tmp_path / "out")
    assert review["raised"] == 0
    assert json.loads((tmp_path / "out/claims.json").read_bytes()) == review


def test_yaml_preserves_trailing_zeros(claims_file):
    (index,) = (f for f in claims(claims_file)["figures"] if f["printed"] == "0.80")
    assert index["interval"] == pytest.approx([0.795, 0.805])


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("sharpe: 0.80", "sharp: 0.80", "Index.sharp'. Did you mean 'sharpe'"),
        ("sharpe: 0.80", "sharpe: 0,80", "Index.sharpe is '0,80'.*decimal point"),
        ("sharpe: 0.80", "sharpe: .nan", "Index.sharpe"),
        ("85.0%", "85.0", "Index: write every total_return with a % sign"),
        ("seeds: 3", "seeds: 2", "runs.sharpe lists 3"),
        ("method: Agent", "method: agent", "beats-index.method: there is no 'agent'"),
        ("kind: beats", "kind: beat", "Did you mean 'beats'"),
        ("    value: 37.5%", "", "needs `value`"),
        ("window: [2019, 2023]", "window: [2023, 2019]", "ends before it starts"),
        ("title: An", "title: [An", "not valid YAML at line"),
    ],
)
def test_invalid_claims_file_error_names_key(claims_file, old, new, message):
    replace_text(claims_file, old, new)
    with pytest.raises(InputError, match=f"paper.yaml: .*{message}"):
        claims(claims_file)


def test_input_named_like_output_is_preserved(tmp_path):
    text = json.dumps({"title": "mine", "tables": {"T": {"methods": {"A": {"sharpe": "1"}}}}})
    (tmp_path / "claims.json").write_text(text)
    with pytest.raises(InputError, match="would be overwritten"):
        claims(tmp_path / "claims.json", tmp_path)
    assert (tmp_path / "claims.json").read_text() == text


def test_user_files_are_not_overwritten(claims_file, tmp_path):
    claims_file.write_text("title: mine\ntables: {T: {methods: {A: {sharpe: 1}}}}")
    (tmp_path / "report.tex").write_text("mine")
    with pytest.raises(InputError, match="exists already"):
        write_template(claims_file)
    with pytest.raises(InputError, match="would be overwritten"):
        claims(claims_file, tmp_path)
    assert "mine" in claims_file.read_text() and (tmp_path / "report.tex").read_text() == "mine"
    assert claims(claims_file, tmp_path / "own") == claims(claims_file, tmp_path / "own")


def test_names_are_escaped_and_latex_compiles(claims_file, tmp_path):
    replace_text(claims_file, "Agent", r"A<i>_1 & \x $")
    claims(claims_file, tmp_path / "out")
    html = (tmp_path / "out/report.html").read_text(encoding="utf-8")
    assert "<i>" not in html and "A&lt;i&gt;_1" in html and "Questions for the authors" in html
    assert "U+" not in (tmp_path / "out/report.tex").read_text()
    if not shutil.which("pdflatex"):
        pytest.skip("pdflatex is not installed")
    command = ["pdflatex", "-halt-on-error", "-interaction=batchmode", "report.tex"]
    assert subprocess.run(command, cwd=tmp_path / "out", capture_output=True).returncode == 0
