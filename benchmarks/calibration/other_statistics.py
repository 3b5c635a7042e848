"""Error rates and coverage of the statistics other than the two-way test."""

from itertools import product

import numpy as np
from scipy.stats import norm, trim_mean

from benchmarks.calibration.markdown import format_table
from benchmarks.calibration.markets import PERIODS_PER_YEAR, SEEDS, SyntheticMarket
from seedproof import stats

TRIALS = 1_000
SLOW_TRIALS = 500
REPS = 500
ALPHA = 0.05
PERIODS = (20, 60, 250)
TASKS = 5
CANDIDATES = 6


def build_sections():
    """Every section, as Markdown."""
    rng = np.random.default_rng(0)
    return "\n\n".join(
        section(rng)
        for section in (
            build_seed_coverage_section,
            build_false_positive_section,
            build_rank_coverage_section,
        )
    )


def format_percentages(outcomes):
    """The share of true values in each column of `[trials, columns]`."""
    return [f"{100 * share:.1f}" for share in np.mean(outcomes, axis=0)]


def interval_covers(interval, truth):
    return interval is not None and interval[0] <= truth <= interval[1]


def sample_normal_scores(rng, shape):
    return rng.standard_normal(shape)


def sample_scores_with_failures(rng, shape):
    return rng.standard_normal(shape) - 4 * (rng.random(shape) < 0.2)


def sample_correlated_scores(rng, shape):
    """Normal scores, 80% of whose variance a run shares between its tasks."""
    return 0.8**0.5 * sample_normal_scores(rng, (*shape[:-1], 1)) + 0.2**0.5 * sample_normal_scores(
        rng, shape
    )


def build_seed_coverage_section(rng):
    designs = {
        "One task, normal": (sample_normal_scores, 1, False),
        "One task, a fifth of seeds fail": (sample_scores_with_failures, 1, False),
        "Five independent tasks": (sample_normal_scores, TASKS, False),
        "Five correlated tasks, resampled apart": (sample_correlated_scores, TASKS, False),
        "Five correlated tasks, `together=True`": (sample_correlated_scores, TASKS, True),
    }
    rows = []
    for (name, (sample_scores, tasks, together)), seeds in product(designs.items(), SEEDS):
        population = sample_scores(rng, (1_000_000, 1))
        truth = {"iqm": trim_mean(population, 0.25, axis=None), "mean": population.mean()}
        outcomes = []
        for trial, (x, y) in enumerate(sample_scores(rng, (TRIALS, 2, seeds, tasks))):
            results = stats.interval_estimates({"": x}, REPS, trial, together=together)[""]
            improvement = stats.probability_of_improvement(x, y, REPS, trial, together=together)
            outcomes.append(
                [
                    interval_covers(interval, value)
                    for key, value in truth.items()
                    for interval in (results[key].bootstrap_interval, results[key].interval)
                ]
                + [interval_covers(improvement.interval, 0.5)]
            )
        rows.append([name, seeds, *format_percentages(outcomes)])
    header = ["Scores", "Seeds", "IQM, bootstrap", "IQM, reported", "Mean, bootstrap"]
    return f"""## Coverage of intervals over seeds

How often a 95% interval holds the true value for this market path, in %. Each row has {TRIALS:,}
trials (standard error about 0.7 points) of {REPS} replications. "Bootstrap" is rliable's percentile
interval; "reported" is the t interval where that replaces it. A failed seed falls by 4 SDs, and
correlated tasks share 80% of their variance. A missing interval counts as a miss.

{format_table([*header, "Mean, reported", "Probability of improvement"], rows)}"""


def simulate_returns(rng, trials, periods):
    """Kind of noise -> an agent's `[trials, seeds, periods]` and a baseline with its true mean."""
    periods_per_year = PERIODS_PER_YEAR[periods]
    return {
        kind: (
            agent.compute_returns("mean", periods_per_year),
            baselines["deterministic"].compute_returns("mean", periods_per_year),
        )
        for kind, agent, baselines in SyntheticMarket().sample_comparisons(rng, trials, periods)
    }


def split_candidates(runs):
    return {str(i): seeds for i, seeds in enumerate(np.array_split(runs, CANDIDATES))}


def find_closed_form_errors(simulation, trial, periods_per_year):
    """Return whether each closed-form test gives a false positive in one trial."""
    runs, baseline = (side[trial] for side in simulation["interaction"])
    active_returns = (runs - baseline).astype(float)
    best = active_returns[stats.sharpe(active_returns, periods_per_year=periods_per_year).argmax()]
    best_result = stats.deflated_sharpe(
        best, periods_per_year=periods_per_year, trials=len(active_returns)
    )
    single_result = stats.deflated_sharpe(active_returns[0], periods_per_year=periods_per_year)
    errors = {
        "Diebold-Mariano, one run": stats.diebold_mariano(active_returns[0]).p_value < ALPHA,
        "Probabilistic Sharpe above 0.95, one run": single_result.probabilistic > 1 - ALPHA,
        "Probabilistic Sharpe above 0.95, best of 30 runs": best_result.probabilistic > 1 - ALPHA,
        "Deflated Sharpe above 0.95, best of 30 runs": best_result.deflated > 1 - ALPHA,
    }
    for kind, seeds in (("interaction", 1), ("path", 10), ("seed", 10)):
        runs, baseline = (side[trial] for side in simulation[kind])
        fit = stats.alpha_beta(runs[:seeds], {"": baseline}, periods_per_year=periods_per_year)
        name = "Alpha, one run" if seeds == 1 else f"Alpha, {seeds} seeds, {kind} noise"
        errors[name] = fit.alpha.p_value < ALPHA
    hac_only = abs(fit.alpha.estimate) > norm.isf(ALPHA / 2) * fit.alpha.hac_error
    return errors | {f"{name}, had only the HAC error been used": hac_only}


