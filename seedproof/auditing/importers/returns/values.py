"""Infer whether a series holds returns or account values, and in which unit."""

import shlex
from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd

from seedproof.auditing.importers.context import ImportContext
from seedproof.auditing.importers.returns.headers import PROFIT_WORDS, ColumnHeader
from seedproof.auditing.importers.settings import DEFAULT_KIND_KEY, ValueKind
from seedproof.errors import InputError
from seedproof.harness.calendars import DAY, compute_median_gap, format_time, infer_periods_per_year
from seedproof.harness.prices.anomalies import MISSING_CODES

LEVEL_COLUMNS = ("account_value", "portfolio_value", "portfolio_values", "total_assets", "nav")
KIND_DESCRIPTIONS: dict[ValueKind, str] = {
    "returns": "simple returns (0.01 is 1%)",
    "percent": "returns in percent",
    "bps": "returns in basis points",
    "log": "log returns",
    "gross": "gross returns (1.01 is a gain of 1%)",
    "cumulative": "cumulative returns (0.01 is 1%), from the first row on",
    "levels": "account values or prices, the first being the starting capital",
}
_DIVISORS: dict[ValueKind, int] = {"percent": 100, "bps": 10_000}
MAX_ANNUAL_VOLATILITY = 3.0
"""An annual volatility above this is more likely a return in percent than a portfolio's."""
MAX_TYPICAL_RETURN = 0.2
LEVEL_THRESHOLD = 5.0
MIN_SAMPLE_SIZE = 20
LEVEL_AUTOCORRELATION = 0.8
LONG_SERIES_LENGTH = 100
"""Few studies have this many runs or tasks, and most backtests have more periods."""
MAX_RETURN_RMS = 0.1
MIN_COUNT_AGAINST_HEADER = 30
"""A shorter random walk too often looks like independent draws."""


@dataclass(frozen=True, eq=False)
class ValueSeries:
    """One run's cells in one column, before their unit is known."""

    values: pd.Series
    """`[dates]`, ascending. The first and last are not NaN."""
    header: ColumnHeader
    location: str
    """The file and column, for messages."""
    aliases: tuple[str, ...]
    """The names that an option may use: the agent's, then the file's and the column's."""
    has_percent_signs: bool = False
    """Whether the cells were written like `1.2%`, and so are already fractions."""
    is_spreadsheet: bool = False

    @property
    def trades_on_weekends(self) -> bool:
        """Whether it has daily or finer values that change on Saturdays, as a coin's do."""
        dates = pd.DatetimeIndex(self.values.index)
        is_moving = (self.values != 0) & (self.values.diff() != 0)
        is_daily = len(dates) > 1 and compute_median_gap(dates) < 2 * DAY
        return is_daily and bool(np.mean(is_moving & (dates.day_of_week == 5)) > 0.1)


@dataclass(frozen=True)
class ValueUnit:
    kind: ValueKind
    divisor: int = 1
    """Of a log or cumulative return in percent or basis points."""
    basis: Literal["stated", "header", "values", "option", "option only"] = "stated"
    """The evidence. `header` is a percent header that the values do not confirm. `option` is a
    `--values KIND` without a name, and `option only` one that the values do not confirm."""

    def describe(self) -> str:
        return KIND_DESCRIPTIONS[self.kind] + f", after division by {self.divisor:,}" * (
            self.divisor != 1
        )


def _estimate_autocorrelation(values: np.ndarray) -> float:
    """Estimate the lag-1 autocorrelation: near 1 for levels, near 0 for returns or scores."""
    return 1 - np.diff(values).var() / (2 * values.var())


def compute_rms(values: np.ndarray) -> float:
    return float(np.sqrt(np.mean(values**2)))


def is_time_series(values: np.ndarray) -> bool:
    """Return whether undated values look like levels or returns, and not like runs' scores."""
    values = values[np.isfinite(values)]
    steps = np.diff(values)
    # Scores are often listed by rank.
    if (steps >= 0).all() or (steps <= 0).all():
        return False
    if values.min() < 0 < values.max() and compute_rms(values) < MAX_RETURN_RMS:
        return True
    return (
        len(values) >= MIN_SAMPLE_SIZE and _estimate_autocorrelation(values) > LEVEL_AUTOCORRELATION
    )


