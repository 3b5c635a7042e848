import numpy as np
import pytest

from seedproof.errors import InputError
from seedproof.parsing import table_files
from seedproof.parsing.cells import NumberParser, read_flags, read_identifiers
from seedproof.parsing.dates import read_timestamps


@pytest.fixture
def read_text(tmp_path):
    def write_and_read(text):
        (tmp_path / "t.csv").write_bytes(text if isinstance(text, bytes) else text.encode())
        return table_files.read_table(tmp_path / "t.csv")

    return write_and_read


@pytest.fixture
def make_column(read_text):
    """Build a table whose column 1 has the given `|`-separated cells."""
    return lambda cells, mark=";": read_text(
        f"key{mark}value\n" + "".join(f'k{mark}"{cell}"\n' for cell in cells.split("|"))
    )


@pytest.mark.parametrize(
    ("text", "names", "rows"),
    [
        ('#{"t_start": 1.5, "env_id": "x"}\nr,l,t\n1,2,3\n', ("r", "l", "t"), [3]),
        (",PPO,SAC\n0,1,2\n1,3,4\n", ("", "PPO", "SAC"), [2, 3]),
        ("agent,score,\nppo,1,late\nsac,,\n", ("agent", "score", ""), [2, 3]),
        ("agent,score\nppo,1\n\n  \nsac,2\n", ("agent", "score"), [2, 5]),
        ("Source,Exchange\nDate,7203\n2024-01-02,1\n", ("Date", "7203"), [3]),
        ("date,a\n2024-01-02,1\nTotal,1\n\nSource: broker,\n", ("date", "a"), [2]),
        ("agent,score\nppo,1\nmean,2\n", ("agent", "score"), [2, 3]),
        ("1700000000,1\n1700000060,2\n", ("1", "2"), [1, 2]),
        (",SMB\n202401,1\n\n Annual Factors: all\n,SMB\n2024,9\n", ("", "SMB"), [2]),
        (",SMB\r\n20240102,1\r\n\r\nCopyright 2019 Kenneth R. French\r\n", ("", "SMB"), [2]),
        ("Annual factors\nyear,SMB\n2023,1\n2024,2", ("year", "SMB"), [3, 4]),
    ],
)
def test_read_table_finds_header_and_row_numbers(read_text, text, names, rows):
    raw_table = read_text(text)
    assert (raw_table.names, list(raw_table.cells.index)) == (names, rows)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "the file is empty"),
        ("date,a\n", "no rows of data"),
        ("date,a,b\n2024-01-02,1,2\n2024-01-03,1,2\n2024-01-04,1", "row 4: .* 3 columns"),
        ("Open,Close\n2024-01-02,1,2\n", "header has 2 cells, the rows below 3"),
        ("date,a\n2024-01-02,1\n".encode("utf-16"), "save it as 'CSV UTF-8'"),
        ("one\n1\n2\n", "found no columns.*add a date column"),
    ],
)
def test_read_table_rejects_malformed_tables(read_text, text, message):
    with pytest.raises(InputError, match=message):
        read_text(text)


@pytest.mark.parametrize(("limit", "unit"), [("MAX_TABLE_BYTES", "bytes"), ("MAX_CELLS", "cells")])
def test_read_table_enforces_size_limits(read_text, monkeypatch, limit, unit):
    monkeypatch.setattr(table_files, limit, 3)
    with pytest.raises(InputError, match=f"{unit} are more than the limit of 3"):
        read_text("a,b\n1,2\n3,4\n")


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        ("1.5|2e3|-.5|n/a", [1.5, 2000, -0.5, np.nan]),
        ("$1,234.50|1,234", [1234.5, 1234]),
        ("1.234,5 €|1.234|1,234", [1234.5, 1234, 1.234]),
        ("1\u00a0234,5|0,5", [1234.5, 0.5]),
        ("1'234.5|1.234", [1234.5, 1.234]),
        ("0,123|1,234", [0.123, 1.234]),
        ("\u22120,5|1e\u22122", [-0.5, 0.01]),
    ],
)
def test_number_formats_are_parsed(make_column, cells, expected):
    np.testing.assert_array_equal(NumberParser(make_column(cells)).read_column(1), expected)


