"""Format results as Markdown tables, and update those tables in the documentation."""

import re
from collections.abc import Callable, Sequence

import numpy as np

from benchmarks.speed.results import LearningResult, SpeedResult

SPEED_HEADER = "| Row | Case | Ours | Peer | Ratio (range) | Share of host: ours, peer | Target |"
LEARNING_HEADER = "| Row | Case | Ours: mean (range) | Peer: mean (range) | Alike |"
HOST_PREFIX = "Measured on "


def format_speed_line(row: str, speed: SpeedResult, target: int, host: float) -> str:
    seedproof_rate, peer = (
        f"{_format_number(np.median(s))} {speed.unit}" for s in (speed.seedproof, speed.peer)
    )
    ratio = f"**{_format_number(speed.ratio)}x** ({_format_range(speed.ratios, _format_number)})"
    shares = "{:.0%}, {:.0%}".format(*speed.compute_host_shares(host)) if speed.flops else ""
    verdict = (
        "met"
        if speed.ratio >= target
        else "met by share"
        if speed.is_compute_bound(host)
        else "missed"
    )
    return _format_line(
        row, speed.label, seedproof_rate, peer, ratio, shares, f"{target:,}x: {verdict}"
    )


def format_learning_line(row: str, learned: LearningResult) -> str:
    sides = (
        f"{s.mean():.2f} ({_format_range(s, '{:.2f}'.format)})"
        for s in (learned.seedproof, learned.peer)
    )
    return _format_line(row, learned.label, *sides, "yes" if learned.is_comparable else "no")


def format_table(header: str, lines: Sequence[str]) -> str:
    return "\n".join([header, "|---" * (header.count("|") - 1) + "|", *lines]) + "\n"


def update_table(page: str, header: str, lines: list[str], order: Sequence[str]) -> str:
    """`page` with `lines` in the table under `header`. Rows that `lines` lack stay as they were."""
    (old,) = re.findall(rf"^{re.escape(header)}\n(?:\|.*\n)*", page, re.MULTILINE)
    measured = {_get_row_name(line) for line in lines}
    kept = [line for line in old.splitlines()[2:] if _get_row_name(line) not in measured]
    return page.replace(
        old, format_table(header, sorted(kept + lines, key=lambda x: order.index(_get_row_name(x))))
    )


def drop_target_column(line: str) -> str:
    """Remove a speed line's last cell, which is printed in the terminal but not published."""
    return line.rsplit("|", 2)[0] + "|"


def update_host_line(page: str, description: str) -> str:
    (old,) = re.findall(rf"^{HOST_PREFIX}.*$", page, re.MULTILINE)
    return page.replace(old, HOST_PREFIX + description)


def _format_line(row: str, *cells: str) -> str:
    return f"| `{row}` | {' | '.join(cells)} |"


def _get_row_name(line: str) -> str:
    return line.split("`")[1]


def _format_range(values: np.ndarray, format_value: Callable[[float], str]) -> str:
    return f"{format_value(values.min())} to {format_value(values.max())}"


def _format_number(value: float) -> str:
    return f"{value:,.{0 if value >= 100 else 1 if value >= 1 else 2}f}"
