"""Tests of each run's agents against the baseline and against the reference run."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from seedproof.auditing.comparisons import compare_holm_family
from seedproof.auditing.context import AuditContext
from seedproof.auditing.settings import AuditSettings
from seedproof.auditing.split_returns import SplitReturns
from seedproof.reports.schema import RunAudit
from seedproof.reports.schema.comparisons import BaselineComparisonRecord
from seedproof.reports.schema.variants import VariantRecord
from seedproof.studies.plan import PlannedRun

VARIANT_METRICS = {"validation_sharpe", "sortino", "cagr", "max_drawdown", "turnover", "cost"}


@dataclass(frozen=True, eq=False)
class VariantResult:
    """One agent of one run."""

    run: str
    agent: str
    audit_context: AuditContext
    audit: RunAudit
    result_key: str
    """Variants with equal keys have identical returns for each seed, and the same baseline."""

    @property
    def address(self) -> str:
        return f"{self.run}/{self.agent}"

    @property
    def seeds(self) -> list[int | None]:
        return self.audit_context.test.seeds[self.agent]


VariantResults = Mapping[tuple[str, str], VariantResult]
"""By run and agent."""


def find_first_equivalent(
    variant: VariantResult, variants: Iterable[VariantResult]
) -> VariantResult:
    """Return the first variant that contains all results of `variant`, possibly itself."""
    return next(
        other
        for other in variants
        if other.result_key == variant.result_key and set(variant.seeds) <= set(other.seeds)
    )


def build_variant_rows(
    variants: VariantResults, runs: Mapping[str, PlannedRun], settings: AuditSettings
) -> list[VariantRecord]:
    """Build a row per variant. A headline keeps its own verdict, and duplicates are not tested.

    The tests against baselines are one Holm family, and those against references are another.
    """
    originals = {
        variant: find_first_equivalent(variant, variants.values()) for variant in variants.values()
    }
    against_baseline: dict[VariantResult, BaselineComparisonRecord] = {}
    baselines, references = {}, {}
    for variant, original in originals.items():
        test, reference = variant.audit_context.test, runs[variant.run].reference
        if reference is None:
            for comparison in variant.audit.comparisons:
                if comparison.agent == variant.agent:
                    against_baseline[variant] = comparison
        elif original is variant:
            if variant.agent != (baseline := variant.audit_context.settings.baseline):
                baselines[variant] = baseline, test, baseline
            other = variants.get((reference, variant.agent))
            if other and other.audit_context.test.dates.equals(test.dates):
                references[variant] = other.address, other.audit_context.test, variant.agent
    against_baseline |= _compare_variants(baselines, settings)
    against_reference = _compare_variants(references, settings)
    rows = []
    for variant, original in originals.items():
        agent, deflated = (
            variant.audit.agents[variant.agent],
            variant.audit.selection.deflated.get(variant.agent),
        )
        rows.append(
            VariantRecord(
                address=variant.address,
                run=variant.run,
                agent=variant.agent,
                seeds=len(variant.seeds),
                sharpe=agent.score,
                sharpe_sd=agent.sharpe_sd,
                **agent.mean.model_dump(include=VARIANT_METRICS),
                deflated=deflated.deflated if deflated else None,
                against_baseline=against_baseline.get(variant),
                against_reference=against_reference.get(variant),
                same_as=None if original is variant else original.address,
            )
        )
    return rows


def _compare_variants(
    comparators: Mapping[VariantResult, tuple[str, SplitReturns, str]], settings: AuditSettings
) -> dict[VariantResult, BaselineComparisonRecord]:
    """Test one Holm family. Each comparator is a label, a test split and an agent in it."""
    results = compare_holm_family(
        {
            variant: ((variant.audit_context.test, variant.agent), (split, agent))
            for variant, (_, split, agent) in comparators.items()
        },
        settings,
        error_handler=lambda variant: variant.audit_context.record_skipped_statistic(
            "The two-way test", variant.address
        ),
    )
    return {
        variant: BaselineComparisonRecord.from_result(result, baseline=comparators[variant][0])
        for variant, result in results.items()
    }
