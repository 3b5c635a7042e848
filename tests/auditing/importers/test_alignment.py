"""Each export of a history must yield the returns that the history itself has."""

import numpy as np
import pandas as pd
import pytest
from pandas.tseries.holiday import GoodFriday

from seedproof import InputError, auditing
from tests.auditing.importers.histories import (
    ALL_DAYS,
    TRADING_DAYS,
    WEEKDAYS,
    compound_returns,
    convert_to_levels,
    expand_hours,
    generate_returns,
)

DAILY = generate_returns()
AGENT, SPY = DAILY["agent"], DAILY["spy"]
ENCODINGS = {"returns": lambda returns: returns.rename("return"), "levels": convert_to_levels}
each_encoding = pytest.mark.parametrize("encode", ENCODINGS.values(), ids=ENCODINGS)


@pytest.fixture
def align(monkeypatch):
    """Return a function from inputs to the tested returns by date, and the periods per year."""

    class Captured(Exception):
        pass

    def capture_evidence(evidence, settings):
        raise Captured(evidence)

    def align_inputs(agent, spy, others=None, **options):
        with pytest.raises(Captured) as captured:
            auditing.audit({"agent": agent, "spy": spy} | (others or {}), "spy", **options)
        (evidence,) = captured.value.args
        table = evidence.returns.pivot_table("return", "date", "agent", observed=True)
        return table[["agent", "spy"]], evidence.periods_per_year

    monkeypatch.setattr("seedproof.auditing.importers.inputs.build_run_audit", capture_evidence)
    return align_inputs


def assert_returns(actual, expected, max_missing=0):
    """Assert that `actual` equals `expected`, less at most `max_missing` first periods."""
    assert 0 <= len(expected) - len(actual) <= max_missing
    np.testing.assert_allclose(actual, expected.iloc[-len(actual) :], atol=1e-10)


@each_encoding
@pytest.mark.parametrize("encode_fine", ENCODINGS.values(), ids=ENCODINGS)
@pytest.mark.parametrize("label", ["trading day", "end", "start"])
@pytest.mark.parametrize(("period", "rate"), [("W", 52), ("M", 12), ("Q", 4)])
@pytest.mark.parametrize("coarse", ["agent", "spy"])
def test_daily_series_is_compounded_to_coarse_periods(
    coarse, period, rate, label, encode_fine, encode, align
):
    daily = DAILY[:"2018-12-28"] if period == "W" else DAILY
    inputs = {name: encode_fine(daily[name]) for name in daily}
    inputs[coarse] = encode(compound_returns(daily[coarse], period, label))
    actual, periods_per_year = align(**inputs)
    assert_returns(actual, compound_returns(daily, period), max_missing=1)
    assert periods_per_year == rate


@each_encoding
@pytest.mark.parametrize(
    "labels", [("end", "start"), ("start", "trading day"), ("trading day", "end")]
)
@pytest.mark.parametrize("periods", ["WW", "MM", "QM", "YQ"])
def test_labels_of_the_same_period_are_matched(periods, labels, encode, align):
    daily = DAILY[:"2018-12-28"] if periods == "WW" else DAILY
    inputs = map(compound_returns, (daily["agent"], daily["spy"]), periods, labels)
    actual, _ = align(*map(encode, inputs))
    assert_returns(actual, compound_returns(daily, periods[0]), max_missing=1)


@each_encoding
@pytest.mark.parametrize("rows", ["first trading day", "Mondays", "every 2nd", "every 10th"])
def test_observations_inside_periods_keep_their_dates(rows, encode, align):
    dates = {
        "first trading day": SPY.groupby(SPY.index.to_period("M")).head(1).index,
        "Mondays": SPY.groupby(SPY.index.to_period("W")).head(1).index[1:],
        "every 2nd": TRADING_DAYS[::2],
        "every 10th": TRADING_DAYS[::10],
    }[rows]
    expected = (1 + DAILY).cumprod().loc[dates].pct_change().dropna()
    actual, _ = align(encode(expected["agent"]), SPY)
    assert_returns(actual, expected, max_missing=1)


