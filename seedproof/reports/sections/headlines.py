"""The blocks that a study's report takes from its headline runs, one per market."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace

from seedproof.reports.blocks import Block, Paragraph, Section, Verdicts
from seedproof.reports.colors import assign_agent_colours
from seedproof.reports.schema import RunAudit, StudyAudit
from seedproof.reports.sections.checklist import build_checklist_section
from seedproof.reports.sections.summary import build_forest_plot
from seedproof.reports.verdicts import build_verdict_rows


def build_verdict_blocks(audit: StudyAudit) -> Iterator[Verdicts]:
    for number, (name, headline) in enumerate(audit.headlines.items(), 1):
        # Colours follow the study's order of agents, so that they agree across markets.
        agents = audit.agents | headline.agents
        colours = assign_agent_colours(headline.model_copy(update={"agents": agents}))
        forest = build_forest_plot(headline.comparisons, headline.settings, colours)
        if forest and len(audit.headlines) > 1:
            title = f"{forest.figure.title} in {name}"
            figure = replace(forest.figure, name=f"verdicts-{number}", title=title)
            forest = replace(forest, figure=figure)
        yield Verdicts(build_verdict_rows(headline), forest)


def merge_market_remarks(
    audit: StudyAudit, list_remarks: Callable[[RunAudit], Iterable[str]]
) -> list[str]:
    """List the remarks that all markets share, then the others prefixed by their markets."""
    markets: dict[str, list[str]] = {}
    for name, headline in audit.headlines.items():
        for remark in dict.fromkeys(list_remarks(headline)):
            markets.setdefault(remark, []).append(name)
    shared = [remark for remark, names in markets.items() if len(names) == len(audit.headlines)]
    return shared + [
        f"{', '.join(names)}: {remark}" for remark, names in markets.items() if remark not in shared
    ]


def build_checklists_section(audit: StudyAudit) -> Section:
    blocks: list[Block] = []
    for name, headline in audit.headlines.items():
        section = build_checklist_section(headline)
        introduction = f"From the checks and records of {name}. Run the commands in runs/{name}."
        blocks += [Paragraph(introduction), *section.blocks[1:]]
    return replace(section, blocks=blocks)
