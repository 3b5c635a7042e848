"""Every public function of `stats` reads pandas objects by their labels."""

import inspect

import numpy as np
import pandas as pd
import pytest
from pydantic_core import to_jsonable_python

from seedproof import stats

RANDOM = np.random.default_rng(3)
DATES = pd.bdate_range("2021-11-01", periods=60)
A, B, C = RANDOM.normal(0.001, 0.01, (3, 4, 60))
BILLS = np.linspace(0, 0.0003, 60)
YEAR = {"periods_per_year": 252}
REGIMES = {"december": ("2021-12-01", "2021-12-31")}
REWARDS = np.log(np.arange(1, 61)) + 10 * A

# Each call passes its first time series through `x` and the others through `y`.
PAIRED = {
    "compare": lambda x, y: stats.compare(x(A), y(B[0]), **YEAR),
    "sharpe": lambda x, y: stats.sharpe(x(A), risk_free=y(BILLS), **YEAR),
    "sortino": lambda x, y: stats.sortino(x(A), risk_free=y(BILLS), **YEAR),
    "alpha_beta": lambda x, y: stats.alpha_beta(x(A), {"market": y(B[0])}, **YEAR),
    "break_even_cost": lambda x, y: stats.break_even_cost(x(A), y(abs(C)), y(B), y(BILLS)),
    "diebold_mariano_by_seed": lambda x, y: stats.diebold_mariano_by_seed(x(A), y(B[0])),
    "backtest_overfitting": lambda x, y: stats.backtest_overfitting({"a": x(A), "b": y(B)}, reps=9),
    "model_confidence_set": lambda x, y: stats.model_confidence_set({"a": x(A), "b": y(B)}, reps=9),
    "superior_predictive_ability": lambda x, y: stats.superior_predictive_ability(
        {"a": x(A)}, y(B[0]), reps=9
    ),
    "rank_inversion": lambda x, y: stats.rank_inversion(
        {"a": x(A), "b": y(B)}, {"a": x(C), "b": x(A)}, reps=9, **YEAR
    ),
    "rank_inversion_null": lambda x, y: stats.rank_inversion_null(
        {"a": x(A), "b": x(B)}, {"a": x(C), "b": y(A)}, reps=9
    ),
    "results_by_year": lambda x, y: stats.results_by_year(
        x(A), y(B[0]), DATES, risk_free=x(BILLS), **YEAR
    ),
    "results_by_regime": lambda x, y: stats.results_by_regime(y(A), y(B), DATES, REGIMES, **YEAR),
    "sample_efficiency": lambda x, y: stats.sample_efficiency({"a": {"s": x(A), "t": y(B)}}, 9),
}
SINGLE = {
    "cagr": lambda x, _: stats.cagr(x(A), **YEAR),
    "volatility": lambda x, _: stats.volatility(x(A), **YEAR),
    "growth": lambda x, _: stats.growth(x(A)),
    "drawdown": lambda x, _: stats.drawdown(x(A)),
    "max_drawdown": lambda x, _: stats.max_drawdown(x(A)),
    "total_return": lambda x, _: stats.total_return(x(A)),
    "deflated_sharpe": lambda x, _: stats.deflated_sharpe(x(A[0]), **YEAR),
    "diebold_mariano": lambda x, _: stats.diebold_mariano(x(A[0])),
    "episodes_to_target": lambda x, _: stats.episodes_to_target(build_rewards(x), reps=9),
    "speedup": lambda x, _: stats.speedup(build_rewards(x), build_rewards(np.array), reps=9),
}
TASKS = ["bonds", "coins", "stocks"]
X, Y = RANDOM.normal([0, 5, 10], 1, (2, 5, 3))
SCORED = {
    "interval_estimates": lambda x, _: stats.interval_estimates({"a": x(X)}, 50),
    "performance_profiles": lambda x, _: stats.performance_profiles({"a": x(X)}, [0, 5], 50),
    "probability_of_improvement": lambda x, y: stats.probability_of_improvement(x(X), y(Y), 50),
    "to_rliable": lambda x, y: stats.to_rliable({"a": x(X), "b": y(Y)}),
    "trimmed_t": lambda x, _: stats.trimmed_t(x(X)),
}
TESTED_SEPARATELY = {"distance_from_equal_weight", "non_inferiority", "variance_components"}
WITHOUT_AXES_TO_PAIR = {
    *("adjust", "annualising_factor", "best_of_k", "expected_best_sharpe", "holm"),
    *("minimum_track_record", "probabilistic_sharpe", "sharpe_standard_error"),
}


def build_rewards(convert):
    return stats.Rewards(np.arange(1, 61), convert(REWARDS))


def label_dates(values, dates=DATES):
    return pd.Series(values, dates) if values.ndim == 1 else pd.DataFrame(values.T, dates)


def label_tasks(values):
    return pd.DataFrame(values, columns=TASKS)


