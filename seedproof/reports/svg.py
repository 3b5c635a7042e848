"""Minification of matplotlib's SVG to about a third of its size, in the page's font."""

import re

import numpy as np

FONT_FAMILY = "system-ui,-apple-system,'Segoe UI',Roboto,Helvetica,Arial,sans-serif"
"""All are at most as wide as DejaVu Sans, in which the layout was computed."""

_TAG_PATTERN = re.compile(r"(\s*)(<[^>]+>)")
_POLYLINE_PATTERN = re.compile(r"M(?:\s+-?[\d.]+ -?[\d.]+\s+L){3,} -?[\d.]+ -?[\d.]+")
_MINIFY_RULES = [
    (re.compile(r'^<g id="[^"]*"'), "<g"),
    (re.compile(r'; font-family: [^;"]*| transform="rotate\(-?0 [^)]*\)"'), ""),
    (re.compile(r"(\.\d\d)\d+"), r"\1"),
    (re.compile(r"\s+"), " "),
]


def minify_svg(svg: bytes) -> bytes:
    """Rewrite the tags only. Label text is unchanged, since its angle brackets are escaped."""
    text = svg.decode()
    body = _TAG_PATTERN.sub(_minify_tag, text[text.index("<svg") :])
    return body.replace("<svg", f'<svg font-family="{FONT_FAMILY}"', 1).encode()


def _minify_tag(match: re.Match[str]) -> str:
    whitespace, tag = match.groups()
    if tag == "</text>":
        return whitespace + tag
    tag = _POLYLINE_PATTERN.sub(_encode_relative_path, tag)
    for pattern, replacement in _MINIFY_RULES:
        tag = pattern.sub(replacement, tag)
    return tag


def _encode_relative_path(match: re.Match[str]) -> str:
    """Encode a polyline as offsets. Points are rounded first, so that errors do not accumulate."""
    tenths = np.array(re.findall(r"-?[\d.]+", match[0]), dtype=float).reshape(-1, 2) * 10
    steps = np.diff(tenths.round(), axis=0, prepend=0).ravel() / 10
    text = " ".join(f"{step:z.1f}" for step in steps.tolist())
    text = re.sub(r"\.0\b|\b0(?=\.[1-9])", "", text).replace(" -", "-")
    return "M0 0m" + text
