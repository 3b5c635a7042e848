import base64
import re
import shutil
import subprocess
import sys
from types import SimpleNamespace
from xml.etree import ElementTree

import matplotlib
import pytest
from markdown_it import MarkdownIt

from seedproof.reports import write_report
from seedproof.reports.document import render_report_files
from seedproof.reports.sections import study
from tests.auditing.samples import (
    EDGE_CASES,
    SPECIAL_CHARACTER_NAMES,
    audit_returns,
    build_returns_table,
    generate_returns,
)
from tests.reports.samples import ParsedPage, compile_latex, requires_latex

pytestmark = pytest.mark.filterwarnings("error")


@pytest.fixture(scope="module")
def page(report_directory):
    return ParsedPage((report_directory / "report.html").read_text(encoding="utf-8"))


def extract_numbers(text):
    return re.findall(r"[+\N{MINUS SIGN}]?\d+\.\d+", text)


def extract_latex_numbers(latex):
    layout = r"\\fact\{[\d.]+\}|\\allowbreak\{\}|[\d.]+\\linewidth"
    return extract_numbers(re.sub(layout, "", latex).replace("$-$", "\N{MINUS SIGN}"))


def test_html_is_self_contained(page):
    assert page.links
    assert all(link.startswith(("data:image/svg+xml;base64,", "#")) for link in page.links)


def test_html_and_svg_escape_hostile_names(page):
    assert "script" not in page.tags
    assert set(SPECIAL_CHARACTER_NAMES[:4]) <= set(page.texts)
    images = [link.split(",")[1] for link in page.links if link.startswith("data:")]
    figures = [ElementTree.fromstring(base64.b64decode(svg)) for svg in images]
    assert SPECIAL_CHARACTER_NAMES[1] in set(figures[1].itertext())
    assert not [part for figure in figures for part in figure.iter() if "script" in part.tag]
    assert not [text for figure in figures for text in figure.itertext() if "mathdefault" in text]


def test_html_starts_with_verdicts_and_limitations(page, audit):
    text = "".join(page.texts)
    first_screen = text[: text.index("Returns and risk")]
    assert f"{SPECIAL_CHARACTER_NAMES[0]} beats equal_weight" in first_screen
    assert f"{audit['comparisons'][1]['estimate']:+.2f}" in first_screen
    assert "These returns are generated." in first_screen
    assert "diverged" in first_screen
    assert "up to the bar before" in text
    assert "normal without any shift in the market" in text


def test_all_formats_contain_the_same_numbers(report_directory):
    def read_text(name):
        return (report_directory / name).read_text("utf-8")

    # In LaTeX, the ticks of the first figure are inside its PDF.
    html = re.sub(r'<svg class="axis".*?</svg>', "", read_text("report.html"), flags=re.DOTALL)
    displayed = extract_numbers(" ".join(ParsedPage(html).texts))
    assert len(displayed) > 150
    assert extract_latex_numbers(read_text("report.tex").split(r"\begin{document}")[1]) == displayed

    tables = re.findall(r'<figure>\s*<figcaption><b class="table">.*?</figure>', html, re.DOTALL)
    table_numbers = [
        extract_latex_numbers(path.read_text()) for path in (report_directory / "tables").iterdir()
    ]
    assert sorted(table_numbers) == sorted(
        extract_numbers(" ".join(ParsedPage(markup).texts)) for markup in tables
    )

    summary = extract_numbers(
        " ".join(ParsedPage(MarkdownIt("js-default").render(read_text("report.md"))).texts)
    )
    assert len(summary) > 10
    assert summary == displayed[: len(summary)]


def test_report_is_byte_identical_under_user_rc_params(audit, report_directory, tmp_path):
    with matplotlib.rc_context({"lines.linewidth": 9, "text.usetex": True}):
        write_report(audit, tmp_path)
    first, second = (
        {path.relative_to(root): path.read_bytes() for path in root.rglob("*") if path.is_file()}
        for root in (report_directory, tmp_path)
    )
    assert len(first) > 20
    assert [name for name in first | second if first.get(name) != second.get(name)] == []


@requires_latex
def test_latex_compiles_with_hostile_names_and_no_bitmap_font(report_directory, tmp_path):
    shutil.copytree(report_directory, tmp_path, dirs_exist_ok=True)
    assert "Output written" in compile_latex(tmp_path)
    assert b"/Type3" not in (report_directory / "report.pdf").read_bytes()