def assert_same(actual, expected):
    def flatten(result):
        content = to_jsonable_python(result, fallback=lambda array: array.tolist())
        return pd.json_normalize({"result": content}).to_json(double_precision=9)

    assert flatten(actual) == flatten(expected)


LAYOUTS = {
    "dates on the index": label_dates,
    "dates on the columns": lambda values: label_dates(values).T,
    "nullable floats": lambda values: label_dates(values).astype("Float64"),
    "dates as text": lambda values: label_dates(values, DATES.astype(str)),
    "date objects": lambda values: label_dates(values, DATES.date),
    "yyyymmdd": lambda values: label_dates(values, DATES.strftime("%Y%m%d").astype(int)),
    "named seeds": lambda values: (
        pd.DataFrame(values.T).add_prefix("seed_") if values.ndim == 2 else pd.Series(values)
    ),
    "a date column": lambda values: (
        label_dates(values).reset_index() if values.ndim == 2 else label_dates(values)
    ),
}


def test_every_public_function_is_covered():
    functions = {name for name in stats.__all__ if inspect.isfunction(getattr(stats, name))}
    assert functions == {*PAIRED, *SINGLE, *SCORED, *TESTED_SEPARATELY, *WITHOUT_AXES_TO_PAIR}


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("name", PAIRED | SINGLE)
def test_labelled_input_matches_array_input(name, layout):
    call = (PAIRED | SINGLE)[name]
    assert_same(call(LAYOUTS[layout], LAYOUTS[layout]), call(np.array, np.array))


@pytest.mark.parametrize("name", PAIRED)
def test_different_dates_are_rejected(name):
    with pytest.raises(ValueError, match="different dates"):
        PAIRED[name](label_dates, lambda values: label_dates(values, DATES.shift(1)))


@pytest.mark.parametrize("name", PAIRED)
def test_descending_dates_are_aligned(name):
    actual = PAIRED[name](label_dates, lambda values: label_dates(values)[::-1])
    assert_same(actual, PAIRED[name](np.array, np.array))


def test_descending_dates_with_array_are_rejected():
    with pytest.raises(ValueError, match="a is not in date order, and b has no dates"):
        stats.compare(label_dates(A)[::-1], B[0, ::-1], **YEAR)


def test_subperiods_use_local_days():
    closes = (DATES + pd.Timedelta(hours=21)).tz_localize("America/New_York")
    actual = stats.results_by_year(label_dates(A, closes), B, DATES, **YEAR)
    assert actual == stats.results_by_year(A, B, DATES, **YEAR)


def test_risk_free_series_may_be_longer_but_not_finer():
    returns, bills = label_dates(A)[10:50], label_dates(BILLS)
    expected = stats.sharpe(A[:, 10:50], risk_free=BILLS[10:50], **YEAR)
    assert_same(stats.sharpe(returns, risk_free=bills, **YEAR), expected)
    with pytest.raises(ValueError, match="different dates"):
        stats.sharpe(returns[::5], risk_free=bills, **YEAR)


@pytest.mark.parametrize("name", SCORED)
def test_task_labels_determine_axis_and_pairing(name):
    expected = SCORED[name](np.array, np.array)
    assert_same(SCORED[name](label_tasks, lambda v: label_tasks(v)[TASKS[::-1]]), expected)
    assert_same(SCORED[name](lambda v: label_tasks(v).T, label_tasks), expected)


@pytest.mark.parametrize("name", ["probability_of_improvement", "to_rliable"])
def test_different_tasks_are_rejected(name):
    with pytest.raises(ValueError, match="tasks"):
        SCORED[name](label_tasks, lambda values: label_tasks(values).add_suffix("_2"))


def test_frame_columns_are_candidates():
    candidates = dict(zip("abcd", A, strict=True))
    frame = pd.DataFrame(candidates, DATES)
    for table in (frame, frame.T):
        actual = stats.backtest_overfitting(table, reps=9)
        assert_same(actual, stats.backtest_overfitting(candidates, reps=9))
    expected = stats.variance_components(dict(zip(TASKS, X.T, strict=True)))
    assert_same(stats.variance_components(label_tasks(X).T), expected)


def test_seeds_are_paired_by_label():
    scores = pd.Series([0.1, 0.5, 0.9], [3, 4, 5])
    assert stats.non_inferiority(scores, scores[::-1], margin=0.1).identical
    with pytest.raises(ValueError, match="only one of new and old"):
        stats.non_inferiority(scores, scores.set_axis([4, 5, 6]), margin=0.1)


def test_weights_and_members_are_paired_by_date_and_asset():
    weights = pd.DataFrame([[0.5, 0.5, 0], [1, 0, 0]], DATES[:2], TASKS)
    member = (weights > 0).iloc[::-1, ::-1]
    assert stats.distance_from_equal_weight(weights.T, member).tolist() == [0, 0]
