"""Learning curves, sample efficiency and failed seeds of each learner."""

from typing import Any

import numpy as np
import pandas as pd

from seedproof import stats
from seedproof.auditing.context import AuditContext
from seedproof.reports.schema.learning import EfficiencyRecord, SpeedupRecord
from seedproof.stats.thinning import downsample_indices

MAX_CURVE_POINTS = 50
NON_METRIC_COLUMNS = ["agent", "seed", "step", "episodes", "validation_sharpe"]


def summarize_learning(context: AuditContext) -> dict[str, Any]:
    """Compute each learner's learning curve and, if rewards were logged, its sample efficiency."""
    curves = context.evidence.curves
    if curves is None:
        return {}
    result: dict[str, Any] = {}
    rewards, efficiencies = {}, {}
    for name in context.test.returns:
        rows = curves[curves["agent"] == name].dropna(axis=1, how="all")
        if {"seed", "step"} <= set(rows):
            with context.record_skipped_statistic("The learning curve", name):
                result[name] = _build_learning_curve(rows, context) | {"efficiency": None}
        if name in result and {"episodes", "reward"} <= set(rows):
            with context.record_skipped_statistic("Episodes to 80% of the best reward", name):
                rewards[name] = _build_reward_curves(rows)
                efficiencies[name] = stats.episodes_to_target(rewards[name], **context.resampling)
    for name, efficiency in efficiencies.items():
        speedups = {
            other: _estimate_speedup(rewards[name], rewards[other], context)
            for other in efficiencies
            if other != name
        }
        result[name]["efficiency"] = EfficiencyRecord.from_result(efficiency, speedup=speedups)
        for run, improved in zip(result[name]["runs"], efficiency.improved, strict=True):
            run["state"] = run["state"] if improved else "failed"
    return result


def _estimate_speedup(
    rewards: stats.Rewards, other: stats.Rewards, context: AuditContext
) -> stats.Speedup | SpeedupRecord:
    try:
        return stats.speedup(rewards, other, **context.resampling)
    except ValueError:
        # The agent with the larger budget may have too few checkpoints within the smaller one.
        return SpeedupRecord(episodes=None, estimate=None, interval=None)


def _pivot_by_seed(rows: pd.DataFrame, column: str) -> pd.DataFrame:
    """Return `column` as `[seeds, steps]`, with NaN for non-finite values."""
    table = rows.reindex(columns=["seed", "step", column])
    wide = table.pivot(index="seed", columns="step", values=column)
    return wide.astype(float).replace([np.inf, -np.inf], np.nan)


def _build_learning_curve(rows: pd.DataFrame, context: AuditContext) -> dict[str, Any]:
    measured = _pivot_by_seed(rows, "validation_sharpe")
    # A diverged seed keeps its last finite score; an idle seed scores 0.
    wide = measured.ffill(axis=1).fillna(0.0)
    indices = downsample_indices(wide.shape[1], MAX_CURVE_POINTS)
    scores = wide.to_numpy()[:, indices]
    curve = {"steps": wide.columns.to_numpy()[indices], "mean": scores.mean(axis=0), "iqm": None}
    if len(scores) > 1:
        curve["iqm"] = stats.sample_efficiency({"": scores}, **context.resampling)[""]["iqm"]
    columns = rows.select_dtypes("number").columns.difference(NON_METRIC_COLUMNS)
    curve["series"] = {
        column: _compute_seed_band(_pivot_by_seed(rows, column).iloc[:, indices])
        for column in columns
    }
    last_rewards = _pivot_by_seed(rows, "reward").ffill(axis=1).iloc[:, -1]
    curve["runs"] = [
        {
            "seed": seed,
            "state": _classify_training(seed_scores),
            "validation_sharpe": score,
            "reward": reward,
        }
        for (seed, seed_scores), score, reward in zip(
            measured.iterrows(), scores[:, -1], last_rewards, strict=True
        )
    ]
    return curve


def _compute_seed_band(wide: pd.DataFrame) -> dict[str, np.ndarray]:
    """Compute the minimum, median and maximum over seeds at each step, ignoring NaN."""
    return {
        "low": wide.min().to_numpy(),
        "median": wide.median().to_numpy(),
        "high": wide.max().to_numpy(),
    }


def _classify_training(validation: pd.Series) -> str | None:
    if np.isnan(validation.iloc[-1]):
        return "failed"
    return "under-trained" if 0 < validation.argmax() == len(validation) - 1 else None


def _build_reward_curves(rows: pd.DataFrame) -> stats.Rewards:
    """Fill a diverged seed with its last reward, or else with the mean initial reward."""
    wide = _pivot_by_seed(rows, "reward").ffill(axis=1)
    episodes = _pivot_by_seed(rows, "episodes").max().to_numpy()
    return stats.Rewards(episodes, wide.fillna(wide.iloc[:, 0].mean()).to_numpy())
