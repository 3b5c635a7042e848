"""The real yfinance against a mock of Yahoo's API on 127.0.0.1, which receives every request."""

import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from types import SimpleNamespace
from urllib.parse import urlsplit

import pandas as pd
import pytest

from seedproof.sources import yahoo

yfinance = pytest.importorskip("yfinance", reason="checks our use of the real library")
curl_requests = pytest.importorskip("curl_cffi.requests", reason="yfinance's HTTP client")

DAYS = pd.bdate_range("2020-01-06", periods=10)
ADJUSTED_CLOSES = [100.0 + day for day in range(10)]
OPEN_TIMES = (DAYS + pd.Timedelta("9h30min")).tz_localize("America/New_York")
CHART = {
    "meta": {"exchangeTimezoneName": "America/New_York", "instrumentType": "EQUITY"}
    | {"currency": "USD", "validRanges": ["1d", "max"], "priceHint": 2},
    "timestamp": [int(time.timestamp()) for time in OPEN_TIMES],
    "indicators": {
        "quote": [dict.fromkeys(("open", "high", "low", "close", "volume"), [200] * 10)],
        "adjclose": [{"adjclose": ADJUSTED_CLOSES}],
    },
}


def format_error(code, description, key="chart"):
    return json.dumps({key: {"result": None, "error": {"code": code, "description": description}}})


FAILURES = {
    "500": (500, format_error("Internal Server Error", "Read timed out")),
    "500 in a 200": (200, format_error("Internal Server Error", "Read timed out")),
    "401": (401, format_error("Unauthorized", "Invalid Crumb", key="finance")),
    "401 chart": (401, format_error("Unauthorized", "Invalid Cookie")),
    "429": (429, "Too Many Requests"),
    "503 page": (503, "<html>Unavailable</html>"),
    "404 page": (404, "<html>No route</html>"),
    "truncated": (200, '{"chart": {"res'),
}


class YahooHandler(BaseHTTPRequestHandler):
    def do_GET(self):
        url = urlsplit(self.path)
        # yfinance requests a symbol's time zone, with range=1d, before its prices.
        request = url.path.rsplit("/", 1)[-1], "prices" if "period1" in url.query else "timezone"
        if "/v7/" in url.path:
            status, body = FAILURES["401"]
        elif "/chart/" not in url.path:
            status, body = 200, "crumb"
        elif self.server.queued_responses.get(request):
            status, body = self.server.queued_responses[request].pop()
        else:
            status, body = 200, json.dumps({"chart": {"result": [CHART], "error": None}})
        self.send_response(status)
        self.end_headers()
        self.wfile.write(body.encode())

    def log_message(self, *arguments):
        pass


@pytest.fixture
def queued_responses(monkeypatch):
    """Maps `(symbol, request kind)` to the responses that precede the normal one."""
    server = HTTPServer(("127.0.0.1", 0), YahooHandler)
    server.queued_responses = {}
    send_request = curl_requests.Session.request

    def send_local_request(session, method, url, **options):
        local_url = urlsplit(url)._replace(scheme="http", netloc=f"127.0.0.1:{server.server_port}")
        return send_request(session, method, local_url.geturl(), **options)

    if not yfinance._http.HAS_CURL_CFFI:
        pytest.skip("only curl_cffi's requests are redirected to the mock")
    monkeypatch.setattr(curl_requests.Session, "request", send_local_request)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    no_cache = SimpleNamespace(lookup=lambda key: None, store=lambda key, value: None)
    monkeypatch.setattr(yfinance.cache, "get_tz_cache", lambda: no_cache)
    monkeypatch.setattr(yfinance.cache, "get_cookie_cache", lambda: no_cache)
    monkeypatch.setattr(yahoo, "RETRY_DELAYS", (0, 0))
    thread = threading.Thread(target=server.serve_forever, args=(0.01,))
    thread.start()
    yield server.queued_responses
    server.shutdown()
    thread.join()
    server.server_close()


@pytest.fixture
def download(run_data_command):
    return lambda: run_data_command("download", "KO", "PEP", "--out", "out", "--end", "2020-01-17")


@pytest.mark.parametrize("request_kind", ["timezone", "prices"])
@pytest.mark.parametrize("failure", FAILURES)
def test_transient_failure_is_retried(queued_responses, download, tmp_path, failure, request_kind):
    # yfinance itself repeats a request once after an error status.
    queued_responses["PEP", request_kind] = [FAILURES[failure]] * 2
    status, output, _ = download()
    assert status == 0
    assert "2 of 2 tickers" in output
    prices = pd.read_parquet(tmp_path / "out/yahoo.parquet").query("ticker == 'PEP'")
    assert prices["date"].tolist() == DAYS.tolist()
    assert prices["adj_close"].tolist() == ADJUSTED_CLOSES
    assert set(prices["dollar_volume"]) == {40_000}


@pytest.mark.parametrize("request_kind", ["timezone", "prices"])
@pytest.mark.parametrize("failure", FAILURES)
def test_persistent_failure_writes_nothing(
    queued_responses, download, tmp_path, failure, request_kind
):
    queued_responses["PEP", request_kind] = [FAILURES[failure]] * 100
    status, _, error = download()
    assert status == 2
    assert "did not answer for PEP" in error
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("request_kind", "status", "code", "description"),
    [
        ("timezone", 404, "Not Found", "No data found, symbol may be delisted"),
        ("prices", 400, "Bad Request", "Data doesn't exist for startDate = 1, endDate = 2"),
    ],
)
def test_only_symbol_without_data_is_missing(
    queued_responses, download, tmp_path, request_kind, status, code, description
):
    queued_responses["PEP", request_kind] = [(status, format_error(code, description))] * 2
    assert download()[0] == 0
    manifest = json.loads((tmp_path / "out/snapshot.json").read_text())
    assert manifest["missing"] == {"PEP": description}
