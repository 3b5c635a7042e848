"""Measure every test's error rates, publish them, and fail if the default misses its bounds."""

import argparse
import sys
from functools import partial
from pathlib import Path

import pandas as pd

from benchmarks.calibration import other_statistics
from benchmarks.calibration.cache import ResultCache
from benchmarks.calibration.markets import PERIODS_PER_YEAR
from benchmarks.calibration.measure import STUDIES, measure_error_rates
from benchmarks.calibration.page import find_violated_bounds, render_page
from seedproof import stats
from seedproof.storage.atomic import write_atomically

PACKAGE_DIRECTORY = Path(__file__).parent
ROOT = PACKAGE_DIRECTORY.parents[1]


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.calibration", description=__doc__)
    parser.add_argument("--out", type=Path, default=ROOT / "docs" / "method" / "calibration.md")
    parser.add_argument(
        "--store",
        type=Path,
        default=ROOT / "build" / "calibration",
        help="cache of completed studies",
    )
    arguments = parser.parse_args()

    sources = [*PACKAGE_DIRECTORY.glob("*.py"), *Path(stats.__file__).parent.glob("*.py")]
    cache = ResultCache(arguments.store, sorted(sources))
    records = pd.DataFrame(
        record
        for name, study in STUDIES.items()
        for periods in PERIODS_PER_YEAR
        for record in cache.get_or_compute(
            f"{name}, {periods} periods", partial(measure_error_rates, name, study, periods)
        )
    )
    other_sections = cache.get_or_compute("Other statistics", other_statistics.build_sections)
    write_atomically(arguments.out, f"{render_page(records)}\n{other_sections.strip()}\n")
    print(arguments.out)
    if violations := find_violated_bounds(records):
        sys.exit("\n".join(["The default test misses its bounds on the base grid.", *violations]))


if __name__ == "__main__":
    main()
