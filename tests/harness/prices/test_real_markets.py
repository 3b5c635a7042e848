"""The parameter files in studies/markets, on data that is not part of the repository."""

from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from seedproof.agents.baselines import EqualWeight
from seedproof.harness.ledger import TradingSettings
from seedproof.harness.prices.loading import DataSettings, load_market
from seedproof.harness.prices.quality import check_market
from seedproof.harness.splits import SplitSettings, make_splits
from seedproof.harness.task import Task
from seedproof.pipeline.config.run_settings import load_settings

STUDIES = Path(__file__).parents[3] / "studies" / "markets"
DATA = Path(__file__).parents[4] / "shared" / "data"
pytestmark = pytest.mark.skipif(not DATA.is_dir(), reason="the real markets are not here")


@cache
def load_study_market(name, **changes):
    changes = {f"data.{key}": value for key, value in {"root": DATA, **changes}.items()}
    return load_market(load_settings(STUDIES / f"{name}.yaml", changes).data)


def compute_equal_weight_return(market):
    """Total return over 2020-2024, traded at each quarter's last close. No costs or interest."""
    market = replace(market, risk_free=None)
    split = SplitSettings(train=(1998, 2015), validation=(2016, 2019), test=(2020, 2024))
    task = Task(market, make_splits(split, market.dates), TradingSettings(cost=0, lag=0))
    returns = EqualWeight(rebalance="quarter").run_backtest(task, task.splits.test, [0]).returns
    return round(100 * (np.prod(1 + returns) - 1), 1)


def test_ledger_reproduces_known_survivorship_bias():
    sp500 = load_study_market("sp500")
    final = sp500.universe[sp500.dates.get_loc("2024-12-31")]
    assert compute_equal_weight_return(sp500) == 67.7
    assert (
        compute_equal_weight_return(replace(sp500, universe=np.tile(final, (len(sp500.dates), 1))))
        == 99.3
    )


def test_survivor_fundamentals_are_withheld_or_restrict_baseline():
    assert load_study_market("sp500").withheld == ("fundamentals",)
    covered = load_study_market("sp500", survivor_fields="covered")
    assert len(covered.filing_names) == 12
    assert compute_equal_weight_return(covered) == 78.7


def test_sp500_coverage_rises_by_year():
    years = {
        year["year"]: year["priced"]
        for year in check_market(load_study_market("sp500"))["coverage"]
    }
    assert [round(100 * years[year]) for year in (1998, 2003, 2008)] == [52, 75, 95]


@pytest.mark.parametrize(
    ("name", "assets", "periods"),
    [("us100", 100, 252), ("crypto", 15, 365), ("commodities_fx", 3, 252), ("intraday", 5, 105120)],
)
def test_markets_have_expected_size_and_frequency(name, assets, periods):
    assert (len(load_study_market(name).assets), load_study_market(name).periods_per_year) == (
        assets,
        periods,
    )


def test_coin_volume_is_inferred_as_money():
    inferred = load_market(DataSettings(root=DATA, prices="crypto_daily.parquet"))
    np.testing.assert_array_equal(inferred.volume, load_study_market("crypto").volume)


def test_eurusd_spikes_are_detected():
    settings = DataSettings(
        root=DATA, prices="commodities_fx_daily.parquet", assets="EURUSD", accept_moves="all"
    )
    spikes = next(
        f for f in check_market(load_market(settings))["findings"] if f["check"] == "spikes"
    )
    assert spikes["examples"] == [f"EURUSD on 2008-{month:02}-08" for month in (1, 2, 9, 10, 12)]


@pytest.mark.parametrize(
    ("file", "year"),
    [
        ("fred_DTB3_old_layout.csv", 2019),
        ("fred_DTB3_new_layout.csv", 2024),
        ("ken_french_F-F_Research_Data_Factors.csv", 2019),
    ],
)
def test_risk_free_sources_agree(file, year, tmp_path):
    days = pd.bdate_range(f"{year}-01-01", f"{year}-12-31", name="date")
    pd.DataFrame({"A": 5.0}, days).to_csv(prices := tmp_path / "prices.csv")
    bills = {"file": "benchmarks_daily.parquet", "column": "tbill_13w_pct"}
    file_rate, reference_rate = (
        load_market(DataSettings(root=DATA, prices=prices, risk_free=source)).risk_free.sum()
        for source in (f"formats/{file}", bills)
    )
    assert file_rate == pytest.approx(reference_rate, abs=0.001)
