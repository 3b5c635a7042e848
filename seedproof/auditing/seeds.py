"""rliable's estimates of the variation between seeds on one market path."""

from typing import Any

import numpy as np

from seedproof import stats
from seedproof.auditing.context import AuditContext

OPTIMALITY_GAP_THRESHOLD = 0.0
"""Scores are Sharpe ratios minus the baseline's, so a threshold of 0 is the baseline."""


def compute_rliable_estimates(context: AuditContext) -> dict[str, Any]:
    """Compute the estimates of each agent with several seeds. The test split is the only task."""
    sharpe, reps = context.test.sharpe_ratios, context.settings.reps
    baseline_mean = sharpe[context.settings.baseline].mean()
    scores = {
        name: sharpe[name] - baseline_mean
        for name in context.compared_agents
        if len(sharpe[name]) > 1
    }
    baseline = sharpe[context.settings.baseline] - baseline_mean
    options = {"reps": reps, **context.resampling}
    estimates = stats.interval_estimates(scores, gamma=OPTIMALITY_GAP_THRESHOLD, **options)
    agents = {}
    for name, runs in scores.items():
        # A profile changes only at a score, so these thresholds describe it exactly.
        thresholds = np.r_[np.nextafter(runs.min(), -np.inf), np.unique(runs)]
        agents[name] = {
            "scores": runs,
            **estimates[name],
            "improvement": stats.probability_of_improvement(runs, baseline, **options),
            "profile": stats.performance_profiles({name: runs}, thresholds, **options)[name],
        }
    return {
        **options,
        "gamma": OPTIMALITY_GAP_THRESHOLD,
        "baseline_scores": baseline,
        "agents": agents,
    }
