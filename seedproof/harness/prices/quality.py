"""Data-quality diagnostics: coverage, suspect bars and survivorship.

The result names assets and dates, but contains no price or return, which may be licensed.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from seedproof.harness.calendars import (
    DAY,
    TRADING_DAYS_PER_YEAR,
    YEAR,
    compute_median_gap,
    format_time,
)
from seedproof.harness.market import MAX_UNPRICED_BARS, Market
from seedproof.harness.prices.survivorship import find_leaking_fields

MAX_EXAMPLES = 10
STALE_BARS = 5
SPLIT_RATIOS = (2, 3, 4, 5, 7, 8, 10, 15, 20)
SPLIT_TOLERANCE = 0.03
"""The maximum distance between a log return and a split's, to allow for the day's real move."""
OUTLIER_MOVE_RATIO = 8.0
"""A suspect move is this many times the asset's mean absolute move."""
MIN_SPIKE_RETURN = 0.04
"""The smallest log return that counts as a spike if the next bar reverses it."""
_FIELD_LABELS = {
    "volume": "value traded",
    "high": "highs",
    "low": "lows",
    "caps": "market caps",
    "sectors": "sectors",
    "filings": "fundamentals",
    "signals": "own features",
    "index": "index",
    "risk_free": "risk-free rate",
    "factors": "factors",
}


def check_market(market: Market) -> dict[str, Any]:
    """Return the diagnostics as strict JSON. A finding's `count` is 0 if its check passed."""
    present = [label for name, label in _FIELD_LABELS.items() if getattr(market, name) is not None]
    return {
        "name": market.name,
        "assets": len(market.assets),
        "bars": len(market.dates),
        "first": format_time(market.dates[0]),
        "last": format_time(market.dates[-1]),
        "frequency": _describe_frequency(market.dates),
        "periods_per_year": float(market.periods_per_year),
        "fields": ["returns", *present],
        "coverage": _compute_yearly_coverage(market),
        "findings": [*_iter_bar_findings(market), *_iter_survivorship_findings(market)],
        "notes": list(market.notes),
    }


def _describe_frequency(dates: pd.DatetimeIndex) -> str:
    gap = compute_median_gap(dates)
    if gap < DAY:
        return f"{gap / pd.Timedelta(minutes=1):g}-minute"
    names = {4: "daily", 10: "weekly", 45: "monthly", 135: "quarterly"}
    return next((name for days, name in names.items() if gap <= days * DAY), f"{gap.days}-day")


def _compute_lifetime_mask(market: Market) -> np.ndarray:
    """Compute the `[dates, assets]` mask from each asset's first price to its last."""
    priced = market.priced
    return np.logical_or.accumulate(priced) & np.logical_or.accumulate(priced[::-1])[::-1]


def _compute_yearly_coverage(market: Market) -> list[dict[str, Any]]:
    """Compute coverage by year. Without membership data, an asset is a member for its lifetime."""
    members = _compute_lifetime_mask(market) if market.universe.all() else market.universe
    unpriced = 0 if market.unpriced_members is None else market.unpriced_members
    bars = {"members": members.sum(1) + unpriced, "priced": (members & market.priced).sum(1)}
    years = pd.DataFrame(bars).groupby(market.dates.year.to_numpy()).mean()
    return [
        {"year": int(year), "members": round(members, 1), "priced": round(priced / members, 4)}
        for year, members, priced in years.itertuples()
        if members
    ]


