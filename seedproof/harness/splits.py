"""Train, validation and test periods, as rows of a market."""

import math
from dataclasses import dataclass
from itertools import pairwise
from typing import Annotated, Literal, Self

import numpy as np
import pandas as pd
from pydantic import PositiveFloat, PositiveInt, Strict, model_validator

from seedproof.errors import InputError
from seedproof.harness.calendars import Period
from seedproof.parsing.settings import Settings

FIRST_ROW = 2
"""Row 0 has no return, and the decision for a row needs the preceding bar."""
MIN_SPLIT_BARS = {"train": 30, "validation": 2, "test": 2}
DEFAULT_SHARES = (0.7, 0.15, 0.15)
MAX_WINDOWS = 500

BarCount = Annotated[PositiveInt, Strict()]
"""Strict, because `retrain: true` would otherwise mean 1 and retrain at every bar."""
Schedule = Literal["bar", "week", "month", "quarter", "year", "never"] | BarCount
"""Every bar, the start of each calendar period, only the start, or every N bars."""


class SplitSettings(Settings):
    """The `split:` section: either three periods, or three shares of the history."""

    train: tuple[Period, Period] | None = None
    """First and last date or year of the training data."""
    validation: tuple[Period, Period] | None = None
    """First and last date or year of the data on which checkpoints are selected."""
    test: tuple[Period, Period] | None = None
    """First and last date or year of the data on which verdicts are based."""
    shares: tuple[PositiveFloat, PositiveFloat, PositiveFloat] | None = None
    """Fractions of the bars for train, validation and test, in chronological order."""
    retrain: Schedule = "never"
    """Walk-forward interval: retrain each year, quarter, month or N bars of the test split."""
    rolling: bool = False
    """With retrain, whether the training window keeps its length instead of expanding."""

    @model_validator(mode="after")
    def _validate_split(self) -> Self:
        if self.rolling and self.retrain == "never":
            raise ValueError("rolling applies only with retrain")
        missing = [name for name in MIN_SPLIT_BARS if getattr(self, name) is None]
        if 0 < len(missing) < len(MIN_SPLIT_BARS):
            raise ValueError(f"a split by date also needs {' and '.join(missing)}")
        if self.shares and not missing:
            raise ValueError("give either train, validation and test, or shares, not both")
        if self.shares and not any(math.isclose(sum(self.shares), total) for total in (1, 100)):
            raise ValueError(f"shares add up to {sum(self.shares):g}, not to 1 or 100")
        return self


DEMO_SPLIT = SplitSettings(
    train=("1998", "2015"), validation=("2016", "2019"), test=("2020", "2022")
)


@dataclass(frozen=True)
class Splits:
    """The rows whose returns are realised in each split."""

    train: range
    validation: range
    test: range


def make_splits(settings: SplitSettings, dates: pd.DatetimeIndex) -> Splits:
    """Find the rows of each split among a market's ascending `dates`."""
    if settings.train:
        rows = _split_by_date({name: getattr(settings, name) for name in MIN_SPLIT_BARS}, dates)
    else:
        rows = _split_by_share(settings.shares or DEFAULT_SHARES, len(dates))
    for (name, min_bar_count), split_rows in zip(MIN_SPLIT_BARS.items(), rows, strict=True):
        if len(split_rows) < min_bar_count:
            period = getattr(settings, name)
            period_text = f" ({period[0]} to {period[1]})" if period else ""
            raise InputError(
                f"split.{name}{period_text} holds {len(split_rows)} bars and needs at least "
                f"{min_bar_count}. "
                f"The data has {len(dates):,} bars, from {dates[0]:%Y-%m-%d} to "
                f"{dates[-1]:%Y-%m-%d}. Change split.{name}, or provide more data."
            )
    return Splits(*rows)


def select_scheduled_rows(schedule: Schedule, dates: pd.DatetimeIndex, rows: range) -> list[int]:
    """Select the `rows` that start a period of `schedule`, always including the first."""
    if schedule == "never":
        return [rows.start]
    if schedule == "bar" or isinstance(schedule, int):
        return list(rows[:: 1 if schedule == "bar" else schedule])
    periods = dates[rows.start : rows.stop].tz_localize(None).to_period(schedule[0].upper())
    return np.asarray(rows)[~periods.duplicated()].tolist()


def make_walk_forward_splits(
    settings: SplitSettings, full_splits: Splits, dates: pd.DatetimeIndex
) -> list[Splits]:
    """Divide the test split into windows, shifting validation and training with each."""
    starts = select_scheduled_rows(settings.retrain, dates, full_splits.test)
    if len(starts) > MAX_WINDOWS:
        raise InputError(
            f"split.retrain is {settings.retrain}, which makes {len(starts):,} windows to train. "
            f"The limit is {MAX_WINDOWS}: choose a longer interval."
        )
    windows = []
    for start, stop in pairwise([*starts, full_splits.test.stop]):
        shift = start - full_splits.test.start
        train_start = full_splits.train.start + (shift if settings.rolling else 0)
        validation = range(
            full_splits.validation.start + shift, full_splits.validation.stop + shift
        )
        windows.append(
            Splits(
                range(train_start, full_splits.train.stop + shift), validation, range(start, stop)
            )
        )
    return windows


def _split_by_date(periods: dict[str, tuple[str, str]], dates: pd.DatetimeIndex) -> list[range]:
    spans = {}
    for name, (first, last) in periods.items():
        start, end = spans[name] = pd.Period(first).start_time, pd.Period(last).end_time
        if start > end:
            raise InputError(f"split.{name} starts ({first}) after it ends ({last}).")
    for earlier, later in pairwise(spans):
        if spans[later][0] <= spans[earlier][1]:
            raise InputError(
                f"split.{later} starts ({periods[later][0]}) before split.{earlier} has ended "
                f"({periods[earlier][1]}). Train, validation and test must follow one another "
                "without overlap."
            )
    return [
        range(max(int((dates < start).sum()), FIRST_ROW), int((dates <= end).sum()))
        for start, end in spans.values()
    ]


def _split_by_share(shares: tuple[float, float, float], bar_count: int) -> list[range]:
    usable_count = max(bar_count - FIRST_ROW, 0)
    edges = [FIRST_ROW + round(usable_count * sum(shares[:n]) / sum(shares)) for n in range(4)]
    return [range(start, stop) for start, stop in pairwise(edges)]
