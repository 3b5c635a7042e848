"""Statistics as pure functions of arrays, which return frozen results.

Arrays of returns have seeds on the first axis and periods on the last. A pandas object is read by
its labels, so its dates may be on either axis. Invalid or missing values raise ValueError.
"""

from seedproof.stats.aggregates import AGGREGATES, interval_estimates, sample_efficiency, to_rliable
from seedproof.stats.attribution import (
    BreakEven,
    Coefficient,
    Regression,
    alpha_beta,
    break_even_cost,
    distance_from_equal_weight,
)
from seedproof.stats.comparison import Comparison, Shares, Verdict, adjust, compare
from seedproof.stats.deflation import (
    DeflatedSharpe,
    annualising_factor,
    deflated_sharpe,
    expected_best_sharpe,
    minimum_track_record,
    probabilistic_sharpe,
    sharpe_standard_error,
)
from seedproof.stats.diebold import (
    DieboldMariano,
    SeedTests,
    diebold_mariano,
    diebold_mariano_by_seed,
)
from seedproof.stats.efficiency import Efficiency, Rewards, Speedup, episodes_to_target, speedup
from seedproof.stats.familywise import holm
from seedproof.stats.metrics import (
    cagr,
    drawdown,
    growth,
    max_drawdown,
    sharpe,
    sortino,
    total_return,
    volatility,
)
from seedproof.stats.noninferiority import NonInferiority, non_inferiority
from seedproof.stats.overfitting import (
    BestOfK,
    VarianceComponents,
    backtest_overfitting,
    best_of_k,
    variance_components,
)
from seedproof.stats.planning import Plan
from seedproof.stats.profiles import Profile, performance_profiles, probability_of_improvement
from seedproof.stats.ranking import (
    InversionNull,
    RankInversion,
    rank_inversion,
    rank_inversion_null,
)
from seedproof.stats.resampling import Estimate
from seedproof.stats.runs import Runs
from seedproof.stats.snooping import (
    ConfidenceSet,
    Superiority,
    model_confidence_set,
    superior_predictive_ability,
)
from seedproof.stats.subperiods import Performance, Subperiod, results_by_regime, results_by_year
from seedproof.stats.trimmed import trimmed_t

__all__ = [
    "AGGREGATES",
    "BestOfK",
    "BreakEven",
    "Coefficient",
    "Comparison",
    "ConfidenceSet",
    "DeflatedSharpe",
    "DieboldMariano",
    "Efficiency",
    "Estimate",
    "InversionNull",
    "NonInferiority",
    "Performance",
    "Plan",
    "Profile",
    "RankInversion",
    "Regression",
    "Rewards",
    "Runs",
    "SeedTests",
    "Shares",
    "Speedup",
    "Subperiod",
    "Superiority",
    "VarianceComponents",
    "Verdict",
    "adjust",
    "alpha_beta",
    "annualising_factor",
    "backtest_overfitting",
    "best_of_k",
    "break_even_cost",
    "cagr",
    "compare",
    "deflated_sharpe",
    "diebold_mariano",
    "diebold_mariano_by_seed",
    "distance_from_equal_weight",
    "drawdown",
    "episodes_to_target",
    "expected_best_sharpe",
    "growth",
    "holm",
    "interval_estimates",
    "max_drawdown",
    "minimum_track_record",
    "model_confidence_set",
    "non_inferiority",
    "performance_profiles",
    "probabilistic_sharpe",
    "probability_of_improvement",
    "rank_inversion",
    "rank_inversion_null",
    "results_by_regime",
    "results_by_year",
    "sample_efficiency",
    "sharpe",
    "sharpe_standard_error",
    "sortino",
    "speedup",
    "superior_predictive_ability",
    "to_rliable",
    "total_return",
    "trimmed_t",
    "variance_components",
    "volatility",
]
