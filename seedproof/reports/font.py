"""A subset of matplotlib's default font.

matplotlib parses the whole font for each PDF that embeds it. With DejaVu Sans, that takes longer
than all the drawing.
"""

import atexit
import shutil
import tempfile
from functools import cache
from pathlib import Path

import matplotlib
from fontTools import subset
from matplotlib.font_manager import FontEntry, fontManager

FULL_FONT = "DejaVu Sans"
SUBSET_FONT = "Seedproof Sans"
SUBSET_CODE_POINTS = (*range(0x20, 0x100), *map(ord, "\N{MINUS SIGN}\N{HORIZONTAL ELLIPSIS}"))


@cache
def register_font_subset() -> list[str]:
    """Register the subset and return the font families, with the full font as the fallback."""
    directory = Path(tempfile.mkdtemp(prefix="seedproof-fonts-"))
    atexit.register(shutil.rmtree, directory, ignore_errors=True)
    options = subset.Options(hinting=False, notdef_outline=True)
    options.drop_tables += ["FFTM", "GDEF", "GPOS", "GSUB", "MATH", "kern"]
    for name, weight in (("DejaVuSans.ttf", 400), ("DejaVuSans-Bold.ttf", 700)):
        source = Path(matplotlib.get_data_path(), "fonts", "ttf", name)
        with subset.load_font(str(source), options, dontLoadGlyphNames=True) as font:
            subsetter = subset.Subsetter(options)
            subsetter.populate(unicodes=SUBSET_CODE_POINTS)
            subsetter.subset(font)
            subset.save_font(font, str(directory / name), options)
        entry = FontEntry(str(directory / name), name=SUBSET_FONT, weight=weight, size="scalable")
        fontManager.ttflist.append(entry)
    return [SUBSET_FONT, FULL_FONT]
