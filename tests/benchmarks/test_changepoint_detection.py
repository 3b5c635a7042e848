import numpy as np
import pandas as pd

from benchmarks.detection import evaluate_crash_detection
from seedproof.harness.market import Market


def test_crash_is_detected_at_first_extreme_bar_only_out_of_sample(task_of):

    def make_task(end_date):
        dates = pd.bdate_range(end=end_date, periods=1500)
        volatility = 0.01 * (1 + (np.arange(1500) % 200 < 50))
        log_returns = volatility * np.random.default_rng(0).standard_normal(1500)
        log_returns[(dates >= "2019-12") & (dates < "2020-02-24")] *= 0.5
        log_returns[(dates >= "2020-02-24") & (dates < "2020-03-10")] = -0.1
        prices = pd.DataFrame({"A": np.exp(log_returns.cumsum())}, dates)
        return task_of(Market.from_prices(prices, periods_per_year=252))

    rate, lstm, markov = next(evaluate_crash_detection(make_task("2020-06-30")))
    assert (rate, markov) == ("1.0%", "24 Feb (bar 3)")
    assert lstm in ("24 Feb (bar 3)", "25 Feb (bar 4)")
    assert not list(evaluate_crash_detection(make_task("2023-06-30")))
