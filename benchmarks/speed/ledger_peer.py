"""One backtest by cvxportfolio, in an environment of its own: DIRECTORY/job.npz to answer.npz."""

import sys
import time
from pathlib import Path

import cvxportfolio as cvx
import numpy as np
import pandas as pd


def make_frame(values: np.ndarray) -> pd.DataFrame:
    """Append a final day, where the simulator stops, and cash, so that it downloads no rate."""
    frame = pd.DataFrame(np.pad(values, ((0, 1), (0, 1))))
    frame.columns = [*(f"G{number:03}" for number in range(values.shape[1])), "cash"]
    return frame.set_axis(pd.bdate_range("2000-01-03", periods=len(frame), tz="UTC"))


def main(directory: Path) -> None:
    job = np.load(directory / "job.npz")
    returns, policy = make_frame(job["returns"]), cvx.FixedWeights(make_frame(job["weights"]))
    market = cvx.UserProvidedMarketData(
        returns, cash_key="cash", min_history=pd.Timedelta(0), base_location=directory
    )
    costs = [cvx.TransactionCost(a=float(job["fee"]))]
    simulator = cvx.MarketSimulator(market_data=market, costs=costs, base_location=directory)
    start = time.perf_counter()
    result = simulator.backtest(policy, start_time=returns.index[0])
    seconds = time.perf_counter() - start
    gross = result.returns + (result.costs["TransactionCost"] / result.v).iloc[:-1]
    np.savez(directory / "answer", seconds=seconds, returns=[gross, result.returns])


if __name__ == "__main__":
    main(Path(sys.argv[1]))
