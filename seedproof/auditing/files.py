"""Writing audit.json, and the metrics and plot files that DVC shows."""

import re
from pathlib import Path
from typing import Any

import pandas as pd

from seedproof.reports.schema import AggregateAudit, AnyAudit, RunAudit, parse_audit
from seedproof.reports.schema.parsing import validate_record
from seedproof.storage.atomic import write_atomically, write_json


def write_audit(audit: dict[str, Any] | AnyAudit, directory: Path) -> None:
    """Write audit.json and metrics.json, and for one market plots/{growth,sharpe,learning}.csv.

    Parameters
    ----------
    audit : dict
        The audit of a run, an aggregate or a study.
    directory : Path
        The output directory, which is created if necessary.
    """
    model = parse_audit(audit)
    if isinstance(model, AggregateAudit):
        write_aggregate_audit(model, directory)
    elif isinstance(model, RunAudit):
        for name, table in _build_plot_tables(model).items():
            _write_csv(table, directory / "plots" / name)
        scores = {name: agent.score for name, agent in model.agents.items()}
        _write_json_files(model, "sharpe", scores, directory)
    else:
        _write_json_files(model, "sharpe", {v.address: v.sharpe for v in model.variants}, directory)


def write_aggregate_audit(aggregate: dict[str, Any] | AggregateAudit, directory: Path) -> None:
    """Write audit.json, and metrics.json with each agent's interquartile mean.

    Parameters
    ----------
    aggregate : dict
        The result of `build_aggregate`.
    directory : Path
        The output directory, which is created if necessary.
    """
    model = validate_record(AggregateAudit, aggregate)
    scores = {name: agent.iqm.estimate for name, agent in model.agents.items()}
    _write_json_files(model, "iqm", scores, directory)


def _write_json_files(
    audit: AnyAudit, metric: str, scores: dict[str, float], directory: Path
) -> None:
    # `dvc metrics show` gives each value a column, so there is only one per agent.
    metrics = {metric: {name: round(score, 3) for name, score in scores.items()}}
    write_json(directory / "metrics.json", metrics, allow_nan=False)
    write_json(directory / "audit.json", audit.to_dict(), allow_nan=False)


def write_returns(returns: pd.DataFrame, directory: Path) -> None:
    _write_csv(returns, directory / "returns.csv")


def _write_csv(table: pd.DataFrame, path: Path) -> None:
    # A spreadsheet would evaluate a name such as =1+1; a leading apostrophe makes it text.
    names = {name: re.sub(r"^(?=[-=+@\t\r])", "'", name) for name in table["agent"].unique()}
    escaped = table.assign(agent=table["agent"].map(names))
    write_atomically(path, escaped.to_csv(index=False, lineterminator="\n"))


def _build_plot_tables(audit: RunAudit) -> dict[str, pd.DataFrame]:
    growth = [
        (date, name, value)
        for name, band in audit.paths.growth.items()
        for date, value in zip(audit.paths.dates, band.median, strict=True)
    ]
    sharpe = [
        (name, run.seed, run.validation_sharpe, run.sharpe)
        for name, agent in audit.agents.items()
        for run in agent.runs
    ]
    learning = [
        (name, step, value)
        for name, curve in audit.learning.items()
        for step, value in zip(curve.steps, curve.mean, strict=True)
    ]
    tables: dict[str, tuple[list[Any], list[str]]] = {
        "growth.csv": (growth, ["date", "agent", "growth"]),
        "sharpe.csv": (sharpe, ["agent", "seed", "validation", "test"]),
        "learning.csv": (learning, ["agent", "step", "validation_sharpe"]),
    }
    return {
        name: pd.DataFrame(rows, columns=columns, dtype=object)
        for name, (rows, columns) in tables.items()
    }
