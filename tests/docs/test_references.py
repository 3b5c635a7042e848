"""Check the manual's commands, options, paths and links against the repository, running none."""

import ast
import re
import shlex

import pytest
import typer.main

from seedproof.cli import app
from tests.docs.pages import BLOCK_PATTERN, PAGES, ROOT, extract_blocks

CLI = typer.main.get_command(app)
NOX_SESSIONS = set(re.findall(r"^@nox\..*\ndef (\w+)", (ROOT / "noxfile.py").read_text(), re.M))
BENCHMARK_SESSIONS = {"bench": "benchmarks/speed/__main__.py", "cuda": "benchmarks/gpu.py"}
OTHER_TOOLS_OPTIONS = {"--torch-backend", "--host", "--no-dashboard", "--nthreads", "--gres"}
BENCHMARK_OPTIONS = {"--root": "benchmarks/detection.py", "--scores": "benchmarks/gate_rates.py"}
OPTION_PATTERN = re.compile(r"(?<![\w-])--[a-z][a-z-]+")

pytestmark = pytest.mark.parametrize("page", PAGES)


def collect_options(command):
    options = {name for parameter in command.params for name in parameter.opts}
    return options.union(*map(collect_options, getattr(command, "commands", {}).values()))


def resolve_command(words):
    """Return the subcommand that `words` start with, and the remaining arguments."""
    command = CLI
    while words and hasattr(command, "commands") and words[0] != "COMMAND":
        command, words = command.commands[words[0]], words[1:]
    return command, words


def extract_code_spans(page):
    return re.findall(r"`([^`]+)`", BLOCK_PATTERN.sub("", PAGES[page]))


def assert_script_defines_options(path, words):
    source = (ROOT / path).read_text("utf-8")
    assert all(f'"{option}"' in source for option in OPTION_PATTERN.findall(" ".join(words)))


def test_shell_commands_parse(page):
    lines = [line for block in extract_blocks(page) for line in block.split_commands()]
    for line in lines:
        words = shlex.split(line.partition(" > ")[0].removeprefix("PYTHONPATH=."), comments=True)
        match words:
            case ["seedproof", *arguments]:
                command, arguments = resolve_command(arguments)
                command.make_context(command.name, list(arguments))
                assert all((ROOT / w).exists() for w in arguments if w.startswith("studies/"))
            case ["python", "-m", module, *arguments]:
                path = module.replace(".", "/")
                suffix = "/__main__.py" if (ROOT / path).is_dir() else ".py"
                assert_script_defines_options(path + suffix, arguments)
            case ["python", path, *arguments]:
                assert_script_defines_options(path, arguments)
            case ["nox", "-s", session, "--", *arguments]:
                assert_script_defines_options(BENCHMARK_SESSIONS[session], arguments)


def test_nox_sessions_exist(page):
    assert set(re.findall(r"nox -s (\w+)", PAGES[page])) <= NOX_SESSIONS


def test_inline_commands_and_options_exist(page):
    known_options = {"--help", *collect_options(CLI), *OTHER_TOOLS_OPTIONS}
    for span in extract_code_spans(page):
        if span.startswith("seedproof "):
            resolve_command(span.split()[1:])
        for option in set(OPTION_PATTERN.findall(span)) - known_options:
            assert_script_defines_options(BENCHMARK_OPTIONS[option], [option])


def test_paths_and_links_exist(page):
    path_pattern = r"(?:seedproof|benchmarks|studies|examples|tests)/[\w./-]*"
    paths = [ROOT / span for span in extract_code_spans(page) if re.fullmatch(path_pattern, span)]
    targets = re.findall(r"\]\((?!https:)([^)#]+)", PAGES[page])
    paths += [(ROOT / page).parent / target for target in targets]
    created = {ROOT / block.file_name for block in extract_blocks(page) if block.file_name}
    assert [path for path in paths if not path.exists() and path not in created] == []


def test_blocks_name_a_language_and_python_parses(page):
    for block in extract_blocks(page):
        assert block.language in {"sh", "python", "diff", "yaml", "toml", "jinja", "latex", "text"}
        if block.language == "python":
            ast.parse(block.text)
