import numpy as np
import pandas as pd
import pytest

from seedproof.errors import InputError
from seedproof.harness.prices import demo
from seedproof.harness.prices.loading import DataSettings, load_market


def test_demo_market_matches_skfolio():
    from skfolio.datasets import load_sp500_dataset, load_sp500_index

    market, stocks = load_market(DataSettings()), load_sp500_dataset()
    assert market.assets == tuple(stocks.columns)
    assert market.dates.equals(stocks.index)
    assert market.periods_per_year == 252
    np.testing.assert_allclose(market.returns[1:], stocks.pct_change()[1:], atol=1e-14)
    np.testing.assert_allclose(market.index[1:], load_sp500_index()["SP500"].pct_change()[1:])
    for warning in ("survivors", "demonstration", "excludes dividends"):
        assert warning in " ".join(market.notes)


def test_demo_market_respects_data_settings():
    market = load_market(DataSettings(assets=["ko", "PEP"], resample="month"))
    assert (market.assets, len(market.dates), market.periods_per_year) == (("KO", "PEP"), 396, 12)


def test_demo_checksum_detects_changed_price(tmp_path, monkeypatch):
    stocks, index = demo.list_demo_files()
    changed = pd.read_csv(index)
    changed.iloc[100, 1] += 0.01
    changed.to_csv(tmp_path / "index.csv", index=False)
    monkeypatch.setattr(demo, "list_demo_files", lambda: [stocks, tmp_path / "index.csv"])
    with pytest.raises(InputError, match="not the ones that seedproof pins"):
        load_market(DataSettings())
