"""Distinguishes Yahoo's "no data" responses from failures, which yfinance reports identically.

yfinance ignores the HTTP status of a chart response, raises `YFTickerMissingError` for any error in
its body, and caches it. Each response is therefore checked before yfinance receives it.
"""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from http import HTTPStatus
from typing import Any

from seedproof.errors import InputError
from seedproof.storage.json_files import parse_json

_CHART_PATH = "/finance/chart/"
_NO_DATA_PATTERN = re.compile(r"No data found|Data doesn't exist")


class PricesUnavailableError(Exception):
    """Yahoo responded, but has no usable prices for the ticker."""


@contextmanager
def check_chart_responses(client: Any) -> Iterator[None]:
    """Make a chart request by `client`, yfinance's `YfData` singleton, return prices or raise.

    It raises `PricesUnavailableError` if Yahoo has no data for the symbol, and ConnectionError for
    any other response. An exception is not cached, so a retry sends a new request. `client.get`
    returns after yfinance has renewed an expired cookie, which a check in the HTTP session would
    prevent.
    """
    send_request = client.get

    def send_checked_request(url: str, *arguments: Any, **options: Any) -> Any:
        response = send_request(url, *arguments, **options)
        if _CHART_PATH in url:
            _check_response(response.status_code, response.text)
        return response

    client.cache_get.cache_clear()
    client.get = send_checked_request
    try:
        yield
    finally:
        del client.get


def _check_response(status: int, body: str) -> None:
    try:
        chart = parse_json(body)["chart"]
        result, error = chart.get("result"), chart.get("error")
        description = str(error["description"])[:200] if error else ""
    except (InputError, LookupError, TypeError, AttributeError):
        raise ConnectionError(f"HTTP {status} without a chart") from None
    if status == HTTPStatus.OK and result and not error:
        return
    is_no_data = status in (HTTPStatus.OK, HTTPStatus.BAD_REQUEST) and _NO_DATA_PATTERN.match(
        description
    )
    if is_no_data or (status == HTTPStatus.NOT_FOUND and error):
        raise PricesUnavailableError(description)
    raise ConnectionError(f"HTTP {status} {description}".rstrip())
