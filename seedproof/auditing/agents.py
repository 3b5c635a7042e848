"""Each agent's metrics, run flags, and growth and drawdown paths on the test split."""

from typing import Any

import numpy as np
import pandas as pd

from seedproof import stats
from seedproof.auditing.context import AuditContext
from seedproof.auditing.evidence import ACTIVITY_COLUMNS
from seedproof.auditing.split_returns import SplitReturns
from seedproof.stats.comparison import MIN_SEEDS
from seedproof.stats.thinning import downsample_indices

TRADING_COLUMNS = [*ACTIVITY_COLUMNS, "cost"]
MAX_PATH_POINTS = 300
"""Paths are downsampled to at most this many dates, the resolution of a figure."""


def summarize_agents(context: AuditContext) -> dict[str, Any]:
    """Compute the metrics and flags of every run, and each agent's means over seeds."""
    evidence, test, validation = context.evidence, context.test, context.validation
    result = {}
    for name, seeds in test.seeds.items():
        declared = evidence.manifest.get("agents", {}).get(name, {})
        training = {run["seed"]: run for run in declared.get("runs", [])}
        runs = _compute_metrics(test, name)
        runs["validation_sharpe"] = validation.sharpe_ratios[name] if validation else np.nan
        activity = _compute_mean_activity(context.get_activity(name, TRADING_COLUMNS))
        trading = [activity.get(seed, {}) for seed in seeds]
        runs = runs.join(pd.DataFrame(trading, columns=TRADING_COLUMNS, dtype=float))
        runs[["turnover", "cost"]] *= test.periods_per_year
        checks = stats.Runs.from_returns(test.returns[name], test.risk_free)
        result[name] = {
            "kind": declared.get("kind"),
            "summary": declared.get("summary"),
            "settings": declared.get("settings", {}),
            "notes": declared.get("notes", []),
            "seeded": test.is_seeded(name),
            "few_seeds": test.is_seeded(name) and checks.independent < MIN_SEEDS,
            "score": test.sharpe_ratios[name].mean(),
            "mean": runs.mean().to_dict(),
            "sharpe_sd": pd.Series(test.sharpe_ratios[name]).std(),
            "runs": [
                {
                    "seed": seed,
                    **runs.iloc[row].to_dict(),
                    "chosen_step": training.get(seed, {}).get("chosen_step"),
                    "flags": _list_run_flags(checks, row, training.get(seed, {})),
                }
                for row, seed in enumerate(seeds)
            ],
        }
    return result


def compute_growth_and_drawdown(test: SplitReturns) -> dict[str, Any]:
    """Compute the minimum, median and maximum over seeds of growth and drawdown at each date."""
    periods = len(test.dates)
    indices = downsample_indices(periods, MAX_PATH_POINTS)
    starts = np.r_[0, indices[:-1] + 1]
    return {
        "dates": [test.date_labels[row] for row in indices],
        "growth": {
            name: _compute_seed_band(stats.growth(returns)[:, indices])
            for name, returns in test.returns.items()
        },
        # The minimum since the previous sampled date, so downsampling cannot hide a trough.
        "drawdown": {
            name: _compute_seed_band(np.minimum.reduceat(stats.drawdown(returns), starts, axis=1))
            for name, returns in test.returns.items()
        },
    }


def _compute_seed_band(runs: np.ndarray) -> dict[str, np.ndarray]:
    low, median, high = np.quantile(runs, [0, 0.5, 1], axis=0).round(6)
    return {"median": median} | ({"low": low, "high": high} if len(runs) > 1 else {})


def _compute_metrics(test: SplitReturns, agent: str) -> pd.DataFrame:
    returns, periods_per_year = test.returns[agent], test.periods_per_year
    return pd.DataFrame(
        {
            "sharpe": stats.sharpe(returns, **test.rate_options),
            "sortino": stats.sortino(returns, **test.rate_options),
            "total_return": stats.total_return(returns),
            "cagr": stats.cagr(returns, periods_per_year=periods_per_year),
            "volatility": stats.volatility(returns, periods_per_year=periods_per_year),
            "max_drawdown": stats.max_drawdown(returns),
        }
    )


def _compute_mean_activity(activity: pd.DataFrame) -> dict[int | None, Any]:
    means = activity.groupby("seed", dropna=False).mean().reset_index().to_dict("records")
    return {run.pop("seed"): run for run in means}


def _list_run_flags(checks: stats.Runs, row: int, training: dict[str, Any]) -> list[str]:
    flags = {
        "idle": row in checks.idle,
        "ruined": row in checks.ruined,
        "duplicate": row in checks.copies,
        "diverged": training.get("diverged"),
        "untrained": training.get("chosen_step") == 0,
    }
    return [flag for flag, is_set in flags.items() if is_set]
