import pandas as pd
import pytest

from seedproof.harness.calendars import infer_periods_per_year, list_calendar_warnings

WEEKDAYS = pd.bdate_range("2024-02-01", "2024-06-28")


def make_session_times(zone, opening, bars):
    """Five-minute bars in UTC, across a change to or from daylight saving."""
    starts = (WEEKDAYS + pd.Timedelta(opening)).tz_localize(zone).tz_convert(None)
    return pd.DatetimeIndex(
        [t for s in starts for t in pd.date_range(s, periods=bars, freq="5min")]
    )


def make_dates(step):
    return pd.date_range("2020-01-01", "2023-12-31", freq=step)


@pytest.mark.parametrize(
    ("dates", "expected"),
    [
        (WEEKDAYS, 252),
        (WEEKDAYS - pd.Timedelta(days=1), 252),
        (WEEKDAYS.union(pd.DatetimeIndex(["2024-03-02"])), 252),
        (make_dates("D"), 365),
        (make_dates("W-FRI"), 52),
        (make_dates("BME"), 12),
        (make_dates("BQE"), 4),
        (make_dates("YE"), 1),
        (make_dates("14D"), pytest.approx(26.09, abs=0.01)),
        (make_dates("h"), 8760),
        (make_session_times("America/New_York", "09:30:00", 78), 19_656),
        (make_session_times("America/New_York", "09:30:00", 78)[40:-20], 19_656),
        (make_session_times("Australia/Sydney", "10:00:00", 72), 72 * 252),
        (make_session_times("America/New_York", "-07:00:00", 288), 288 * 252),
    ],
)
def test_infer_periods_per_year_matches_calendar(dates, expected):
    assert infer_periods_per_year(dates) == expected
    assert list_calendar_warnings(dates, infer_periods_per_year(dates)) == []


def test_calendar_warnings_report_short_span_and_gaps():
    assert "less than a week" in list_calendar_warnings(make_dates("h")[:30], 8760)[0]
    assert "gaps" in list_calendar_warnings(make_dates("D").delete(range(300, 900)), 365)[0]
