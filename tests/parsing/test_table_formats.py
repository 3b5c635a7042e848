import gzip
import zipfile
from xml.sax.saxutils import escape

import numpy as np
import pandas as pd
import pytest

from seedproof.errors import InputError
from seedproof.harness.prices.loading import DataSettings, load_market
from seedproof.harness.snapshot import market_digest
from seedproof.parsing import table_files, workbooks

DATES = pd.bdate_range("2023-12-01", periods=60, name="date")
WALKS = np.exp(np.random.default_rng(1).normal(0, 0.01, (60, 2)).cumsum(0))
CLOSES = pd.DataFrame((WALKS * [40, 900]).round(2), DATES, ["KO", "NESTLÉ"])
CLOSE = CLOSES["KO"]
BARS = pd.DataFrame({"open": CLOSE - 0.1, "high": CLOSE + 1, "low": CLOSE - 1, "close": CLOSE})
SCHEMA = "http://schemas.openxmlformats.org"


def load_prices(path, **settings):
    return load_market(DataSettings(prices=path, **settings))


def assert_returns_match(market, closes):
    assert market.dates.equals(closes.index)
    np.testing.assert_allclose(market.returns[1:], pd.DataFrame(closes).pct_change()[1:])


def format_cell(reference, value):
    if isinstance(value, str):
        return f'<c r="{reference}" t="inlineStr"><is><t>{escape(value)}</t></is></c>'
    if isinstance(value, pd.Timestamp):
        return f'<c r="{reference}" s="1"><v>{(value - pd.Timestamp(1899, 12, 30)).days}</v></c>'
    return f'<c r="{reference}"><v>{value}</v></c>'


def write_workbook(path, sheets, columns="ABC"):
    """`sheets` maps each name to its rows, by row number."""
    relation = f"{SCHEMA}/officeDocument/2006/relationships"
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:

        def write_relations(name, targets, kind):
            entries = "".join(
                f'<Relationship Id="{key}" Type="{relation}/{kind}" Target="{target}"/>'
                for key, target in targets.items()
            )
            archive.writestr(name, f"<Relationships>{entries}</Relationships>")

        write_relations("_rels/.rels", {"book": "xl/workbook.xml"}, "officeDocument")
        targets = {name: f"worksheets/{name}.xml" for name in sheets}
        write_relations("xl/_rels/workbook.xml.rels", targets, "worksheet")
        entries = "".join(f'<sheet name="{name}" r:id="{name}"/>' for name in sheets)
        archive.writestr(
            "xl/workbook.xml",
            f'<workbook xmlns:r="{relation}"><sheets>{entries}</sheets></workbook>',
        )
        styles = '<cellXfs><xf numFmtId="0"/><xf numFmtId="14"/></cellXfs>'
        archive.writestr("xl/styles.xml", f"<styleSheet>{styles}</styleSheet>")
        for name, rows in sheets.items():
            content = ""
            for number, row in rows.items():
                references = [f"{column}{number}" for column in columns[: len(row)]]
                content += f'<row r="{number}">{"".join(map(format_cell, references, row))}</row>'
            sheet = f"<worksheet><sheetData>{content}</sheetData></worksheet>"
            archive.writestr(f"xl/{targets[name]}", sheet)


SHEET = {1: ["Closing prices"], 3: ["date", *CLOSES], **dict(enumerate(CLOSES.itertuples(), 4))}


@pytest.mark.parametrize("columns", ["ABC", "CDE"])
def test_workbook_is_read_from_data_sheet(tmp_path, columns):
    sheets = {"Notes": {1: ["Source", "Exchange"]}, "Empty": {}, "Data": SHEET}
    write_workbook(path := tmp_path / "prices.xlsx", sheets, columns)
    assert_returns_match(load_prices(path), CLOSES)


