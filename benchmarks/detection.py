"""Measure the Changepoint-LSTM's detection delay and the accuracy of cost forecasts.

Prints Markdown tables. The reference is a hidden Markov model at the same false-alarm rate. Breaks
are injected into synthetic returns, and March 2020 is taken from the demonstration data and from
the market of each parameter file given. Markets with volumes also test cost forecasts.
"""

import argparse
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from seedproof.agents.ppo_her.changepoint import ChangepointSettings, compute_market_returns
from seedproof.agents.ppo_her.changepoint_evaluation import (
    POST_BREAK_BARS,
    double_returns,
    evaluate_synthetic_breaks,
    fit_detectors,
    make_stationary_sampler,
)
from seedproof.agents.ppo_her.liquidity import LiquiditySettings
from seedproof.harness.impact import IMPACT_WINDOW_BARS, estimate_squared_spreads
from seedproof.harness.prices.loading import load_market
from seedproof.harness.task import Task
from seedproof.pipeline.config.run_settings import load_settings
from seedproof.pipeline.execution.devices import enable_determinism
from seedproof.pipeline.runner import make_task
from seedproof.reports.formatting import (
    format_estimate,
    format_number,
    format_percent,
    format_whole_percent,
)
from seedproof.stats.correlation import estimate_pooled_correlation
from seedproof.stats.detection import calibrate_threshold, compute_alarms, estimate_delay_reduction

RATE = ChangepointSettings().false_alarms
TRAINING_BARS = 3500
CRASH = "2020-02-20"
"""The first trading day after the S&P 500's peak."""
NOISES = {
    "Normal": lambda rng, bars: rng.standard_normal(bars),
    "Student t(5)": lambda rng, bars: rng.standard_t(5, bars) * np.sqrt(3 / 5),
}
CHANGES = {
    "Volatility doubles": double_returns,
    "Volatility rises by half": lambda returns: 1.5 * returns,
    "The mean falls by one SD": lambda returns: returns - 1,
}
DELAYS = ["Delay, LSTM", "Delay, HMM", "Less delay", "False alarms, LSTM", "False alarms, HMM"]


def evaluate_synthetic_histories(histories: int) -> Iterator[list[str]]:
    """Each history trains both detectors afresh. Designs were compared on seeds from 1000 up."""
    for noise, draw in NOISES.items():
        trials = {name: [] for name in CHANGES}
        for seed in range(histories):
            rng = np.random.default_rng(seed)
            regime_lengths = rng.geometric(np.tile([1 / 150, 1 / 50], 100))
            volatility = np.tile([1, 2], 100).repeat(regime_lengths)[:TRAINING_BARS]
            detectors = fit_detectors(volatility * draw(rng, TRAINING_BARS))
            for name, change in CHANGES.items():
                trials[name].append(
                    evaluate_synthetic_breaks(detectors, partial(draw, rng), RATE, change)
                )
        for name, tables in trials.items():
            delays, rates = (
                pd.DataFrame([item[key].mean() for item in tables])
                for key in ("break_delays", "false_alarms")
            )
            yield [noise, name, *_format_delays(delays, rates)]


def evaluate_market_breaks(task: Task) -> list[str]:
    """Run the synthetic-break evaluation that the main job runs on this market."""
    history = compute_market_returns(task.market)[task.splits.train]
    tables = evaluate_synthetic_breaks(
        fit_detectors(history), make_stationary_sampler(history), RATE
    )
    return _format_delays(tables["break_delays"], tables["false_alarms"])


def _format_delays(delays: pd.DataFrame, rates: pd.DataFrame) -> list[str]:
    return [
        *(format_number(delays[key].mean(), 1) for key in ("lstm", "hmm")),
        format_estimate(
            estimate_delay_reduction(delays["lstm"], delays["hmm"]), format_whole_percent
        ),
        *(format_percent(rates[key].mean(), 2) for key in ("lstm", "hmm")),
    ]