@requires_latex
def test_latex_fragments_compile_in_a_two_column_paper(report_directory, tmp_path):
    shutil.copytree(report_directory, tmp_path / "audit")
    parts = [
        "methods",
        *(f"tables/{path.stem}" for path in (report_directory / "tables").iterdir()),
    ]
    (tmp_path / "paper.tex").write_text(
        r"\documentclass[twocolumn]{article}\usepackage{booktabs,graphicx}\sloppy\begin{document}"
        + "".join(rf"\input{{audit/{part}}}\clearpage" for part in parts)
        + r"\noindent\includegraphics[width=\linewidth]{audit/figures/verdicts-1}\end{document}"
    )
    assert "Output written" in compile_latex(tmp_path, "paper.tex")
    assert "10 seeds" in (report_directory / "methods.tex").read_text()


@pytest.mark.parametrize(
    ("case", "displayed", "absent"),
    [
        ("baseline alone", "no agent to compare", "Diebold-Mariano tests"),
        ("one seed", "Run at least 10 distinct seeds of a", "Variation between seeds"),
        ("one period", "no verdict from so few periods", "Growth and drawdown"),
        ("three periods", "a verdict needs 20 periods", "Where the uncertainty"),
        ("short", "Test on a longer date range", "From validation to test"),
        ("intraday", "from 2020-09-01T01:40:00-04:00", "By calendar year"),
        ("seeded baseline", "provisional", "Trading and costs"),
        ("flat baseline", "Not computed", "Alpha and beta on"),
        ("troubled", "ruined (1 of 4)", "Learning curves"),
    ],
)
def test_edge_case_reports_omit_empty_sections(case, displayed, absent):
    text = " ".join(
        ParsedPage(render_report_files(audit_returns(EDGE_CASES[case]()))["report.html"]).texts
    )
    assert displayed in text
    assert absent not in text
    assert not re.search(r"\b(None|nan|inf)\b", text)


@requires_latex
@pytest.mark.slow
@pytest.mark.parametrize("case", EDGE_CASES)
def test_edge_case_reports_compile(case, tmp_path):
    write_report(audit_returns(EDGE_CASES[case]()), tmp_path, pdf=False)
    assert "Output written" in compile_latex(tmp_path)


@requires_latex
@pytest.mark.slow
def test_forty_agent_report_compiles_and_is_under_2_mb(forty_agent_directory):
    assert "Output written" in compile_latex(forty_agent_directory)
    assert (forty_agent_directory / "report.html").stat().st_size < 2e6


def test_variant_forests_are_split_into_panels_with_one_scale(monkeypatch):
    monkeypatch.setattr(study, "render_panel", lambda axes: axes)
    variants = [SimpleNamespace(run=f"v{index}", agent="ppo") for index in range(40)]
    tests = [
        (variant, SimpleNamespace(estimate=gap, interval=[gap - 1, gap + 1]))
        for gap, variant in enumerate(variants)
    ]
    settings = SimpleNamespace(baseline="spy")
    audit = SimpleNamespace(settings=settings, agents=["ppo"], variants=variants)
    first, second = study._plot_forests(audit, tests, "baseline")
    names = [tick.get_text() for axes in (first, second) for tick in axes.get_yticklabels()]
    assert names == [variant.run for variant in variants]
    assert first.get_xlim() == second.get_xlim()
    assert first.get_xlim()[0] < -1 < 40 < first.get_xlim()[1]


def test_study_limitations_name_a_failed_control():
    results = {"main/ppo": SimpleNamespace(passed=True), "short/ppo": SimpleNamespace(passed=False)}
    audit = SimpleNamespace(
        validation=SimpleNamespace(earlier=[]),
        headlines={},
        runs={},
        control=SimpleNamespace(agents=results),
    )
    assert list(study._list_limitations(audit))[-1].endswith(
        "planted signal within their training budgets: short/ppo."
    )


def test_large_growth_is_plotted_on_a_log_scale():
    files = render_report_files(
        audit_returns(build_returns_table(generate_returns(60, rule=(1, 0.2))))
    )
    assert "on a log scale" in files["report.html"]


def test_importing_reports_loads_neither_matplotlib_nor_torch():
    code = "import sys, seedproof.auditing, seedproof.reports; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"matplotlib", "torch"} & set(loaded)
    assert {name for name in loaded if "harness." in name} <= {"seedproof.harness.measurements"}
