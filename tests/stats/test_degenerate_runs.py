"""On any mix of degenerate runs, each statistic returns finite values or raises ValueError."""

import json

import numpy as np
import pytest

from seedproof import stats

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

YEARLY = {"periods_per_year": 12}
STATISTICS = {
    "aggregates": lambda a, b: stats.interval_estimates({"a": a[:, :2]}, 50),
    "aggregates together": lambda a, b: stats.interval_estimates({"a": a}, 50, together=True),
    "improvement": lambda a, b: stats.probability_of_improvement(a, b, 50),
    "profile": lambda a, b: stats.performance_profiles({"a": a}, [-1, 0, 0.01], 50),
    "diebold": stats.diebold_mariano_by_seed,
    "inversion": lambda a, b: stats.rank_inversion(*[{"a": a, "b": b}] * 2, reps=50, **YEARLY),
    "null": lambda a, b: stats.rank_inversion_null(*[{"a": a, "b": b}] * 2, reps=50),
    "overfitting": lambda a, b: stats.backtest_overfitting({"a": a, "b": b}, blocks=4, reps=20),
    "spa": lambda a, b: stats.superior_predictive_ability({"a": a, "one": a[0]}, b, reps=20),
    "set": lambda a, b: stats.model_confidence_set({"a": a, "one": a[0], "b": b}, reps=20),
    "deflated": lambda a, b: stats.deflated_sharpe(a[0] - b[0], trials=5, **YEARLY),
    "best of k": lambda a, b: stats.best_of_k(a[:, 0]),
    "variance": lambda a, b: stats.variance_components({"a": a[:, 0], "b": b[:, 0]}),
    "alpha": lambda a, b: stats.alpha_beta(a, {"b": b}, **YEARLY),
    "break even": lambda a, b: stats.break_even_cost(a, abs(a), b, abs(b)),
    "years": lambda a, b: stats.results_by_year(
        a, b, np.datetime64("2020-12") + np.arange(a.shape[1], dtype="m8[M]"), **YEARLY
    ),
}


def generate_degenerate_sides(rng):
    periods = rng.choice([1, 2, 3, 8, 20, 36, 36, 36])
    market, t = rng.normal(0, 0.03, periods), np.arange(periods)
    kinds = np.array(
        [
            0 * t,
            0.1 + 0 * t,
            market,
            market + 0.01,
            (1 + market) - 1,
            0.01 * (-1) ** t,
            -1.0 * (t == 0),
            np.where(t < periods // 2, market, -1.0 * (t == periods // 2)),
            rng.normal(0, 0.03, periods),
        ]
    )
    return [
        kinds[rng.choice(rng.choice(len(kinds), rng.integers(1, 4)), rng.choice([1, 2, 3, 11]))]
        for _ in range(2)
    ]


def check_finite_result(result):
    for name, interval in vars(result).items():
        if name.endswith("interval") and interval:
            assert interval[1] - interval[0] > 1e-13
    return vars(result)


@pytest.mark.parametrize("name", STATISTICS)
def test_statistics_are_finite_or_raise(name):
    rng, answered = np.random.default_rng(0), 0
    for _ in range(120):
        try:
            result = STATISTICS[name](*generate_degenerate_sides(rng))
        except ValueError as refusal:
            reasons = ("at least", "one run on", "do not vary", "is constant", "two seeds")
            assert any(reason in str(refusal) for reason in reasons), refusal
        else:
            json.dumps(result, default=check_finite_result, allow_nan=False)
            answered += 1
    assert answered >= 30
