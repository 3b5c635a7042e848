"""The two-way test of an agent against a baseline, and its verdict."""

from collections.abc import Iterable, Sequence
from dataclasses import KW_ONLY, dataclass, field, replace
from typing import Literal, NamedTuple, get_args

import numpy as np
from numpy.typing import ArrayLike

from seedproof.stats.arguments import check_positive, check_run_matrix, require_periods
from seedproof.stats.familywise import holm
from seedproof.stats.jackknife import JackknifeSample, Statistic
from seedproof.stats.labels import has_price_index_name, require_same_periods, select_periods
from seedproof.stats.metrics import Floats, RiskFree, compute_excess_returns
from seedproof.stats.planning import Plan, plan_sample_size
from seedproof.stats.runs import Runs
from seedproof.stats.scenarios import UnknownRate, describe_dependence, generate_scenarios
from seedproof.stats.twoway import Guard, TwoWayTest

Verdict = Literal["better", "worse", "equivalent", "inconclusive"]
"""The outcome of `compare`, for the agent relative to the baseline."""
Interval = tuple[float, float]

MIN_PERIODS = 20
MIN_SEEDS = 10  # for a verdict that is not provisional
EFFECT_TOLERANCE = 1e-9  # a smaller annualised difference or standard error is rounding error


@dataclass(frozen=True)
class Shares:
    """The decomposition of an estimate's variance into fractions that sum to 1."""

    path: float
    """From the single market path. Only more periods reduce it."""
    seed: float
    """From persistent differences between seeds. Only more seeds reduce it."""
    interaction: float
    """From each seed's own noise on this path. More periods or more seeds reduce it."""


@dataclass(frozen=True)
class ScenarioTest:
    """The comparison repeated with `unknowns` at their maximum."""

    unknowns: tuple[UnknownRate, ...]
    p_value: float  # 1 where the difference changes sign
    p_equivalence: float


@dataclass(frozen=True)
class Comparison:
    """The result of `compare`. A value that cannot be computed is None.

    Estimates take an unstated risk-free rate and omitted dividends as 0. The verdict must hold over
    their whole ranges.
    """

    estimate: float
    """The agent's mean score minus the baseline's."""
    verdict: Verdict | None = None
    """None if there is no verdict, for the reason in `withheld`."""
    withheld: str | None = None
    """Why there is no verdict, or why `depends_on` makes it inconclusive."""
    provisional: bool = False
    """Whether a seeded side has fewer than 10 independent runs."""
    interval: Interval | None = None
    """The confidence interval over both seeds and market paths."""
    p_value: float | None = None
    """Two-sided, for a difference of 0."""
    p_adjusted: float | None = None
    """Holm-adjusted by `adjust`; until then equal to `p_value`."""
    p_equivalence: float | None = None
    """For a difference at least as large as `margin`. It is not adjusted."""
    seed_interval: Interval | None = None
    """The interval from variation between seeds alone."""
    time_interval: Interval | None = None
    """The interval from sampling error over dates alone."""
    shares: Shares | None = None
    """The variance decomposition."""
    plan: Plan | None = None
    """The sample size needed to detect the estimated difference."""
    notes: tuple[str, ...] = ()
    """Warnings, as sentences."""
    _: KW_ONLY
    depends_on: tuple[UnknownRate, ...] = ()
    """The unstated inputs that prevent a decisive verdict."""
    scenarios: tuple[ScenarioTest, ...] = field(default=(), repr=False)
    statistic: Statistic
    alpha: float
    margin: float | None
    periods: int
    periods_per_year: float
    runs: tuple[Runs, Runs]
    """The anomalous runs of the agent and of the baseline."""
    test: TwoWayTest = field(repr=False)


