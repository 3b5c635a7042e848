"""Sphinx configuration. Pages are GitHub-flavoured Markdown; HTML comments mark generated parts."""

import re
from importlib import import_module
from typing import Any

import typer
from sphinx.application import Sphinx
from sphinx.ext.napoleon import Config, NumpyDocstring

import seedproof
from seedproof.cli import app as cli_app

project = "seedproof"
release = seedproof.__version__
extensions = ["myst_parser", "sphinx.ext.autodoc"]
html_theme = "furo"
html_title = f"seedproof {release}"
html_show_copyright = False
html_copy_source = False
myst_heading_anchors = 4
smartquotes_action = "D"
pygments_style = "friendly"
default_role = "literal"
autodoc_typehints = "none"
autodoc_member_order = "bysource"
autodoc_preserve_defaults = True
autodoc_default_options = {"exclude-members": "model_config, model_post_init"}
autodoc_inherit_docstrings = False
toc_object_entries_show_parents = "hide"

NAVIGATION = {
    "Start": "tutorial",
    "How-to guides": "how-to/run how-to/audit how-to/your-agent how-to/study how-to/papers "
    "how-to/ci how-to/scale how-to/data-sources",
    "Reference": "reference/data reference/result-files reference/agents reference/cli "
    "reference/api",
    "Method": "method/statistics method/calibration method/speed method/top-k-ppo method/ppo-her",
    "Development": "architecture",
}


def format_navigation() -> str:
    return "\n".join(
        f"```{{toctree}}\n:hidden:\n:caption: {caption}\n\n" + "\n".join(pages.split()) + "\n```\n"
        for caption, pages in NAVIGATION.items()
    )


def format_command(command: Any, context: typer.Context) -> str:
    """Return a Markdown section for `command`, followed by one for each of its subcommands."""
    usage = " ".join([context.command_path, *command.collect_usage_pieces(context)])
    lines = [f"## {context.command_path}", f"```text\n{usage}\n```", command.help or ""]
    records = [parameter.get_help_record(context) for parameter in command.params]
    rows = [
        f"| `{name}` | {' '.join(text.split())} |"
        for record in records
        if record
        for name, text in [[part.replace("|", r"\|") for part in record]]
    ]
    if rows:
        lines.append("\n".join(["| Parameter | Description |", "|---|---|", *rows]))
    if command.epilog:
        lines.append(f"```text\n{command.epilog.replace('\b', '').strip()}\n```")
    for name, subcommand in getattr(command, "commands", {}).items():
        if not subcommand.hidden:
            subcontext = typer.Context(subcommand, context, name, show_default=True)
            lines.append(format_command(subcommand, subcontext))
    return "\n\n".join(lines)


def format_cli_reference() -> str:
    command = typer.main.get_command(cli_app)
    text = format_command(command, typer.Context(command, info_name="seedproof"))
    # Outside code, Sphinx would render an option's two hyphens as a dash.
    return re.sub(r"(?s)(```.*?```|`.*?`)|(--[a-z][a-z-]*)", lambda m: m[1] or f"`{m[2]}`", text)


def format_api_reference(page: str) -> str:
    """Return autodoc directives for each row of the page's table of modules and names."""
    sections = []
    for module_name, cell in re.findall(r"^\| `(seedproof[\w.]*)` \| (.*) \|$", page, re.MULTILINE):
        module = import_module(module_name)
        sections.append(f"## {module_name}\n\n```{{eval-rst}}")
        for name in re.findall(r"`(\w+)`", cell) or module.__all__:
            value = getattr(module, name)
            if isinstance(value, type):
                sections.append(f".. autoclass:: {module_name}.{name}\n   :members:\n")
            elif callable(value):
                sections.append(f".. autofunction:: {module_name}.{name}\n")
            else:
                sections.append(f".. py:data:: {module_name}.{name}\n   :value: {value!r}\n")
        sections.append("```\n")
    return "\n".join(sections)


def expand_markers(app: Sphinx, page_name: str, source: list[str]) -> None:
    generators = {
        "navigation": format_navigation,
        "cli": format_cli_reference,
        "api": lambda: format_api_reference(source[0]),
    }
    source[0] = re.sub(r"<!-- generated: (\w+) -->", lambda m: generators[m[1]](), source[0])


def convert_numpy_docstring(
    app: Sphinx, kind: str, name: str, value: Any, options: Any, lines: list[str]
) -> None:
    """Apply napoleon, except to attributes, where it reads the text before a colon as a type."""
    if kind in {"class", "exception", "function", "method"}:
        config = Config(napoleon_use_ivar=True, napoleon_use_rtype=False)
        lines[:] = NumpyDocstring(lines, config, what=kind).lines()


def setup(app: Sphinx) -> None:
    app.connect("autodoc-process-docstring", convert_numpy_docstring)
    app.connect("source-read", expand_markers)
