"""The coverage of the market data, and the findings of its checks."""

from seedproof.reports.blocks import Facts, Points, Section, Table
from seedproof.reports.formatting import format_count, format_number, format_percent
from seedproof.reports.schema.data_quality import DataQualityRecord


def build_data_quality_section(quality: DataQualityRecord | None) -> Section:
    """Build the section, which is empty for imported results: their market data is unknown."""
    if not quality:
        return Section("Data quality", [])
    passed = [finding.title for finding in quality.findings if not finding.count]
    facts = [
        ("Assets", format_number(quality.assets, 0)),
        ("Dates", f"{quality.first} to {quality.last}, {format_count(quality.bars, 'bar')}"),
        ("Frequency", f"{quality.frequency}, {quality.periods_per_year:,g} bars a year"),
        ("Fields", ", ".join(quality.fields)),
        ("Checked, none found", ", ".join(passed)),
    ]
    rows = [
        [str(year.year), format_number(year.members, 0), format_percent(year.priced)]
        for year in quality.coverage
    ]
    return Section(
        "Data quality",
        [
            Facts("Market data", [(label, value) for label, value in facts if value]),
            Points("Findings", [finding.text for finding in quality.findings if finding.count]),
            Table(
                "Coverage of members",
                "The mean number of members of the universe, and the share of their bars that have "
                "a price. A member without a price cannot be held. Failed companies often lack "
                "prices, which causes survivorship bias.",
                ["Year", "Members", "With a price"],
                [] if all(year.priced == 1 for year in quality.coverage) else rows,
            ),
        ],
    )
