"""The demonstration data's risk-free rate, and the dividends of a run's index."""

import numpy as np
import pytest

import seedproof
from seedproof.harness.prices.index_dividends import has_total_return_index
from seedproof.harness.prices.loading import DataSettings, load_market
from seedproof.harness.snapshot import market_digest

SPLIT = {"train": [1990, 1992], "validation": [1993, 1994], "test": [1995, 2022]}


def run_demo(output_directory, index=None, **audit):
    params = {"split": SPLIT, "agents": {"index": index or {}}, "audit": {"reps": 100, **audit}}
    return seedproof.run(params, out=output_directory, workers=1)


@pytest.mark.parametrize(("year", "expected"), [(1995, 0.0549), (2007, 0.0435), (2014, 0.0003)])
def test_demo_rate_matches_yearly_bill_rate(year, expected):
    market = load_market(DataSettings())
    log_return = np.log1p(market.risk_free[market.dates.year == year]).sum()
    assert log_return == pytest.approx(expected, rel=0.02)


def test_demo_without_rate_keeps_first_release_digest():
    market = load_market(DataSettings(demo_risk_free=False))
    assert (
        market_digest(market) == "cfc6eb7877b225453ed80955fa1ae1616e67f8115af45b5f222ae1ff302ee13d"
    )


def test_price_index_verdict_depends_on_dividends(tmp_path):
    audit = run_demo(tmp_path)
    assert audit["risk_free"]["dated"]
    (comparison,) = audit["comparisons"]
    assert (comparison["verdict"], comparison["depends_on"]) == ("inconclusive", ["dividends"])


def test_explicit_dividends_and_rate_override_defaults(tmp_path):
    audit = run_demo(tmp_path, {"includes_dividends": True}, risk_free=0.02)
    assert audit["risk_free"] == {"dated": False, "stated": True, "annual": 0.02}
    assert audit["comparisons"][0]["verdict"] == "worse"


@pytest.mark.parametrize(
    ("data", "expected"),
    [
        ({"index": "^GSPC"}, False),
        ({"index": "MARKET"}, False),
        ({"index": "SPY"}, True),
        ({"benchmark": "index.csv"}, False),
        ({"benchmark": "^SP500TR.csv"}, True),
        ({"benchmark": {"file": "^DJI.csv", "column": "Adj Close"}}, False),
        ({"benchmark": {"file": "spy.csv", "column": "Adj Close"}}, True),
        ({"benchmark": {"file": "sp500.csv", "column": "sp500_total_return"}}, True),
        ({"benchmark": {"file": "spy_and_indices.csv", "column": "sp500_price"}}, False),
    ],
)
def test_has_total_return_index_requires_known_name(data, expected):
    assert has_total_return_index(DataSettings(**data)) is expected
