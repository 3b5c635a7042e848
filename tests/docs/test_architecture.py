"""Apply the architecture page's recipes to a copy of the package."""

import json
import re
import shlex
import shutil
import subprocess
import sys

import pandas as pd
import pytest

from tests.docs.pages import PAGES, ROOT, extract_blocks

PAGE = "docs/architecture.md"


def apply_diff(diff, directory):
    """Apply hunks that are located by their context, which must occur once in the file."""
    for file_diff in diff.split("+++ ")[1:]:
        name, _, hunks = file_diff.partition("\n")
        text = (directory / name).read_text("utf-8")
        for hunk in hunks.split("@@\n"):
            lines = hunk.splitlines(keepends=True)
            old = "".join(line[1:] for line in lines if line[0] in " -")
            new = "".join(line[1:] for line in lines if line[0] in " +")
            assert text.count(f"\n{old}") == 1, f"{name} must contain {old!r} once"
            text = text.replace(f"\n{old}", f"\n{new}")
        (directory / name).write_text(text, "utf-8")


@pytest.fixture
def edited_checkout(tmp_path):
    ignore = shutil.ignore_patterns("__pycache__")
    shutil.copytree(ROOT / "seedproof", tmp_path / "seedproof", ignore=ignore)
    for block in extract_blocks(PAGE):
        if block.file_name:
            (tmp_path / block.file_name).write_text(block.text, "utf-8")
        elif block.language == "diff":
            apply_diff(block.text, tmp_path)
    return tmp_path


def test_listed_functions_are_defined_in_their_files():
    rows = re.findall(r"\| `(\w+)` \| `(seedproof/\S+)` \|", PAGES[PAGE])
    assert len(rows) > 10
    assert [row for row in rows if f"def {row[0]}(" not in (ROOT / row[1]).read_text("utf-8")] == []


def test_recipes_apply_to_the_current_source(edited_checkout):
    assert "Momentum" in (edited_checkout / "seedproof/agents/__init__.py").read_text("utf-8")


@pytest.mark.slow
def test_recipes_add_an_agent_a_statistic_and_a_format(edited_checkout, prices):
    prices.reset_index().to_feather(edited_checkout / "prices.feather")
    for block in extract_blocks(PAGE):
        for line in block.split_commands():
            # With -m, the copy in the working directory shadows the installed package.
            arguments = shlex.split(line.removeprefix("python -m "))
            subprocess.run([sys.executable, "-m", *arguments], cwd=edited_checkout, check=True)

    returns = pd.read_csv(edited_checkout / "results/returns.csv")
    momentum = returns.query("agent == 'momentum' and split == 'test'")["return"]
    audit = json.loads((edited_checkout / "results/audit.json").read_bytes())
    assert audit["agents"]["momentum"]["mean"]["worst_return"] == pytest.approx(momentum.min())
    for name in ("statistic/report.html", "statistic/report.tex"):
        assert "Worst return" in (edited_checkout / name).read_text("utf-8")
    schema_path = edited_checkout / "seedproof/reports/schema/audit.schema.json"
    assert "worst_return" in schema_path.read_text("utf-8")
