"""report.html in headless Chromium."""

import pytest

from tests.reports.browser import CHROMIUM, launch_browser

pytestmark = pytest.mark.skipif(not CHROMIUM, reason="Chromium is not installed")

PHONE, A4, DESKTOP = 320, 680, 1440
"""Widths in CSS pixels. The A4 width excludes the margins."""
OVERFLOW = "document.documentElement.scrollWidth - document.documentElement.clientWidth"


@pytest.fixture(scope="module")
def chromium():
    with launch_browser() as instance:
        yield instance


def open_page(chromium, path):
    """Return the page and its requests, console messages and dialogs, with its CSP bypassed."""
    page, events = chromium.new_page(bypass_csp=True, offline=True), []
    page.on("request", lambda request: events.append(request.url))
    page.on("console", lambda message: events.append(message.text))
    page.on("dialog", lambda dialog: (events.append(dialog.message), dialog.dismiss()))
    page.goto(path.as_uri())
    return page, [event for event in events if event != path.as_uri()]


def measure_overflows(page):
    widths = []
    for media, width in (("screen", PHONE), ("print", A4), ("screen", DESKTOP)):
        page.emulate_media(media=media)
        page.set_viewport_size({"width": width, "height": 800})
        widths.append(page.evaluate(OVERFLOW))
    return widths


def test_page_makes_no_request_and_does_not_overflow(chromium, report_directory, audit):
    page, events = open_page(chromium, report_directory / "report.html")
    assert events == []
    assert measure_overflows(page) == [0, 0, 0]
    widths = page.evaluate("[...document.images].map(image => image.naturalWidth)")
    assert len(widths) > 8
    assert all(widths)
    assert page.locator(".forest li b").all_text_contents() == list(audit["agents"])
    assert page.evaluate("document.querySelector('.answer').getBoundingClientRect().bottom") < 800


def test_forest_plot_draws_each_interval_at_its_bounds(chromium, report_directory, audit):
    page, _ = open_page(chromium, report_directory / "report.html")
    ticks = [
        (float(tick.text_content().replace("\N{MINUS SIGN}", "-")), box["x"] + box["width"] / 2)
        for tick in page.locator(".axis text:not(.measure)").all()
        for box in [tick.bounding_box()]
    ]
    (low, left), (high, right) = ticks[0], ticks[-1]
    for row, entry in zip(page.locator(".forest li").all(), audit["comparisons"], strict=False):
        box = row.locator(".line").evaluate("line => line.getBoundingClientRect().toJSON()")
        expected = [
            left + (bound - low) / (high - low) * (right - left) for bound in entry["interval"]
        ]
        assert [box["left"], box["right"]] == pytest.approx(expected, abs=2)


def test_open_page_detects_requests_and_overflow(chromium, tmp_path):
    (tmp_path / "page.html").write_text('<img src="logo.png"><p style="width: 400px">Wide</p>')
    page, events = open_page(chromium, tmp_path / "page.html")
    assert (tmp_path / "logo.png").as_uri() in events
    assert measure_overflows(page)[0] > 0


@pytest.mark.slow
def test_page_with_forty_long_names_does_not_overflow(chromium, forty_agent_directory):
    page, events = open_page(chromium, forty_agent_directory / "report.html")
    assert events == []
    assert measure_overflows(page) == [0, 0, 0]
