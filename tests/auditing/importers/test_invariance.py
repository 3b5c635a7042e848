"""One history gives one verdict, or a refusal, in whatever form it is written."""

import tempfile
from dataclasses import dataclass
from pathlib import Path
from unittest import mock

import numpy as np
import pandas as pd
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from seedproof import InputError, auditing
from seedproof.reports.schema.selection import SelectionRecord
from tests.auditing.importers.histories import TRADING_DAYS, compound_returns, generate_returns

OPTIONS = {"baseline": "spy", "reps": 100, "deterministic": ["agent"], "risk_free": 0.0}
DATES = TRADING_DAYS[TRADING_DAYS <= "2018-12-28"]

# Each calendar is its pandas period, and a function of daily returns.
CALENDARS = {
    "daily": ("D", lambda daily: daily),
    "closing times": ("D", lambda daily: daily.shift(freq="16h").tz_localize("America/New_York")),
    "UTC midnight": ("D", lambda daily: daily.tz_localize("UTC").tz_convert("-05:00")),
    "local midnight": ("D", lambda daily: daily.tz_localize("+09:00").tz_convert("UTC")),
    "twice a day": ("D", lambda daily: split_days(daily)),
    "one day late": ("D", lambda daily: daily.shift().dropna()),
    **{
        f"{period} by {label}": (
            period,
            lambda daily, p=period, n=label: compound_returns(daily, p, n),
        )
        for period in "WM"
        for label in ("trading day", "end", "start")
    },
}
# Each unit is a column name, a function of returns, and whether a refusal is acceptable.
UNITS = {
    "returns": ("return", lambda returns: returns, False),
    "levels": ("account_value", lambda returns: 1e4 * (1 + returns).cumprod(), False),
    "closes": ("Adj Close", lambda returns: 50 * (1 + returns).cumprod(), False),
    "log": ("log_return", np.log1p, False),
    "percent signs": ("return", lambda returns: (100 * returns).map("{:.12f}%".format), False),
    "percent header": ("Return (%)", lambda returns: 100 * returns, False),
    "returns named Close": ("Close", lambda returns: returns, True),
    "unlabelled percent": ("return", lambda returns: 100 * returns, True),
    "gross": ("value", lambda returns: 1 + returns, True),
    "cumulative": ("cumulative_return", lambda returns: (1 + returns).cumprod() - 1, True),
}
LAYOUTS = {
    "column": lambda table, name: table,
    "newest first": lambda table, name: table[::-1],
    "extra columns": lambda table, name: table.assign(Year=table.index.year, Volume=1000),
    "long": lambda table, name: table.assign(agent=name, split="test"),
}
FORMATS = {
    "csv": (".csv", lambda table, path: table.to_csv(path)),
    "semicolons": (".csv", lambda table, path: table.to_csv(path, sep=";")),
    "gzip": (".csv.gz", lambda table, path: table.to_csv(path)),
    "parquet": (".parquet", lambda table, path: table.to_parquet(path)),
}


def split_days(daily):
    morning = pd.Series(np.random.default_rng(1).normal(0, 0.005, len(daily)), daily.index)
    afternoon = (1 + daily) / (1 + morning) - 1
    return pd.concat([morning.shift(freq="12h"), afternoon.shift(freq="16h")]).sort_index()


@dataclass(frozen=True)
class Form:
    calendar: str
    unit: str
    layout: str
    file_format: str

    def write_file(self, daily, directory):
        column, convert, _ = UNITS[self.unit]
        table = convert(CALENDARS[self.calendar][1](daily)).to_frame(column).rename_axis("date")
        suffix, write_table = FORMATS[self.file_format]
        path = Path(directory, daily.name + suffix)
        write_table(LAYOUTS[self.layout](table, daily.name), path)
        return path


forms = st.builds(
    Form, *(st.sampled_from(list(axis)) for axis in (CALENDARS, UNITS, LAYOUTS, FORMATS))
)


@settings(max_examples=50, derandomize=True, database=None, deadline=None, phases=[Phase.generate])
@given(forms, forms, st.sampled_from([-0.001, 0.0, 0.001]), st.integers(0, 99))
def test_verdict_is_independent_of_the_form(agent, spy, edge, seed):
    history = generate_returns(DATES, seed=seed, edge=edge)
    calendars, units = {agent.calendar, spy.calendar}, {agent.unit, spy.unit}
    periods = {CALENDARS[name][0] for name in calendars}
    is_ambiguous = (
        any(UNITS[name][2] for name in units)
        or "one day late" in calendars
        or periods == {"W", "M"}
    )
    with tempfile.TemporaryDirectory() as directory:
        files = [
            agent.write_file(history["agent"], directory),
            spy.write_file(history["spy"], directory),
        ]
        try:
            # The tests of selection bias take most of an audit's time and change no verdict.
            with mock.patch(
                "seedproof.auditing.build.compute_selection_bias",
                return_value=SelectionRecord.model_construct(),
            ):
                result = auditing.audit(files, **OPTIONS)
        except InputError:
            if is_ambiguous:
                return
            raise
    (actual,) = result["comparisons"]
    assert actual["verdict"] == {-0.001: "worse", 0.0: "inconclusive", 0.001: "better"}[edge]
    if "one day late" in calendars or calendars == {"twice a day"}:
        return
    # Account values have no return in their first period, and December is incomplete.
    truth = compound_returns(history, max(periods, key="DWM".index))
    period_count = result["window"]["periods"]
    assert period_count >= len(truth) - 2
    windows = [
        truth[start : start + period_count] for start in range(len(truth) - period_count + 1)
    ]
    rate = result["periods_per_year"]
    assert rate == min({"D": 252, "W": 52, "M": 12}[period] for period in periods)
    sharpes = [window.mean() / window.std() * rate**0.5 for window in windows]
    assert any(
        actual["estimate"] == pytest.approx(s["agent"] - s["spy"], abs=1e-6) for s in sharpes
    )