class _SeriesStatistics:
    """The properties of a series from which its unit is inferred."""

    def __init__(self, series: ValueSeries, context: ImportContext) -> None:
        self.values = values = series.values.dropna().to_numpy()
        self.has_variation = len(values) >= MIN_SAMPLE_SIZE and values.std() > 1e-3
        self.autocorrelation = _estimate_autocorrelation(values) if self.has_variation else np.nan
        self._dates, self._context = pd.DatetimeIndex(series.values.index), context
        # The median ignores a missing-value code, which the price checks then report.
        self.is_positive = (values < 0).mean() < 0.05 and np.median(values) > MAX_TYPICAL_RETURN
        self.is_near_one = abs(np.median(values) - 1) < 0.1 and values.min() >= 0
        self.is_like_gross = self.is_near_one and values.std() > 0 and values[0] != 1
        if len(values) >= MIN_SAMPLE_SIZE and values.std() > 0:
            self.is_like_gross = self.is_near_one and _estimate_autocorrelation(values) < 0.3
        self.is_like_returns = (values < 0).mean() >= 0.05 and (
            abs(np.median(values)) < values.std()
            and not self.autocorrelation > LEVEL_AUTOCORRELATION
            if self.has_variation
            else abs(values).max() < 1
        )

    def find_fraction_conflict(
        self, divisor: float = 1, *, min_count: int = MIN_SAMPLE_SIZE
    ) -> str | None:
        """Return why `values / divisor` cannot be returns as fractions, or None if they can."""
        if self.values.min() < -divisor:
            return f"{self.values.min():g} would be a loss of over 100%"
        # One extreme value and its reversal are a bad tick, not a unit.
        typical = np.sort(abs(self.values))[
            : -2 if len(self.values) >= LONG_SERIES_LENGTH else None
        ]
        if len(self.values) < min_count:
            return None
        per_year = self._context.settings.periods_per_year or infer_periods_per_year(self._dates)
        if compute_rms(typical) * per_year**0.5 > MAX_ANNUAL_VOLATILITY * divisor:
            return f"its volatility would be over {MAX_ANNUAL_VOLATILITY:.0%} a year"
        median = np.median(self.values)
        is_steady = len(self.values) >= per_year and median > self.values.std()
        if is_steady and median * per_year > MAX_ANNUAL_VOLATILITY * divisor:
            return f"its typical gain would be over {MAX_ANNUAL_VOLATILITY:.0%} a year"
        return None


def infer_unit(series: ValueSeries, context: ImportContext) -> ValueUnit:
    """Infer the unit from `--values NAME=KIND`, the header, `--values KIND` and the values."""
    header, statistics = series.header, _SeriesStatistics(series, context)
    divisor = 1 if series.has_percent_signs else header.divisor
    if not statistics.is_positive:
        _reject_missing_codes(series)
    if kind := context.get_named_kind(series.aliases):
        if kind in _DIVISORS and series.has_percent_signs:
            return ValueUnit("returns")
        return ValueUnit(kind, divisor if kind in ("log", "cumulative") else 1)
    stated = context.settings.values.get(DEFAULT_KIND_KEY)
    is_scaled = series.has_percent_signs or header.divisor != 1
    names_level = header.role in ("account", "price") and header.words != {"value"}
    if names_level and not (statistics.is_like_returns or is_scaled):
        is_long = len(statistics.values) >= MIN_COUNT_AGAINST_HEADER
        if statistics.is_like_gross and is_long and stated != "levels":
            return _resolve_gross(series, stated)
        return ValueUnit("levels")
    if header.is_cumulative and stated not in ("returns", "levels") and header.role != "auxiliary":
        if abs(statistics.values[0] / divisor - 1) < 0.1 and statistics.values.min() >= 0:
            return ValueUnit("levels")
        if stated == "cumulative":
            return ValueUnit("cumulative", divisor)
        raise _build_error(series, "it may be compounded or summed", "cumulative", "levels")
    if is_scaled:
        return _infer_scaled_unit(series, statistics, stated, divisor)
    if header.is_log and header.role == "return":
        if stated in _DIVISORS and statistics.find_fraction_conflict():
            return ValueUnit("log", _DIVISORS[stated])
        if stated != "log" and (conflict := statistics.find_fraction_conflict()):
            raise _build_error(series, conflict, "log", "percent")
        return ValueUnit("log")
    if stated and (unit := _apply_default_kind(series, statistics, stated)):
        return unit
    return ValueUnit(_infer_kind(series, statistics), basis="values")


