"""Point-in-time ratios from quarterly filings."""

from collections.abc import Callable, Iterator
from functools import cache

import numpy as np
import pandas as pd

from seedproof.harness.market import Market
from seedproof.harness.rewards import compute_log_return

DAYS_PER_QUARTER = 91.3125
"""Distances between filings are rounded to this unit, which allows for 52-week fiscal years."""
MAX_FILING_AGE_DAYS = 400
"""A filing expires this many days after the end of its quarter."""
EARNINGS_FIELDS = ("eps_estimate", "eps_actual", "sue")
EARNINGS_ONLY = "earnings_only"
"""A flag that marks a filing of `EARNINGS_FIELDS` whose statements are not yet public."""

FilingLookup = Callable[[str, int], np.ndarray]
"""Maps a field name and a lag in quarters to its `[filings]` values."""


def _divide_by_positive(numerator: np.ndarray, denominator: np.ndarray) -> np.ndarray:
    """Divide, with NaN where the denominator (such as equity or revenue) is not positive."""
    return numerator / np.where(denominator > 0, denominator, np.nan)


def _sum_four_quarters(get_field: FilingLookup, name: str, lag: int = 0) -> np.ndarray:
    return np.sum([get_field(name, lag + quarter) for quarter in range(4)], axis=0)


def _compute_sue(get_field: FilingLookup, lag: int) -> np.ndarray:
    """Return the given `sue`, else the surprise over the RMS of the last 8 (at least 4 known)."""
    surprises = np.array(
        [get_field("eps_actual", n) - get_field("eps_estimate", n) for n in range(lag, lag + 8)]
    )
    known_count = np.isfinite(surprises).sum(0)
    scale = np.sqrt(np.nansum(surprises**2, 0) / known_count.clip(1)) * (known_count >= 4)
    reported = get_field("sue", lag)
    return np.where(np.isnan(reported), _divide_by_positive(surprises[0], scale), reported)


_VALUATION_NUMERATORS: dict[str, Callable[[FilingLookup], np.ndarray]] = {
    "book to market": lambda f: f("book_equity", 0),
    "earnings yield": lambda f: _sum_four_quarters(f, "net_income"),
    "sales to price": lambda f: _sum_four_quarters(f, "revenue"),
    "free cash flow yield": lambda f: _sum_four_quarters(f, "free_cash_flow"),
}
_RATIO_FORMULAS: dict[str, Callable[[FilingLookup], np.ndarray]] = {
    "gross profitability": lambda f: _divide_by_positive(
        _sum_four_quarters(f, "gross_profit"), f("total_assets", 0)
    ),
    "return on equity": lambda f: _divide_by_positive(
        _sum_four_quarters(f, "net_income"), f("book_equity", 0)
    ),
    "return on assets": lambda f: _divide_by_positive(
        _sum_four_quarters(f, "net_income"), f("total_assets", 0)
    ),
    "gross margin": lambda f: _divide_by_positive(
        _sum_four_quarters(f, "gross_profit"), _sum_four_quarters(f, "revenue")
    ),
    "operating margin": lambda f: _divide_by_positive(
        _sum_four_quarters(f, "operating_income"), _sum_four_quarters(f, "revenue")
    ),
    "accruals": lambda f: _divide_by_positive(
        _sum_four_quarters(f, "net_income") - _sum_four_quarters(f, "operating_cash_flow"),
        f("total_assets", 0),
    ),
    "asset growth": lambda f: _divide_by_positive(f("total_assets", 0), f("total_assets", 4)) - 1,
    "revenue growth": lambda f: (
        _divide_by_positive(_sum_four_quarters(f, "revenue"), _sum_four_quarters(f, "revenue", 4))
        - 1
    ),
    "earnings growth": lambda f: _divide_by_positive(
        _sum_four_quarters(f, "net_income") - _sum_four_quarters(f, "net_income", 4),
        f("total_assets", 0),
    ),
    "leverage": lambda f: _divide_by_positive(f("total_debt", 0), f("total_assets", 0)),
}
_SURPRISE_FORMULAS: dict[str, Callable[[FilingLookup], np.ndarray]] = {
    "earnings surprise": lambda f: _compute_sue(f, 0),
    "change in surprise": lambda f: _compute_sue(f, 0) - _compute_sue(f, 1),
}