def _iter_bar_findings(market: Market) -> Iterator[dict[str, Any]]:
    """Yield findings on members' bars only, because agents cannot trade the others."""

    def summarize_flags(
        check: str, title: str, definition: str, flags: np.ndarray
    ) -> dict[str, Any]:
        rows, columns = np.nonzero(flags & market.universe)
        # The first of each asset's, so that one bad asset does not hide the others.
        _, first_indices = np.unique(columns, return_index=True)
        example_indices = (
            np.sort(first_indices)[:MAX_EXAMPLES] if len(rows) > MAX_EXAMPLES else range(len(rows))
        )
        locations = [
            f"{market.assets[columns[n]]} on {format_time(market.dates[int(rows[n])])}"
            for n in example_indices
        ]
        suffix = ", ..." if len(locations) < len(rows) else "."
        text = f"{title.capitalize()} ({definition}): {len(rows):,}. {', '.join(locations)}{suffix}"
        return _make_finding(check, title, len(rows), locations, text)

    priced, is_alive = market.priced, _compute_lifetime_mask(market)
    # A night or a weekend on which one market is closed is not a gap.
    max_gap_bars = MAX_UNPRICED_BARS * max(1, market.periods_per_year // TRADING_DAYS_PER_YEAR)
    gaps = _find_run_starts(is_alive & ~priced, int(max_gap_bars) + 1)
    yield summarize_flags("gaps", "gaps", f"over {max_gap_bars:,.0f} bars without a price", gaps)
    is_unchanged = priced & (market.returns == 0)
    yield summarize_flags(
        "stale",
        "stale prices",
        f"{STALE_BARS} bars without a move",
        _find_run_starts(is_unchanged, STALE_BARS),
    )

    moves = np.log1p(market.returns.clip(-0.9999), dtype="float32") * priced
    size = abs(moves)
    unusual = size > OUTLIER_MOVE_RATIO * size.sum(0) / priced.sum(0).clip(1)
    spikes = unusual & (size > MIN_SPIKE_RETURN)
    spikes[:-1] &= abs(moves[:-1] + moves[1:]) < 0.25 * size[:-1]
    spikes[-1] = False
    # In a crash many assets jump and revert together.
    spikes &= (unusual.sum(1) <= np.maximum(1, 0.02 * priced.sum(1)))[:, None]
    splits = unusual & ~spikes & ~np.roll(spikes, 1, axis=0)
    distance = abs(size[splits][:, None] - np.log(SPLIT_RATIOS)).min(1)
    splits[splits] = distance < SPLIT_TOLERANCE
    yield summarize_flags(
        "splits", "likely missed splits", "a lasting move by a whole ratio", splits
    )
    yield summarize_flags("spikes", "spikes", "an isolated jump that the next bar reverses", spikes)
    impossible = size > np.log(100)
    definition = "a hundredfold move"
    if market.high is not None and market.low is not None:
        impossible |= (market.high < 0.9999) | (market.low > 1.0001) | (market.low <= 0)
        definition += ", or a close outside the bar's range"
    yield summarize_flags("impossible", "impossible prices", definition, impossible)


def _find_run_starts(flags: np.ndarray, length: int) -> np.ndarray:
    """`[dates, assets]` true at the start of each run of `length` or more flags."""
    total = np.pad(flags, ((1, 0), (0, 0))).cumsum(0, dtype="int32")
    starts = np.zeros_like(flags)
    starts[: max(0, len(flags) - length + 1)] = total[length:] - total[:-length] == length
    starts[1:] &= ~flags[:-1]
    return starts


def _iter_survivorship_findings(market: Market) -> Iterator[dict[str, Any]]:
    member = market.member
    years = (market.dates[-1] - market.dates[0]) / YEAR
    has_only_survivors = years >= 1 and not (member.any(0) & ~member[-1]).any()
    yield _make_finding(
        "survivors",
        "a universe that never loses a name",
        int(has_only_survivors),
        [],
        f"The universe loses no name in {years:.1f} years. If its members were chosen with "
        "hindsight, their returns have survivorship bias.",
    )
    stopped = [market.assets[n] for n in np.flatnonzero(_find_missing_delistings(market))]
    yield _make_finding(
        "delistings",
        "members that stop without a delisting return",
        len(stopped),
        stopped[:MAX_EXAMPLES],
        f"Members whose prices stop without a delisting return: {len(stopped):,}. They are sold at "
        "their last price, which understates the losses of failed companies.",
    )
    kept = list(find_leaking_fields(market))
    outcomes = [f"{name} (withheld)" for name in market.withheld] + [
        f"{name} (kept)" for name in kept
    ]
    yield _make_finding(
        "presence",
        "fields whose presence predicts survival",
        len(outcomes),
        [*market.withheld, *kept],
        f"Fields whose availability predicts survival: {', '.join(outcomes)}.",
    )


def _find_missing_delistings(market: Market) -> np.ndarray:
    """Mask the `[assets]` whose prices end early, during membership, without a delisting return."""
    last = market.find_last_priced_rows()
    early = market.dates[last] < market.dates[-1] - MAX_UNPRICED_BARS * DAY
    has_delisting_return = ((market.returns != 0) & ~market.priced).any(0)
    return early & market.universe[last, np.arange(len(last))] & ~has_delisting_return


def _make_finding(
    check: str, title: str, count: int, examples: list[str], text: str
) -> dict[str, Any]:
    text = text if count else f"Not found: {title}."
    return {"check": check, "title": title, "count": count, "examples": examples, "text": text}