def test_magnitude_suffix_requires_scaled(make_column):
    parser = NumberParser(make_column("0.36K|2M|7"))
    assert list(parser.read_column(1, scaled=True)) == [360, 2e6, 7]
    with pytest.raises(InputError, match="is not a number"):
        parser.read_column(1)


@pytest.mark.parametrize("cell", ["about 3", "#DIV/0!", "inf", "1e999", "2,5", "1.2.3", "5%"])
def test_text_among_numbers_is_rejected_with_row(make_column, cell):
    with pytest.raises(InputError, match=f"row 4, column 'value': '{cell}' is not a"):
        NumberParser(make_column(f"1.5|2.5|{cell}")).read_column(1)


def test_ambiguous_decimal_mark_requires_setting(make_column):
    with pytest.raises(InputError, match=r"data\.decimal"):
        NumberParser(make_column("1.234")).read_column(1)
    assert [NumberParser(make_column("1.234"), mark).read_column(1)[0] for mark in ".,"] == [
        1.234,
        1234,
    ]
    assert NumberParser(make_column("1.234", ",")).read_column(1)[0] == 1.234


def test_identifiers_are_not_parsed_as_missing_or_numeric(make_column):
    names = read_identifiers(make_column("NA|no| ON |0700|nan|e\u0301|É"), 1)
    assert list(names) == ["NA", "NO", "ON", "0700", "NAN", "É", "É"]
    with pytest.raises(InputError, match=r"row 3.*an empty cell"):
        read_identifiers(make_column("A|"), 1)


def test_flags_are_parsed_or_rejected(make_column):
    np.testing.assert_array_equal(read_flags(make_column("TRUE|0|yes|"), 1), [1, 0, 1, np.nan])
    with pytest.raises(InputError, match="'maybe' is not true"):
        read_flags(make_column("1|maybe"), 1)


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        *(
            (cells, "2024-02-01")
            for cells in (
                *("2024/2/1", "20240201", "1 Feb 2024", "February 1, 2024", "01-FEB-24"),
                *("01.02.2024|13.02.2024", "2/1/24|2/13/24", "1706745600", "1706745600000000"),
                "2/1/2024 12:00 AM|2/13/2024 1:00 AM",
            )
        ),
        ("202402", "2024-02-29"),
        ("2024Q1|2024-Q4", "2024-03-31"),
        ("2024年02月01日|2024年2月13日", "2024-02-01"),
        ("2024-02-01 1:30 PM", "2024-02-01T13:30"),
        ("2024-02-01T12:30:05.25Z", "2024-02-01T12:30:05.25"),
    ],
)
def test_date_formats_are_parsed(make_column, cells, expected):
    assert read_timestamps(make_column(cells), 1).written[0] == np.datetime64(expected)


def test_utc_offsets_are_applied(make_column):
    timestamps = read_timestamps(make_column("2024-02-01 09:00-03:30|2024-02-01T18:00:00+0530"), 1)
    assert set(timestamps.utc) == {np.datetime64("2024-02-01T12:30", "us")}


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        ("01/01/2024|01/02/2024", "row 3.*two ways"),
        ("13/01/2024|14/01/2024|01/15/2024", "row 4.*not written like the others"),
        ("2024-01-01|2024-02-30", "row 3.*not a date"),
        ("2024-01-01|today", "row 3.*not a date"),
        ("2024-01-01 25:00", "not a date"),
        ("45292", "serial number"),
    ],
)
def test_invalid_or_ambiguous_dates_are_rejected(make_column, cells, message):
    with pytest.raises(InputError, match=message):
        read_timestamps(make_column(cells), 1)


@pytest.mark.parametrize(
    ("order", "day"), [("dmy", "2003-02-01"), ("mdy", "2003-01-02"), ("ymd", "2001-02-03")]
)
def test_date_order_resolves_ambiguity(make_column, order, day):
    assert read_timestamps(make_column("01/02/03"), 1, order).written[0] == np.datetime64(day)