@pytest.mark.parametrize(
    ("sheets", "message"),
    [
        ({"First": SHEET, "Second": SHEET}, "more than one sheet .*'First', 'Second'"),
        ({"Data": {**SHEET, 9: [DATES[5], "soon", 1]}}, "row 9, column 'KO': 'soon'"),
        ({"Data": {}}, "the file is empty"),
    ],
)
def test_invalid_workbook_is_rejected(tmp_path, sheets, message):
    write_workbook(path := tmp_path / "prices.xlsx", sheets)
    with pytest.raises(InputError, match=message):
        load_prices(path)


def test_oversized_workbook_is_rejected(tmp_path, monkeypatch):
    write_workbook(path := tmp_path / "sparse.xlsx", {"Data": {4000: [1, 2]}}, ["A", "XFD"])
    with pytest.raises(InputError, match="65,536,000 cells are more than the limit"):
        load_prices(path)
    write_workbook(path, {"Data": SHEET})
    monkeypatch.setattr(workbooks, "MAX_WORKBOOK_BYTES", path.stat().st_size)
    with pytest.raises(InputError, match="bytes are more than the limit"):
        load_prices(path)


@pytest.mark.parametrize("suffix", ["gz", "bz2", "xz", "zip", "GZ"])
def test_compressed_text_is_read_and_named_without_suffixes(tmp_path, suffix):
    BARS.to_csv(path := tmp_path / f"brk.b.csv.{suffix}")
    for source in (path, tmp_path):
        market = load_prices(source)
        assert market.assets == ("BRK.B",)
        assert_returns_match(market, CLOSE)


@pytest.mark.parametrize("suffix", ["csv.gz", "csv.bz2", "csv.xz", "csv.zip", "xlsx", "xls"])
def test_corrupt_files_are_rejected(tmp_path, suffix):
    path = tmp_path / f"prices.{suffix}"
    if "csv" in suffix:
        CLOSES.to_csv(path)
    else:
        write_workbook(path, {"Data": SHEET})
    content = path.read_bytes()
    for corrupt_content in (content[:-30], content[:50] + bytes(30) + content[80:], b"date,a\n"):
        path.write_bytes(corrupt_content)
        with pytest.raises(InputError, match=f"prices.{suffix}: cannot be"):
            load_prices(path)


def test_size_limit_applies_after_decompression(tmp_path, monkeypatch):
    content = CLOSES.to_csv().encode()
    for name in "ab":
        (tmp_path / f"{name}.csv.gz").write_bytes(gzip.compress(content))
    for source, limit in ((tmp_path / "a.csv.gz", len(content)), (tmp_path, 2 * len(content))):
        monkeypatch.setattr(table_files, "MAX_TABLE_BYTES", limit - 1)
        monkeypatch.setattr("seedproof.harness.prices.loading.MAX_TABLE_BYTES", limit - 1)
        with pytest.raises(InputError, match=f"{limit:,} bytes are more than the limit"):
            load_prices(source)


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-16-le"])
def test_other_encodings_require_option(tmp_path, encoding):
    CLOSES.to_csv(path := tmp_path / "prices.csv", encoding=encoding)
    with pytest.raises(InputError, match=r"is not UTF-8 text.*encoding"):
        load_prices(path)
    assert load_prices(path, encoding=encoding).assets == tuple(CLOSES)
    with pytest.raises(InputError, match="'utf-9' is not a text encoding"):
        load_prices(path, encoding="utf-9")


def test_utf_16_option_leaves_utf_8_files_readable(tmp_path):
    for ticker, encoding in zip(CLOSES, ("utf-16", "utf-8"), strict=True):
        CLOSES[ticker].to_csv(tmp_path / f"{encoding}.csv", encoding=encoding)
    assert_returns_match(load_prices(tmp_path, encoding="utf-16"), CLOSES)


