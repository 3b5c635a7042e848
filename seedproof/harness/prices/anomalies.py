"""Detection of the price errors that stop `run`, `data check` and `audit`.

Magnitude alone does not distinguish an error from a crash. A crash raises the surrounding
volatility and has an arbitrary ratio. An error leaves the adjacent bars ordinary, and is either
reversed exactly or matches the ratio of a split or a unit change. docs/reference/data.md has the
measured error rates.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd

from seedproof.errors import InputError
from seedproof.harness.calendars import format_time

AcceptedMoves = Literal["all"] | Mapping[str, Sequence[str]]
PriceErrorKind = Literal["bad_tick", "unit_change", "split", "missing_code", "empty_bar"]

WINDOW_BARS = 20
"""The bars on each side of a move that give its local scale, the mean absolute log return."""
MIN_WINDOW_MOVES = 8
MIN_MOVE = np.log(1.15)
MAX_TICK_BARS = 5
SPLIT_RATIOS = np.array([1.5, 2, 3, 4, 5, 6, 7, 8, 9, 10, 12, 15, 16, 20, 25, 30, 40, 50])
UNIT_RATIO = 45
"""Above this ratio, an isolated move need not be a whole ratio to count as an error."""
TOTAL_LOSS = 1e-9
"""The growth factor that stands for a return of -100%, because a close must be positive."""
MISSING_CODES = [float("9" * count + tail) for count in range(3, 11) for tail in ("", ".9", ".99")]
_MAX_LISTED_ERRORS = 5


@dataclass(frozen=True)
class PriceError:
    """One erroneous bar. `description` completes a sentence whose subject is the asset."""

    asset: str
    time: pd.Timestamp
    kind: PriceErrorKind
    description: str

    @property
    def location(self) -> str:
        return f"{self.asset} on {format_time(self.time)}"


def check_closes(
    closes: pd.DataFrame,
    accepted: AcceptedMoves,
    format_advice: Callable[[PriceError], str],
    *,
    volume: pd.DataFrame | None = None,
) -> list[str]:
    """Apply `reject_errors` to the result of `find_price_errors`."""
    return reject_errors(find_price_errors(closes, volume=volume), accepted, format_advice)


def reject_errors(
    errors: Iterable[PriceError],
    accepted: AcceptedMoves,
    format_advice: Callable[[PriceError], str],
) -> list[str]:
    """Raise InputError for the earliest error that the user has not accepted.

    Parameters
    ----------
    errors
        The findings of `find_price_errors` or `find_series_errors`.
    accepted
        "all", or the periods (2020, 2020-03, 2020-03-16) of the accepted moves of each asset.
    format_advice
        Returns the calling command's instruction for accepting or excluding an error.

    Returns
    -------
    list of str
        A report note that lists the accepted errors, if there are any.
    """
    errors = sorted(errors, key=lambda error: (error.time, error.asset))
    if rejected := [error for error in errors if not is_accepted(error, accepted)]:
        first, *others = rejected
        remainder = f"\nFurther errors: {_format_locations(others)}." if others else ""
        raise InputError(f"{first.location} {first.description}. {format_advice(first)}{remainder}")
    if not errors:
        return []
    return [f"Moves that resemble data errors, accepted on request: {_format_locations(errors)}."]


def is_accepted(error: PriceError, accepted: AcceptedMoves) -> bool:
    if isinstance(accepted, str):
        return True
    periods = map(pd.Period, accepted.get(error.asset, ()))
    time = error.time.tz_localize(None)
    return any(period.start_time <= time <= period.end_time for period in periods)


def _format_locations(errors: Sequence[PriceError]) -> str:
    listed = ", ".join(error.location for error in errors[:_MAX_LISTED_ERRORS])
    unlisted_count = len(errors) - _MAX_LISTED_ERRORS
    return f"{listed} and {unlisted_count:,} more" if unlisted_count > 0 else listed


def find_price_errors(
    closes: pd.DataFrame, *, volume: pd.DataFrame | None = None
) -> list[PriceError]:
    """Find bad ticks, changes of unit, unadjusted splits, missing-value codes and empty bars.

    Parameters
    ----------
    closes
        `[dates, assets]` prices or account values on ascending dates; NaN where missing.
    volume
        `[dates, assets]` value traded. A surge in it marks a move as real.
    """
    return [
        error
        for asset, series in closes.items()
        for error in find_series_errors(
            str(asset), series, closes.index[-1], None if volume is None else volume[asset]
        )
    ]


def find_series_errors(
    asset: str, closes: pd.Series, end_time: pd.Timestamp, volume: pd.Series | None = None
) -> Iterator[PriceError]:
    """Yield the errors of one asset.

    Parameters
    ----------
    asset
        The name to report.
    closes, volume
        `[dates]` each, as in `find_price_errors`.
    end_time
        The last time of the whole table. An asset that ends before it was delisted.
    """
    values = closes.to_numpy("float64")
    for index in np.flatnonzero(values <= 0).tolist():
        kind: PriceErrorKind = "missing_code" if values[index] else "empty_bar"
        cause = "a missing-value code" if values[index] else "an empty bar or a missing-value code"
        yield PriceError(asset, closes.index[index], kind, f"is {values[index]:g}: {cause}")
    valid = (values > 0) & np.isfinite(values)
    values, times = values[valid], pd.DatetimeIndex(closes.index[valid])
    moves = np.diff(np.log(values))
    candidates = np.flatnonzero(abs(moves) > MIN_MOVE)
    if not len(candidates):
        return
    traded = None if volume is None else volume.to_numpy("float64")[valid]
    gap_days = np.diff(times.tz_localize(None).to_numpy()) / np.timedelta64(1, "D")
    # A move across a trading halt accumulates the variance of the missing bars.
    gap_scales = np.sqrt(np.maximum(1, gap_days / (5 * max(1, np.median(gap_days)))))
    next_index = 0
    for index in candidates[abs(moves[candidates]) > 4 * np.median(abs(moves))]:
        move = moves[index]
        is_delisting = move < 0 and index == len(moves) - 1 and times[-1] < end_time
        if index < next_index or is_delisting or np.isclose(move, np.log(TOTAL_LOSS)):
            continue
        scales = _compute_local_scales(moves, index) * gap_scales[index]
        # Without a local scale the score is NaN, and only the rules on size apply.
        score = abs(move) / np.fmax(*scales)
        change = f"moves from {values[index]:.6g} to {values[index + 1]:.6g}"
        code_offsets = np.flatnonzero(np.isin(values[index : index + 2], MISSING_CODES))
        if len(code_offsets) and (abs(move) > np.log(4) or not score < 8):
            start = next_index = index + int(code_offsets[-1])
            while next_index < len(values) and values[next_index] == values[start]:
                description = f"is {values[start]:.12g}: a missing-value code"
                yield PriceError(asset, times[next_index], "missing_code", description)
                next_index += 1
        elif bar_count := _count_tick_bars(moves, index, score):
            description = f"{change} and back to {values[index + bar_count + 1]:.6g}: a bad tick"
            for time in times[index + 1 : index + 1 + bar_count]:
                yield PriceError(asset, time, "bad_tick", description)
            next_index = index + bar_count + 1
        elif not _is_isolated(moves, index):
            continue
        elif (ratio := _match_split(move, scales)) and not _has_volume_surge(traded, index, move):
            terms = f"{ratio:g}:1 split" if move < 0 else f"1:{ratio:g} reverse split"
            description = f"{change} between ordinary bars: an unadjusted {terms}, or a bad tick"
            yield PriceError(asset, times[index + 1], "split", description)
        elif _is_unit_change(move, score, _has_volume_surge(traded, index, move)):
            description = f"{change}, a factor of {np.exp(abs(move)):,.0f}: "
            description += "a change of unit, an unadjusted split or a bad tick"
            yield PriceError(asset, times[index + 1], "unit_change", description)


def _compute_local_scales(moves: np.ndarray, index: int) -> np.ndarray:
    """`[2]` the mean absolute move before and after `index`; NaN for a side with too few moves."""
    sides = moves[max(0, index - WINDOW_BARS) : index], moves[index + 1 : index + 1 + WINDOW_BARS]
    scales = np.full(2, np.nan)
    for side_index, side in enumerate(sides):
        # Zero moves are stale quotes, and a move of similar size may be the same error again.
        sizes = np.sort(abs(side[side != 0]))
        similar_count = int(np.count_nonzero(sizes > 0.7 * abs(moves[index])))
        sizes = sizes[: len(sizes) - min(5, similar_count)]
        if len(sizes) >= MIN_WINDOW_MOVES:
            scales[side_index] = sizes.mean()
    return scales


def _count_tick_bars(moves: np.ndarray, index: int, score: float) -> int:
    """The number of bars until a single move restores the earlier level; 0 if none does."""
    move, later = moves[index], moves[index + 1 : index + 1 + MAX_TICK_BARS]
    is_large = abs(move) > np.log(4) and not score < 6
    if not (score > 15 or (abs(move) > np.log(1.7) and score > 10) or is_large):
        return 0
    is_restored = abs(move + later.cumsum()) < 0.2 * abs(move)
    is_ordinary = abs(later) < 0.2 * abs(move)
    first_large = int(np.argmin(is_ordinary)) if len(later) else 0
    return first_large + 1 if is_restored[first_large : first_large + 1].any() else 0


def _is_isolated(moves: np.ndarray, index: int) -> bool:
    """Return whether the adjacent moves are small, which is rare in a real crash."""
    adjacent = np.r_[moves[max(0, index - 1) : index], moves[index + 1 : index + 2]]
    return bool((abs(adjacent) < 0.15 * abs(moves[index])).all())


def _is_unit_change(move: float, score: float, has_volume_surge: bool) -> bool:
    if abs(move) > np.log(UNIT_RATIO):
        return not score < 8
    # Such as a change of currency, whose ratio is arbitrary.
    return bool(abs(move) > np.log(3) and score > 60 and not has_volume_surge)


def _match_split(move: float, scales: np.ndarray) -> float | None:
    """The split ratio that leaves an ordinary return as the remainder of `move`, if any."""
    scale = np.fmax(*scales)
    residuals = abs(abs(move) - np.log(SPLIT_RATIOS))
    ratio = float(SPLIT_RATIOS[residuals.argmin()])
    # The smaller the ratio, the more often a real move has it. Reverse splits start at 1-for-2.
    min_score = 30 if ratio < 2 else 22 if ratio < 4 else 16
    max_tolerance = min(0.065 * abs(move), 0.1) if ratio >= 2 else 0.015 * (move < 0)
    tolerance = min(max(4 * scale, 0.03), max_tolerance)
    # Where ordinary moves exceed the tolerance, a match is chance.
    is_split = abs(move) > min_score * scale and max(residuals.min(), scale) < tolerance
    # A split leaves volatility unchanged. A crash raises it, and a takeover bid removes it.
    has_regime_change = scale > 3 * np.fmin(*scales)
    return ratio if is_split and not has_regime_change else None


def _has_volume_surge(traded: np.ndarray | None, index: int, move: float) -> bool:
    """Whether value traded rises by more than a wrong price alone would raise it."""
    if traded is None:
        return False
    earlier = traded[max(0, index + 1 - WINDOW_BARS) : index + 1]
    earlier = earlier[earlier > 0]
    return bool(len(earlier) and traded[index + 1] > 3 * np.median(earlier) * np.exp(max(0, move)))
