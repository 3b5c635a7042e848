"""Measure the false-positive rates of the tests in the claims table.

Usage: python benchmarks/claim_rates.py
"""

import numpy as np
from scipy.signal import lfilter

from seedproof.stats.contrasts import MetricSample, estimate_difference
from seedproof.stats.spreads import estimate_sd_ratio, estimate_settings_sd_ratio

REPLICATIONS = 500
METRICS = ("max_drawdown", "sortino", "cagr", "total_return", "volatility")
RANDOM = np.random.default_rng(0)
SCORES = {
    "normal": RANDOM.standard_normal,
    "fat tails": lambda seeds: RANDOM.standard_t(4, seeds) / 2**0.5,
    "a tenth fail": lambda seeds: (
        (RANDOM.normal(size=seeds) - 4 * (RANDOM.random(seeds) < 0.1)) / 2.44**0.5
    ),
}
"""Each has an SD of 1."""


def simulate_null_returns(periods: int, rough: bool) -> list[np.ndarray]:
    """Simulate ten seeds and a rule with equal true performance.

    `rough` adds heavy tails and stochastic volatility.
    """
    sample_scores = SCORES["fat tails" if rough else "normal"]
    log_volatility = lfilter([0.18], [1, -0.983], RANDOM.standard_normal(periods + 200))[200:]
    scale = np.exp(0.5 * log_volatility - 0.25) if rough else 1
    market = 0.0004 + 0.012 * scale * sample_scores(periods)
    active = [
        0.003 * sample_scores(periods) + 0.002 * sample_scores((seeds, periods))
        for seeds in (10, 1)
    ]
    return [(market + scale * active_returns).clip(-0.5) for active_returns in active]


def interval_excludes(interval: tuple[float, float] | None, truth: float) -> bool:
    return interval is not None and not interval[0] <= truth <= interval[1]


def main() -> None:
    for periods, rough in [(1258, False), (1258, True), (250, True)]:
        false_positives = np.zeros(len(METRICS))
        for _ in range(REPLICATIONS):
            returns_pair = simulate_null_returns(periods, rough)
            for index, metric in enumerate(METRICS):
                pair = (
                    MetricSample.from_returns(x, metric, periods_per_year=252, reps=100)
                    for x in returns_pair
                )
                false_positives[index] += interval_excludes(estimate_difference(*pair).interval, 0)
        rates = (
            f"{m} {n / REPLICATIONS:.1%}" for m, n in zip(METRICS, false_positives, strict=True)
        )
        print(f"{periods} {'rough' if rough else 'normal'} days: {', '.join(rates)}")
    for name, sample_scores in SCORES.items():
        ratios = (
            estimate_sd_ratio(sample_scores(30), sample_scores(10)) for _ in range(REPLICATIONS)
        )
        sweeps = (
            estimate_settings_sd_ratio([m + sample_scores(10) for m in (-1, 0, 1)])
            for _ in range(REPLICATIONS)
        )
        a, b = (
            np.mean([interval_excludes(e.interval, 1) for e in item]) for item in (ratios, sweeps)
        )
        print(f"{name} scores: steadier {a:.1%}, seeds_dominate {b:.1%}")


if __name__ == "__main__":
    main()
