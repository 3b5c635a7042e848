"""Reproduction of each printed table from the runs."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd

from seedproof import stats
from seedproof.auditing.comparisons import compare_holm_family
from seedproof.harness.calendars import SCHEDULE_PERIODS_PER_YEAR
from seedproof.harness.prices.settings import CALENDAR_FREQUENCIES
from seedproof.papers.claims.paper import Paper
from seedproof.papers.claims.rerun import RERUN_METRICS, TRADING_METRICS, ReproducedTable
from seedproof.papers.reproduction.runs import AgentReturns, RunCollection, require_same_dates
from seedproof.reports.schema.reproduction import (
    ReproducedTableRecord,
    TableCellRecord,
    TableComparisonRecord,
    TableRowRecord,
)


def reproduce_tables(paper: Paper, results: RunCollection) -> Iterator[ReproducedTableRecord]:
    for name, table in paper.tables.items():
        printed = [metric for row in table.methods.values() for metric in row.cells]
        for declared in table.rerun:
            window = declared.window or table.window
            split = declared.split or table.evaluation_split
            scope = declared.model_copy(update={"window": window, "split": split})
            metrics = [
                metric
                for metric in dict.fromkeys([*printed, *scope.metrics])
                if metric in RERUN_METRICS
            ]
            if scope.marks:
                metrics = [metric for metric in metrics if metric not in TRADING_METRICS]
            if metrics:
                yield _reproduce_table(paper, name, scope, metrics, results)


def _reproduce_table(
    paper: Paper, name: str, scope: ReproducedTable, metrics: list[str], results: RunCollection
) -> ReproducedTableRecord:
    table, agents = paper.tables[name], paper.agents | scope.agents | scope.also
    sides: dict[str, AgentReturns] = {}
    rows: dict[str, TableRowRecord] = {}
    for label in table.methods | scope.also:
        cells = table.methods[label].cells if label in table.methods else {}
        printed = {metric: cells[metric].text for metric in metrics if metric in cells}
        try:
            if label not in agents:
                raise ValueError("`agents` in the claims file names no agent for it")
            side = results.get_agent_returns(agents[label], scope)
            require_same_dates(*sides.values(), side)
            reproduced = _compute_cells(side, metrics, scope, paper, results)
        except ValueError as error:
            rows[label] = TableRowRecord(printed=printed, missing=str(error))
            continue
        sides[label] = side
        rows[label] = TableRowRecord(
            printed=printed,
            missing=None,
            ours=reproduced,
            agent=side.address,
            seeds=len(side.returns),
            control=results.get_control_status(side),
        )
    is_tested = scope.method in sides and not scope.marks
    return ReproducedTableRecord(
        table=name,
        **scope.model_dump(include={"title", "run", "split", "marks", "method"}),
        window=next((side.split_returns.date_summary for side in sides.values()), None),
        metrics=metrics,
        rows=rows,
        comparisons=_compare_rows(sides, str(scope.method), results) if is_tested else {},
    )


def _compute_cells(
    side: AgentReturns,
    metrics: list[str],
    scope: ReproducedTable,
    paper: Paper,
    results: RunCollection,
) -> dict[str, TableCellRecord]:
    """Compute means over seeds. The paper used the same dates, so intervals are over seeds only."""
    if scope.marks:
        side = _resample_returns(side, scope.marks, paper.risk_free_range[0])
    cells = {}
    for metric in metrics:
        scores, interval, sd = side.compute_scores(metric), None, None
        if len(scores) > 1 and np.isfinite(scores).all():
            interval = stats.trimmed_t(scores, 0, 1 - results.settings.alpha).interval
            sd = scores.std(ddof=1)
        cells[metric] = TableCellRecord(estimate=scores.mean(), interval=interval, sd=sd)
    return cells


def _resample_returns(side: AgentReturns, frequency: str, risk_free: float) -> AgentReturns:
    """Compound returns over calendar periods, and apply the paper's risk-free rate."""
    dates = side.split_returns.dates
    periods = dates.tz_localize(None).to_period(CALENDAR_FREQUENCIES[frequency])
    growth = pd.DataFrame(1 + side.returns.T).groupby(periods).prod()
    split_returns = replace(
        side.split_returns,
        dates=dates[~periods.duplicated(keep="last")],
        returns={side.agent: growth.to_numpy().T - 1},
        periods_per_year=SCHEDULE_PERIODS_PER_YEAR[frequency],
        risk_free=risk_free,
        uncredited_cash={},
    )
    return replace(side, split_returns=split_returns)


def _compare_rows(
    sides: dict[str, AgentReturns], method: str, results: RunCollection
) -> dict[str, TableComparisonRecord]:
    """Test `method` against each other row: one Holm family, and Diebold-Mariano tests."""
    method_side = sides[method]
    if len(method_side.split_returns.dates) < 3:
        return {}
    pairs = {
        label: ((method_side.split_returns, method_side.agent), (side.split_returns, side.agent))
        for label, side in sides.items()
        if label != method
    }
    mean_returns = {label: side.returns.mean(axis=0) for label, side in sides.items()}
    return {
        label: TableComparisonRecord.from_result(
            result,
            diebold_mariano=stats.diebold_mariano(mean_returns[method] - mean_returns[label]),
        )
        for label, result in compare_holm_family(pairs, results.settings).items()
    }
