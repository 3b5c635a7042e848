"""Each public statistic, and the audit and report that are made of them."""

from functools import cached_property

import numpy as np
import pandas as pd

from benchmarks.breadth import inputs
from seedproof import stats
from seedproof.auditing import AuditSettings, Evidence, build_audit
from seedproof.reports.document import build_document
from seedproof.reports.rendering import render_document

SIZES = {
    "10 seeds, 1,260 days": (10, 1_260),
    "1,000 seeds": (1_000, 1_260),
    "12,600 days": (10, 12_600),
}
YEAR = {"periods_per_year": 252}
AGENTS, TASKS, CHECKPOINTS, ASSETS = 3, 5, 20, 20


class Case:
    """Three agents' returns on two splits, with scores on five tasks and learning curves."""

    def __init__(self, seeds, days):
        rng, names = np.random.default_rng(0), [f"agent{n}" for n in range(AGENTS)]
        test, self.market = inputs.make_returns(seeds, days, AGENTS)
        validation, self.earlier_market = inputs.make_returns(seeds, days, AGENTS, seed=1)
        self.test = dict(zip(names, test, strict=True))
        self.validation = dict(zip(names, validation, strict=True))
        self.returns, self.dates = test[0], pd.bdate_range("2000-01-03", periods=2 * days)
        self.test_dates = self.dates[days:]
        self.scores = {name: rng.normal(size=(seeds, TASKS)) for name in names}
        self.table, self.sharpes = self.scores[names[0]], stats.sharpe(test, **YEAR)
        episodes = np.arange(1, CHECKPOINTS + 1)
        rewards = np.tanh(episodes / 5) + rng.normal(0, 0.1, (seeds, CHECKPOINTS))
        self.curves = stats.Rewards(episodes, rewards)
        self.weights = np.full((seeds, days, ASSETS), 1 / ASSETS, np.float32)

    @cached_property
    def family(self):
        return [stats.compare(runs, self.market, **YEAR) for runs in self.test.values()]

    @cached_property
    def evidence(self):
        seeds, days = self.returns.shape
        runs = {name: np.hstack([self.validation[name], self.test[name]]) for name in self.test}
        runs["equal_weight"] = np.r_[self.earlier_market, self.market][None]
        tables = [
            pd.DataFrame(
                {
                    "date": np.tile(self.dates, len(own)),
                    "agent": name,
                    "seed": np.arange(seeds).repeat(2 * days) if name in self.test else None,
                    "split": np.tile(np.repeat(["validation", "test"], days), len(own)),
                    "return": own.ravel(),
                }
            ).astype({"seed": "Int64"})
            for name, own in runs.items()
        ]
        return Evidence(pd.concat(tables), 252)

    @cached_property
    def audit(self):
        return build_audit(self.evidence, AuditSettings())

    @cached_property
    def document(self):
        return build_document(self.audit)


# Each maps a case to the positional and keyword arguments of that statistic.
ARGUMENTS = {
    **dict.fromkeys(["sharpe", "sortino", "volatility", "cagr"], lambda c: ([c.returns], YEAR)),
    **dict.fromkeys(
        ["growth", "total_return", "drawdown", "max_drawdown"], lambda c: ([c.returns], {})
    ),
    "compare": lambda c: ([c.returns, c.market], YEAR),
    "adjust": lambda c: ([c.family], {}),
    "holm": lambda c: ([np.linspace(0.001, 1, len(c.returns))], {}),
    "non_inferiority": lambda c: (c.sharpes[:2], {"margin": 0.2}),
    "interval_estimates": lambda c: ([{"agent": c.table}], {}),
    "sample_efficiency": lambda c: ([{"agent": c.curves.rewards}], {}),
    "probability_of_improvement": lambda c: ([c.table, c.scores["agent1"]], {}),
    "performance_profiles": lambda c: ([{"agent": c.sharpes[0]}, c.sharpes[0], 10_000], {}),
    "to_rliable": lambda c: ([c.scores], {}),
    "trimmed_t": lambda c: ([c.table], {}),
    "diebold_mariano": lambda c: ([c.returns[0] - c.market], {}),
    "diebold_mariano_by_seed": lambda c: ([c.returns, c.market], {}),
    "rank_inversion": lambda c: ([c.validation, c.test], YEAR),
    "rank_inversion_null": lambda c: ([c.validation, c.test], {}),
    "backtest_overfitting": lambda c: ([c.test], {}),
    "best_of_k": lambda c: ([c.sharpes[0]], {}),
    "variance_components": lambda c: ([dict(zip(c.test, c.sharpes, strict=True))], {}),
    "superior_predictive_ability": lambda c: ([c.test, c.market], {}),
    "model_confidence_set": lambda c: ([c.test], {}),
    "deflated_sharpe": lambda c: ([c.returns[0]], YEAR | {"trials": len(c.returns)}),
    "annualising_factor": lambda c: ([np.full(251, 0.001)], {}),
    "expected_best_sharpe": lambda c: ([len(c.returns), 0.1], {}),
    "minimum_track_record": lambda c: ([0.05], {}),
    "probabilistic_sharpe": lambda c: ([0.05, len(c.market)], {}),
    "sharpe_standard_error": lambda c: ([0.05, len(c.market)], {}),
    "alpha_beta": lambda c: ([c.returns, {"market": c.market}], YEAR),
    "break_even_cost": lambda c: ([c.returns, abs(c.returns), c.market, 0 * c.market], {}),
    "distance_from_equal_weight": lambda c: ([c.weights, c.weights[0] > 0], {}),
    "results_by_year": lambda c: ([c.returns, c.market, c.test_dates], YEAR),
    "results_by_regime": lambda c: (
        [c.returns, c.market, c.test_dates, {"all": ("2000-01-01", "2200-01-01")}],
        YEAR,
    ),
    "episodes_to_target": lambda c: ([c.curves], {}),
    "speedup": lambda c: ([c.curves, c.curves], {}),
}


def _make_statistic_case(name):
    return lambda case: (getattr(stats, name), *ARGUMENTS[name](case))


ROWS = {f"stats.{name}": _make_statistic_case(name) for name in ARGUMENTS} | {
    "the audit": lambda c: (build_audit, [c.evidence, AuditSettings()], {}),
    "figures": lambda c: (build_document, [c.audit], {}),
    "pages": lambda c: (render_document, [c.document], {"audit": c.audit}),
}
"""Each maps a case to a function, its positional arguments and its keyword arguments."""
