"""The report of a study: its summary, and its variants against baselines and references."""

import json
import math
from collections.abc import Iterator

from seedproof.reports.advice import list_limitations, list_next_steps
from seedproof.reports.blocks import Figure, Links, Panel, Paragraph, Points, Section, Table
from seedproof.reports.colors import assign_agent_colours
from seedproof.reports.formatting import (
    NOT_AVAILABLE,
    format_confidence_level,
    format_count,
    format_estimate,
    format_list,
    format_number,
    format_p_value,
    format_percent,
    format_signed,
    format_whole_percent,
)
from seedproof.reports.plotting import create_row_axes, draw_intervals, render_panel
from seedproof.reports.schema import StudyAudit
from seedproof.reports.schema.comparisons import BaselineComparisonRecord
from seedproof.reports.schema.variants import VariantRecord
from seedproof.reports.sections import headlines, method, summary
from seedproof.reports.sections.reproduced import build_reproduction_section
from seedproof.reports.sections.sweeps import build_sweeps_section, build_variance_section
from seedproof.reports.sections.tuning import build_control_section, build_tuning_section
from seedproof.reports.study_verdicts import (
    describe_verdict_counts,
    describe_winners,
    get_variant_label,
    get_winner_and_default,
)
from seedproof.reports.verdicts import format_headline, format_verdict_cell

MAX_PANEL_ROWS = 32
"""The most rows with which a panel still fits on a page."""

VariantTests = list[tuple[VariantRecord, BaselineComparisonRecord]]


def build_sections(audit: StudyAudit) -> list[Section | None]:
    runs = [(name, _describe_run(audit, name)) for name in audit.runs]
    return [
        _build_summary_section(audit),
        build_reproduction_section(audit.reproduced),
        _build_variants_section(audit),
        build_sweeps_section(audit),
        build_variance_section(audit),
        build_tuning_section(audit),
        build_control_section(audit.control),
        headlines.build_checklists_section(audit),
        Section("Runs", [Links("The report of each run", runs, under="runs")]),
    ]


def format_scope(audit: StudyAudit) -> str:
    scopes = [
        f"{name}: " * (len(audit.headlines) > 1) + summary.format_scope(headline)
        for name, headline in audit.headlines.items()
    ]
    return " ".join([*scopes, f"The study has {_format_variant_count(audit)}."])


def format_methods(audit: StudyAudit) -> str:
    return (
        f"{method.format_methods(next(iter(audit.headlines.values())))} In addition to this "
        f"headline run, we ran {_format_variant_count(audit)}. The configuration with the best "
        "mean validation Sharpe ratio was recorded before the variants were tested. Each variant "
        "was then tested in the same way against its baseline and against the run that it varies, "
        "with Holm's correction within each of those two families. Deflated Sharpe ratios count "
        f"the {format_count(audit.configurations.tried, 'configuration')} tried."
    )


def _format_variant_count(audit: StudyAudit) -> str:
    return format_count(len(audit.runs) - len(audit.headlines), "variant")


def _build_summary_section(audit: StudyAudit) -> Section:
    title, *other_titles = dict.fromkeys(map(format_headline, audit.headlines.values()))
    return Section(
        "The verdicts differ between markets" if other_titles else title,
        [
            *headlines.build_verdict_blocks(audit),
            *map(Paragraph, describe_winners(audit)),
            Paragraph(" ".join(describe_verdict_counts(audit))),
            Points("Limitations", list(_list_limitations(audit))),
            Points("Next steps", headlines.merge_market_remarks(audit, list_next_steps)),
            _build_winners_table(audit),
        ],
    )


def _build_winners_table(audit: StudyAudit) -> Table:
    rows = []
    for contest in audit.validation.contests:
        winner, default = get_winner_and_default(audit, contest)
        rows += [
            [
                get_variant_label(audit, variant) + " (selected)" * (variant is winner),
                str(variant.seeds),
                format_number(variant.validation_sharpe),
                format_number(variant.sharpe),
                *_format_comparison_cells(variant.against_baseline),
            ]
            for variant in ([default] if winner is default else [default, winner])
        ]
    return Table(
        "The validation winner",
        "The study's initial configuration, and the one with the best mean validation Sharpe "
        "ratio. The winner was written to validation.json before this execution of the study "
        "evaluated any test data. Only runs of the same agent, market, splits and trading rules "
        "are compared.",
        ["Run", "Seeds", "Validation", "Test", "Gap to baseline", "Holm p", "Verdict"],
        rows,
    )


def _list_limitations(audit: StudyAudit) -> Iterator[str]:
    yield (
        "Variant test results are diagnostics: selecting by them would overstate performance. Only "
        "the headline run and the validation winner were selected without test data."
    )
    if earlier := audit.validation.earlier:
        winners = dict.fromkeys(f"{contest.winner}/{contest.agent}" for contest in earlier)
        yield (
            "An earlier study in this output directory, with other configurations or results, "
            f"selected {format_list(list(winners))}. Its test results may have been seen before "
            "the current winner was recorded."
        )
    controls = audit.control.agents if audit.control else {}
    if failed := [address for address, result in controls.items() if not result.passed]:
        yield (
            "Some learners fail to learn a planted signal within their training budgets: "
            f"{format_list(failed, max_items=3)}."
        )
    yield from headlines.merge_market_remarks(audit, list_limitations)
    headline_notes = {note for name in audit.headlines for note in audit.runs[name].notes}
    for note in dict.fromkeys(note for run in audit.runs.values() for note in run.notes):
        if note not in headline_notes:
            names = [name for name, run in audit.runs.items() if note in run.notes]
            yield f"In {format_list(names, max_items=2)}: {note}"


