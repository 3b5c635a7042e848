import re
from xml.etree import ElementTree

import numpy as np
import pytest

from seedproof.reports.blocks import Section, Table, drop_empty_sections
from seedproof.reports.colors import BASELINE_COLOUR, PALETTE, convert_to_oklab, generate_palette
from seedproof.reports.plotting import create_axes, render_panel, use_report_style
from seedproof.reports.svg import minify_svg
from seedproof.reports.tables import compute_column_layout, paginate_rows


def test_palette_has_forty_distinct_colours_in_every_vision_type():
    colours = generate_palette(40)
    assert colours[:10] == PALETTE
    assert colours[:25] == generate_palette(25)
    perceived = convert_to_oklab([*colours, BASELINE_COLOUR])
    distances = np.linalg.norm(perceived[:, :, None] - perceived[:, None], axis=-1)
    assert (
        distances[:, *np.triu_indices(41, 1)].min() > 0.02
    )  # about one just-noticeable difference


def test_oklab_red_and_green_are_close_under_deuteranopia():
    full, _, deuteranopia = convert_to_oklab(["#CC6633", "#779922"])
    assert np.linalg.norm(np.diff(deuteranopia, axis=0)) < 0.02
    assert np.linalg.norm(np.diff(full, axis=0)) > 0.1


def test_minify_svg_preserves_coordinates_and_labels():
    points = np.random.default_rng(0).normal(0, 3, (500, 2)).cumsum(0)
    line = "\nL ".join(f"{x:f} {y:f} " for x, y in points)
    label = ' M 1.2345 2 L 3 4 L 5 6 L 7 8; font-family: "a" '
    svg = f'<svg><path d="M {line}"/><text x="1.23456">{label}</text></svg>'.encode()
    path, text = ElementTree.fromstring(minify_svg(svg))
    steps = re.findall(r"-?\d*\.?\d+", path.get("d").removeprefix("M0 0m"))
    assert np.array(steps, float).reshape(-1, 2).cumsum(0) == pytest.approx(points, abs=0.0501)
    assert text.text == label
    assert len(minify_svg(svg)) < len(svg) / 2


def test_render_panel_uses_plain_log_labels_and_the_fallback_font(caplog):
    with use_report_style():
        axes = create_axes(2)
        axes.set(yscale="log", ylim=(0.01, 100), xlabel="\N{GREEK SMALL LETTER LAMDA}")
        panel = render_panel(axes)
    texts = set(ElementTree.fromstring(panel.svg).itertext())
    assert {"0.01", "100", "\N{GREEK SMALL LETTER LAMDA}"} <= texts
    assert b"LastResort" not in panel.pdf
    assert not caplog.text


def test_table_layout_wraps_text_and_paginates_evenly():
    rows = [[f"agent {n}", "+0.10", "better", "a long remark " * 12] for n in range(30)]
    table = Table("", "", ["Agent", "Gap", "Verdict", "Remark"], rows)
    assert [column.words for column in compute_column_layout(table)] == [True, False, True, True]
    assert [bool(column.width) for column in compute_column_layout(table)] == [
        False,
        False,
        False,
        True,
    ]
    assert [len(part) for part in paginate_rows(table, 26)] == [10, 10, 10]
    assert [row for part in paginate_rows(table, 26) for row in part] == rows


def test_table_layout_stacks_intervals_only_when_crowded():
    def list_stacked_flags(column_count):
        row = ["a", *["+1.7% (-13.3% to +16.7%)"] * column_count]
        return [
            column.stacked
            for column in compute_column_layout(Table("", "", ["x"] * len(row), [row]))
        ]

    assert list_stacked_flags(2) == [False] * 3
    assert list_stacked_flags(5) == [False] + [True] * 5


def test_drop_empty_sections_removes_tables_without_values():
    empty, full = (Table("", "", ["Agent", "Gap"], [["a", "n/a"], ["b", x]]) for x in ("n/a", "1"))
    assert drop_empty_sections([Section("A", [empty]), Section("B", [empty, full])]) == [
        Section("B", [full])
    ]
