"""The download command against a mock of yfinance. No test here uses the network."""

import json
import sys
from types import SimpleNamespace
from unittest.mock import Mock

import numpy as np
import pandas as pd
import pytest

from seedproof.errors import InputError
from seedproof.sources import yahoo
from seedproof.sources.names import read_tickers

DAYS = pd.bdate_range("2020-01-06", periods=10)


class Missing(Exception):
    rationale = "no timezone found"


class Limited(Exception):
    pass


def make_history(days=DAYS, zone="America/New_York"):
    closes = 100 * 1.01 ** np.arange(len(days))
    return pd.DataFrame({"Close": 200.0, "Adj Close": closes, "Volume": 3}, days.tz_localize(zone))


@pytest.fixture(autouse=True)
def _disable_retry_delays(monkeypatch):
    monkeypatch.setattr(yahoo, "RETRY_DELAYS", (0, 0))


@pytest.fixture
def responses(monkeypatch):
    """Mock yfinance to return each symbol's listed responses in order."""
    responses_by_symbol = {}

    def make_ticker(symbol):
        def get_history(start, end, auto_adjust, actions):
            response = responses_by_symbol.get(symbol, [Missing()]).pop(0)
            if isinstance(response, Exception):
                raise response
            days = response.index.tz_localize(None)
            return response[(days >= start) & (days < end)]

        return SimpleNamespace(history=get_history)

    errors = {"YFTickerMissingError": Missing, "YFRateLimitError": Limited}
    mock = SimpleNamespace(
        Ticker=make_ticker,
        data=SimpleNamespace(YfData=Mock),
        __version__="mock",
        config=SimpleNamespace(debug=SimpleNamespace()),
        exceptions=SimpleNamespace(**errors, YFDataException=Limited),
    )
    monkeypatch.setitem(sys.modules, "yfinance", mock)
    return responses_by_symbol


def test_download_loads_and_lists_missing_tickers(
    run_data_command, responses, load_directory, tmp_path
):
    responses |= {"BRK-B": [Limited(), make_history()], "7203.T": [make_history(zone="Asia/Tokyo")]}
    responses |= {"BTC-USD": [make_history(zone="UTC")], "ODD": [KeyError("chart")]}
    names = ("brk.b,7203.T", "BTC-USD", "GONE", "ODD")
    status, output, _ = run_data_command("download", *names, "--out", "out", "--end", "2020-01-16")
    assert status == 0
    assert "3 of 5 tickers" in output
    assert "GONE: no timezone found" in output
    assert [*json.loads((tmp_path / "out/snapshot.json").read_text())["missing"]] == ["GONE", "ODD"]
    market = load_directory(tmp_path / "out")
    assert market.assets == ("7203.T", "BRK.B", "BTC-USD")
    assert market.dates.tolist() == DAYS[:-1].tolist()
    np.testing.assert_allclose(market.returns[1:], 0.01)
    assert market.volume[0].tolist() == [600, 600, 3]
    assert run_data_command("verify", "out")[0] == 0
    assert "never written over" in run_data_command("download", "KO", "--out", "out")[2]


def test_membership_file_defines_universe(run_data_command, responses, load_directory, tmp_path):
    (tmp_path / "members.csv").write_text(
        "Ticker;Start Date;End Date\nKO;2001-01-02;\nNA;2001-01-02;2020-01-08\n"
        "REUSED;2001-01-02;2020-01-13\nGONE;2001-01-02;\nOLD;1980-01-02;1990-01-02\n"
    )
    responses |= {
        "KO": [make_history()],
        "NA": [make_history()],
        "REUSED": [make_history(DAYS[5:])],
    }
    _, output, _ = run_data_command("download", "members.csv", "--out", "out")
    assert "2 of 4 tickers" in output
    assert "REUSED: no prices while a member" in output
    assert "44.4%" in output, "12 of 27 member-days"
    assert load_directory(tmp_path / "out").universe.sum(0).tolist() == [10, 2]


@pytest.mark.parametrize("failure", [Limited("Too Many Requests."), ConnectionError("reset")])
def test_connection_failure_is_not_a_delisting(run_data_command, responses, tmp_path, failure):
    responses |= {"KO": [make_history()], "PEP": [failure] * 3}
    status, _, error = run_data_command("download", "KO", "PEP", "--out", "out")
    assert status == 2
    assert "did not answer for PEP" in error
    assert not (tmp_path / "out").exists()


def test_unfinished_bar_is_dropped(run_data_command, responses, tmp_path):
    days = pd.date_range(end=pd.Timestamp.now("UTC").date(), periods=4)
    responses["KO"] = [make_history(days, "UTC")]
    run_data_command("download", "KO", "--out", "out", "--end", "2100-01-01")
    assert pd.read_parquet(tmp_path / "out/yahoo.parquet")["date"].tolist() == days[:-1].tolist()


def test_missing_yfinance_error_advises_install(run_data_command, monkeypatch):
    monkeypatch.setitem(sys.modules, "yfinance", None)
    status, _, error = run_data_command("download", "KO", "--out", "out")
    assert status == 2
    assert "pip install -U yfinance" in error


@pytest.mark.parametrize(
    "text",
    [
        "ko\nNA\n\nKO\n",
        "KO, NA",
        "\ufeffMy picks\r\nSymbol\r\nNA\r\nKO  # drinks\r\n",
        'Name,Symbol\n"Cola, Inc.",KO\nNano,NA\n',
    ],
)
def test_read_tickers_accepts_common_list_formats(tmp_path, text):
    (path := tmp_path / "names.txt").write_text(text, encoding="utf-8")
    assert read_tickers([str(path)], None).to_dict("list") == {"ticker": ["KO", "NA"]}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("KO\nCoca Cola\n", "'COCA COLA' is not a ticker"),
        ("KO/../x", "is not a ticker"),
        ("\n", "no tickers"),
        ("code,since\nKO,2020-01-31\n", "needs a column named ticker"),
        ("KO,2020-01-31,\nPEP,2020-01-31,2021-01-31\n", "needs a column named ticker"),
        ("ticker,start_date\nKO,2020-01-31\n", "needs both"),
        ("ticker,start_date,end_date\nKO,2020-01-31,2019-01-31\n", "row 2.*before"),
    ],
)
def test_read_tickers_rejects_invalid_lists(tmp_path, text, message):
    (path := tmp_path / "names.csv").write_text(text)
    with pytest.raises(InputError, match=message):
        read_tickers([str(path)], None)
