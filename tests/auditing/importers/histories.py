"""Synthetic daily histories, and the calendars in which users export them."""

import numpy as np
import pandas as pd
from pandas.tseries.holiday import USFederalHolidayCalendar

ALL_DAYS = pd.date_range("2015-01-01", "2018-12-31", name="date")
WEEKDAYS = ALL_DAYS[ALL_DAYS.day_of_week < 5]
TRADING_DAYS = WEEKDAYS.difference(USFederalHolidayCalendar().holidays("2015", "2019")).rename(
    "date"
)


def generate_returns(dates=TRADING_DAYS, *, seed=0, edge=0.0, volatility=0.01):
    """Return columns agent and spy. The agent is spy plus noise whose mean is `edge`."""
    market, noise = np.random.default_rng(seed).normal(0, volatility, (2, len(dates)))
    market += volatility / 20 - market.mean()
    return pd.DataFrame({"agent": market + (noise - noise.mean()) / 5 + edge, "spy": market}, dates)


def convert_to_levels(returns):
    return (100 * (1 + returns).cumprod()).rename("account_value")


def compound_returns(returns, period, label="trading day"):
    """Compound by pandas `period`, labelled by the last "trading day", the "end" or the "start"."""
    groups = (1 + returns).groupby(returns.index.to_period(period))
    compounded = groups.prod() - 1
    labels = {
        "trading day": groups.tail(1).index,
        "end": compounded.index.end_time.normalize(),
        "start": compounded.index.start_time,
    }
    return compounded.set_axis(labels[label].rename("date"))


def expand_hours(dates, hours):
    times = pd.to_timedelta(np.tile(hours, len(dates)), unit="h")
    return (dates.repeat(len(hours)) + times).rename("date")