def compare(
    a: ArrayLike,
    b: ArrayLike,
    *,
    periods_per_year: float,
    statistic: Statistic = "sharpe",
    risk_free: RiskFree = None,
    alpha: float = 0.05,
    margin: float | None = None,
    stochastic: tuple[bool, bool] = (False, False),
    guard: Guard = "adaptive",
    price_index: tuple[bool, bool] | None = None,
    uncredited_cash: tuple[ArrayLike | None, ArrayLike | None] = (None, None),
) -> Comparison:
    """Test an agent against a baseline, allowing for both the seeds and the market path.

    It asks whether a newly trained agent would beat the baseline on a new path. Prefer it to
    `interval_estimates`, which takes the path as given, and to `diebold_mariano_by_seed`, which
    takes the seeds as given. The variance over paths uses the cosine estimator of Lazarus, Lewis,
    Stock and Watson (2018). For several comparisons, pass the results to `adjust`.

    Parameters
    ----------
    a : array-like of shape (n_seeds, n_periods) or (n_periods,)
        The agent's simple returns.
    b : array-like of shape (n_seeds, n_periods) or (n_periods,)
        The baseline's simple returns on the same dates. Seed counts may differ.
    periods_per_year : float
        Annualisation factor, such as 252.
    statistic : {"sharpe", "mean"}
        The annualised score to compare.
    risk_free : float or ndarray of shape (n_periods,), optional
        Annual rate, or per-period returns. If None, estimates use 0 and the verdict must hold at
        every rate from 0 to 6%.
    alpha : float
        Significance level.
    margin : float, optional
        A difference shown to lie within this margin is "equivalent". Choose it in advance.
    stochastic : tuple of two bool
        Whether each side depends on a seed. One run of such a side gives no verdict; any other
        single run counts as deterministic.
    guard : {"adaptive", "cautious", "fixed"}
        Widens the interval for rare failed seeds and for persistent regimes: those visible in the
        data ("adaptive"), also those too weak to detect ("cautious"), or none ("fixed").
    price_index : tuple of two bool
        Whether each side omits dividends, so that the verdict must hold for yields from 0 to 6%. By
        default, true for a Series with an index symbol as its name, such as "^GSPC", unless that
        ends in "TR".
    uncredited_cash : tuple of two array-like of shape (n_seeds, n_periods) or None
        Each side's weights in cash that earned no interest. If `risk_free` is None, that cash is
        credited with each tested rate.

    Returns
    -------
    Comparison
    """
    returns = check_run_matrix(a, "a"), check_run_matrix(b, "b")
    require_same_periods(
        {"a": a, "b": b, "a's cash": uncredited_cash[0], "b's cash": uncredited_cash[1]}
    )
    risk_free = select_periods(risk_free, a if hasattr(a, "axes") else b, "risk_free")
    periods = returns[0].shape[1]
    if returns[1].shape[1] != periods:
        raise ValueError(f"a has {periods} periods and b {returns[1].shape[1]}: align their dates")
    require_periods(periods, 3, "a comparison of [seeds, periods] returns")
    if guard not in get_args(Guard):
        raise ValueError(f"guard must be one of {get_args(Guard)}, not {guard!r}")
    if statistic not in get_args(Statistic):
        raise ValueError(f"statistic must be 'sharpe' or 'mean', not {statistic!r}")
    if not 0 < alpha < 0.5:
        raise ValueError(f"alpha must lie between 0 and 0.5, not {alpha}")
    if margin is not None:
        check_positive(margin, "margin")

    cash = [
        None if weights is None else check_run_matrix(weights, "uncredited_cash", periods)
        for weights in uncredited_cash
    ]
    runs = Runs.from_returns(returns[0], risk_free), Runs.from_returns(returns[1], risk_free)

    def build_test(sides: Sequence[Floats], rate: RiskFree) -> TwoWayTest:
        agent, baseline = (
            JackknifeSample.from_excess_returns(
                compute_excess_returns(values, periods_per_year=periods_per_year, risk_free=rate),
                statistic,
                periods_per_year,
                side.independent,
            )
            for values, side in zip(sides, runs, strict=True)
        )
        return TwoWayTest.from_samples(agent, baseline, guard)

    test = build_test(returns, risk_free)
    by_sharpe = statistic == "sharpe"
    result = Comparison(
        estimate=float(test.estimate),
        provisional=any(side.count > 1 and side.independent < MIN_SEEDS for side in runs),
        notes=(
            *runs[0].format_notes("agent", by_sharpe),
            *runs[1].format_notes("baseline", by_sharpe),
        ),
        statistic=statistic,
        alpha=alpha,
        margin=margin,
        periods=periods,
        periods_per_year=periods_per_year,
        runs=runs,
        test=test,
    )
    if periods < MIN_PERIODS:
        reason = f"A verdict needs {MIN_PERIODS} periods; there are {periods}."
        return replace(result, withheld=reason)
    result = replace(
        result,
        seed_interval=_make_interval(test.estimate, test.compute_seed_half_width(alpha)),
        time_interval=_make_interval(test.estimate, test.compute_time_half_width(alpha)),
    )
    for seeded, side in zip(stochastic, runs, strict=True):
        if seeded and side.count == 1:
            reason = "One run of a stochastic agent gives no variance over seeds: run more seeds."
            return replace(result, withheld=reason)
        if seeded and side.independent == 1 and result.time_interval:
            reason = "All runs are copies of one run: check that the agent uses its seed."
            return replace(result, withheld=reason)
    price_index = price_index or (has_price_index_name(a), has_price_index_name(b))
    scenarios = generate_scenarios(
        returns, price_index, cash, periods_per_year=periods_per_year, risk_free=risk_free
    )
    return _run_two_way_test(
        result, ((s.unknowns, build_test(s.returns, s.risk_free)) for s in scenarios)
    )


