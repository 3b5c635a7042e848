"""A paper's claims and tables beside the reproduced results."""

from collections.abc import Iterator

from seedproof.reports.blocks import Block, Paragraph, Section, Table, Verdicts
from seedproof.reports.claim_wording import (
    METRIC_LABELS,
    explain_verdict,
    format_check_subject,
    format_claimed_value,
    format_reproduced_value,
    format_verdict_counts,
    get_formatters,
    typeset_minus,
)
from seedproof.reports.formatting import (
    format_confidence_level,
    format_estimate,
    format_number,
    format_p_value,
    format_signed,
)
from seedproof.reports.schema.reproduction import (
    ClaimRecord,
    ReproducedTableRecord,
    ReproductionRecord,
    TableRowRecord,
)
from seedproof.reports.verdicts import format_verdict_cell

VERDICT_RULE_TEXT = (
    "A claim is supported if all of its comparisons are significant in its favour and none rules "
    "out the printed effect size. It is contradicted if a comparison is significant against it or "
    "shows a smaller effect than printed. Otherwise it is undecided, which is not a refutation. "
    "P-values are Holm-adjusted over the claims; intervals are not. A learner that has not passed "
    "the planted-signal control with its training budget cannot contradict a claim, or decide one "
    "that compares learners."
)


def build_reproduction_section(reproduction: ReproductionRecord | None) -> Section | None:
    if not reproduction:
        return None
    blocks: list[Block] = []
    if claims := reproduction.claims:
        text = f'The claims of "{reproduction.title}": {format_verdict_counts(claims)}.'
        blocks.append(Paragraph(f"{text} {VERDICT_RULE_TEXT}"))
        blocks += _build_claim_blocks(claims, reproduction.alpha, from_paper=True)
    for table in reproduction.tables:
        blocks += _build_table_blocks(table, reproduction.alpha)
    if questions := reproduction.questions:
        text = (
            f"Further questions that the paper does not raise: {format_verdict_counts(questions)}. "
            "They follow the same rule, with a separate Holm correction."
        )
        blocks.append(Paragraph(text))
        blocks += _build_claim_blocks(questions, reproduction.alpha, from_paper=False)
    return Section("Claimed against reproduced", blocks)


def _build_claim_blocks(
    claims: dict[str, ClaimRecord], alpha: float, *, from_paper: bool
) -> list[Block]:
    verdicts = [
        (f"{key}:", claim.verdict, " ".join([claim.text, *explain_verdict(claim, alpha)]))
        for key, claim in claims.items()
    ]
    rows = [
        [
            "" if index else key,
            format_check_subject(part),
            *[format_claimed_value(part)] * from_paper,
            format_reproduced_value(part) + "*" * (not part.missing and not part.over_history),
            "" if index else format_p_value(claim.p_adjusted),
            "" if index else claim.verdict,
        ]
        for key, claim in claims.items()
        for index, part in enumerate(claim.parts)
    ]
    table = Table(
        "Claims" if from_paper else "Further questions",
        f"Parentheses give {format_confidence_level(alpha)} intervals over both seeds and dates. "
        "Those marked * ignore sampling error over dates.",
        ["Claim", "Measure", *["Paper"] * from_paper, "Reproduced", "Holm p", "Verdict"],
        rows,
    )
    return [Verdicts(verdicts), table]


def _build_table_blocks(table: ReproducedTableRecord, alpha: float) -> Iterator[Block]:
    title = "The paper's " + ", ".join(filter(None, [table.table, table.title or table.run]))
    if not table.window:
        yield Paragraph(f"{title} was not run: {next(iter(table.rows.values())).missing}.")
        return
    caption = (
        f"The reproduction covers {table.window.start} to {table.window.end}. Its values are means "
        f"over seeds, with {format_confidence_level(alpha)} intervals over seeds alone."
    )
    if table.marks:
        caption += (
            f" As in the paper, portfolios are valued once a {table.marks}, which hides drawdowns "
            "in between. No verdict uses these values."
        )
    for label, row in table.rows.items():
        if row.missing:
            caption += f" {label} was not run: {row.missing}."
    printed_metrics = {metric for row in table.rows.values() for metric in row.printed}
    columns = [
        (metric, source)
        for metric in table.metrics
        for source in ("paper", "reproduced")
        if source == "reproduced" or metric in printed_metrics
    ]
    headings = [f"{METRIC_LABELS[metric]}, {source}" for metric, source in columns]
    yield Table(
        title,
        caption,
        ["Method", "Runs", *(heading[0].upper() + heading[1:] for heading in headings)],
        [
            [label, str(row.seeds or 0), *(_format_cell(row, *column) for column in columns)]
            for label, row in table.rows.items()
        ],
    )
    if table.comparisons:
        yield _build_comparison_table(title, table, alpha)


def _format_cell(row: TableRowRecord, metric: str, source: str) -> str:
    if source == "paper":
        return typeset_minus(row.printed.get(metric, ""))
    return format_estimate(row.ours.get(metric), get_formatters(metric)[0])


def _build_comparison_table(title: str, table: ReproducedTableRecord, alpha: float) -> Table:
    return Table(
        f"{title}: tests",
        f"The Sharpe ratio of {table.method} minus that of each other method, with a "
        f"{format_confidence_level(alpha)} interval over seeds and dates. Verdicts are "
        "Holm-adjusted within this table. The Diebold-Mariano (DM) test compares the mean returns "
        "of the seed averages; it is not adjusted, and ignores variation from retraining.",
        ["Against", "Gap", "Holm p", "Verdict", "DM statistic", "DM p"],
        [
            [
                label,
                format_estimate(test, format_signed),
                format_p_value(test.p_adjusted),
                format_verdict_cell(test),
                format_number(test.diebold_mariano.statistic),
                format_p_value(test.diebold_mariano.p_value),
            ]
            for label, test in table.comparisons.items()
        ],
    )