def _infer_scaled_unit(
    series: ValueSeries, statistics: _SeriesStatistics, stated: ValueKind | None, divisor: int
) -> ValueUnit:
    """Infer the unit of a series whose header or cells state percent or basis points."""
    if (
        statistics.autocorrelation > LEVEL_AUTOCORRELATION
        and statistics.values.std() / divisor > 0.005
    ):
        if stated == "cumulative":
            return ValueUnit("cumulative", divisor)
        if stated == "levels":
            return ValueUnit("levels")
        if stated not in ("returns", "percent"):
            cause = "its autocorrelation is that of a running total"
            raise _build_error(series, cause, "cumulative", "levels", "percent")
    # A spreadsheet stores a cell that it shows as 1.2% as 0.012.
    is_unreliable = series.is_spreadsheet or series.header.has_unit_prefix
    may_be_fractions = divisor == 100 and is_unreliable and stated != "percent"
    if may_be_fractions and not statistics.find_fraction_conflict(min_count=2):
        if stated == "returns":
            return ValueUnit("log" if series.header.is_log else "returns")
        cause = "the header says percent, but the values may be fractions"
        raise _build_error(series, cause, "percent", "returns")
    basis: Literal["header", "stated"] = "stated"
    if divisor == 100 and stated != "percent" and not statistics.find_fraction_conflict():
        basis = "header"
    if series.header.is_log:
        return ValueUnit("log", divisor, basis)
    kind: ValueKind = "returns" if divisor == 1 else "percent" if divisor == 100 else "bps"
    return ValueUnit(kind, basis=basis)


def _reject_missing_codes(series: ValueSeries) -> None:
    """Refuse a code such as -999 among returns, where it would pass for evidence of a unit."""
    values = series.values
    is_code = values.isin(np.negative([99, 99.9, 99.99, *MISSING_CODES]))
    if is_code.any() and 5 * values[~is_code].abs().max() < values[is_code].abs().min():
        raise InputError(
            f"{series.location}: {series.aliases[0]} on {format_time(values.index[is_code][0])} "
            f"is {values[is_code].iloc[0]:g}: a missing-value code. Correct it, or empty the cell "
            "and add --drop-gaps."
        )


def _apply_default_kind(
    series: ValueSeries, statistics: _SeriesStatistics, kind: ValueKind
) -> ValueUnit | None:
    """Return the unit that `--values KIND` gives, or None if the series cannot be `kind`."""
    values = statistics.values
    if kind == "levels":
        return ValueUnit(kind) if values.min() >= 0 and series.header.role != "return" else None
    if kind == "gross":
        return (
            ValueUnit(kind)
            if statistics.is_near_one and not statistics.autocorrelation > LEVEL_AUTOCORRELATION
            else None
        )
    is_level = statistics.is_positive and values[0] > MAX_TYPICAL_RETURN
    if kind == "cumulative":
        is_returns = statistics.autocorrelation < 0.5 or (
            values[0] != 0 and not statistics.has_variation
        )
        is_ambiguous = not statistics.has_variation and not is_level and values.any()
        if is_ambiguous and is_returns:
            return ValueUnit(kind, basis="option only")
        return None if is_level or is_returns else ValueUnit(kind, basis="option")
    is_returns_column = series.header.role == "return"
    if is_level and (values.min() > LEVEL_THRESHOLD or statistics.is_near_one or values[0] == 1):
        if not is_returns_column or (statistics.is_near_one and values.std() < 0.1):
            return None
    elif is_level and statistics.autocorrelation > LEVEL_AUTOCORRELATION and not is_returns_column:
        return None
    if kind == "log" and compute_rms(values) > 0.5:
        return None
    if kind == "returns":
        return ValueUnit(kind) if values.min() >= -1 else None
    if series.header.words & {"pctchange", "simple"} and not statistics.find_fraction_conflict():
        return None
    if kind == "log":
        return ValueUnit(kind, basis="option only")
    # The values confirm the unit if it is the largest in which they are possible.
    divisor = _DIVISORS[kind]
    is_confirmed = not values.any() or (
        statistics.find_fraction_conflict(divisor / 100, min_count=2)
        and not (kind == "percent" and values.min() < -divisor)
        and not statistics.autocorrelation > LEVEL_AUTOCORRELATION
    )
    return ValueUnit(kind, basis="option" if is_confirmed else "option only")


