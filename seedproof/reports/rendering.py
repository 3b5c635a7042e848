"""Rendering of a Document through the Jinja templates."""

import base64
import traceback
from collections.abc import Callable
from pathlib import Path
from typing import Any

from jinja2 import (
    BaseLoader,
    ChoiceLoader,
    Environment,
    FileSystemLoader,
    PackageLoader,
    PrefixLoader,
    StrictUndefined,
)

from seedproof.errors import InputError
from seedproof.reports.blocks import Document, Figure, Table
from seedproof.reports.escaping import (
    escape_latex,
    escape_markdown,
    format_markdown_code,
    sanitize_html_value,
)
from seedproof.reports.schema.base import AuditRecord
from seedproof.reports.tables import assign_file_stems, compute_column_layout, paginate_rows

VERDICT_CSS_CLASSES = {
    "good": ("better", "supported", "passes", "yes"),
    "bad": ("worse", "conflict", "contradicted", "fails", "no"),
    "doubt": ("doubtful", "in part"),
    "level": ("equivalent", "consistent"),
    "open": ("inconclusive", "undecided", "note"),
    "absent": ("baseline", "no verdict", "not run", "not checked", "unchecked"),
}
"""The verdict words that each CSS class styles, in a verdict list or as a whole table cell."""
LATEX_DELIMITERS = {
    "block_start_string": "<%",
    "block_end_string": "%>",
    "variable_start_string": "<<",
    "variable_end_string": ">>",
    "comment_start_string": "<#",
    "comment_end_string": "#>",
}


def render_document(
    document: Document, templates: Path | None = None, audit: Any = None
) -> dict[str, bytes | str]:
    """Return file contents by relative path, with figures and tables before the pages.

    A file in `templates` replaces the built-in template of the same name. Templates receive the
    fields of `document`, and `audit` as a plain dictionary.
    """
    audit_content = audit.to_dict() if isinstance(audit, AuditRecord) else audit
    loader, context = _build_loader(templates), vars(document) | {"audit": audit_content}
    # `finalize` escapes every printed value, so a template cannot omit the escaping.
    latex = _build_environment(loader, escape_latex, **LATEX_DELIMITERS)
    html = _build_environment(loader, sanitize_html_value, autoescape=True)
    figures = [block for block in document.blocks() if isinstance(block, Figure)]
    tables = assign_file_stems(block for block in document.blocks() if isinstance(block, Table))
    try:
        return {
            **{name: pdf for figure in figures for name, pdf in figure.files.items()},
            **{
                f"tables/{name}.tex": _render_template(
                    latex, "table.tex", context, table=table, name=name
                )
                for name, table in tables.items()
            },
            "methods.tex": _render_template(latex, "methods.tex", context),
            "report.tex": _render_template(latex, "report.tex", context),
            "report.md": _render_template(
                _build_environment(loader, escape_markdown), "report.md", context
            ),
            "report.html": _render_template(html, "report.html", context),
        }
    except Exception as error:
        if templates is None:
            raise
        raise InputError(f"{_locate_template_error(error, templates)}: {error}") from error


def _render_template(
    environment: Environment, template: str, context: dict[str, Any], **variables: Any
) -> str:
    return environment.get_template(template).render(context, **variables)


def _build_loader(templates: Path | None) -> BaseLoader:
    """Build a loader in which user templates can extend the built-in ones as seedproof/NAME."""
    built_in = PackageLoader("seedproof.reports")
    loaders = [built_in, PrefixLoader({"seedproof": built_in})]
    if templates is None:
        return ChoiceLoader(loaders)
    if not any((templates / name).is_file() for name in built_in.list_templates()):
        raise InputError(
            f"{templates} contains no template. Add one of {', '.join(built_in.list_templates())}, "
            "or choose another template directory."
        )
    return ChoiceLoader([FileSystemLoader(templates), *loaders])


def _locate_template_error(error: Exception, templates: Path) -> str:
    """Return the file and line of the user's template that failed, from the traceback."""
    frames = traceback.extract_tb(error.__traceback__)
    locations = [
        f"{frame.filename}, line {frame.lineno}"
        for frame in frames
        if templates in Path(frame.filename).parents
    ]
    return locations[-1] if locations else str(templates)


def _build_environment(
    loader: BaseLoader, finalize: Callable[[object], object], **options: Any
) -> Environment:
    environment = Environment(
        loader=loader,
        undefined=StrictUndefined,
        finalize=finalize,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
        **options,
    )
    environment.filters |= {
        "base64": lambda data: base64.b64encode(data).decode(),
        "code": format_markdown_code,
        "columns": compute_column_layout,
        "kind": lambda block: type(block).__name__,
        "pages": paginate_rows,
        "tone": lambda word: next(
            (tone for tone in VERDICT_CSS_CLASSES if word in VERDICT_CSS_CLASSES[tone]), ""
        ),
    }
    return environment
