"""One agent's search with Optuna's tree-structured Parzen estimator (TPE), in batches."""

import math
from typing import Any

import optuna

from seedproof.studies.tuning_settings import SearchDimension, SearchSpace

MAX_STARTUP_TRIALS = 10
"""The maximum number of initial random trials, which are otherwise a third of all trials."""
SIGNIFICANT_DIGITS = 4
"""Significant digits of a proposed value, so that a winner can be copied from the report."""


class TPESearch:
    """A search whose proposals depend only on its seed and the reported scores.

    No state is stored: replaying the same scores reproduces the same proposals.
    """

    def __init__(self, space: SearchSpace, trials: int, seed: int) -> None:
        startup_count = min(MAX_STARTUP_TRIALS, math.ceil(trials / 3))
        sampler = optuna.samplers.TPESampler(
            seed=seed, n_startup_trials=startup_count, constant_liar=True
        )
        verbosity = optuna.logging.get_verbosity()
        optuna.logging.set_verbosity(optuna.logging.WARNING)
        self._study = optuna.create_study(direction="maximize", sampler=sampler)
        optuna.logging.set_verbosity(verbosity)
        self._space = space
        self._pending_trials: list[optuna.Trial] = []

    def ask(self, count: int) -> list[dict[str, Any]]:
        """Propose `count` sets of values by key."""
        proposals = []
        for _ in range(count):
            self._pending_trials.append(trial := self._study.ask())
            proposals.append(
                {
                    key: _suggest_value(trial, key, dimension)
                    for key, dimension in self._space.items()
                }
            )
        return proposals

    def tell(self, scores: list[float | None]) -> None:
        """Report the pending proposals' scores, in order. None is a failure and ranks last."""
        for trial, score in zip(self._pending_trials, scores, strict=True):
            self._study.tell(trial, -math.inf if score is None else score)
        self._pending_trials = []


def _suggest_value(trial: optuna.Trial, key: str, dimension: SearchDimension) -> Any:
    low, high = dimension.low, dimension.high
    if low is None or high is None:
        # By index, since Optuna accepts only scalars as choices.
        indices = list(range(len(dimension.choices)))
        return dimension.choices[trial.suggest_categorical(key, indices)]
    if dimension.whole:
        return trial.suggest_int(key, int(low), int(high), log=dimension.log)
    value = trial.suggest_float(key, low, high, log=dimension.log)
    return min(max(float(f"{value:.{SIGNIFICANT_DIGITS}g}"), low), high)
