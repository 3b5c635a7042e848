"""Selection bias from choosing among agents, seeds and configurations."""

from typing import Any

import numpy as np

from seedproof import stats
from seedproof.auditing.context import AuditContext
from seedproof.auditing.split_returns import SplitReturns
from seedproof.errors import InputError
from seedproof.reports.schema.ranking import InversionNullRecord
from seedproof.reports.schema.selection import DeflatedSharpeRecord

MIN_CONFIDENCE_SET_PERIODS = 250


def compute_rank_inversions(context: AuditContext) -> dict[str, Any]:
    """Compare validation ranks with test ranks, across agents and across each agent's seeds."""
    validation, test = context.validation, context.test
    result: dict[str, Any] = {"agents": None, "null": None, "seeds": {}}
    if validation is None:
        return result
    options = {"periods_per_year": test.periods_per_year, **context.resampling}
    if context.compared_agents:
        with context.record_skipped_statistic("Rank inversion"):
            result["agents"] = stats.rank_inversion(
                validation.excess_returns, test.excess_returns, **options
            )
        validation_returns, test_returns = get_last_checkpoint_returns(context)
        with context.record_skipped_statistic("The noise-only null of rank inversion"):
            null = stats.rank_inversion_null(
                validation_returns, test_returns, seed=context.settings.seed
            )
            is_final = test_returns is not test.excess_returns
            result["null"] = InversionNullRecord.from_result(null, final_checkpoints=is_final)
    for name, seeds in test.seeds.items():
        if len(seeds) > 1:
            validation_runs, test_runs = (
                dict(zip(map(str, seeds), split.excess_returns[name], strict=True))
                for split in (validation, test)
            )
            with context.record_skipped_statistic("Rank inversion across seeds", name):
                result["seeds"][name] = stats.rank_inversion(validation_runs, test_runs, **options)
    return result


def compute_selection_bias(context: AuditContext) -> dict[str, Any]:
    """Compute the statistics that correct for, or measure, selection on the test split."""
    test, settings, compared = context.test, context.settings, context.compared_agents
    seeded = {
        name: test.sharpe_ratios[name] for name in compared if len(test.sharpe_ratios[name]) > 1
    }
    configurations = settings.configurations_tried or len(compared)
    result: dict[str, Any] = {
        **dict.fromkeys(["superiority", "confidence_set", "overfitting", "variance"]),
        "configurations": configurations,
        "best_of_k": {name: stats.best_of_k(scores) for name, scores in seeded.items()},
        "deflated": {},
    }
    if not compared:
        return result
    baseline = test.returns[settings.baseline]
    options: dict[str, Any] = {"alpha": settings.alpha, "seed": settings.seed}
    with context.record_skipped_statistic("SPA and StepM"):
        context.require_total_returns(settings.baseline)
        candidates = {name: test.returns[name] for name in compared}
        result["superiority"] = stats.superior_predictive_ability(candidates, baseline, **options)
    with context.record_skipped_statistic("The model confidence set"):
        context.require_min_periods(MIN_CONFIDENCE_SET_PERIODS)
        result["confidence_set"] = stats.model_confidence_set(context.total_returns, **options)
    with context.record_skipped_statistic("The probability of backtest overfitting"):
        result["overfitting"] = stats.backtest_overfitting(
            test.excess_returns, **context.resampling
        )
    if len(seeded) > 1:
        result["variance"] = stats.variance_components(seeded)
    for name in compared:
        # Deflate the best seed, which is the run that selective reporting would show.
        best = int(test.sharpe_ratios[name].argmax())
        with context.record_skipped_statistic(
            "The deflated Sharpe ratio of the lead over the baseline", name
        ):
            context.require_total_returns(settings.baseline)
            deflated = stats.deflated_sharpe(
                test.returns[name][best] - baseline.mean(axis=0),
                periods_per_year=test.periods_per_year,
                trials=configurations * len(test.seeds[name]),
            )
            result["deflated"][name] = DeflatedSharpeRecord.from_result(
                deflated, seed=test.seeds[name][best]
            )
    return result


def get_last_checkpoint_returns(context: AuditContext) -> list[dict[str, np.ndarray]]:
    """Return each split's excess returns without checkpoint selection, where recorded."""
    final, splits = (
        context.build_final_splits(),
        {"validation": context.validation, "test": context.test},
    )
    return [_merge_final_returns(split, final.get(name)) for name, split in splits.items() if split]


def _merge_final_returns(
    selected: SplitReturns, final: SplitReturns | None
) -> dict[str, np.ndarray]:
    if final is None:
        return selected.excess_returns
    if not final.dates.equals(selected.dates) or any(
        seeds != selected.seeds.get(name) for name, seeds in final.seeds.items()
    ):
        raise InputError("final returns: their dates or seeds differ from those of the returns")
    return selected.excess_returns | final.excess_returns
