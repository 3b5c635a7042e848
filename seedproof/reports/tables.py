"""Table layout: column alignment, column widths, page breaks and file names."""

import re
import textwrap
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from statistics import fmean

from seedproof.reports.blocks import Table

# Lengths are in characters of the LaTeX table font, on an A4 page.
LINE_WIDTH = 104
MAX_SCALED_WIDTH = 122
"""A table up to this width is scaled down; the cells of a wider one wrap."""
COLUMN_GAP = 3
MAX_UNWRAPPED_LENGTH = 30
MIN_WRAPPED_WIDTH = 22
MIN_HEADING_WIDTH = 12


@dataclass(frozen=True)
class ColumnLayout:
    heading: Sequence[str]
    """The lines of the wrapped heading."""
    words: bool
    """Whether the column is text, aligned left. Numbers are aligned right."""
    width: float | None
    """The fraction of the line width, or None if the cells do not wrap."""
    stacked: bool
    """Whether intervals are set on a line below their estimates."""

    def count_lines(self, cell: str) -> int:
        if self.width:
            return max(1, len(textwrap.wrap(cell, int(LINE_WIDTH * self.width) - 2)))
        return 1 + (self.stacked and " (" in cell)


def compute_column_layout(table: Table) -> list[ColumnLayout]:
    cells = [[row[index] for row in table.rows] for index in range(len(table.header))]
    is_text = [index == 0 or _is_text_column(column) for index, column in enumerate(cells)]
    wraps = [
        text and _get_max_length(column) > MAX_UNWRAPPED_LENGTH
        for text, column in zip(is_text, cells, strict=True)
    ]
    free_width = MAX_SCALED_WIDTH - COLUMN_GAP * (len(cells) - 1)
    is_crowded = (
        sum(min(_get_max_length(column), MAX_UNWRAPPED_LENGTH) for column in cells) > free_width
    )
    headings, mean_lengths = [], {}
    for index, column in enumerate(cells):
        if is_crowded and not is_text[index]:
            column = [part for cell in column for part in re.split(r" (?=\()", cell, maxsplit=1)]
        length = min(max(_get_max_length(column), MIN_HEADING_WIDTH), MIN_WRAPPED_WIDTH)
        headings.append(textwrap.wrap(table.header[index], length, break_long_words=False))
        if wraps[index]:
            mean_lengths[index] = fmean(map(len, column))
        else:
            free_width -= _get_max_length([*column, *headings[-1]])

    def compute_width(index: int) -> float:
        share = max(
            MIN_WRAPPED_WIDTH, free_width * mean_lengths[index] / sum(mean_lengths.values())
        )
        return round(min(_get_max_length(cells[index]), share) / LINE_WIDTH, 2)

    return [
        ColumnLayout(
            headings[index],
            is_text[index],
            compute_width(index) if wraps[index] else None,
            is_crowded and not is_text[index],
        )
        for index in range(len(cells))
    ]


def paginate_rows(table: Table, max_lines: int) -> list[Sequence[Sequence[str]]]:
    """Split the rows into pages of equal height, each of about `max_lines` lines at most."""
    layout = compute_column_layout(table)
    heights = [max(map(ColumnLayout.count_lines, layout, row)) for row in table.rows]
    page_height = sum(heights) / max(1, -(-sum(heights) // max_lines))
    pages: list[list[Sequence[str]]] = [[]]
    used_height = 0
    for row, height in zip(table.rows, heights, strict=True):
        if used_height >= page_height:
            pages.append([])
            used_height = 0
        pages[-1].append(row)
        used_height += height
    return list(pages)


def assign_file_stems(tables: Iterable[Table]) -> dict[str, Table]:
    """Key each table by a unique slug of its title that is safe for file systems and TeX."""
    by_stem: dict[str, Table] = {}
    for table in tables:
        stem = "-".join(re.findall("[a-z0-9]+", table.title.lower().replace("'", "")))
        stem = stem[:60].strip("-") or "table"
        numbered = (f"{stem}-{number}" for number in range(2, len(by_stem) + 2))
        by_stem[next(name for name in (stem, *numbered) if name not in by_stem)] = table
    return by_stem


def _is_text_column(cells: Sequence[str]) -> bool:
    numeric_cells = [cell for cell in cells if re.match(r"\W{0,2}\d|n/a$", cell)]
    has_long_text = any(
        len(cell) > MAX_UNWRAPPED_LENGTH and re.search("[a-z]{3}", cell) for cell in cells
    )
    return has_long_text or not numeric_cells


def _get_max_length(texts: Iterable[str]) -> int:
    return max(map(len, texts), default=0)
