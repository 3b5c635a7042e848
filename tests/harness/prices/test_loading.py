import json
import random
import shlex

import numpy as np
import pandas as pd
import pytest

from seedproof.errors import InputError
from seedproof.harness.market import Market
from seedproof.harness.prices import loading
from seedproof.harness.prices.loading import DataSettings, load_market
from seedproof.harness.snapshot import market_digest

WALKS = np.exp(np.random.default_rng(0).normal(0, 0.01, (80, 4)).cumsum(axis=0))
WIDE = pd.DataFrame(
    (WALKS * [40, 1500, 20, 3]).round(2),
    pd.bdate_range("2024-01-02", periods=80, name="Date"),
    pd.Index(["LOW", "NA", "NO", "ON"], name="Ticker"),
)
WIDE.iloc[:5, 0] = WIDE.iloc[30, 1] = WIDE.iloc[70:, 2] = np.nan
LONG = WIDE.stack().dropna().rename("Adj Close").reset_index()
FIELDS = pd.concat({"Adj Close": WIDE, "Close": WIDE + 1}, axis=1, names=["Price"])
DIGEST = market_digest(Market.from_prices(WIDE, periods_per_year=252))


@pytest.fixture
def load_table(tmp_path):
    def load_content(content, **settings):
        if isinstance(content, str):
            (tmp_path / "p.csv").write_bytes(content.encode())
            return load_market(DataSettings(root=tmp_path, prices="p.csv", **settings))
        content.to_parquet(tmp_path / "p.parquet")
        return load_market(DataSettings(root=tmp_path, prices="p.parquet", **settings))

    return load_content


def localize_prices(hours, zone):
    return WIDE.set_axis((WIDE.index + pd.Timedelta(hours=hours)).tz_localize(zone))


EQUIVALENT_TABLES = {
    "wide": WIDE.to_csv(),
    "long": LONG.to_csv(index=False),
    "wide parquet": WIDE,
    "long parquet": LONG.astype({"Ticker": "category"}).assign(Date=LONG["Date"].dt.date),
    "indexed parquet": LONG.set_index(["Date", "Ticker"]),
    "yfinance": FIELDS.to_csv(),
    "yfinance by ticker": FIELDS.swaplevel(axis=1).to_csv(),
    "yfinance, spaced out": FIELDS.to_csv(lineterminator="\n\n"),
    "yfinance parquet": FIELDS,
    "row numbers": WIDE.reset_index().to_csv(),
    "unnamed dates": WIDE.rename_axis(None).to_csv(),
    "decimal comma": WIDE.to_csv(sep=";", decimal=","),
    "quoted decimal comma": LONG.to_csv(decimal=","),
    "tabs, lower case": LONG.to_csv(sep="\t", index=False).lower(),
    "dollars": WIDE.to_csv(float_format="${:,.2f}".format),
    "day first": WIDE.to_csv(date_format="%d.%m.%Y"),
    "month first": LONG.to_csv(date_format="%m/%d/%Y"),
    "reversed": WIDE.iloc[::-1, ::-1].to_csv(),
    "shuffled, with repeats": pd.concat([LONG, LONG[:9]]).sample(frac=1, random_state=0).to_csv(),
    "mark and Windows lines": "\ufeff" + WIDE.to_csv(lineterminator="\r\n"),
    "titles and blanks": "My prices\n\n" + WIDE.to_csv().replace("\n", "\n\n") + ",,,,\n",
    "trailing separators": WIDE.to_csv().replace("\n", ",\n"),
    "midnight in Tokyo": localize_prices(0, "Asia/Tokyo").to_csv(),
    "midnight in Tokyo, parquet": localize_prices(0, "Asia/Tokyo"),
    "evening in New York": localize_prices(22, "America/New_York").to_csv(),
    "UTC days shown in New York": localize_prices(0, "UTC").tz_convert("America/New_York").to_csv(),
}


@pytest.mark.parametrize("name", EQUIVALENT_TABLES)
def test_equivalent_layouts_give_same_market(load_table, name):
    assert market_digest(load_table(EQUIVALENT_TABLES[name])) == DIGEST


