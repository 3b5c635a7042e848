"""The format-independent blocks of a report, which the HTML, LaTeX and Markdown templates render.

Every string in a block is plain text, which each template escapes. User templates depend on the
class and field names.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

from seedproof.reports.formatting import NOT_AVAILABLE


@dataclass(frozen=True)
class Paragraph:
    text: str


@dataclass(frozen=True)
class Points:
    """A bulleted list under a heading, omitted if it has no items."""

    title: str
    items: Sequence[str]


@dataclass(frozen=True)
class Facts:
    """Labelled values under a heading."""

    title: str
    items: Sequence[tuple[str, str]]
    code: bool = False
    """Whether the values are set as code, such as commands and hashes."""


@dataclass(frozen=True)
class Links:
    """Links to the reports of nested result directories, each with a description."""

    title: str
    items: Sequence[tuple[str, str]]
    under: str = "markets"
    """Their parent directory, relative to the result directory."""


@dataclass(frozen=True)
class Table:
    """Formatted cells, labelled by the first column. `title` also names the file in tables/."""

    title: str
    caption: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]


@dataclass(frozen=True)
class Panel:
    """One plot, of a fixed width at which two fit across a page and one across a phone."""

    svg: bytes
    pdf: bytes


@dataclass(frozen=True)
class Figure:
    name: str
    """The stem of its files in figures/."""
    title: str
    caption: str
    panels: Sequence[Panel]

    @property
    def files(self) -> dict[str, bytes]:
        return {
            f"figures/{self.name}-{number}.pdf": panel.pdf
            for number, panel in enumerate(self.panels, 1)
        }


@dataclass(frozen=True)
class Mark:
    """An estimate, its two-way interval and its seed-only interval, as fractions of the axis."""

    estimate: float | None
    line: Sequence[float] | None
    bar: Sequence[float] | None


@dataclass(frozen=True)
class Forest:
    """A forest plot. HTML draws each of its marks beside the verdict sentence."""

    figure: Figure
    measure: str
    marks: Mapping[str, Mark]
    ticks: Sequence[tuple[float, str]]
    zero: float
    margins: Sequence[float]


@dataclass(frozen=True)
class Verdicts:
    """Rows of (agent, verdict or None, sentence), with an optional forest plot."""

    rows: Sequence[tuple[str, str | None, str]]
    forest: Forest | None = None


Block = Paragraph | Points | Facts | Links | Verdicts | Table | Figure


@dataclass(frozen=True)
class Section:
    title: str
    blocks: Sequence[Block]
    brief: bool = False
    """Whether report.md includes the section."""


@dataclass(frozen=True)
class Document:
    """The content of a report. Each field is a variable in the templates.

    Attributes
    ----------
    answer : Section
        The summary on the first screen. Its title is the document's.
    sections : sequence of Section
        The remaining sections, in order.
    scope : str
        One line on what was tested.
    methods : str
        The methods paragraph, for use in a paper.
    colours : mapping of str to str
        Each agent's colour, as #RRGGBB.
    home : str
        The relative path from the report to the result directory, with a trailing slash.
        Empty if they are the same directory.
    """

    answer: Section
    sections: Sequence[Section]
    scope: str
    methods: str = ""
    colours: Mapping[str, str] = field(default_factory=dict)
    home: str = ""

    def blocks(self) -> Iterator[Block]:
        """Yield every block, including the figure of each forest plot."""
        for section in (self.answer, *self.sections):
            for block in section.blocks:
                yield block
                if isinstance(block, Verdicts) and block.forest:
                    yield block.forest.figure


def drop_empty_sections(sections: Iterable[Section | None]) -> list[Section]:
    """Remove the blocks without content, then the sections without blocks."""
    filtered = [
        replace(section, blocks=list(filter(has_content, section.blocks)))
        for section in sections
        if section
    ]
    return [section for section in filtered if section.blocks]


def has_content(block: Block) -> bool:
    match block:
        case Points(items=content) | Facts(items=content) | Links(items=content):
            return bool(content)
        case Verdicts(rows=rows):
            return bool(rows)
        case Table(rows=rows):
            return any(cell != NOT_AVAILABLE for row in rows for cell in row[1:])
        case Figure(panels=panels):
            return bool(panels)
    return True
