"""A baseline that omits dividends is found from its name, its header, its ticker or its layout."""

import pandas as pd
import pytest

from tests.auditing.importers.samples import (
    MARKET,
    STRATEGY,
    compute_levels,
    import_inputs,
    write_table,
)

CLOSE = compute_levels(MARKET)
BARS = dict.fromkeys(("Open", "High", "Low", "Close"), CLOSE)


def find_price_indices(stem, columns, agent_stem="mine"):
    files = {
        "mine": write_table(f"{agent_stem}.csv", {"equity": compute_levels(STRATEGY)}),
        "spy": write_table(f"{stem}.csv", columns),
    }
    return import_inputs(files)[1].price_indices


def build_download(ticker):
    return pd.concat({(name, ticker): CLOSE for name in BARS}, axis=1, names=["Price", "Ticker"])


@pytest.mark.parametrize(
    ("stem", "columns"),
    [
        *(
            (stem, {"return": MARKET})
            for stem in ("^GSPC", "GSPC_2019-01-01_2022-12-30", "HistoricalData_SPX", "index")
        ),
        *(("benchmark", {header: CLOSE}) for header in ("^GSPC", "sp500_price", "SP500_Close")),
        ("benchmark", {"tic": "^DJI", "close": CLOSE}),
        ("benchmark", build_download("^GSPC")),
        ("spy", BARS),
        ("spy", {"Close": CLOSE.round(2)}),
    ],
)
def test_baseline_without_dividends_is_a_price_index(stem, columns):
    assert find_price_indices(stem, columns) == ["spy"]


@pytest.mark.parametrize(
    ("stem", "columns"),
    [
        ("spy", {"Close": CLOSE}),
        ("spy", BARS | {"Adj Close": CLOSE}),
        ("spy", BARS | {"Dividends": 0.0}),
        ("sp500", build_download("SPY")),
        ("^SP500TR", BARS),
        ("benchmark", {"equity": CLOSE}),
    ],
)
def test_baseline_with_dividends_is_not_a_price_index(stem, columns):
    assert find_price_indices(stem, columns, agent_stem="sp500") == []


def test_unknown_closes_give_no_win_until_declared_total_return(audit):
    files = [
        write_table("fund.csv", {"return": MARKET + 1e-4 + (STRATEGY - 0.8 * MARKET) / 50}),
        write_table("market.csv", {"Close": CLOSE}),
    ]
    options = {"baseline": "market", "deterministic": "fund"}
    assert audit(files, out="first", **options)["comparisons"][0]["verdict"] != "better"
    assert audit("first", **options)["price_indices"] == ["market"]
    assert audit(files, total_return="market", **options)["comparisons"][0]["verdict"] == "better"