def test_directory_is_read_as_one_file_per_ticker(tmp_path):
    for ticker in WIDE:
        WIDE[ticker].dropna().rename("Close").to_csv(tmp_path / f"{ticker.lower()}.CSV")
    for name in ("._na.csv", "README.md"):
        (tmp_path / name).write_text("not prices")
    settings = DataSettings(prices=tmp_path)
    assert [file.stem for file in settings.list_files()] == ["low", "na", "no", "on"]
    assert market_digest(load_market(settings)) == DIGEST


def test_dates_shifted_by_utc_require_timezone(load_table):
    text = localize_prices(0, "Asia/Tokyo").tz_convert("UTC").to_csv()
    with pytest.raises(InputError, match=r"data\.timezone"):
        load_table(text)
    assert market_digest(load_table(text, timezone="Asia/Tokyo")) == DIGEST


def test_returns_span_missing_prices(load_table):
    market = load_table(
        "date,A,B\n2024-01-02,,1\n2024-01-03,10,1\n2024-01-04,n/a,1\n2024-01-05,15,1\n"
    )
    assert list(market.returns[:, 0]) == [0, 0, 0, 0.5]
    assert list(market.priced[:, 0]) == [False, True, False, True]
    assert list(market.member[:, 0]) == [False, True, True, True]
    assert "'n/a' count as bars without a price" in market.notes[0]


FULL = """date,symbol,close,adjClose,volume,market_cap,in_index
2024-01-02,A,100,40,3,1B,1
2024-01-02,B,8,8,1K,,0
2024-01-03,B,8,8,2,5,1
2024-01-04,A,50,50,4,2B,0
2024-01-04,B,8,8,,5,1
"""


def test_volume_caps_and_membership_are_read(load_table):
    market = load_table(FULL)
    assert market.returns[2, 0] == 0.25
    np.testing.assert_array_equal(market.volume, [[300, 8000], [np.nan, 16], [200, np.nan]])
    np.testing.assert_array_equal(market.caps, [[1e9, np.nan], [np.nan, 5], [2e9, 5]])
    np.testing.assert_array_equal(market.universe, [[1, 0], [1, 1], [0, 1]])
    assert load_table(FULL, columns={"value_traded": "Volume"}).volume[0, 0] == 3


def test_unusual_columns_and_tickers_are_noted(load_table):
    assert "would have: BB." in load_table(FULL + "2024-01-05,BB,8,8,1,5,1\n").notes[-2]
    market = load_table(WIDE.assign(Remarks="checked").to_csv())
    assert market.notes == ("The column 'Remarks' holds no numbers and was left out.",)
    assert market_digest(market) == DIGEST


def test_index_is_not_an_asset(load_table):
    text = "date,A,Spx\n2024-01-02,1,100\n2024-01-03,,300\n2024-01-04,2,150\n2024-01-05,2,\n"
    market = load_table(text, index="spx")
    assert (market.assets, list(market.index)) == (("A",), [0, 0.5, 0])


def test_excluded_bar_is_skipped_and_noted(load_table):
    text = "date,WTI,B\n2020-04-17,20,1\n2020-04-20,-37,1\n2020-04-21,10,1\n"
    with pytest.raises(InputError, match="WTI on 2020-04-20 closes at -37"):
        load_table(text)
    market = load_table(text, exclude={"wti": "2020-04-20"})
    assert list(market.returns[:, market.assets.index("WTI")]) == [0, 0, -0.5]
    assert "Bars of WTI excluded on request: 2020-04-20." in market.notes


def test_exclusion_advice_accumulates(load_table):
    text = "date,O'Neil $(x)\n2024-01-02,1\n2024-01-03,0\n2024-01-04,0\n2024-01-05,3\n"
    exclude = {}
    for _ in range(2):
        with pytest.raises(InputError) as error_info:
            load_table(text, exclude=exclude)
        (change,) = shlex.split(str(error_info.value).partition("--set ")[2])
        exclude = json.loads(change.removeprefix("data.exclude="))
    assert list(load_table(text, exclude=exclude).returns[:, 0]) == [0, 2]