def evaluate_crash_detection(task: Task) -> Iterator[list[str]]:
    """The first bar above each threshold from `CRASH` on, at equal rates of alarms in training."""
    returns, train, dates = (
        compute_market_returns(task.market),
        task.splits.train,
        task.market.dates,
    )
    start = int(dates.tz_localize(None).searchsorted(CRASH))
    if not train.stop <= start < len(dates):
        return

    def format_first_alarm(flags: np.ndarray) -> str:
        results = np.flatnonzero(flags[start : start + POST_BREAK_BARS])
        return (
            f"{dates[start + results[0]]:%d %b} (bar {results[0] + 1})" if len(results) else "none"
        )

    scores = [score(returns) for score in fit_detectors(returns[train]).values()]
    for rate in (RATE, RATE / 5):
        row = [format_percent(rate)]
        for score in scores:
            threshold = calibrate_threshold(score[train], rate)
            above, raised = (
                format_first_alarm(score > threshold),
                format_first_alarm(compute_alarms(score, threshold)),
            )
            row.append(above if raised == above else f"{above}; resting until {raised}")
        yield row


def evaluate_cost_forecasts(task: Task) -> list[str]:
    """Compare the LSTM's cost forecasts with a rolling mean, on the test split."""
    forecast, rows = LiquiditySettings().forecast_liquidity(task), task.splits.test
    average = (
        pd.DataFrame(forecast.realised)
        .rolling(IMPACT_WINDOW_BARS, min_periods=1)
        .mean()
        .shift()
        .to_numpy()
    )
    known = task.market.member[rows] & ~np.isnan(forecast.realised[rows] + average[rows])
    predicted, rolling_mean, realised = (
        x[rows][known] for x in (forecast.predicted, average, forecast.realised)
    )
    spreads = pd.Series(np.sqrt(estimate_squared_spreads(task.market)[rows][known].clip(0)))
    return [
        *(
            format_estimate(
                estimate_pooled_correlation(prediction, realised, known.nonzero()[0]), format_number
            )
            for prediction in (predicted, rolling_mean)
        ),
        *(format_number(1e4 * values.mean(), 0) for values in (predicted, realised, spreads / 2)),
    ]


def print_table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    if rows := list(rows):
        for row in (header, ["---"] * len(header), *rows):
            print("| " + " | ".join(row) + " |")
        print(flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("params", nargs="*", type=Path, help="parameter files of other markets")
    parser.add_argument("--root", type=Path, help="their data.root")
    parser.add_argument("--histories", type=int, default=20, help="generated, of each noise")
    arguments = parser.parse_args()
    if arguments.histories < 2:
        parser.error("--histories must be at least 2")
    changes = {"data.root": str(arguments.root.resolve())} if arguments.root else {}
    files = {path.stem: load_settings(path, changes) for path in arguments.params}
    settings = {"demonstration": load_settings(None)} | files
    tasks = {name: make_task(item, load_market(item.data)) for name, item in settings.items()}
    with enable_determinism():
        print_table(["Noise", "Break", *DELAYS], evaluate_synthetic_histories(arguments.histories))
        print_table(
            ["Market", *DELAYS],
            ([name, *evaluate_market_breaks(task)] for name, task in tasks.items()),
        )
        print_table(
            ["Market", "Alarms a bar in training", "LSTM", "HMM"],
            (
                [name, *row]
                for name, task in tasks.items()
                for row in evaluate_crash_detection(task)
            ),
        )
        print_table(
            [
                "Market",
                "LSTM",
                f"{IMPACT_WINDOW_BARS}-bar average",
                "Predicted",
                "Realised",
                "Half spread",
            ],
            (
                [k, *evaluate_cost_forecasts(task)]
                for k, task in tasks.items()
                if task.market.volume is not None
            ),
        )


if __name__ == "__main__":
    main()
