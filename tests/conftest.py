import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch

from seedproof.agents import AGENTS
from seedproof.agents.trainer import train_block
from seedproof.cli import main
from seedproof.harness.ledger import TradingSettings
from seedproof.harness.market import Market
from seedproof.harness.splits import SplitSettings, make_splits
from seedproof.harness.synthetic import make_synthetic_market
from seedproof.harness.task import Task
from seedproof.pipeline.evaluation import evaluate_learner, evaluate_rule
from seedproof.pipeline.execution.devices import enable_determinism

TINY = {"steps": 600, "episodes": 2, "samples": 3, "checkpoints": 2, "updates": 2}
NO_GPU = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no CUDA device")


@pytest.fixture(autouse=True, scope="session")
def _one_thread():
    with enable_determinism():
        yield


@pytest.fixture(params=["cpu", pytest.param("cuda", marks=[pytest.mark.cuda, NO_GPU])])
def device(request):
    return request.param


@pytest.fixture(params=[name for name, agent in AGENTS.items() if agent.kind == "learner"])
def learner(request):
    return request.param


@pytest.fixture
def repository():
    return Path(__file__).parents[1]


@pytest.fixture
def command(monkeypatch):
    """Run the command line in this process, and return its exit status."""

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["seedproof", *map(str, arguments)])
        with pytest.raises(SystemExit) as stop:
            main()
        return stop.value.code

    return run


@pytest.fixture
def cli(command, monkeypatch, capsys, tmp_path):
    """Run the command line in `tmp_path`, and return its exit status, stdout and stderr."""

    def call(*arguments):
        monkeypatch.chdir(tmp_path)
        return command(*arguments), *capsys.readouterr()

    return call


@pytest.fixture
def tiny():
    """Build an agent with a minimal training budget."""

    def make(name, **changes):
        fields = AGENTS[name].model_fields
        return AGENTS[name](**{key: TINY[key] for key in TINY if key in fields} | changes)

    return make


@pytest.fixture
def task_of():
    def make(market, **trading):
        return Task(market, make_splits(SplitSettings(), market.dates), TradingSettings(**trading))

    return make


@pytest.fixture
def prices():
    """Generated closes with a late listing, a halt and a delisting in training and in test."""
    market = make_synthetic_market(0, assets=7, days=400)
    table = pd.DataFrame(np.cumprod(1 + market.returns, 0), market.dates, list(market.assets))
    table.iloc[:90, 0] = table.iloc[150:158, 1] = table.iloc[200:, 2] = np.nan
    table.iloc[350:353, 3] = table.iloc[360:, 4] = np.nan
    return table.rename_axis("date")


@pytest.fixture
def market_of():
    """A market with every optional kind of data, all derived from the prices."""

    def make(prices):
        values = prices.to_numpy()
        index = prices.iloc[:, -1].pct_change().fillna(0).to_numpy()
        return Market.from_prices(
            prices, periods_per_year=252, volume=1e6 * values, caps=1e9 * values, index=index
        )

    return make


@pytest.fixture
def task(prices, market_of, task_of):
    return task_of(market_of(prices))


@pytest.fixture
def train():
    return lambda agent, task, seeds, device="cpu": train_block(agent, task, seeds, device)


@pytest.fixture
def play(train):
    """Train an agent if it learns, then evaluate it."""

    def run(agent, task, seeds, device="cpu"):
        if agent.kind != "learner":
            return evaluate_rule(agent, task, seeds, lambda share: None)
        trained = [train(agent, window, seeds, device) for window in task.make_window_tasks()]
        return evaluate_learner(agent, task, trained, device)

    return run
