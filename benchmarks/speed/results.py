"""Benchmark results, and the rules that decide whether they meet their targets."""

from typing import NamedTuple

import numpy as np

COMPUTE_BOUND_SHARE = 0.6
"""This share of the host's matrix-product rate meets a target, whatever the ratio."""


class SpeedResult(NamedTuple):
    label: str
    unit: str
    seedproof: tuple[float, ...]
    """The rate over all cores, in each turn."""
    peer: tuple[float, ...]
    flops: tuple[float, float] | None = None
    """Matrix-product FLOPs per unit of work, for seedproof and for the peer."""

    @property
    def ratios(self) -> np.ndarray:
        return np.divide(self.seedproof, self.peer)

    @property
    def ratio(self) -> float:
        return float(np.median(self.ratios))

    def compute_host_shares(self, host: float) -> tuple[float, float]:
        """Each side's operations a second, as a share of the `host`'s."""
        seedproof, peer = np.median([self.seedproof, self.peer], axis=1) * (self.flops or 0) / host
        return float(seedproof), float(peer)

    def is_compute_bound(self, host: float) -> bool:
        return self.compute_host_shares(host)[0] >= COMPUTE_BOUND_SHARE


class LearningResult(NamedTuple):
    label: str
    seedproof: np.ndarray
    """`[seeds]` test gains over equal weights, as shares of a momentum rule's."""
    peer: np.ndarray

    @property
    def is_comparable(self) -> bool:
        """Both means are above 0.1, and within 0.1 plus two standard errors of each other."""
        seedproof, peer = self.seedproof.mean(), self.peer.mean()
        error = sum(side.var(ddof=1) / len(side) for side in (self.seedproof, self.peer)) ** 0.5
        return bool(min(seedproof, peer) > 0.1 and abs(seedproof - peer) <= 0.1 + 2 * error)


def select_headline_ratio(speeds: list[SpeedResult], host: float) -> float:
    """Return the lowest ratio, ignoring compute-bound cases unless all of them are."""
    not_compute_bound = [speed for speed in speeds if not speed.is_compute_bound(host)]
    return min(speed.ratio for speed in not_compute_bound or speeds)
