"""Rank stability and variance components across a study's configurations."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from seedproof import stats
from seedproof.auditing.selection import get_last_checkpoint_returns
from seedproof.auditing.settings import AuditSettings
from seedproof.auditing.split_returns import SplitReturns
from seedproof.reports.schema.variants import SweepRecord
from seedproof.studies.plan import PlannedRun
from seedproof.studies.sweeps import SweepSeries
from seedproof.studies.variant_results import VariantResult, VariantResults, find_first_equivalent


def iter_sweep_results(
    series: SweepSeries,
    variants: VariantResults,
    runs: Mapping[str, PlannedRun],
    settings: AuditSettings,
) -> Iterator[SweepRecord]:
    """Yield a record for each agent whose results differ between the runs of `series`."""
    for agent in dict.fromkeys(agent for run, agent in variants if run in series.runs):
        members = (variants[run, agent] for run in series.runs if (run, agent) in variants)
        candidates = list(
            dict.fromkeys(find_first_equivalent(variant, variants.values()) for variant in members)
        )
        if len(candidates) < 2:
            continue
        points = [
            {
                "run": variant.run,
                "value": series.parameter
                and _get_setting_value(
                    runs[variant.run].params.model_dump(mode="json"), series.parameter, agent
                ),
                "validation": _summarize_scores(
                    _get_validation_returns(variant).sharpe_ratios[agent]
                ),
                "test": _summarize_scores(variant.audit_context.test.sharpe_ratios[agent]),
            }
            for variant in candidates
        ]
        names = {"entry": series.entry, "parameter": series.parameter, "agent": agent}
        yield SweepRecord.model_validate(
            names | {"points": points} | compare_configurations(candidates, settings)
        )


def compare_configurations(
    candidates: Sequence[VariantResult], settings: AuditSettings
) -> dict[str, Any]:
    """Compute rank inversion, its null distribution, and seed and configuration variances."""
    result: dict[str, Any] = dict.fromkeys(["ranking", "null", "variance"])
    first = candidates[0]
    with first.audit_context.record_skipped_statistic(
        "Ranking " + ", ".join(variant.run for variant in candidates), first.agent
    ):
        if not all(_have_same_dates(variant, first) for variant in candidates):
            raise ValueError("the runs have different dates")
        validation = {c.run: _get_validation_returns(c).excess_returns[c.agent] for c in candidates}
        test = {c.run: c.audit_context.test.excess_returns[c.agent] for c in candidates}
        scores = {c.run: c.audit_context.test.sharpe_ratios[c.agent] for c in candidates}
        if all(len(runs) > 1 for runs in scores.values()):
            result["variance"] = stats.variance_components(scores)
        periods_per_year = first.audit_context.test.periods_per_year
        result["ranking"] = stats.rank_inversion(
            validation, test, periods_per_year=periods_per_year, **settings.resampling
        )
        last_returns = {c: get_last_checkpoint_returns(c.audit_context) for c in candidates}
        validation, test = (
            {c.run: last_returns[c][split][c.agent] for c in candidates} for split in (0, 1)
        )
        result["null"] = stats.rank_inversion_null(validation, test, seed=settings.seed)
    return result


def _get_validation_returns(variant: VariantResult) -> SplitReturns:
    assert variant.audit_context.validation, "every run of a study has a validation split"
    return variant.audit_context.validation


def _have_same_dates(a: VariantResult, b: VariantResult) -> bool:
    same_test = a.audit_context.test.dates.equals(b.audit_context.test.dates)
    return same_test and _get_validation_returns(a).dates.equals(_get_validation_returns(b).dates)


def _summarize_scores(scores: np.ndarray) -> dict[str, float]:
    return {"mean": scores.mean(), "low": scores.min(), "high": scores.max()}


def _get_setting_value(settings_tree: dict[str, Any], key: str, agent: str) -> Any:
    """Return the setting at a dotted `key`, or None if an enclosing section is disabled."""
    value: Any = settings_tree
    for part in key.split("."):
        value = value.get(agent if part == "*" else part) if isinstance(value, dict) else None
    return value