def list_fundamental_features(market: Market) -> list[str]:
    """List the computable features. The result depends on the columns, never on their values."""
    field_names = set(market.filing_names)

    def is_computable(formula: Callable[[FilingLookup], np.ndarray]) -> bool:
        required: set[str] = set()

        def get_field(name: str, lag: int) -> np.ndarray:
            required.add(name)
            return np.ones(1)

        formula(get_field)
        return required <= field_names

    has_caps = market.caps is not None or "market_cap" in market.filing_names
    formulas = _VALUATION_NUMERATORS | _RATIO_FORMULAS if has_caps else _RATIO_FORMULAS
    if market.filings is None:
        return []
    names = ["size"] * has_caps + [
        name for name, formula in formulas.items() if is_computable(formula)
    ]
    has_surprise = "sue" in field_names or {"eps_estimate", "eps_actual"} <= field_names
    return names + list(_SURPRISE_FORMULAS) * has_surprise


def iter_fundamental_features(market: Market) -> Iterator[np.ndarray]:
    """Yield `[dates, assets]` for each of `list_fundamental_features`; NaN where unknown."""
    if not (names := list_fundamental_features(market)):
        return
    get_field, current = _make_filing_lookup(market), find_current_filings(market)

    def expand_to_dates(values: np.ndarray) -> np.ndarray:
        return np.append(values, np.nan)[current]

    if market.caps is not None:
        caps = pd.DataFrame(market.caps).ffill().to_numpy()
        if market.company_caps is not None:
            caps = np.where(np.isnan(market.company_caps), caps, market.company_caps)
    elif "size" in names:
        # The value at the quarter's end, moved by the return since then.
        assert market.filings is not None
        level = np.exp(compute_log_return(market.returns).cumsum(0))
        _, assets, ends = market.filings[:, :3].T.astype(int)
        period_end_rows = (_get_epoch_days(market).searchsorted(ends, "right") - 1).clip(0)
        caps = expand_to_dates(get_field("market_cap", 0) / level[period_end_rows, assets]) * level
    for name in names:
        if name == "size":
            yield np.log(np.where(caps > 0, caps, np.nan))
        elif name in _VALUATION_NUMERATORS:
            yield _divide_by_positive(expand_to_dates(_VALUATION_NUMERATORS[name](get_field)), caps)
        elif name in _RATIO_FORMULAS:
            yield expand_to_dates(_RATIO_FORMULAS[name](get_field))
        else:
            announced = find_current_filings(market, include_earnings_only=True)
            yield np.append(_SURPRISE_FORMULAS[name](get_field), np.nan)[announced]


def find_current_filings(market: Market, *, include_earnings_only: bool = False) -> np.ndarray:
    """Return the `[dates, assets]` index of the latest quarter's known filing; -1 if none."""
    assert market.filings is not None
    rows, assets, ends = market.filings[:, :3].T.astype(int)
    eligible = np.ones(len(rows), bool)
    if EARNINGS_ONLY in market.filing_names and not include_earnings_only:
        eligible = market.filings[:, 3 + market.filing_names.index(EARNINGS_ONLY)] == 0
    # A late filing for an old quarter must not displace a newer quarter's.
    latest_ends = pd.Series(ends).where(eligible).groupby(assets).cummax()
    newest = np.flatnonzero(ends == latest_ends)
    current = np.full(market.returns.shape, -1, np.int32)
    np.maximum.at(current, (rows[newest], assets[newest]), newest)
    np.maximum.accumulate(current, out=current)
    expiry_days = np.append(ends + MAX_FILING_AGE_DAYS, 0)
    current[expiry_days[current] < _get_epoch_days(market)[:, None]] = -1
    return current


def _get_epoch_days(market: Market) -> np.ndarray:
    return market.dates.to_numpy("datetime64[D]").astype(int)


def _make_filing_lookup(market: Market) -> FilingLookup:
    """Build a lookup of earlier quarters, as known when each filing was published."""
    filings = market.filings
    assert filings is not None
    rows, assets, ends = filings[:, :3].T
    earlier = np.full((len(filings), 9), -1)
    earlier[:, 0] = np.arange(len(filings))
    for indices in map(np.asarray, pd.Series(assets).groupby(assets).indices.values()):
        lag = np.rint((ends[indices, None] - ends[indices]) / DAYS_PER_QUARTER).astype(int)
        later, other = np.nonzero((lag > 0) & (lag < 9) & (rows[indices, None] >= rows[indices]))
        np.maximum.at(earlier, (indices[later], lag[later, other]), indices[other])

    @cache
    def get_field(name: str, lag: int) -> np.ndarray:
        if name not in market.filing_names:
            return np.full(len(filings), np.nan)
        return np.append(filings[:, 3 + market.filing_names.index(name)], np.nan)[earlier[:, lag]]

    return get_field
