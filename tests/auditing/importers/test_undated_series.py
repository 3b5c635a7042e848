import numpy as np
import pandas as pd
import pytest

from seedproof import InputError
from tests.auditing.importers.samples import MARKET, STRATEGY, read_returns, write_table

PAIR = pd.DataFrame({"mine": STRATEGY, "spy": MARKET}).reset_index(drop=True)
MONTHS = pd.date_range("2001-01-31", periods=12, freq="ME")
YEARS = pd.date_range("2001-12-31", periods=12, freq="YE")


@pytest.mark.parametrize(
    ("columns", "expected"),
    [
        *(({name: MONTHS.strftime("%Y%m")}, MONTHS) for name in ("yyyymm", "month", "ym", "")),
        *(({name: YEARS.year}, YEARS) for name in ("Year", "date", "")),
        ({"year": MONTHS.year, "month": MONTHS.month}, MONTHS),
        ({"year": MONTHS.year, "month": MONTHS.month_name()}, MONTHS),
        ({"year": MONTHS.year, "month": MONTHS.month, "day": MONTHS.day}, MONTHS),
    ],
)
def test_months_and_years_are_dates(columns, expected):
    actual = read_returns(write_table("a.csv", columns | dict(PAIR[:12]), index=False))
    assert list(actual.index) == list(expected)
    np.testing.assert_allclose(actual, PAIR[:12])


UNDATED = {
    "returns": lambda pair: pair,
    "named returns": lambda pair: (100 * pair).add_suffix("_return"),
    "long returns": lambda pair: pair.melt(var_name="agent", value_name="return"),
    "repeated seed": lambda pair: pair.melt(var_name="agent").assign(seed=0),
    "steps": lambda pair: pair.assign(step=range(len(pair))),
    "periods": lambda pair: (100 * pair).assign(month=range(len(pair))),
    "levels": lambda pair: 1e4 * (1 + abs(pair).shift(fill_value=0)).cumprod(),
    "equity": lambda pair: pd.DataFrame({"equity": 73 + pair["mine"], "spy": 9 + pair["spy"]}),
    "weights": lambda pair: abs(pair).div(abs(pair).sum(axis=1), axis=0),
}


@pytest.mark.parametrize("row_count", [5, 19, 60, 300])
@pytest.mark.parametrize("layout", UNDATED)
def test_undated_series_is_refused(layout, row_count):
    with pytest.raises(InputError, match="values over time, but there are no dates"):
        read_returns(UNDATED[layout](PAIR[:row_count]))


def test_undated_percent_returns_are_refused():
    with pytest.raises(InputError, match="rise and fall together"):
        read_returns(100 * PAIR[:60])


@pytest.mark.parametrize(
    "table",
    [
        {"mine": [0.4, -0.2, 0.9, 0.1], "spy": [0.3, -0.1, 0.2, 0.5]},
        {"mine": [1000, 1000, 987, 1000], "spy": [1000, 954, 1000, 970]},
        {"agent": ["mine", "spy"] * 4, "seed": np.arange(8) // 2, "return": MARKET.to_numpy()[:8]},
        {"agent": ["mine", "spy"] * 2, "return": [3100, 2800, 3500, 2950]},
    ],
)
def test_scores_are_accepted(table, audit):
    assert "scores" in audit(pd.DataFrame(table))["agents"]["mine"]