def test_resampled_bar_is_dated_at_its_last_input(load_table):
    market = load_table(LONG.assign(dollar_volume=1.0), resample="month")
    assert list(market.dates.strftime("%m-%d")) == ["01-31", "02-29", "03-29", "04-22"]
    assert market.periods_per_year == 12
    months = WIDE.groupby(WIDE.index.month)
    np.testing.assert_allclose(market.returns[1:], months.last().pct_change()[1:])
    np.testing.assert_array_equal(market.volume, months.count())


def test_intraday_bars_are_in_utc_and_resample_to_local_days(load_table):
    times = pd.date_range("2024-03-09", periods=71, freq="h", tz="America/New_York", name="time")
    text = pd.DataFrame({"close": np.arange(1.0, 72)}, times).to_csv()
    assert load_table(text).dates.equals(times.tz_convert(None))
    assert load_table(text, resample="4h").dates[0] == pd.Timestamp("2024-03-09 07:00")
    np.testing.assert_allclose(
        load_table(text, resample="day").returns[1:, 0] + 1, [47 / 24, 71 / 47]
    )


def test_date_and_time_columns_are_joined(load_table):
    market = load_table("<DATE>\t<TIME>\t<CLOSE>\n2024.01.02\t09:00\t1\n2024.01.02\t09:15\t2\n")
    assert list(market.dates.strftime("%d %H:%M")) == ["02 09:00", "02 09:15"]


def test_later_rows_do_not_change_earlier_rows(load_table):
    table = LONG.assign(in_index=np.random.default_rng(1).random(len(LONG)) > 0.3)
    full = load_table(table)
    for rows in (10, 31, 73):
        truncated = load_table(table[table["Date"] < WIDE.index[rows]])
        assert market_digest(truncated) == market_digest(full.head(rows))


START = WIDE["ON"].shift().bfill()
CANDLES = pd.DataFrame({"O": START, "H": WIDE["ON"] + 1, "L": WIDE["ON"] - 1, "Fin": WIDE["ON"]})


@pytest.mark.parametrize(
    ("content", "settings", "message"),
    [
        (FULL + "2024-01-02,a,100,41,3,1B,1\n", {}, "A on 2024-01-02 has two values for close"),
        (FULL + "2024-01-02,A,100,40,3,1B,0\n", {}, "two values for member"),
        (FULL.replace(",40,", ",0,"), {}, "A on 2024-01-02 closes at 0"),
        (FULL.replace(",40,", ",1e-300,"), {}, "cannot be a price"),
        (FULL.replace(",40,", ",halted,"), {}, "row 2, column 'adjClose': 'halted'"),
        (FULL.replace(",40,3", ",40,-3"), {}, "'-3' is below zero"),
        (FULL.replace("1B,1", "1B,"), {}, "whether the asset is a member"),
        (FULL.replace(",1\n", ",0\n"), {}, "false for every asset"),
        (FULL, {"exclude": {"A": ["2024-02-01"]}}, "A on 2024-02-01: no such bar"),
        (FULL, {"assets": ["C"]}, "data.assets names C"),
        (FULL, {"index": "C"}, "data.index names C"),
        (FULL, {"columns": {"close": "px"}}, "is 'px', but the columns are 'date'"),
        (WIDE, {"index": "NO"}, "index NO has no prices for the last part"),
        (WIDE.set_axis(np.arange(2**60, 2**60 + 80).view("M8[ms]")), {}, "its years are not"),
        (WIDE[:1], {}, "no asset has prices on two dates"),
        (WIDE.pct_change(), {}, "look like returns"),
        (WIDE.pct_change() * 100, {}, "look like returns"),
        (WIDE.pct_change() + 1, {}, "look like returns"),
        (LONG.rename(columns={"Adj Close": "ret"}), {}, "data.columns.close=NAME"),
        (WIDE.assign(ON_Volume=5), {}, "'ON_Volume' does not look like"),
        (WIDE.assign(VIX=WIDE["ON"] + 9), {}, "column 'VIX'.*indicator.*data.assets"),
        (WIDE.assign(rf=WIDE["ON"]), {}, "column 'rf'.*indicator"),
        (WIDE.assign(is_month_end=WIDE.index.is_month_end * 1), {}, "'is_month_end'.*indicator"),
        (CANDLES, {}, "data.columns.close=Fin"),
        (WIDE.to_csv(header=False), {}, "no header.*data.columns.date=1"),
    ],
    ids=lambda value: "",
)
def test_invalid_prices_raise_error_with_cause(load_table, content, settings, message):
    with pytest.raises(InputError, match=message):
        load_table(content, **settings)


