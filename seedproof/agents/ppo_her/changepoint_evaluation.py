"""The Changepoint-LSTM against a hidden Markov model, at equal false-alarm rates."""

from collections.abc import Callable, Mapping

import numpy as np
import pandas as pd

from seedproof.agents.ppo_her.changepoint import (
    ChangepointSettings,
    compute_market_returns,
    fit_changepoint_lstm,
)
from seedproof.harness.task import Task
from seedproof.stats.detection import (
    COOLDOWN_BARS,
    DetectorFunction,
    calibrate_threshold,
    compute_alarms,
    compute_detection_delays,
    fit_hidden_markov_model,
)

MIN_TRAIN_BARS = 500
"""A shorter training split may contain no second regime for the hidden Markov model to fit."""
BREAK_COUNT, PRE_BREAK_BARS, POST_BREAK_BARS = 200, 150, 50
"""The number of synthetic breaks, the bars before each, and the duration of each."""
EWMA_DECAY = 0.94
"""RiskMetrics' decay factor for the EWMA of squared returns."""

BreakTransform = Callable[[np.ndarray], np.ndarray]
"""Maps stationary returns to the returns after a break."""


def double_returns(returns: np.ndarray) -> np.ndarray:
    return 2 * returns


def make_stationary_sampler(history: np.ndarray) -> Callable[[int], np.ndarray]:
    """Make a sampler of historical returns, rescaled from EWMA volatility to its median.

    The samples keep the market's heavy tails and have no structural breaks.
    """
    volatility = (
        pd.Series(history**2).ewm(alpha=1 - EWMA_DECAY, min_periods=COOLDOWN_BARS).mean().shift()
        ** 0.5
    )
    volatility = volatility[volatility > 0]
    stationary = (history[volatility.index] * volatility.median() / volatility).to_numpy()
    rng = np.random.default_rng(0)
    return lambda bars: rng.choice(stationary, bars)


def fit_detectors(history: np.ndarray) -> dict[str, DetectorFunction]:
    return {"lstm": fit_changepoint_lstm(history), "hmm": fit_hidden_markov_model(history)}


def evaluate_synthetic_breaks(
    detectors: Mapping[str, DetectorFunction],
    sample_returns: Callable[[int], np.ndarray],
    rate: float,
    change: BreakTransform = double_returns,
) -> dict[str, pd.DataFrame]:
    """Measure each detector's delay at each synthetic break, and its false-alarm rate.

    `sample_returns(bars)` samples stationary returns. One sample calibrates the thresholds for
    `rate`, a second measures the rate, and a third receives the breaks. A break is excluded if any
    detector was already in a false alarm.
    """
    calibration, holdout, with_breaks = (
        sample_returns(BREAK_COUNT * (PRE_BREAK_BARS + POST_BREAK_BARS)) for _ in range(3)
    )
    phase = np.arange(len(with_breaks)) % (PRE_BREAK_BARS + POST_BREAK_BARS)
    with_breaks = np.where(phase < PRE_BREAK_BARS, with_breaks, change(with_breaks))
    breaks, delays, rates = np.flatnonzero(phase == PRE_BREAK_BARS), {}, {}
    for name, detector in detectors.items():
        threshold = calibrate_threshold(detector(calibration), rate)
        rates[name] = [compute_alarms(detector(holdout), threshold).mean()]
        delays[name] = compute_detection_delays(
            detector(with_breaks), threshold, breaks, POST_BREAK_BARS
        )
    table = pd.DataFrame(delays).assign(horizon=POST_BREAK_BARS).dropna()
    return {
        "break_delays": table.rename_axis("number").reset_index(),
        "false_alarms": pd.DataFrame(rates).assign(stated=rate),
    }


def build_detector_tables(
    settings: ChangepointSettings, task: Task, rows: range
) -> dict[str, pd.DataFrame]:
    """Tabulate the HMM's alarms on `rows`, and synthetic breaks for the validation split."""
    returns, train = compute_market_returns(task.market), task.splits.train
    if len(train) < MIN_TRAIN_BARS:
        return {}
    try:
        detectors = fit_detectors(returns[train])
    except ValueError:
        return {}
    hmm_scores = detectors["hmm"](returns)
    alarms = compute_alarms(
        hmm_scores, calibrate_threshold(hmm_scores[train], settings.false_alarms)
    )
    tables = {"markov": pd.DataFrame({"date": task.market.dates[rows], "fired": alarms[rows]})}
    if rows != task.splits.validation:
        return tables
    return tables | evaluate_synthetic_breaks(
        detectors, make_stationary_sampler(returns[train]), settings.false_alarms
    )