def find_resampling_errors(simulation, trial, periods_per_year):
    """Return whether each test that resamples dates gives a false positive in one trial."""
    runs, baseline = (side[trial] for side in simulation["interaction"])
    candidates = split_candidates(runs)
    options = {"reps": 199, "seed": trial}
    spa = stats.superior_predictive_ability(candidates, baseline, **options)
    included = stats.model_confidence_set(candidates, **options).included
    seeded, seed_noise_baseline = (side[trial] for side in simulation["seed"])
    seed_noise_spa = stats.superior_predictive_ability(
        split_candidates(seeded), seed_noise_baseline, **options
    )
    errors = {
        "SPA": spa.p_value <= ALPHA,
        "StepM names any candidate": bool(spa.superior),
        "Model confidence set drops a given candidate": "0" not in included,
        "Model confidence set drops any candidate": len(included) < CANDIDATES,
        "SPA, seed noise (read as a claim about retraining)": seed_noise_spa.p_value <= ALPHA,
    }
    half, step = runs.shape[1] // 2, 0.1 * runs.std() / periods_per_year**0.5
    for name, spread in (("equal candidates", 0), ("a stable order, Sharpe 0.1 apart", step)):
        windows = (
            {key: seeds[:, part] + int(key) * spread for key, seeds in candidates.items()}
            for part in (slice(half), slice(half, None))
        )
        p_value = stats.rank_inversion_null(*windows, **options).p_value
        errors[f"Rank-inversion null, {name}"] = p_value <= ALPHA
    return errors


def build_false_positive_section(rng):
    columns = []
    for periods in PERIODS:
        simulation, column = simulate_returns(rng, TRIALS, periods), {}
        for errors, trials in (
            (find_closed_form_errors, TRIALS),
            (find_resampling_errors, SLOW_TRIALS),
        ):
            results = [
                errors(simulation, trial, PERIODS_PER_YEAR[periods]) for trial in range(trials)
            ]
            column |= zip(
                results[0], format_percentages([list(f.values()) for f in results]), strict=True
            )
        columns.append(column)
    rows = [[name, *(column[name] for column in columns)] for name in columns[0]]
    return f"""## False positives of the tests over time

In %, at a nominal 5, in the synthetic markets above with no true difference. Noise is of the
interaction kind unless named. Rows from SPA on have {CANDIDATES} candidates of 5 seeds and
{SLOW_TRIALS} trials (standard error about 1 point); the others have {TRIALS:,} trials. The
rank-inversion null splits the periods into two equal windows.

{format_table(["Test", *(f"{periods} periods" for periods in PERIODS)], rows)}"""


def compute_rank_inversion(sharpe, reps, seed):
    """`rank_inversion` of runs made to have the Sharpe ratios `[candidates, windows, seeds]`."""
    wave = np.array([0.01, -0.01])
    returns = wave + sharpe[..., None] * wave.std(ddof=1)
    windows = ({str(i): runs for i, runs in enumerate(returns[:, window])} for window in range(2))
    return stats.rank_inversion(*windows, periods_per_year=1, reps=reps, seed=seed)


def estimate_covers(results, truth):
    """When no resample differs there is no interval, and the estimate is usually exact."""
    low, high = results.interval or (results.estimate, results.estimate)
    return low - 1e-9 <= truth <= high + 1e-9


def build_rank_coverage_section(rng):
    rows = []
    for seeds in SEEDS:
        outcomes = []
        for trial in range(SLOW_TRIALS):
            means = rng.normal(0, 0.3, (CANDIDATES, 1, 1)) + rng.normal(0, 0.2, (CANDIDATES, 2, 1))
            truth = compute_rank_inversion(means, 1, trial)
            results = compute_rank_inversion(
                rng.normal(means, 0.3, (CANDIDATES, 2, seeds)), REPS, trial
            )
            outcomes.append(
                [
                    estimate_covers(getattr(results, key), getattr(truth, key).estimate)
                    for key in ("tau", "regret", "gain")
                ]
            )
        rows.append([seeds, *format_percentages(outcomes)])
    return f"""## Coverage of the rank-inversion intervals

How often a 95% interval holds the value that infinitely many seeds would give on this path, in %.
{CANDIDATES} candidates' Sharpe ratios have a lasting SD of 0.3, an SD of 0.2 in each window and an
SD of 0.3 over seeds; {SLOW_TRIALS} trials. Without an interval, the estimate must be exact.

{format_table(["Seeds", "Kendall's tau", "Regret", "Gain"], rows)}"""
