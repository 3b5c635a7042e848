"""The demonstration data: 20 US stocks and their index, 1990-2022, as skfolio bundles them."""

import hashlib
from importlib.metadata import distribution
from pathlib import Path

import numpy as np
import pandas as pd

from seedproof.errors import InputError

DEMO_NAME = "20 US stocks (demonstration)"
DEMO_INDEX = "SP500"
DEMO_NOTES = (
    "These 20 stocks, bundled with skfolio, are for demonstration only. All are survivors, chosen "
    "with hindsight, which gives every strategy that holds them survivorship bias.",
    "The index is the S&P 500 price index: it excludes dividends, which the stocks' returns "
    "include.",
)
DEMO_SHA256 = "b8394352ac4c2413ab3737a012e36369449453f48affcc795a109ecb99093f1b"
RATE_NOTE = "The risk-free rate is each calendar year's average 3-month US Treasury bill rate."
# Percent a year, 1990 to 2022. Source: Board of Governors of the Federal Reserve System, release
# H.15, 3-month Treasury bill secondary market rate (FRED series TB3MS), averaged by year.
_BILL_RATES = (
    *(7.49, 5.38, 3.43, 3.00, 4.25, 5.49, 5.01, 5.06, 4.78, 4.64),
    *(5.82, 3.39, 1.60, 1.01, 1.37, 3.15, 4.73, 4.35, 1.37, 0.15),
    *(0.14, 0.05, 0.09, 0.06, 0.03, 0.05, 0.32, 0.93, 1.94, 2.06),
    *(0.37, 0.04, 2.02),
)


def list_demo_files() -> list[Path]:
    """Locate skfolio's price files without importing it, which loads scikit-learn and cvxpy."""
    directory = Path(str(distribution("skfolio").locate_file("skfolio/datasets/data")))
    return [directory / "sp500_dataset.csv.gz", directory / "sp500_index.csv.gz"]


def load_demo_prices() -> pd.DataFrame:
    """Load `[dates, assets]` adjusted closes, with the index in the column `DEMO_INDEX`."""
    advice = "Install skfolio 1.12.2, or give your own prices as data.prices."
    try:
        tables = [pd.read_csv(file, index_col=0, parse_dates=True) for file in list_demo_files()]
    except OSError as error:
        raise InputError(f"Cannot read the demonstration data ({error}). {advice}") from error
    # The files hold three decimals. Rounding to them removes any parser's error in the last bit.
    prices = pd.concat(tables, axis=1, sort=True).round(3)
    if (digest := _hash_prices(prices)) != DEMO_SHA256:
        raise InputError(
            f"{list_demo_files()[0].parent}: skfolio's prices are not the ones that seedproof pins "
            f"(SHA-256 {digest[:12]}, expected {DEMO_SHA256[:12]}), so results would differ. "
            f"{advice}"
        )
    return prices


def load_demo_bars() -> pd.DataFrame:
    """Load the demonstration prices in the format of `layouts.read_bars`."""
    wide = load_demo_prices().reset_index(names="written")
    bars = wide.melt("written", var_name="asset", value_name="close")
    return bars.astype({"asset": "category"}).assign(utc=np.datetime64("NaT", "us"))


def get_bill_rates() -> pd.Series:
    """Return `[years]` annual risk-free rates as fractions, indexed by each year's first day."""
    return pd.Series(_BILL_RATES, pd.date_range("1990", periods=len(_BILL_RATES), freq="YS")) / 100


def _hash_prices(prices: pd.DataFrame) -> str:
    names = ",".join(prices.columns).encode()
    days = prices.index.to_numpy("datetime64[D]").astype("<i8")
    values = np.ascontiguousarray(prices, dtype="<f8")
    return hashlib.sha256(names + days.tobytes() + values.tobytes()).hexdigest()
