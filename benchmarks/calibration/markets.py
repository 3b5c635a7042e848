"""Simulated returns of an agent's seeds and of two baselines, with a known true difference."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy.signal import lfilter

SEEDS = (3, 5, 10, 30)
PERIODS_PER_YEAR = {20: 4, 60: 12, 250: 252, 1250: 252}  # by the length of the test
# One run's variance that is due to the path, to its seed, and to their interaction.
NOISE = {
    "path": (0.8, 0.1, 0.1),
    "mixed": (1 / 3, 1 / 3, 1 / 3),
    "seed-heavy": (0.1, 0.8, 0.1),
    "seed": (0.01, 0.95, 0.04),
    "interaction": (0.0, 0.0, 1.0),
}
SHARPE = 0.8
VOLATILITY = 0.16
TRACKING_ERROR = 0.5  # as a share of the market's volatility
FAILURE_RATE = 0.2
BURN_IN = 100
HOLDING_COUNT = 5


@dataclass(frozen=True)
class SimulatedRuns:
    """Returns `[replications, seeds, periods]` whose drift is still to be set."""

    noise: np.ndarray
    sd: np.ndarray | float  # each run's true SD, `[replications, seeds, 1]`
    sharpe: float = SHARPE  # the annual drift to add when there is no gap, as a Sharpe ratio
    mean: float = SHARPE * VOLATILITY  # and as a mean return

    def compute_returns(self, statistic, periods_per_year, gap=0.0, seeds=None):
        """The first `seeds` runs, with `gap` added to their true annual `statistic`."""
        if statistic == "sharpe":
            drift = (self.sharpe + gap) * self.sd / periods_per_year**0.5
        else:
            drift = (self.mean + gap) / periods_per_year
        drift = np.broadcast_to(np.float32(drift), (*self.noise.shape[:2], 1))
        return self.noise[:, :seeds] + drift[:, :seeds]


# The kind of noise, the agent, and the baselines by name.
SimulatedComparison = tuple[str, SimulatedRuns, dict[str, SimulatedRuns]]


@dataclass(frozen=True)
class SyntheticMarket:
    """Market + an active return shared by the seeds + a per-seed offset + per-seed noise.

    Shocks are t(6), autocorrelated and scaled by one GARCH volatility.
    """

    autocorrelation: float = 0.1
    skewed: bool = False  # the shared active return has rare large losses
    leverage_spread: float = 0.0  # SD of the log of each seed's leverage on its active return
    regime: float = 0.0  # variance that slow regimes add to the shared active return's mean
    failure: float = 0.0  # how far a failed seed falls, in SDs of the other seeds' offsets
    gap_is_zero = True

    def sample_comparisons(self, rng, replications, periods) -> Iterator[SimulatedComparison]:
        """Yield one comparison per kind of noise, all from the same shocks."""
        unit = VOLATILITY / PERIODS_PER_YEAR[periods] ** 0.5
        common, seeded = (replications, 1, periods), (replications, max(SEEDS), periods)
        shocks = _sample_student_t(rng, (replications, 1, BURN_IN + periods))
        scale, market = _compute_garch_volatility(shocks)[..., BURN_IN:], shocks[..., BURN_IN:]
        active = (
            (1 - rng.exponential(size=common)) if self.skewed else _sample_student_t(rng, common)
        )
        market, active = (
            _apply_ar1_filter(scale * x, self.autocorrelation) for x in (market, active)
        )
        idiosyncratic = [
            _apply_ar1_filter(scale * _sample_student_t(rng, seeded), self.autocorrelation)
            for _ in "ab"
        ]
        sd_of_mean = _compute_variance_of_mean(self.autocorrelation, periods) ** 0.5
        persistence = 0.5 ** (8 / periods)  # a half-life of an eighth of the test
        regime_sd = (
            sd_of_mean * (self.regime / _compute_variance_of_mean(persistence, periods)) ** 0.5
        )
        active = active + regime_sd * _apply_ar1_filter(rng.standard_normal(common), persistence)
        offsets = rng.standard_normal((2, *seeded[:2], 1))
        # Only the agent's seeds fail: failures on both sides would hide each other.
        offsets[0] -= self.failure * ((rng.random(offsets[0].shape) < FAILURE_RATE) - FAILURE_RATE)
        offsets[0] /= (1 + self.failure**2 * FAILURE_RATE * (1 - FAILURE_RATE)) ** 0.5
        spread = self.leverage_spread
        leverage = rng.lognormal(-(spread**2), spread, offsets.shape)  # its mean square is 1

        def simulate_runs(side, path, seed, interaction):
            noise = interaction**0.5 * idiosyncratic[side]
            noise += np.float32(path**0.5 * active)
            noise += np.float32(seed**0.5 * sd_of_mean * offsets[side])
            risk = TRACKING_ERROR * leverage[side]
            noise *= np.float32(unit * risk)
            noise += unit * market
            return noise, unit * np.sqrt(1 + risk**2 * (path * (1 + regime_sd**2) + interaction))

        for kind, (path, seed, interaction) in NOISE.items():
            baselines = {
                "deterministic": SimulatedRuns(unit * market, unit),
                "seeded": SimulatedRuns(*simulate_runs(1, 0, seed, interaction)),
            }
            yield kind, SimulatedRuns(*simulate_runs(0, path, seed, interaction)), baselines


@dataclass(frozen=True)
class ResampledMarket:
    """Blocks of real returns of 20 stocks. A seed holds 5 of them, picked at random.

    The deterministic baseline holds all 20, which gives it the same mean and a higher Sharpe ratio.
    """

    gap_is_zero = False

    def sample_comparisons(self, rng, replications, periods) -> Iterator[SimulatedComparison]:
        history, block = _load_history(PERIODS_PER_YEAR[periods])
        starts = rng.integers(len(history), size=(replications, -(-periods // block), 1))
        dates = (starts + np.arange(block)).reshape(replications, -1)[:, :periods] % len(history)
        stocks = history[dates].swapaxes(1, 2)
        covariance = np.cov(history.T)

        def simulate_runs(seeds, holding_count):
            order = rng.random((replications, seeds, len(covariance))).argsort()
            weights = np.float32((order < holding_count) / holding_count)
            sd = np.sqrt(np.sum(weights @ covariance * weights, -1, keepdims=True))
            return SimulatedRuns(weights @ stocks, sd, sharpe=0.0, mean=0.0)

        baselines = {
            "deterministic": simulate_runs(1, len(covariance)),
            "seeded": simulate_runs(max(SEEDS), HOLDING_COUNT),
        }
        yield "real", simulate_runs(max(SEEDS), HOLDING_COUNT), baselines


@cache
def _load_history(periods_per_year):
    """Returns `[dates, stocks]` at this frequency, and the length of a resampled block."""
    from skfolio.datasets import load_sp500_dataset

    rule, block = {4: ("QE", 2), 12: ("ME", 6), 252: ("D", 21)}[periods_per_year]
    prices = load_sp500_dataset().resample(rule).last().dropna()
    return prices.pct_change().dropna().to_numpy(np.float32), block


def _sample_student_t(rng, shape):
    """t(6) with unit variance. Single precision halves the cost of the whole program."""
    uniforms = 1 - rng.random((3, *shape), np.float32)
    return rng.standard_normal(shape, np.float32) * np.sqrt(-2 / np.log(uniforms.prod(0)))


def _compute_garch_volatility(shocks, alpha=0.08, beta=0.9):
    variance = np.ones_like(shocks)
    growth = beta + alpha * shocks**2
    for t in range(1, shocks.shape[-1]):
        variance[..., t] = 1 - alpha - beta + growth[..., t - 1] * variance[..., t - 1]
    return np.sqrt(variance)


def _apply_ar1_filter(shocks, rho):
    """A stationary AR(1) with the variance of its shocks."""
    scaled = (shocks * (1 - rho**2) ** 0.5).astype(np.float32)
    scaled[..., 0] = shocks[..., 0]
    return lfilter(np.float32([1]), np.float32([1, -rho]), scaled)


@cache
def _compute_variance_of_mean(rho, periods):
    lags = np.arange(1, periods)
    return float(1 + 2 * np.sum((1 - lags / periods) * rho**lags)) / periods