def test_first_value_of_each_month_dated_on_the_first(align):
    levels = (1 + DAILY).cumprod().resample("MS").first()
    actual, _ = align(levels["agent"].rename("account_value"), SPY)
    assert_returns(actual, levels.pct_change().dropna())


def test_month_end_value_dated_on_the_next_day(align):
    monthly = compound_returns(DAILY, "M", "end")
    actual, _ = align(convert_to_levels(monthly["agent"]).shift(freq="D"), monthly["spy"])
    assert_returns(actual, monthly[1:])


@each_encoding
def test_months_that_the_daily_series_covers_in_part_are_dropped(encode, align):
    actual, _ = align(compound_returns(AGENT, "M", "end"), encode(SPY["2015-03-10":"2018-10-17"]))
    assert_returns(actual, compound_returns(DAILY, "M")["2015-04":"2018-09"])


def test_first_month_is_kept_if_daily_returns_cover_it(align):
    assert_returns(align(compound_returns(AGENT, "M", "end"), SPY)[0], compound_returns(DAILY, "M"))


@pytest.mark.parametrize("missing", ["month", "days"])
def test_drop_gaps_drops_whole_months(missing, align):
    monthly, expected = compound_returns(AGENT, "M"), compound_returns(DAILY, "M")
    inputs = {
        "month": (monthly.drop("2016-06-30"), SPY),
        "days": (monthly, SPY.drop(SPY["2016-06-06":"2016-06-24"].index)),
    }[missing]
    with pytest.raises(InputError, match="has no return on 2016-06"):
        align(*inputs)
    actual, periods_per_year = align(*inputs, drop_gaps=True)
    assert_returns(actual, expected.drop("2016-06-30"))
    assert periods_per_year == 12


def test_drop_gaps_never_pairs_a_month_with_a_day_in_a_file_of_both(align):
    mixed = pd.concat([compound_returns(AGENT[:"2016"], "M"), AGENT["2017":]])
    assert_returns(align(mixed, SPY, drop_gaps=True)[0], DAILY["2017":], max_missing=1)


def test_weeks_against_months_are_refused(align):
    with pytest.raises(InputError, match=r"monthly periods of spy .* weekly agent"):
        align(compound_returns(AGENT, "W"), compound_returns(SPY, "M"))


@each_encoding
@pytest.mark.parametrize("zone", [None, "America/New_York", "Australia/Sydney"])
def test_hours_are_compounded_to_complete_local_days(zone, encode, align):
    hourly = generate_returns(expand_hours(TRADING_DAYS[:300], range(10, 17)), volatility=0.004)
    daily = compound_returns(hourly, "D", "start")
    actual, periods_per_year = align(encode(hourly["agent"][3:-2].tz_localize(zone)), daily["spy"])
    assert_returns(actual, daily[1:-1])
    assert periods_per_year == 252


def test_hours_labelled_by_their_end_close_the_day_at_midnight(align):
    hourly = generate_returns(expand_hours(ALL_DAYS[:300], range(24)), volatility=0.002)
    daily = compound_returns(hourly, "D", "start")
    assert_returns(align(hourly["agent"].shift(freq="h"), daily["spy"])[0], daily)


@each_encoding
def test_hours_against_months(encode, align):
    hourly = generate_returns(expand_hours(TRADING_DAYS[:252], range(10, 17)), volatility=0.004)
    hourly = hourly[:"2015"]
    monthly = compound_returns(hourly, "M", "end")
    assert_returns(align(encode(hourly["agent"]), monthly["spy"])[0], monthly, max_missing=1)


@each_encoding
def test_hours_against_four_hour_bars(encode, align):
    hourly = generate_returns(expand_hours(ALL_DAYS[:40], range(24)), volatility=0.002)
    expected = (1 + hourly).cumprod()[3::4].pct_change().dropna()
    assert_returns(align(encode(hourly["agent"]), expected["spy"])[0], expected)


def test_times_with_an_offset_match_local_times_without_one(align):
    hourly = generate_returns(expand_hours(TRADING_DAYS[:80], range(10, 17)), volatility=0.004)
    assert_returns(align(hourly["agent"].tz_localize("America/New_York"), hourly["spy"])[0], hourly)