def _build_variants_section(audit: StudyAudit) -> Section:
    variants = [variant for variant in audit.variants if not variant.same_as]
    baseline_tests = [(variant, test) for variant in variants if (test := variant.against_baseline)]
    reference_tests = [
        (variant, test) for variant in variants if (test := variant.against_reference)
    ]
    return Section(
        "Variants",
        [
            Figure(
                "variants",
                "Sharpe gap of each variant",
                "Each variant against its baseline, then against its reference: the same agent in "
                "the run that it varies. Lines are "
                f"{format_confidence_level(audit.settings.alpha)} intervals over seeds and dates. "
                "Unlike the verdicts below, they are not corrected for the number of variants.",
                [
                    *_plot_forests(audit, baseline_tests, "baseline"),
                    *_plot_forests(audit, reference_tests, "reference"),
                ],
            ),
            _build_comparison_table(
                audit, baseline_tests, "baseline", "A headline run keeps its own report's verdict."
            ),
            _build_comparison_table(
                audit,
                reference_tests,
                "reference",
                "A variant whose test dates or agent differ from its reference's is omitted.",
            ),
            _build_metrics_table(audit, variants),
            Points("Not computed", method.list_skipped_statistics(audit.omitted)),
        ],
    )


def _plot_forests(audit: StudyAudit, tests: VariantTests, comparator: str) -> Iterator[Panel]:
    """Plot the tests in equally sized panels that share one scale."""
    colours, all_axes = assign_agent_colours(audit), []
    panel_count = math.ceil(len(tests) / MAX_PANEL_ROWS)
    for index in range(panel_count):
        rows = tests[index * len(tests) // panel_count : (index + 1) * len(tests) // panel_count]
        labels = [get_variant_label(audit, variant) for variant, _ in rows]
        axes = create_row_axes(labels, f"Sharpe ratio minus its {comparator}'s", 0)
        row_colours = [colours[variant.agent] for variant, _ in rows]
        draw_intervals(axes, [test for _, test in rows], row_colours)
        all_axes.append(axes)
    limits = [limit for axes in all_axes for limit in axes.get_xlim()]
    for axes in all_axes:
        axes.set_xlim(min(limits), max(limits))
        yield render_panel(axes)


def _build_comparison_table(
    audit: StudyAudit, tests: VariantTests, comparator: str, note: str
) -> Table:
    return Table(
        f"Against the {comparator}",
        "The difference in test Sharpe ratio, with an interval over seeds and dates. The Holm "
        f"p-value is corrected for all variants in this table. {note}",
        ["Run", comparator.capitalize(), "Gap", "Holm p", "Verdict"],
        [
            [get_variant_label(audit, variant), test.baseline, *_format_comparison_cells(test)]
            for variant, test in tests
        ],
    )


def _format_comparison_cells(test: BaselineComparisonRecord | None) -> list[str]:
    if not test:
        return [NOT_AVAILABLE] * 3
    return [
        format_estimate(test, format_signed),
        format_p_value(test.p_adjusted),
        format_verdict_cell(test),
    ]


def _build_metrics_table(audit: StudyAudit, variants: list[VariantRecord]) -> Table:
    return Table(
        "Each variant's figures",
        "Means over seeds. Validation is the validation Sharpe ratio; the other columns use the "
        "test split. Turnover and cost are annual, relative to the portfolio's value. The deflated "
        "Sharpe ratio (DSR) is the confidence that the best seed beats the baseline by more than "
        "selection among this many seeds and configurations explains.",
        [
            "Run",
            "Seeds",
            "Validation",
            "Sharpe",
            "Seed SD",
            "Sortino",
            "Drawdown",
            "Turnover",
            "Cost",
            "DSR",
        ],
        [
            [
                get_variant_label(audit, variant),
                str(variant.seeds),
                format_number(variant.validation_sharpe),
                format_number(variant.sharpe),
                format_number(variant.sharpe_sd),
                format_number(variant.sortino),
                format_percent(variant.max_drawdown),
                format_number(variant.turnover),
                format_percent(variant.cost, 2),
                format_whole_percent(variant.deflated),
            ]
            for variant in variants
        ],
    )


def _describe_run(audit: StudyAudit, name: str) -> str:
    run = audit.runs[name]
    if not run.entry:
        return f"The headline run on {run.market}."
    changes = format_list(
        [f"{key} = {json.dumps(value)}" for key, value in run.changes.items()], 20
    )
    text = f"{run.about} Based on {run.reference}" + f", with {changes}" * bool(changes) + "."
    if originals := [
        variant.same_as for variant in audit.variants if variant.run == name and variant.same_as
    ]:
        text += f" Its results are identical to those of {format_list(originals)}."
    return text.strip()
