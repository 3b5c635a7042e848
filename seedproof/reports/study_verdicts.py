"""A study's validation winners and verdict counts as sentences."""

from collections.abc import Iterator

from seedproof.reports.claim_wording import format_verdict_counts
from seedproof.reports.formatting import (
    format_count,
    format_estimate,
    format_list,
    format_number,
    format_signed,
)
from seedproof.reports.schema import StudyAudit
from seedproof.reports.schema.comparisons import DifferenceTestRecord
from seedproof.reports.schema.variants import ContestRecord, VariantRecord
from seedproof.reports.unknowns import format_dependence


def get_variant_label(audit: StudyAudit, variant: VariantRecord) -> str:
    """Return RUN/AGENT, or just RUN if the study has one agent."""
    return variant.address if len({other.agent for other in audit.variants}) > 1 else variant.run


def get_winner_and_default(
    audit: StudyAudit, contest: ContestRecord
) -> tuple[VariantRecord, VariantRecord]:
    """Return the winner and the first candidate, which is the headline run if that competes."""
    by_run = {variant.run: variant for variant in audit.variants if variant.agent == contest.agent}
    return by_run[contest.winner], by_run[contest.candidates[0].run]


def describe_winners(audit: StudyAudit) -> Iterator[str]:
    for contest in audit.validation.contests:
        winner, default = get_winner_and_default(audit, contest)
        text = (
            f"Of {format_count(len(contest.candidates), 'configuration')} of {contest.agent}, "
            f"validation data picks {get_variant_label(audit, winner)}, whose test Sharpe ratio is "
            f"{format_number(winner.sharpe)}"
        )
        if winner is not default:
            text += (
                f" against {format_number(default.sharpe)} for {get_variant_label(audit, default)}"
            )
        if (test := winner.against_reference) and test.baseline == default.address:
            text += f": a gap of {format_estimate(test, format_signed)}, {_format_verdict(test)}"
        yield f"{text}."


def describe_verdict_counts(audit: StudyAudit) -> Iterator[str]:
    variants = [variant for variant in audit.variants if variant.run not in audit.headlines]
    families = {
        "their baselines": [variant.against_baseline for variant in variants],
        "their reference runs": [variant.against_reference for variant in variants],
    }
    for family, tests in families.items():
        labels: dict[str, list[str]] = {}
        for variant, test in zip(variants, tests, strict=True):
            if test:
                labels.setdefault(_format_verdict(test), []).append(
                    get_variant_label(audit, variant)
                )
        if labels:
            yield f"Variants against {family}, after Holm's correction: {_format_counts(labels)}."
    if audit.reproduced and audit.reproduced.claims:
        yield f"The paper's claims: {format_verdict_counts(audit.reproduced.claims)}."
    counts = audit.configurations
    tuning = f", {counts.trials} of them in tuning" if counts.trials else ""
    yield (
        f"Deflated Sharpe ratios count the {format_count(counts.tried, 'configuration')} tried in "
        f"this output directory{tuning}."
    )


def _format_verdict(test: DifferenceTestRecord) -> str:
    if not test.verdict:
        return "without a verdict"
    return test.verdict + " (provisional)" * test.provisional + format_dependence(test.depends_on)


def _format_counts(labels_by_verdict: dict[str, list[str]]) -> str:
    """Count the variants per verdict, and name those that are better or worse."""
    return format_list(
        [
            f"{len(labels)} {verdict}"
            + f" ({format_list(labels, max_items=3)})" * verdict.startswith(("better", "worse"))
            for verdict, labels in sorted(labels_by_verdict.items())
        ]
    )