def _infer_kind(series: ValueSeries, statistics: _SeriesStatistics) -> ValueKind:
    values, header = statistics.values, series.header
    if header.words & PROFIT_WORDS and (
        statistics.is_positive or statistics.find_fraction_conflict()
    ):
        raise InputError(
            f"{series.location}: profit and loss in money gives no return without the capital. "
            f"Give a column of account values or, if it is in percent, add "
            f"{format_kind_option(series, 'percent')}."
        )
    if statistics.is_positive and values[np.argmax(values != 0)] > MAX_TYPICAL_RETURN:
        if statistics.is_like_gross:
            return _resolve_gross(series, "gross" if "gross" in header.words else None).kind
        if header.role != "return":
            return "levels"
    if values.min() > MAX_TYPICAL_RETURN:
        cause = "every value is a gain of over 20%"
        raise _build_error(series, cause, "gross", "levels", "percent", "returns")
    if statistics.autocorrelation > LEVEL_AUTOCORRELATION and values.std() > 0.005:
        cause = "its autocorrelation is that of a running total"
        raise _build_error(series, cause, "cumulative", "levels", "returns")
    if conflict := statistics.find_fraction_conflict():
        raise _build_error(series, conflict, "percent", "bps", "returns")
    return "returns"


def _resolve_gross(series: ValueSeries, stated: ValueKind | None) -> ValueUnit:
    if stated != "gross":
        raise _build_error(series, "it varies around 1, like one plus a return", "gross", "levels")
    return ValueUnit("gross")


def format_kind_option(series: ValueSeries, kind: ValueKind) -> str:
    return f"--values {shlex.quote(f'{series.aliases[0]}={kind}')}"


def _build_error(series: ValueSeries, cause: str, *kinds: ValueKind) -> InputError:
    options = " or ".join(f"--values {kind}" for kind in kinds)
    return InputError(
        f"{series.location}: {cause}. State its kind with {options}; for this series alone, "
        f"as in {format_kind_option(series, kinds[0])}."
    )


def convert_values(series: ValueSeries, unit: ValueUnit) -> tuple[pd.Series, bool]:
    """Return `[dates]` simple returns or levels, and whether they are levels."""
    values = series.values / (unit.divisor * _DIVISORS.get(unit.kind, 1))
    if unit.kind == "levels":
        return values.dropna(), True
    if unit.kind == "cumulative":
        values = values.dropna()
        return values.transform(np.exp) if series.header.is_log else values + 1, True
    if unit.kind == "log":
        return values.transform(np.expm1), False
    return values - (unit.kind == "gross"), False


def compute_level_returns(levels: pd.Series, location: str) -> pd.Series:
    """Compute `[dates]` simple returns, NaN on the first date and zero after a total loss."""
    ruined = (levels == 0).cummax()
    if (wrong := (levels < 0) | (ruined & (levels > 0))).any() or ruined.iloc[0]:
        raise InputError(
            f"{location}: the value on {wrong.idxmax()} is below zero or grows from zero, so it "
            "has no return."
        )
    return (levels / levels.shift() - 1).mask(ruined.shift(fill_value=False), 0.0)
