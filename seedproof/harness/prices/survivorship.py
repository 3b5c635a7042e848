"""Detection and removal of fields whose availability predicts survival.

A vendor that covers only current companies leaks the future: an agent learns to hold the assets
that have data, regardless of its values.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from seedproof.harness.features.fundamentals import find_current_filings
from seedproof.harness.market import Market

MAX_SAMPLED_DATES = 200
MIN_COVERAGE_GAP = 0.1
"""The smallest material difference in coverage between survivors and non-survivors."""
MIN_Z_SCORE = 3.0
"""The significance threshold of that difference, in standard errors."""
_OPTIONAL_FIELD_LABELS = {"volume": "volume", "caps": "market caps", "high": "highs", "low": "lows"}


@dataclass(frozen=True)
class FieldCoverage:
    """A field's coverage among members that do and do not remain members at the last bar."""

    survivor_share: float
    non_survivor_share: float
    predicts_survival: bool

    def __str__(self) -> str:
        return (
            f"{self.survivor_share:.0%} of members that stay, "
            f"{self.non_survivor_share:.0%} of those that leave"
        )


def compute_field_coverage(
    is_present: np.ndarray, member: np.ndarray, is_survivor: np.ndarray
) -> FieldCoverage:
    """Compare coverage within each date, from `[dates, assets]` masks and `[assets]` outcomes.

    An asset is one observation regardless of its bar count: the standard error is that of permuting
    the outcomes among assets.
    """

    def center_by_date(values: np.ndarray) -> np.ndarray:
        values = values & member
        return (values - values.sum(1, keepdims=True) / member.sum(1)[:, None].clip(1)) * member

    survivors, non_survivors = member & is_survivor, member & ~is_survivor
    if not (survivors.any() and non_survivors.any()):
        return FieldCoverage(np.nan, np.nan, False)
    outcome, excess = center_by_date(is_survivor), center_by_date(is_present).sum(0)
    score = abs(excess @ is_survivor)
    standard_error = np.sqrt(excess @ excess * is_survivor[member.any(0)].var())
    shares = float(is_present[survivors].mean()), float(is_present[non_survivors].mean())
    # With few assets the z-test has no power, so complete separation also counts.
    null_probability = (1 - shares[0]) ** non_survivors.any(0).sum()
    is_separated = shares[1] == 0 and (shares[0] > 0.5 or null_probability < 0.05)
    is_material = score > MIN_COVERAGE_GAP * (outcome**2).sum()
    return FieldCoverage(
        *shares, bool(is_material and (is_separated or score > MIN_Z_SCORE * standard_error))
    )


def find_leaking_fields(market: Market) -> dict[str, FieldCoverage]:
    """Find the fields whose availability predicts survival."""
    rows = slice(None, None, 1 + len(market.dates) // MAX_SAMPLED_DATES)
    member, is_survivor = (market.universe & market.priced)[rows], market.member[-1]
    coverages = {
        name: compute_field_coverage(is_present[rows], member, is_survivor)
        for name, is_present in _iter_presence_masks(market)
    }
    return {name: coverage for name, coverage in coverages.items() if coverage.predicts_survival}


def apply_survivor_policy(market: Market, policy: str) -> Market:
    """Apply `data.survivor_fields`."""
    leaking = find_leaking_fields(market)
    if leaking and policy == "keep":
        return market.with_note(
            f"Having {_describe_leaking_fields(leaking)} predicts survival. It was kept on "
            "request, so agents "
            "can see the future in it."
        )
    if leaking and policy == "covered":
        universe = market.universe.copy()
        for name, is_present in _iter_presence_masks(market):
            if name in leaking and not name.startswith("fundamentals: "):
                universe &= is_present
        if (universe != market.universe).any():
            market = replace(market, universe=universe).with_note(
                f"Having {_describe_leaking_fields(leaking)} predicts survival, so agents and "
                "baselines alike "
                "trade only the covered names. This biases all of their returns upwards relative "
                "to any index."
            )
            leaking = find_leaking_fields(market)
    if not leaking:
        return market
    return _drop_fields(market, set(leaking)).with_note(
        f"Withheld, because having it predicts survival: {_describe_leaking_fields(leaking)}. "
        "data.survivor_fields: covered would trade only the names that have it."
    )


def _describe_leaking_fields(leaking: dict[str, FieldCoverage]) -> str:
    drops_all_fundamentals = "fundamentals" in leaking
    return ", ".join(
        f"{name} ({coverage})"
        for name, coverage in leaking.items()
        if not (drops_all_fundamentals and name.startswith("fundamentals: "))
    )


def _iter_presence_masks(market: Market) -> Iterator[tuple[str, np.ndarray]]:
    """Yield the label of each observable field, and its `[dates, assets]` availability mask."""
    for field, name in _OPTIONAL_FIELD_LABELS.items():
        if (values := getattr(market, field)) is not None:
            yield name, values > 0
    if market.sectors is not None:
        yield "sectors", market.sectors >= 0
    if market.signals is not None:
        for column, name in enumerate(market.signal_names):
            # A merge may fill the assets that it lacks with zeros on every date.
            values = market.signals[:, column]
            yield f"feature {name}", ~np.isnan(values) & np.nan_to_num(values).any(0)
    if market.filings is not None:
        current = find_current_filings(market)
        yield "fundamentals", current >= 0
        for name, figures in zip(market.filing_names, market.filings[:, 3:].T, strict=True):
            yield f"fundamentals: {name}", np.append(~np.isnan(figures), False)[current]


def _drop_fields(market: Market, names: set[str]) -> Market:
    def select_remaining(prefix: str, labels: tuple[str, ...]) -> tuple[list[int], tuple[str, ...]]:
        columns = [n for n, label in enumerate(labels) if prefix + label not in names]
        return columns, tuple(labels[n] for n in columns)

    dropped: dict[str, Any] = {
        field: None for field, name in _OPTIONAL_FIELD_LABELS.items() if name in names
    }
    market = replace(market, **dropped)
    if "sectors" in names:
        market = replace(market, sectors=None, sector_names=())
    if market.signals is not None:
        columns, labels = select_remaining("feature ", market.signal_names)
        signals = market.signals[:, columns] if columns else None
        market = replace(market, signals=signals, signal_names=labels)
    if market.filings is not None:
        drops_all_fundamentals = "fundamentals" in names
        columns, labels = select_remaining(
            "fundamentals: ", () if drops_all_fundamentals else market.filing_names
        )
        filings = market.filings[:, [0, 1, 2, *(3 + n for n in columns)]] if columns else None
        market = replace(market, filings=filings, filing_names=labels)
        names = {
            name
            for name in names
            if not (drops_all_fundamentals and name.startswith("fundamentals: "))
        }
    return replace(market, withheld=tuple(sorted(names)))
