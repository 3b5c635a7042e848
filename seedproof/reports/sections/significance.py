"""The two-way tests against the baseline, and the decomposition of their variance."""

from seedproof.reports.blocks import Section, Table
from seedproof.reports.formatting import (
    NOT_AVAILABLE,
    NumberFormatter,
    format_confidence_level,
    format_number,
    format_p_value,
    format_range,
    format_signed,
    format_signed_percent,
    format_whole_percent,
)
from seedproof.reports.schema import RunAudit
from seedproof.reports.schema.comparisons import ComparisonRecord
from seedproof.reports.verdicts import format_verdict_cell


def build_significance_section(audit: RunAudit) -> Section:
    confidence = format_confidence_level(audit.settings.alpha)
    header = ["Agent", "Gap", f"{confidence} interval", "p", "Holm p", "Verdict"]
    return Section(
        "Significance tests",
        [
            Table(
                "Sharpe ratio against the baseline",
                "The gap estimates the expected Sharpe ratio of a newly trained seed, minus the "
                "baseline's. The verdict uses the Holm p-value, which is corrected for testing "
                "several agents. The intervals are not corrected.",
                header,
                [_format_comparison_row(test, format_signed) for test in audit.comparisons],
            ),
            _build_uncertainty_table(audit),
            Table(
                "Mean return against the baseline",
                "The same test on the annualised mean return, which ignores risk. The verdicts in "
                "the summary use the Sharpe ratio only.",
                header,
                [
                    _format_comparison_row(test, format_signed_percent)
                    for test in audit.mean_return_comparisons
                ],
            ),
        ],
    )


def _format_comparison_row(test: ComparisonRecord, formatter: NumberFormatter) -> list[str]:
    return [
        test.agent,
        formatter(test.estimate),
        format_range(test.interval, formatter),
        format_p_value(test.p_value),
        format_p_value(test.p_adjusted),
        format_verdict_cell(test),
    ]


def _build_uncertainty_table(audit: RunAudit) -> Table:
    rows = []
    for test in audit.comparisons:
        if not (plan := test.plan) or not (shares := test.shares):
            continue
        seeds_cell = years_cell = NOT_AVAILABLE
        if test.verdict == "inconclusive" and not test.withheld:
            seeds, years = plan.seeds_needed, plan.years_needed
            if seeds or test.seed_interval:
                seeds_cell = format_number(seeds, 0) if seeds else "infeasible"
            years_cell = format_number(years, int(years < 10)) if years else "infeasible"
        rows.append(
            [
                test.agent,
                format_range(test.seed_interval),
                format_range(test.time_interval),
                *map(format_whole_percent, (shares.path, shares.seed, shares.interaction)),
                format_number(plan.detectable_effect),
                seeds_cell,
                years_cell,
            ]
        )
    return Table(
        "Where the uncertainty comes from",
        "The seed-only interval ignores sampling error over dates; the time-only interval ignores "
        "variation between seeds. Neither is corrected for persistent regimes or failed seeds. The "
        "three shares split the variance of the Sharpe gap: more dates reduce the time share, more "
        "seeds reduce the seed share, and either reduces the joint share. The detectable gap is "
        "the smallest that the test detects with 80% power. The last two columns estimate the "
        "seeds or the years needed, with the other fixed, to detect the observed gap (or the "
        "margin, if larger).",
        [
            "Agent",
            "Seed-only interval",
            "Time-only interval",
            "Time share",
            "Seed share",
            "Joint share",
            "Detectable gap",
            "Seeds needed",
            "Years needed",
        ],
        rows,
    )
