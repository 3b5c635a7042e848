"""The ledger against cvxportfolio's simulator: 100 weight histories of 500 assets over 5 years."""

import subprocess
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks.speed.results import SpeedResult
from benchmarks.speed.timing import Machine, time_call
from seedproof.harness.ledger import Ledger, TradingSettings
from seedproof.harness.synthetic import make_synthetic_market
from seedproof.harness.weighting import equal_weights

HISTORIES, ASSETS, DAYS = 100, 500, 5 * 252
ROWS = range(1, DAYS + 1)


def make_ledger(cost: float = 0.001) -> Ledger:
    return Ledger.from_market(
        make_synthetic_market(13, assets=ASSETS, days=DAYS + 1), TradingSettings(cost=cost)
    )


def make_weight_histories(seeds: list[int]) -> np.ndarray:
    """`[dates, histories, assets]` weights that are drawn afresh every day."""
    draws = [np.random.default_rng(seed).random((DAYS, ASSETS)) for seed in seeds]
    return equal_weights(np.stack(draws, 1))


def compute_net_returns(ledger: Ledger, weights: np.ndarray) -> np.ndarray:
    def get_target_weights(row: int, holdings: np.ndarray) -> np.ndarray:
        return weights[row - ROWS.start]

    return ledger.run_backtest(ROWS, ROWS, get_target_weights, weights.shape[1]).returns


def measure_seedproof_rate(seeds: list[int]) -> float:
    return (
        len(seeds)
        / time_call(partial(compute_net_returns, make_ledger(), make_weight_histories(seeds)))[0]
    )


def measure_peer_rate(python: str, seeds: list[int]) -> float:
    """Time cvxportfolio on one history, and check that its returns match seedproof's."""
    ledger, weights = make_ledger(), make_weight_histories(seeds[:1])
    fee, gross = ledger.trading.cost, compute_net_returns(make_ledger(0), weights)[0]
    with TemporaryDirectory() as directory:
        np.savez(
            Path(directory, "job"), returns=ledger.returns[ROWS], weights=weights[:, 0], fee=fee
        )
        subprocess.run(
            [python, "-I", Path(__file__).with_name("ledger_peer.py"), directory], check=True
        )
        with np.load(Path(directory, "answer.npz")) as answer:
            assert_returns_agree(
                (gross, compute_net_returns(ledger, weights)[0]), answer["returns"], fee
            )
            return 1 / float(answer["seconds"])


def assert_returns_agree(
    actual: tuple[np.ndarray, np.ndarray], peer: np.ndarray, fee: float
) -> None:
    """Compare `[dates]` returns before and after costs.

    seedproof pays a cost out of the holdings. The peer borrows it until the next trade, so it earns
    one more bar's return on it, and may trade that much more.
    """
    (gross, net), (peer_gross, peer_net) = actual, peer
    cost = (gross - net) / (1 + gross)
    np.testing.assert_allclose(peer_gross, gross, rtol=0, atol=1e-12)
    np.testing.assert_allclose(peer_net, gross - cost, rtol=0, atol=1.1 * fee * cost.max())


def run_benchmark(python: str, machine: Machine) -> Iterator[SpeedResult]:
    peer = partial(measure_peer_rate, python)
    turns = [
        (
            machine.measure_rate(measure_seedproof_rate, HISTORIES),
            machine.measure_rate(peer, machine.cores),
        )
        for _ in range(machine.turns)
    ]
    yield SpeedResult("500 assets, 5 years", "histories/s", *zip(*turns, strict=True))
