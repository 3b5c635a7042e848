"""Sample audits, and parsers for the rendered reports."""

import shutil
import subprocess
from html.parser import HTMLParser

import pytest

from seedproof.auditing import AuditSettings, build_audit
from tests.auditing.samples import (
    SPECIAL_CHARACTER_NAMES,
    audit_returns,
    build_full_evidence,
    build_returns_table,
    generate_returns,
)

requires_latex = pytest.mark.skipif(
    not shutil.which("pdflatex"), reason="pdflatex is not installed"
)

HOSTILE_NAMES = [
    *SPECIAL_CHARACTER_NAMES,
    "<img src=x.png>",
    "1. | *b* [c](d) `e` @f _g_",
    "w" * 120,
]


class ParsedPage(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.links, self.texts = set(), [], []
        self.feed(html[max(0, html.find("<body>")) :])

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.links += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, text):
        self.texts.append(text)


def compile_latex(directory, name="report.tex"):
    """Return pdflatex's log, after asserting that it succeeded with no overfull box."""
    command = ["pdflatex", "-interaction=nonstopmode", "-halt-on-error", "-no-shell-escape"]
    process = subprocess.run([*command, name], cwd=directory, capture_output=True, timeout=120)
    log = process.stdout.decode(errors="replace")
    assert process.returncode == 0, log
    assert "Overfull" not in log
    return log


def build_hostile_audit():
    """Build an audit with every section, and hostile names for agents, factors and regimes."""
    regimes = {name: {"start": "2021-03-01", "end": "2021-03-31"} for name in HOSTILE_NAMES}
    settings = AuditSettings(reps=200, margin=0.1, regimes=regimes)
    return build_audit(build_full_evidence(*SPECIAL_CHARACTER_NAMES[:2]), settings)


def build_forty_agent_audit():
    names = [*HOSTILE_NAMES, *(f"transformer_policy_{i}_with_a_very_long_name" for i in range(32))]
    return audit_returns(
        build_returns_table(generate_returns(200, **dict.fromkeys(names, (3, 0))), validation=80)
    )
