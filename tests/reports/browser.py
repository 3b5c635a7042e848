"""Headless Chromium. As a program, it saves the README's screenshot of a report's summary:

python -m tests.reports.browser results docs/figures/report.png
"""

import io
import shutil
import sys
from contextlib import contextmanager
from pathlib import Path

from PIL import Image
from playwright.sync_api import sync_playwright

CHROMIUM = next(filter(None, map(shutil.which, ("chromium", "google-chrome"))), None)
# No host name resolves, which also blocks the browser's background requests.
OFFLINE_ARGUMENTS = ["--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND"]
WIDTH, MARGIN, SCALE = 1120, 20, 1.5


@contextmanager
def launch_browser():
    with (
        sync_playwright() as playwright,
        playwright.chromium.launch(
            executable_path=CHROMIUM,
            args=["--disable-gpu", "--disable-lcd-text", *OFFLINE_ARGUMENTS],
        ) as instance,
    ):
        yield instance


def save_screenshot(report_directory, path):
    with launch_browser() as chromium:
        page = chromium.new_page(
            viewport={"width": WIDTH, "height": 600}, device_scale_factor=SCALE
        )
        page.goto((report_directory / "report.html").absolute().as_uri())
        summary = page.locator(".answer").bounding_box()
        region = {
            "x": 0,
            "y": 0,
            "width": WIDTH,
            "height": summary["y"] + summary["height"] + MARGIN,
        }
        image = Image.open(io.BytesIO(page.screenshot(full_page=True, clip=region)))
    path.parent.mkdir(parents=True, exist_ok=True)
    image.convert("RGB").quantize(256, Image.Quantize.MAXCOVERAGE).save(path, optimize=True)


if __name__ == "__main__":
    save_screenshot(*map(Path, sys.argv[1:]))