def adjust(family: Sequence[Comparison]) -> list[Comparison]:
    """Apply the Holm (1979) correction to a family of comparisons.

    Prefer it to `holm` for results of `compare`, because it also updates their verdicts.

    Parameters
    ----------
    family : sequence of Comparison
        One without a p-value does not count towards the family.

    Returns
    -------
    list of Comparison
        In the same order, with new `p_adjusted`, `verdict` and `plan`. Intervals are unchanged.
    """
    tested = {
        i: comparison for i, comparison in enumerate(family) if comparison.p_value is not None
    }
    p_values = np.reshape(
        [_get_p_values(comparison) for comparison in tested.values()], (-1, len(_PValues._fields))
    )
    corrected = np.column_stack([holm(column) for column in p_values.T]).tolist()
    scenarios = [scenario for comparison in tested.values() for scenario in comparison.scenarios]
    adjusted = list(family)
    for (i, comparison), row in zip(tested.items(), corrected, strict=True):
        if comparison.interval is not None:
            # Another comparison's unknowns can raise this one's rank, and so its correction.
            adjusted[i] = _assign_verdict(
                comparison, _PValues(*row), len(tested), comparison.scenarios or scenarios
            )
    return adjusted


class _PValues(NamedTuple):
    """The p-values with the unknowns at zero, and their maxima over the unknowns' ranges."""

    difference: float
    equivalence: float
    max_difference: float
    max_equivalence: float


def _get_p_values(comparison: Comparison) -> _PValues:
    differences = [
        comparison.p_value or 1.0,
        *(scenario.p_value for scenario in comparison.scenarios),
    ]
    equivalences = [
        comparison.p_equivalence or 1.0,
        *(scenario.p_equivalence for scenario in comparison.scenarios),
    ]
    return _PValues(differences[0], equivalences[0], max(differences), max(equivalences))


def _run_two_way_test(
    result: Comparison, scenarios: Iterable[tuple[tuple[UnknownRate, ...], TwoWayTest]]
) -> Comparison:
    test, difference = result.test, abs(result.estimate)
    interval = _make_interval(test.estimate, test.compute_half_width(result.alpha))
    if interval is None and difference > EFFECT_TOLERANCE:
        return replace(result, withheld="The difference never varies, so it has no standard error.")
    if interval is None:
        notes = (*result.notes, "Both sides score the same in every period, so there is no test.")
        return replace(
            result, estimate=0.0, verdict="inconclusive", p_value=1.0, p_adjusted=1.0, notes=notes
        )
    p = test.compute_p_value(difference)
    if p < result.alpha <= replace(test, guard="cautious").compute_p_value(difference):
        note = "A weak but persistent market regime could explain a difference this small."
        result = replace(result, notes=(*result.notes, note))
    # Two one-sided tests: the nearer bound of the margin decides.
    p_equivalence = (
        None
        if result.margin is None
        else _compute_one_sided_p_value(test, result.margin - difference)
    )
    result = replace(
        result,
        interval=interval,
        p_value=p,
        p_equivalence=p_equivalence,
        shares=_compute_variance_shares(test),
    )
    # Scenarios only raise p-values, so an inconclusive test needs none.
    if min(p, p_equivalence or 1.0) < result.alpha:
        result = replace(result, scenarios=tuple(_test_scenario(result, *s) for s in scenarios))
    return _assign_verdict(result, _get_p_values(result), 1, result.scenarios)


