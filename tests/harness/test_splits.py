import datetime

import pandas as pd
import pytest
from pydantic import ValidationError

from seedproof.errors import InputError
from seedproof.harness.splits import (
    DEMO_SPLIT,
    Splits,
    SplitSettings,
    make_splits,
    make_walk_forward_splits,
)

DATES = pd.bdate_range("1997-06-02", "2022-12-28")
YEARS = {"train": [1998, 2015], "validation": [2016, 2019], "test": [2020, 2022]}


def format_split_bounds(settings, dates=DATES):
    splits = vars(make_splits(settings, dates)).values()
    return " ".join(f"{dates[rows[0]]:%Y-%m-%d} {dates[rows[-1]]:%Y-%m-%d}" for rows in splits)


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ({}, "1998-01-01 2015-12-31 2016-01-01 2019-12-31 2020-01-01 2022-12-28"),
        (
            {"train": ["1990", "2015-05"], "test": ["2020-02-01", "2030"]},
            "1997-06-04 2015-05-29 2016-01-01 2019-12-31 2020-02-03 2022-12-28",
        ),
        (
            {"validation": [datetime.date(2016, 3, 5), datetime.date(2019, 7, 1)]},
            "1998-01-01 2015-12-31 2016-03-07 2019-07-01 2020-01-01 2022-12-28",
        ),
    ],
)
def test_make_splits_includes_both_period_ends(changes, expected):
    assert format_split_bounds(SplitSettings(**YEARS | changes)) == expected


def test_split_settings_round_trip_through_json():
    assert SplitSettings(**YEARS) == DEMO_SPLIT
    assert SplitSettings.model_validate_json(DEMO_SPLIT.model_dump_json()) == DEMO_SPLIT


def test_make_splits_includes_all_intraday_bars_of_a_day():
    hours = pd.date_range("2024-01-01", periods=96, freq="h")
    settings = SplitSettings(
        train=["2024-01-01", "2024-01-02"],
        validation=["2024-01-03", "2024-01-03 11:00"],
        test=["2024-01-03 12:00", "2024-01-04"],
    )
    assert make_splits(settings, hours) == Splits(range(2, 48), range(48, 60), range(60, 96))


@pytest.mark.parametrize(
    ("shares", "edges"), [(None, (72, 87)), ([0.5, 0.2, 0.3], (52, 72)), ([50, 20, 30], (52, 72))]
)
def test_make_splits_by_share_covers_every_usable_row(shares, edges):
    splits = make_splits(SplitSettings(shares=shares), DATES[:102])
    assert splits == Splits(range(2, edges[0]), range(*edges), range(edges[1], 102))


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"validation": ["2015-12-31", 2019]}, "validation starts .* before split.train"),
        ({"test": [1990, 1997]}, "test starts .* before split.validation"),
        ({"train": [2015, 1998]}, "train starts .* after it ends"),
        ({"test": [2023, 2024]}, "test .* holds 0 bars .* to 2022-12-28"),
        ({"test": ["2022-12-28", 2024]}, "holds 1 bars and needs at least 2"),
        ({"train": ["2015-12", 2015]}, "holds 23 bars and needs at least 30"),
    ],
)
def test_make_splits_rejects_invalid_periods(changes, message):
    with pytest.raises(InputError, match=message):
        make_splits(SplitSettings(**YEARS | changes), DATES)


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"train": [1998, 2015]}, "also needs validation and test"),
        (YEARS | {"shares": [0.5, 0.2, 0.3]}, "not both"),
        ({"shares": [0.5, 0.2, 0.2]}, "add up to 0.9"),
        (YEARS | {"test": ["01/02/2020", 2022]}, "is not written like"),
        (YEARS | {"test": ["2020-02-30", 2022]}, "day"),
    ],
)
def test_split_settings_reject_malformed_values(values, message):
    with pytest.raises(ValidationError, match=message):
        SplitSettings(**values)


@pytest.mark.parametrize(("rolling", "first"), [(False, 2001), (True, 2003)])
def test_walk_forward_splits_advance_by_one_year(rolling, first):
    dates = pd.date_range("2000-01-31", "2012-06-30", freq="ME")
    periods = {"train": (2001, 2007), "validation": (2008, 2009), "test": (2010, 2012)}
    settings = SplitSettings(**periods, retrain="year", rolling=rolling)
    whole = make_splits(settings, dates)
    windows = make_walk_forward_splits(settings, whole, dates)
    assert [row for window in windows for row in window.test] == list(whole.test)
    last = [
        dates[[rows[0], rows[-1]]].strftime("%Y-%m").tolist() for rows in vars(windows[2]).values()
    ]
    assert last == [[f"{first}-01", "2009-12"], ["2010-01", "2011-12"], ["2012-01", "2012-06"]]


def test_split_settings_reject_boolean_retrain():
    assert SplitSettings(retrain=1).retrain == 1
    with pytest.raises(ValidationError, match="retrain"):
        SplitSettings(retrain=True)