@each_encoding
def test_seven_day_calendar_is_compounded_to_trading_days(encode, align):
    crypto = generate_returns(ALL_DAYS)
    expected = (1 + crypto).cumprod().loc[TRADING_DAYS].pct_change().dropna()
    actual, periods_per_year = align(crypto["agent"], encode(expected["spy"]))
    assert_returns(actual, expected, max_missing=1)
    assert periods_per_year == 252


def test_recurring_holidays_are_closures_and_random_dates_are_gaps(align):
    weekdays = generate_returns(WEEKDAYS[1:])
    expected = (1 + weekdays).cumprod().loc[TRADING_DAYS].pct_change().dropna()
    assert_returns(align(weekdays["agent"], expected["spy"])[0], expected)
    with pytest.raises(InputError, match=r"spy .* has no return on"):
        align(AGENT, SPY.sample(frac=0.96, random_state=0))


def test_holidays_filled_with_zeros_are_closures(align):
    filled = AGENT[:"2015-10"].asfreq("B", fill_value=0.0)
    assert_returns(align(filled, SPY)[0], DAILY[:"2015-10"])


@pytest.mark.parametrize("share", [0.2, 0.65, 0.92])
def test_values_logged_on_trade_days_have_their_own_rate(share, align):
    levels = convert_to_levels(AGENT).sample(frac=share, random_state=0).sort_index()
    actual, periods_per_year = align(levels, SPY)
    assert_returns(actual, (1 + DAILY).cumprod().loc[levels.index].pct_change().dropna())
    assert periods_per_year == pytest.approx(share * len(DAILY) / 4, rel=0.03)


@each_encoding
@pytest.mark.parametrize(
    "convert",
    [
        lambda series: series.tz_localize("UTC").tz_convert("America/Chicago"),
        lambda series: series.tz_localize("Asia/Tokyo").tz_convert("UTC"),
        lambda series: series.tz_localize("Europe/London").tz_convert("UTC"),
        lambda series: series.shift(freq="D"),
        lambda series: pd.concat([series, series[-1:].shift(freq="871min")]),
        lambda series: pd.concat([series, series[-1:].shift(freq="3511min")]),
    ],
    ids=["UTC", "Tokyo", "London", "next midnight", "live quote", "live quote on new date"],
)
def test_daily_timestamps_resolve_to_trading_dates(convert, encode, align):
    spy = pd.concat([SPY, pd.Series([0.01], pd.DatetimeIndex(["2019-01-02"]))])
    assert_returns(align(convert(encode(AGENT)), spy)[0], DAILY, max_missing=1)


@each_encoding
@pytest.mark.parametrize(("lag", "cause"), [(1, "1 period late"), (-2, "2 periods early")])
def test_lag_is_refused_until_shifted(lag, cause, encode, align):
    lagged = encode(AGENT).shift(lag).dropna()
    with pytest.raises(InputError, match=f"{cause}.*--shift agent={-lag}"):
        align(lagged, SPY)
    actual, _ = align(lagged, SPY, shift=[f"agent={-lag}"])
    assert len(actual) >= len(DAILY) - 2 * abs(lag) - 1
    assert_returns(actual, DAILY.loc[actual.index])
    assert align(lagged, SPY, shift=[f"spy={lag}"])[0].corr().iloc[0, 1] > 0.95
    assert align(lagged, SPY, shift=["agent=0"])[0].corr().iloc[0, 1] < 0.1


def test_market_in_another_time_zone_is_accepted(align):
    asia = (0.4 * SPY.shift() + 0.17 * SPY + 0.8 * generate_returns(seed=1)["spy"]).dropna()
    assert len(align(asia, SPY)[0]) == len(asia)


@pytest.mark.parametrize("lag", [1, -1])
def test_lag_of_weakly_correlated_run_is_refused(lag, align):
    stock = 0.4 * SPY + generate_returns(seed=1)["spy"]
    with pytest.raises(InputError, match=f"--shift agent={-lag}"):
        align(stock.shift(lag).dropna(), SPY)


