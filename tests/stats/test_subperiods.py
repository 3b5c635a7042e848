from datetime import date

import numpy as np
import pandas as pd
import pytest

from seedproof import stats

DATES = pd.to_datetime(
    ["2020-12-30 10:00", "2020-12-31 16:00", "2021-01-04 10:00", "2021-06-30 16:00"]
)
RUNS = np.array([[0.5, -0.4, 0.1, 0.2], [0.1, 0.2, -1.0, 0.0]])
CASH = np.zeros(4)


def test_returns_compound_within_each_year():
    years = stats.results_by_year(RUNS, CASH, DATES, periods_per_year=4)
    assert list(years) == ["2020", "2021"]
    first = years["2020"]
    assert (first.start, first.end, first.periods) == ("2020-12-30", "2020-12-31", 2)
    assert first.agent.total_return == pytest.approx((-0.1 + 0.32) / 2)
    assert first.agent.max_drawdown == pytest.approx(-0.2)
    assert first.agent.sharpe == pytest.approx(stats.sharpe(RUNS[:, :2], periods_per_year=4).mean())
    assert (first.seeds_ahead, first.baseline.sharpe) == (1, None)
    assert years["2021"].agent.total_return == pytest.approx((0.32 - 1) / 2)


def test_regimes_include_last_day_and_may_be_short_or_empty():
    regimes = {"day": (date(2020, 12, 31), "2020-12-31"), "earlier": ("2008-01-01", "2008-12-31")}
    result = stats.results_by_regime(RUNS, CASH, DATES, regimes, periods_per_year=4)
    assert list(result) == ["day"]
    assert result["day"].agent.total_return == pytest.approx(-0.1)
    assert result["day"].agent.sharpe is None


@pytest.mark.parametrize(
    ("dates", "bounds", "message"),
    [
        (DATES[::-1], ("2020-01-01", "2021-01-01"), "ascending"),
        (DATES[1:], ("2020-01-01", "2021-01-01"), "3 dates for 4 periods"),
        (DATES, ("2021-01-01", "2020-01-01"), "before it starts"),
    ],
)
def test_subperiods_reject_invalid_input(dates, bounds, message):
    with pytest.raises(ValueError, match=message):
        stats.results_by_regime(RUNS, CASH, dates, {"r": bounds}, periods_per_year=4)
