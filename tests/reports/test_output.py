"""Writing of report files over earlier output and user files, and with user templates."""

import json
import os

import pytest

from seedproof import InputError
from seedproof.cli import app
from seedproof.reports import write_report
from seedproof.reports.blocks import Document, Figure, Panel, Paragraph, Section, Table
from seedproof.reports.output import write_document
from seedproof.reports.schema import parse_audit
from seedproof.storage.checksums import REPORT_FILES
from seedproof.storage.transactions import open_output_transaction
from tests.auditing.samples import audit_returns, build_returns_table, generate_returns
from tests.reports.samples import requires_latex


def make_document(*titles, figures=()):
    tables = [Table(title, "", ["Agent", "Sharpe"], [["a", "1.00"]]) for title in titles]
    figure_blocks = [Figure(name, name, "", [Panel(b"", name.encode())]) for name in figures]
    return Document(Section("a < b", [Paragraph("Text."), *tables, *figure_blocks]), [], "Scope.")


def list_file_names(directory):
    return sorted(path.name for path in directory.glob("[!.]*/*"))


@pytest.fixture
def write_template(tmp_path):
    def write_file(name, text):
        (tmp_path / "custom").mkdir(exist_ok=True)
        (tmp_path / "custom" / name).write_text(text)
        return tmp_path / "custom"

    return write_file


def test_transaction_removes_only_unmodified_report_files(tmp_path):
    def publish(report):
        with open_output_transaction(tmp_path, "report") as staging_directory:
            write_document(report, staging_directory, pdf=False)

    publish(make_document("A", "B", "C", figures="xy"))
    (tmp_path / "tables/b.tex").write_text("edited")
    (tmp_path / "figures/copy-1.pdf").write_bytes((tmp_path / "figures/x-1.pdf").read_bytes())
    publish(make_document("C", "C", figures="y"))
    assert list_file_names(tmp_path) == ["b.tex", "c-2.tex", "c.tex", "copy-1.pdf", "y-1.pdf"]


def test_write_document_creates_every_stage_output_without_figures_or_pdflatex(
    tmp_path, monkeypatch, capsys
):
    monkeypatch.setenv("PATH", os.devnull)
    write_document(make_document(), tmp_path)
    assert {path.name for path in tmp_path.iterdir()} == set(REPORT_FILES)
    assert capsys.readouterr().err == ""


@requires_latex
def test_write_document_removes_a_stale_pdf_and_keeps_a_user_pdf(tmp_path, capsys):
    pdf = tmp_path / "report.pdf"
    write_document(make_document("A"), tmp_path)
    assert pdf.read_bytes().startswith(b"%PDF")
    write_document(make_document("B"), tmp_path, pdf=False)
    assert not pdf.exists()
    pdf.write_text("custom")
    write_document(make_document("B"), tmp_path)
    assert pdf.read_text() == "custom"
    assert "not replaced" in capsys.readouterr().err


@requires_latex
def test_pdflatex_runs_without_shell_escape_and_its_failure_prints_a_note(
    tmp_path, write_template, capsys
):
    output_directory = tmp_path / "out"
    page = '<% extends "seedproof/report.tex" %><% block footer %>{}<% endblock %>'
    template_directory = write_template(
        "report.tex", page.replace("{}", r"\ifnum\pdfshellescape>0 \undefined\fi")
    )
    write_document(make_document(), output_directory, templates=template_directory)
    assert (output_directory / "report.pdf").exists()

    write_template("report.tex", page.replace("{}", r"\undefined"))
    write_document(make_document(), output_directory, templates=template_directory)
    assert "not written: pdflatex failed. Undefined control sequence" in capsys.readouterr().err
    assert (output_directory / "report.html").exists()
    assert not (output_directory / "report.pdf").exists()


def test_template_error_names_the_line_and_writes_nothing(tmp_path, write_template):
    for text in ("\n{{ nothing }}", "\n{% if %}", "\n{{ 1 / 0 }}"):
        with pytest.raises(InputError, match=r"custom.report\.md, line 2: "):
            write_document(
                make_document(), tmp_path / "out", templates=write_template("report.md", text)
            )
    with pytest.raises(InputError, match=r"contains no template.*report\.html"):
        write_document(make_document(), tmp_path / "out", templates=tmp_path)
    assert not (tmp_path / "out").exists()


def test_report_command_renders_user_templates(tmp_path, write_template, monkeypatch):
    def run_report(output_directory):
        app(
            ["report", ".", "--templates", "custom", "--out", output_directory],
            standalone_mode=False,
        )

    monkeypatch.chdir(tmp_path)
    audit = audit_returns(build_returns_table(generate_returns(1, **{"<i>": (1, 0)})))
    (tmp_path / "audit.json").write_text(json.dumps(audit))
    brand = "{% block brand %}Committee on {{ audit.agents|first }}{% endblock %}"
    write_template("report.html", '{% extends "seedproof/report.html" %}' + brand)
    write_template("report.css", "h1 { color: teal; }")
    run_report("out")
    run_report("out")
    page = (tmp_path / "out/report.html").read_text("utf-8")
    assert "Committee on &lt;i&gt;" in page
    assert "color: teal" in page
    assert "Returns and risk" in page

    with pytest.raises(InputError, match="would be overwritten"):
        run_report("custom")


def test_templates_receive_a_typed_audit_as_a_dictionary(tmp_path, write_template):
    audit = audit_returns(build_returns_table(generate_returns(1, a=(1, 0))))
    templates = write_template("report.md", "{{ audit|tojson }}")
    write_report(parse_audit(audit), tmp_path, templates=templates, pdf=False)
    assert json.loads((tmp_path / "report.md").read_bytes()) == audit