def test_indicator_name_is_accepted_as_ticker_or_on_request(load_table):
    table = WIDE.rename(columns={"ON": "RF"})
    assert "RF" in load_table(table).assets
    assert load_table(table.assign(VIX=WIDE["ON"]), assets=["VIX"]).assets == ("VIX",)


def test_prices_near_one_are_not_mistaken_for_returns(load_table):
    assert len(load_table(WIDE / WIDE.mean()).assets) == 4


def test_oversized_sparse_panel_is_rejected(load_table, monkeypatch):
    monkeypatch.setattr(loading, "MAX_PANEL_CELLS", 319)
    with pytest.raises(InputError, match="320 dates times assets"):
        load_table(LONG)


MUTATIONS = (
    *'",;\t\n\r\0 -.:/9eTé\ufeff',
    *("", "inf", "1e400", "99999999999999999999", "+25:99", "close", "date", "time", "\n\n"),
)


@pytest.mark.parametrize("case_count", [150, pytest.param(6000, marks=pytest.mark.slow)])
def test_corrupt_file_gives_valid_market_or_input_error(load_table, case_count):
    texts = [FULL, "time,close\n1700000000,1\n1700000060,2\n1700000120,3\n"]
    texts += [
        text[: text.index("\n", 350)]
        for text in EQUIVALENT_TABLES.values()
        if isinstance(text, str)
    ]
    rng, loaded_count = random.Random(case_count), 0
    for _ in range(case_count):
        text = rng.choice(texts)
        for _ in range(rng.randint(1, 3)):
            index = rng.randrange(len(text) + 1)
            text = (
                text[:index] + rng.choice(MUTATIONS) + text[index + rng.choice([0, 1, 1, 8, 60]) :]
            )
        try:
            market = load_table(text, resample=rng.choice([None, None, None, "day", "1h"]))
        except InputError:
            continue
        loaded_count += 1
        assert np.isfinite(market.returns).all() and (market.returns >= -1).all(), text
        assert market.dates.is_monotonic_increasing and market.dates.is_unique, text
        assert market.periods_per_year > 0, text
    assert 0 < loaded_count < case_count


def test_plain_close_is_rejected_beside_adjusted_prices_or_returns(load_table):
    split = "date,ticker,price,{}\n2024-01-03,A,50,{}\n2024-01-02,A,100,{}\n"
    with pytest.raises(InputError, match=r"data\.columns\.close=adj_prc"):
        load_table(split.format("adj_prc", 50, 50))
    with pytest.raises(InputError, match=r"data\.columns\.returns=ret"):
        load_table(split.format("ret", 0, ""))
    assert load_table(split.format("ret", 0, ""), columns={"returns": "ret"}).returns[1] == 0
    assert load_table(split.format("ret", 0, ""), columns={"close": "price"}).returns[1] == -0.5
    assert load_table(split.format("ret", -0.5, "")).returns[1] == -0.5
    assert load_table(split.format("unadjusted close", 1, 1)).returns[1] == -0.5


def test_returns_table_supports_membership(load_table):
    table = WIDE[["ON"]].assign(UP=WIDE["ON"] + 1).pct_change().stack().dropna()
    table = table.rename("return").reset_index()
    flags = (table["Ticker"] == "ON") | (table["Date"] > WIDE.index[40])
    market = load_table(table.assign(member=flags).to_csv(index=False))
    assert market.member[[10, -1]].tolist() == [[True, False], [True, True]]
