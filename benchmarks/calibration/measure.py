"""Measure each test's false-positive rate and power in every cell of a simulation study."""

import zlib
from collections import defaultdict
from dataclasses import dataclass
from itertools import product
from typing import NamedTuple, get_args

import numpy as np
from scipy.special import ndtri

from benchmarks.calibration.markets import PERIODS_PER_YEAR, SEEDS, ResampledMarket, SyntheticMarket
from benchmarks.calibration.procedures import ALPHA, FIXED, KNOWN_VARIANCE, PROCEDURES, Sample
from seedproof.stats.jackknife import JackknifeSample, Statistic
from seedproof.stats.planning import POWER
from seedproof.stats.twoway import TwoWayTest

BATCH_SIZE = 100


@dataclass(frozen=True)
class Study:
    market: SyntheticMarket | ResampledMarket
    replications: int
    slow_replications: int = 0
    power: bool = False


BASE, REAL = "Base grid", "Resampled real returns"
REGIMES, FAILURES = "Faint persistent regimes", "One seed in five fails"
STUDIES = {
    BASE: Study(SyntheticMarket(), 5_000, 300, power=True),
    REAL: Study(ResampledMarket(), 3_000, 300, power=True),
    REGIMES: Study(SyntheticMarket(regime=0.75), 5_000),
    "Strong persistent regimes": Study(SyntheticMarket(regime=9), 2_000),
    FAILURES: Study(SyntheticMarket(failure=6), 5_000),
    "Leverage varies by seed": Study(SyntheticMarket(leverage_spread=0.5), 2_000),
    "Negative skew": Study(SyntheticMarket(skewed=True), 2_000),
    "Autocorrelation 0.3": Study(SyntheticMarket(autocorrelation=0.3), 2_000),
}


class Cell(NamedTuple):
    noise: str
    baseline: str
    seeds: int
    statistic: str


def measure_error_rates(name, study, periods):
    """A record for each cell and test at this length, with rates in per cent."""
    null = _simulate_intervals(name, study, periods)
    truth, critical, gaps = {}, {}, {}
    for cell, results in null.items():
        estimates = results[KNOWN_VARIANCE]
        unknown = cell.statistic == "sharpe" and not study.market.gap_is_zero
        truth[cell] = estimates.mean() if unknown else 0.0
        critical[cell] = -ndtri(ALPHA / 2) * estimates.std()
        # An estimate is linear in the gap, so the gap at which a test that knows the standard
        # error succeeds in 80% of these replications is a quantile.
        gaps[cell] = np.quantile(
            (truth[cell] + critical[cell] - estimates) / results["slope"], POWER
        )
    shifted = _simulate_intervals(name, study, periods, gaps) if study.power else None

    def get_centred_bounds(results, cell, test):
        if test == KNOWN_VARIANCE:
            return results[cell][test][:, None] + critical[cell] * np.array([-1, 1]) - truth[cell]
        return results[cell][test] - truth[cell]

    records = []
    for cell, results in null.items():
        tests = [test for test in PROCEDURES if test in results]
        for test in [*tests, KNOWN_VARIANCE] if FIXED in tests else tests:
            low, high = get_centred_bounds(null, cell, test).T
            record = {"study": name, "periods": periods, "test": test, **cell._asdict()}
            record["false_wins"] = 100 * float(np.mean(low > 0))
            record["false_positives"] = 100 * float(np.mean((low > 0) | (high < 0)))
            if shifted:
                record["power"] = 100 * float(
                    np.mean(get_centred_bounds(shifted, cell, test)[:, 0] > 0)
                )
            records.append(record)
    return records


def _simulate_intervals(name, study, periods, gaps=None):
    """Cell -> test -> intervals. The same call gives the same draws, whatever the `gaps`."""
    rng = np.random.default_rng([zlib.crc32(name.encode()), periods])
    periods_per_year = PERIODS_PER_YEAR[periods]
    results = defaultdict(lambda: defaultdict(list))
    for completed in range(0, study.replications, BATCH_SIZE):
        for noise, agent, baselines in study.market.sample_comparisons(rng, BATCH_SIZE, periods):
            slopes = {"sharpe": (agent.sd / agent.noise.std(-1, ddof=1, keepdims=True))[..., 0]}
            slopes["mean"] = np.ones_like(slopes["sharpe"])
            for cell, sample in _generate_samples(noise, agent, baselines, periods_per_year, gaps):
                results[cell][KNOWN_VARIANCE].append(sample.test.estimate)
                results[cell]["slope"].append(slopes[cell.statistic][:, : cell.seeds].mean(1))
                for test, procedure in PROCEDURES.items():
                    is_scheduled = not procedure.slow or completed < study.slow_replications
                    if is_scheduled and procedure.statistic == cell.statistic:
                        results[cell][test].append(procedure.bounds(sample))
    return {
        cell: {key: np.concatenate(batches) for key, batches in by_test.items()}
        for cell, by_test in results.items()
    }


def _generate_samples(noise, agent, baselines, periods_per_year, gaps):
    """Yield the cells of one comparison. Cells with fewer seeds use a prefix of the same runs."""

    def summarize_runs(runs, statistic, gap=0.0, seeds=None):
        returns = runs.compute_returns(statistic, periods_per_year, gap, seeds)
        return returns, JackknifeSample.from_excess_returns(returns, statistic, periods_per_year)

    def take_first_seeds(summary, seeds):
        returns, jackknife = summary
        count = min(seeds, jackknife.seed_count)
        return returns[:, :count], JackknifeSample(
            jackknife.scores[:, :count], jackknife.cosines[:, :count], count
        )

    for statistic in get_args(Statistic):
        null_sample = None if gaps else summarize_runs(agent, statistic)
        baseline_samples = {
            name: summarize_runs(runs, statistic) for name, runs in baselines.items()
        }
        for baseline, seeds in product(baseline_samples, SEEDS):
            cell = Cell(noise, baseline, seeds, statistic)
            agent_sample = (
                summarize_runs(agent, statistic, gaps[cell], seeds)
                if gaps
                else take_first_seeds(null_sample, seeds)
            )
            returns, jackknife_samples = zip(
                agent_sample, take_first_seeds(baseline_samples[baseline], seeds), strict=True
            )
            yield (
                cell,
                Sample(
                    returns, jackknife_samples, TwoWayTest.from_samples(*jackknife_samples, "fixed")
                ),
            )
