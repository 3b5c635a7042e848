"""rliable's estimates over tasks: markets, walk-forward windows or tasks of a score table."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from seedproof import stats
from seedproof.auditing.seeds import OPTIMALITY_GAP_THRESHOLD
from seedproof.auditing.settings import AuditSettings
from seedproof.errors import InputError, prefix_errors
from seedproof.reports.audit_file import AUDIT_FORMAT, STATISTICS_VERSION
from seedproof.reports.schema import AggregateAudit, RunAudit
from seedproof.reports.schema.parsing import validate_record

PROFILE_POINTS = 60

ScoresByTask = dict[str, np.ndarray]
"""One agent's scores `[runs]`, by task."""


def build_aggregate(
    audits: Mapping[str, dict[str, Any] | RunAudit], settings: AuditSettings
) -> dict[str, Any]:
    """Aggregate the audits of several markets, following Agarwal et al. (2021).

    A run's score is its test Sharpe ratio minus the baseline's on the same market. The intervals
    cover variation between seeds only; each market's own audit also covers its dates.

    Parameters
    ----------
    audits : mapping of str to dict
        The result of `build_audit` for each market.
    settings : AuditSettings
        Its baseline must be that of every audit.

    Returns
    -------
    dict
        The content of the aggregate audit.json.
    """
    if not audits:
        raise InputError("an aggregate needs at least one result directory")
    scores: dict[str, ScoresByTask] = {}
    tasks = {}
    for task, content in audits.items():
        with prefix_errors(task):
            audit = validate_record(RunAudit, content)
        if (baseline := audit.settings.baseline) != settings.baseline:
            raise InputError(f"{task}: its baseline is {baseline!r}, not {settings.baseline!r}")
        for name, agent in audit.agents.items():
            sharpe = np.array([run.sharpe or 0.0 for run in agent.runs])
            scores.setdefault(name, {})[task] = sharpe - audit.agents[baseline].score
        market = audit.provenance.market
        tasks[task] = {
            "market": market.name if market else None,
            "notes": market.notes if market else [],
            "window": audit.window,
            "depends_on": {c.agent: c.depends_on for c in audit.comparisons if c.depends_on},
            "verdicts": {c.agent: c.verdict for c in audit.comparisons},
        }
    return build_aggregate_audit(
        scores, settings, OPTIMALITY_GAP_THRESHOLD, dated=True, tasks=tasks
    ).to_dict()


def build_aggregate_audit(
    scores: dict[str, ScoresByTask], settings: AuditSettings, gamma: float, **fields: Any
) -> AggregateAudit:
    """Estimate each agent over its tasks, and against the baseline over their shared tasks.

    `fields` are the remaining fields of `AggregateAudit`, at least `dated` and `tasks`.
    """
    options = {"reps": settings.reps, **settings.resampling}
    pooled = np.concatenate([runs for tasks in scores.values() for runs in tasks.values()])
    # Quantiles, so that one task with huge scores cannot use all the thresholds.
    levels = np.unique(np.quantile(pooled, np.linspace(0, 1, PROFILE_POINTS), method="lower"))
    thresholds = np.r_[np.nextafter(levels[0], -np.inf), levels]
    baseline, agents = scores[settings.baseline], {}
    for name, tasks in scores.items():
        table = {name: _duplicate_single_runs(tasks)}
        estimates = stats.interval_estimates(table, gamma=gamma, **options)[name]
        shares = stats.performance_profiles(table, thresholds, **options)[name].shares
        agents[name] = {
            "scores": tasks,
            **{
                key: _drop_single_run_interval(estimate, tasks)
                for key, estimate in estimates.items()
            },
            "improvement": None,
            "profile": [_drop_single_run_interval(estimate, tasks) for estimate in shares],
        }
        shared = [task for task in tasks if task in baseline]
        if shared and name != settings.baseline:
            agent_scores, baseline_scores = (
                {task: side[task] for task in shared} for side in (tasks, baseline)
            )
            improvement = stats.probability_of_improvement(
                _duplicate_single_runs(agent_scores),
                _duplicate_single_runs(baseline_scores),
                **options,
            )
            agents[name]["improvement"] = _drop_single_run_interval(improvement, agent_scores)
    return validate_record(
        AggregateAudit,
        {
            "format": AUDIT_FORMAT,
            "statistics_version": STATISTICS_VERSION,
            "settings": settings.model_dump(mode="json"),
            "gamma": gamma,
            "thresholds": thresholds,
            "agents": agents,
            **fields,
        },
    )


def _duplicate_single_runs(tasks: ScoresByTask) -> ScoresByTask:
    """Repeat a single run, which the bootstrap then treats as a constant score."""
    return {task: runs if len(runs) > 1 else runs.repeat(2) for task, runs in tasks.items()}


def _drop_single_run_interval(estimate: stats.Estimate, tasks: ScoresByTask) -> stats.Estimate:
    """Remove the interval if a task has one run, whose variation between seeds is unknown."""
    if all(len(runs) > 1 for runs in tasks.values()):
        return estimate
    return replace(estimate, interval=None, bootstrap_interval=None, method="no variation")