@pytest.mark.parametrize("date_format", ["%Y.%m.%d,%H:%M", "%Y.%m.%d %H:%M"])
@pytest.mark.parametrize("dates", [DATES, pd.date_range("2024-01-02", periods=60, freq="h")])
def test_headerless_metatrader_history_is_read(tmp_path, date_format, dates):
    text = BARS.set_axis(dates).assign(ticks=7).to_csv(header=False, date_format=date_format)
    (path := tmp_path / "EURUSD.csv").write_text(text.replace('"', ""))
    assert_returns_match(load_prices(path), CLOSE.set_axis(dates))


def test_numbered_columns_override_the_metatrader_layout(tmp_path):
    BARS.to_csv(path := tmp_path / "a.csv", header=False, date_format="%Y.%m.%d")
    assert_returns_match(load_prices(path, columns={"date": 1, "close": 3}), BARS["high"])
    BARS.iloc[:, [0, 3, 1, 2]].to_csv(path, header=False, date_format="%Y.%m.%d")
    with pytest.raises(InputError, match="has no header"):
        load_prices(path)


def test_akshare_headers_are_recognised(tmp_path):
    bars = BARS.set_axis(["开盘", "最高", "最低", "收盘"], axis=1).rename_axis("日期")
    bars = bars.assign(股票代码="000001", 成交量=10, 成交额=40_000.0, 涨跌幅=0.5)
    bars.reset_index().to_csv(path := tmp_path / "bars.csv", encoding="gbk")
    market = load_prices(path, encoding="gbk")
    assert market.assets == ("000001",)
    assert (market.volume == 40_000).all()
    assert_returns_match(market, CLOSE)


@pytest.mark.parametrize(
    ("name", "date_format"),
    [("yyyymm", "%Y%m"), ("", "%Y%m"), ("Month", "%Y-%m"), ("period", "%YM%m"), ("", "%b %Y")],
)
def test_month_is_dated_on_last_day(tmp_path, name, date_format):
    closes = CLOSES.set_axis(pd.date_range("2001-01", periods=60, freq="ME", name=name))
    closes.to_csv(path := tmp_path / "prices.csv", date_format=date_format)
    assert_returns_match(load_prices(path), closes)


COUNTERS = {
    "No": np.arange(1, 61),
    "id": np.arange(500, 680, 3),
    "Zeile": np.arange(60, 0, -1),
    "Year": DATES.year,
    "FY": DATES.year + 1,
    "Monat": DATES.month,
    "Day": DATES.day,
    "Weekday": DATES.day_of_week,
    "Week": DATES.isocalendar().week,
    "key": DATES.strftime("%Y%m%d"),
}


@pytest.mark.parametrize("name", COUNTERS)
def test_counters_are_not_assets(tmp_path, name):
    CLOSES.to_csv(clean := tmp_path / "clean.csv")
    CLOSES.assign(**{name: COUNTERS[name]}).to_csv(path := tmp_path / "extra.csv")
    market = load_prices(path)
    assert market_digest(market) == market_digest(load_prices(clean))
    assert repr(name) in " ".join(market.notes)


@pytest.mark.parametrize("decimals", [0, 2])
def test_tickers_named_like_counters_are_assets(tmp_path, decimals):
    tickers = ("DAY", "DOW", "ID", "INDEX", "NO", "YEAR")
    closes = pd.DataFrame(dict.fromkeys(tickers, CLOSES["NESTLÉ"].round(decimals)))
    closes.to_csv(path := tmp_path / "prices.csv")
    assert load_prices(path).assets == tickers


def test_row_id_is_not_used_as_ticker(tmp_path):
    BARS.assign(id=np.arange(60)).to_csv(path := tmp_path / "ko.csv")
    assert load_prices(path).assets == ("KO",)


def test_ticker_with_stray_punctuation_is_rejected(tmp_path):
    rows = CLOSES.rename_axis(columns="ticker").stack().rename("close").reset_index()
    rows.loc[2, "ticker"] = "KO."
    rows.to_csv(path := tmp_path / "prices.csv")
    with pytest.raises(InputError, match=r"'KO\.' has a price only on 2023-12-04"):
        load_prices(path)