def _test_scenario(
    comparison: Comparison, unknowns: tuple[UnknownRate, ...], test: TwoWayTest
) -> ScenarioTest:
    difference = float(test.estimate) * (1 if comparison.estimate > 0 else -1)
    return ScenarioTest(
        unknowns,
        p_value=test.compute_p_value(difference) if difference > EFFECT_TOLERANCE else 1.0,
        p_equivalence=1.0
        if comparison.margin is None
        else _compute_one_sided_p_value(test, comparison.margin - abs(difference)),
    )


def _choose_verdict(comparison: Comparison, p: float, p_equivalence: float) -> Verdict:
    if p_equivalence < comparison.alpha:
        return "equivalent"
    if p < comparison.alpha:
        return "better" if comparison.estimate > 0 else "worse"
    return "inconclusive"


def _find_causes(
    comparison: Comparison, finding: Verdict, scenarios: Sequence[ScenarioTest]
) -> tuple[UnknownRate, ...]:
    """Return the unknowns that overturn `finding` on their own, or else all of them."""
    sufficient = [
        scenario
        for scenario in scenarios
        if len(scenario.unknowns) == 1
        and _choose_verdict(comparison, scenario.p_value, scenario.p_equivalence) != finding
    ]
    causes = {name for scenario in sufficient or scenarios for name in scenario.unknowns}
    return tuple(name for name in get_args(UnknownRate) if name in causes)


def _assign_verdict(
    comparison: Comparison, p: _PValues, family_size: int, scenarios: Sequence[ScenarioTest]
) -> Comparison:
    finding = _choose_verdict(comparison, p.difference, p.equivalence)
    verdict: Verdict | None = _choose_verdict(comparison, p.max_difference, p.max_equivalence)
    if finding in ("better", "worse") and any(
        s.p_equivalence < comparison.alpha for s in comparison.scenarios
    ):
        verdict = "inconclusive"  # "equivalent" takes precedence in that part of the range.
    withheld = None
    causes: tuple[UnknownRate, ...] = ()
    if finding in ("better", "worse") and comparison.runs[comparison.estimate < 0].ruined:
        verdict = None
        withheld = "The higher-scoring side lost everything in a run, which its score hides."
    elif verdict != finding:
        verdict, causes = "inconclusive", _find_causes(comparison, finding, scenarios)
        withheld = describe_dependence(finding, causes)
    target = max(abs(comparison.estimate), comparison.margin or 0)
    plan = plan_sample_size(
        comparison.test,
        target,
        comparison.periods,
        comparison.periods_per_year,
        comparison.alpha / family_size,
    )
    return replace(
        comparison,
        verdict=verdict,
        withheld=withheld,
        depends_on=causes,
        p_adjusted=p.difference,
        plan=plan,
    )


def _compute_one_sided_p_value(test: TwoWayTest, distance: float) -> float:
    tail = test.compute_p_value(abs(distance)) / 2
    return tail if distance > 0 else 1 - tail


def _make_interval(center: Floats, half_width: Floats) -> Interval | None:
    if half_width < EFFECT_TOLERANCE:
        return None
    return float(center - half_width), float(center + half_width)


def _compute_variance_shares(test: TwoWayTest) -> Shares:
    interaction = float(min(test.interaction_variance, test.time_variance, test.seed_variance))
    path, seed = float(test.time_variance) - interaction, float(test.seed_variance) - interaction
    total = path + seed + interaction
    return Shares(path / total, seed / total, interaction / total)
