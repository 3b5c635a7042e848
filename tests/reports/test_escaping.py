"""Escaping of hostile names. HTML and SVG are covered by test_document and test_browser."""

import shlex
import shutil
import subprocess

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from seedproof import InputError
from seedproof.pipeline.config.run_settings import load_market_settings
from seedproof.reports import format_summary_lines
from seedproof.reports.blocks import (
    Document,
    Facts,
    Links,
    Paragraph,
    Points,
    Section,
    Table,
    Verdicts,
)
from seedproof.reports.formatting import replace_control_characters
from seedproof.reports.labels import MAX_LABEL_LENGTH, shorten_labels
from seedproof.reports.output import write_document
from seedproof.reports.rendering import render_document
from seedproof.reports.schema import parse_audit
from seedproof.reports.sections.checklist import format_audit_command
from tests.auditing.samples import (
    SPECIAL_CHARACTER_NAMES,
    audit_returns,
    build_returns_table,
    generate_returns,
)
from tests.reports.samples import HOSTILE_NAMES, ParsedPage, compile_latex, requires_latex

GITHUB_MARKDOWN = MarkdownIt("commonmark").enable(["table", "strikethrough"])
EXPECTED_TAGS = {
    "h3",
    "h4",
    "p",
    "ul",
    "li",
    "b",
    "code",
    "table",
    "thead",
    "tbody",
    "tr",
    "th",
    "td",
}


def make_text_blocks(name):
    """Return one block of each kind that has text, with `name` in every field."""
    return [
        Paragraph(name),
        Points(name, [name]),
        Facts(name, [(name, name)], code=True),
        Links(name, [(name, name)]),
        Verdicts([(name, "better", name)]),
        Table(name, name, [name, name], [[name, name]]),
    ]


@pytest.mark.parametrize(
    "name", [*HOSTILE_NAMES, "- a", "+ b", "===", "2) c", "a__b__ ~~c~~ &amp;", "\\"]
)
def test_markdown_shows_hostile_names_literally(name):
    document = Document(Section(name, make_text_blocks(name)), [], name)
    page = ParsedPage(GITHUB_MARKDOWN.render(render_document(document)["report.md"]))
    assert page.tags == EXPECTED_TAGS
    assert (
        "".join(page.texts).replace("\N{WORD JOINER}", "").count(replace_control_characters(name))
        == 19
    )


@requires_latex
def test_latex_shows_hostile_names_literally(tmp_path):
    sections = [Section(name, make_text_blocks(name)) for name in HOSTILE_NAMES]
    write_document(
        Document(sections[0], sections[1:], SPECIAL_CHARACTER_NAMES[2], SPECIAL_CHARACTER_NAMES[2]),
        tmp_path,
        pdf=False,
    )
    assert "Output written" in compile_latex(tmp_path)
    assert {path.name for path in (tmp_path / "tables").iterdir()} >= {"input-x.tex", "1-1.tex"}
    if shutil.which("pdftotext"):
        text = subprocess.check_output(["pdftotext", tmp_path / "report.pdf", "-"], text=True)
        assert all(name in text for name in SPECIAL_CHARACTER_NAMES[:4])


def test_terminal_summary_has_no_control_characters():
    lines = format_summary_lines(
        audit_returns(
            build_returns_table(generate_returns(40, **dict.fromkeys(HOSTILE_NAMES, (1, 0))))
        )
    )
    assert all(line.isprintable() for line in lines)
    assert all(
        any(line.startswith(f"  {replace_control_characters(n)} ") for line in lines)
        for n in HOSTILE_NAMES
    )


def test_audit_command_quotes_hostile_names(audit):
    for name in HOSTILE_NAMES:
        changed = audit | {"settings": audit["settings"] | {"baseline": name}}
        command = format_audit_command(parse_audit(changed))
        assert f"--baseline={name}" in shlex.split(command)


@pytest.mark.parametrize("name", [*HOSTILE_NAMES, "a;b", "$(a)", "--help"])
def test_hostile_names_are_rejected_before_reaching_a_dvc_command(name):
    """Stages are named for agents and markets, and the first stage reads the parameters."""
    for params in ({"agents": {name: {"use": "mine:Agent"}}}, {"markets": {name: {}}}):
        with pytest.raises(InputError, match="name"):
            load_market_settings(params)


def test_shorten_labels_shows_where_long_names_differ():
    first, second, short = shorten_labels(
        [f"transformer_lr_{n}_with_a_long_suffix" for n in (3, 7)] + ["a"]
    )
    assert ("lr_3" in first, "lr_7" in second, short) == (True, True, "a")


@settings(derandomize=True, deadline=None, database=None)
@given(st.lists(st.text("ab", max_size=40).map(lambda s: "x" * 12 + s + "y" * 12), unique=True))
def test_shorten_labels_returns_short_distinct_labels(names):
    short = shorten_labels(names)
    assert len(set(short)) == len(names)
    assert all(len(label) <= MAX_LABEL_LENGTH + 5 for label in short)