@pytest.mark.parametrize("label", ["end", "start"])
@pytest.mark.parametrize("is_baseline_monthly", [False, True])
def test_unfinished_last_month_is_refused_until_accepted(is_baseline_monthly, label, align):
    daily = DAILY.sub(0.006 * (DAILY.index > "2018-12-06"), axis=0)
    agent = compound_returns(daily["agent"][:"2018-12-06"], "M", label)
    spy = compound_returns(daily["spy"], "M", label) if is_baseline_monthly else daily["spy"]
    with pytest.raises(InputError, match=r"unfinished.*--accept-move agent=2018-12"):
        align(agent, spy)
    assert len(align(agent, spy, accept_move="agent=2018-12")[0]) == 48
    assert_returns(align(agent[:-1], spy)[0], compound_returns(daily, "M")[:-1])


@each_encoding
def test_mid_month_labels_name_their_month(encode, align):
    agent = compound_returns(AGENT, "M", "start").shift(14, freq="D")
    assert_returns(align(encode(agent), SPY)[0], compound_returns(DAILY, "M"), max_missing=1)


def test_good_friday_is_a_closure(align):
    weekdays = generate_returns(WEEKDAYS[1:])
    dates = weekdays.index.difference(GoodFriday.dates("2015", "2019")).rename("date")
    expected = (1 + weekdays).cumprod().loc[dates].pct_change().dropna()
    assert_returns(align(expected["agent"], weekdays["spy"])[0], expected)


def test_session_that_spans_utc_midnight_is_one_day(align):
    hourly = generate_returns(expand_hours(TRADING_DAYS[:300], range(10, 17)), volatility=0.004)
    daily = compound_returns(hourly, "D", "start")
    agent = hourly["agent"].tz_localize("Australia/Sydney").tz_convert("UTC")
    assert_returns(align(agent, daily["spy"])[0], daily)


@pytest.mark.parametrize(
    ("shift", "message"),
    [("agent", "NAME=N"), ("other=1", "--shift is 'other'"), ("agent=9999", "no returns")],
)
def test_invalid_shift_is_refused(shift, message, align):
    with pytest.raises(InputError, match=message):
        align(AGENT, SPY, shift=[shift])


@pytest.mark.parametrize("rows", [slice(100), slice(900, None), slice(-6)])
def test_truncated_seeds_are_refused(rows, align):
    seeds = pd.DataFrame({"seed0": AGENT, "seed1": AGENT[rows], "seed2": AGENT[rows]})
    with pytest.raises(InputError, match=r"seed 1 in .* truncated"):
        align(seeds, SPY)
    assert_returns(align(seeds, SPY, common_window=True)[0], DAILY[rows])


def test_truncated_agent_or_baseline_is_refused_but_a_long_baseline_is_not(align):
    with pytest.raises(InputError, match=r"other .* truncated"):
        align(AGENT, SPY, {"other": AGENT[:200]})
    with pytest.raises(InputError, match=r"spy .* truncated"):
        align(AGENT, SPY[:200])
    assert_returns(align(AGENT[:200], SPY, {"other": AGENT[:200]})[0], DAILY[:200])


def zero_agent_returns(*spans):
    returns = DAILY.copy()
    for span in spans:
        returns.iloc[span, 0] = 0.0
    return returns


@each_encoding
def test_flat_start_is_refused_until_declared(encode, align):
    flat = zero_agent_returns(slice(200))
    inputs = encode(flat["agent"]), SPY
    with pytest.raises(InputError, match=r"flat for its first .* --flat-start warmup"):
        align(*inputs)
    assert_returns(align(*inputs, flat_start="warmup")[0], DAILY[200:])
    assert_returns(align(*inputs, flat_start="cash")[0], flat, max_missing=1)


@pytest.mark.parametrize(
    "spans",
    [[slice(10)], [slice(200), slice(500, 650)], [slice(None)]],
    ids=["short", "recurring", "always"],
)
def test_cash_is_kept(spans, align):
    flat = zero_agent_returns(*spans)
    assert_returns(align(flat["agent"], SPY)[0], flat)


def test_flat_start_of_one_seed_is_cash(align):
    seeds = pd.DataFrame({"seed0": AGENT, "seed1": zero_agent_returns(slice(200))["agent"]})
    assert len(align(seeds, SPY)[0]) == len(DAILY)
