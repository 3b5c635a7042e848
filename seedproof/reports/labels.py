"""Shortening of names for figure labels."""

from collections import Counter
from collections.abc import Sequence
from os.path import commonprefix
from unicodedata import east_asian_width

from seedproof.reports.formatting import replace_control_characters

MAX_LABEL_LENGTH = 22
MAX_WIDE_LABEL_LENGTH = 16
"""For a name of mostly capitals or other wide letters."""
ELLIPSIS = "\N{HORIZONTAL ELLIPSIS}"


def shorten_label(name: str) -> str:
    """Elide the middle of a long name, since names usually differ at the end."""
    text = replace_control_characters(name)
    wide_count = sum(
        char.isupper() or char in "mw" or east_asian_width(char) in "WF" for char in text
    )
    length = MAX_LABEL_LENGTH if 2 * wide_count <= len(text) else MAX_WIDE_LABEL_LENGTH
    if len(text) <= length:
        return text
    head_length = 2 * length // 5 + 1
    return text[:head_length] + ELLIPSIS + text[head_length + 1 - length :]


def shorten_labels(names: Sequence[str]) -> list[str]:
    """Shorten names to distinct labels. Colliding labels show the part where the names differ."""
    labels = {name: shorten_label(name) for name in names}
    for text in _find_duplicate_labels(labels):
        colliding = [name for name in labels if shorten_label(name) == text]
        start = len(commonprefix(colliding)) - 4  # noqa: RUF071 (these are not paths)
        for name in colliding:
            labels[name] = replace_control_characters(
                f"{name[:6]}{ELLIPSIS}{name[max(6, start) :][:14]}{ELLIPSIS}"
            )
    duplicates = _find_duplicate_labels(labels)
    return [
        f"{labels[name]} ({number})" if labels[name] in duplicates else labels[name]
        for number, name in enumerate(names, 1)
    ]


def _find_duplicate_labels(labels: dict[str, str]) -> list[str]:
    return [text for text, count in Counter(labels.values()).items() if count > 1]
