"""`seedproof.audit`: the audit of results from any framework."""

import html
from pathlib import Path
from typing import Any

from seedproof.auditing.files import write_audit, write_returns
from seedproof.parsing.option_names import use_dedicated_options
from seedproof.reports import format_summary_lines, write_report
from seedproof.reports.schema import parse_audit
from seedproof.storage.transactions import open_output_transaction


class Audit(dict[str, Any]):
    """The content of audit.json, as a dictionary.

    It prints as a summary of the verdicts, and displays the full report in a notebook.
    """

    def __repr__(self) -> str:
        return "\n".join(format_summary_lines(self))

    def _repr_html_(self) -> str:
        from seedproof.reports.document import render_report_files  # loads matplotlib

        # The iframe isolates the report's CSS from the notebook.
        page = html.escape(str(render_report_files(self)["report.html"]))
        return f'<iframe sandbox srcdoc="{page}" style="width:100%;height:720px;border:0"></iframe>'


def audit(results: Any, baseline: str, out: str | Path | None = None, **options: Any) -> Audit:
    """Audit returns, account values, weights or scores from any framework.

    Parameters
    ----------
    results : path, DataFrame, list or mapping
        A file, a directory or a data frame; a list of those; or a mapping from each agent's name
        to those, or to its scores of shape (n_runs, n_tasks).
    baseline : str
        The agent that every other agent is compared with.
    out : path, optional
        The directory for audit.json and the report. By default nothing is written.
    **options
        Fields of `AuditSettings`, and the options of `seedproof audit` with underscores for
        hyphens, such as ``periods_per_year=252``.

    Returns
    -------
    Audit

    Raises
    ------
    InputError
        If an input is invalid or ambiguous. The message names the option that resolves it.
    """
    from seedproof.auditing.importers.inputs import audit_inputs  # loads the harness

    with use_dedicated_options("date_order", "decimal", "encoding"):
        content, returns, files = audit_inputs(results, baseline, options)
    model = parse_audit(content)
    if out is not None:
        with open_output_transaction(Path(out), "audit", inputs=files) as staging_directory:
            write_audit(model, staging_directory)
            if returns is not None:
                write_returns(returns, staging_directory)
            write_report(model, staging_directory)
    return Audit(model.to_dict())
