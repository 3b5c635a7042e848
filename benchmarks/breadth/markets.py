"""The work that depends on the size of the market: reading, features, rules and evaluation."""

import tempfile
from dataclasses import replace
from functools import cached_property
from pathlib import Path

import numpy as np

from benchmarks.breadth import inputs
from seedproof.agents import AGENTS
from seedproof.agents.trainer import train_block
from seedproof.harness.environment import PortfolioEnv
from seedproof.harness.prices.loading import DataSettings, load_market
from seedproof.harness.prices.quality import check_market
from seedproof.pipeline.config.run_settings import load_settings
from seedproof.pipeline.evaluation import evaluate_learner, evaluate_rule
from seedproof.pipeline.runner import make_task

SIZES = {
    "20 assets, 2,520 days": (20, 2_520),
    "500 assets": (500, 2_520),
    "25,200 days": (20, 25_200),
}
BLOCK, SECTORS = list(range(5)), 11
TINY = {"steps": 1, "episodes": 1, "samples": 2, "checkpoints": 1}


class Case:
    def __init__(self, assets, days):
        self.shape, self._directory = (assets, days), tempfile.TemporaryDirectory()

    def write_price_file(self, name):
        path = Path(self._directory.name, name)
        table = inputs.make_wide_prices if path.stem == "wide" else inputs.make_long_prices
        write = "to_csv" if path.suffix == ".csv" else "to_parquet"
        getattr(table(*self.shape), write)(path, index=path.stem == "wide")
        return DataSettings(prices=path)

    @cached_property
    def task(self):
        market = load_market(self.write_price_file("long.parquet"))
        sectors = np.broadcast_to(np.arange(self.shape[0]) % SECTORS, market.member.shape).copy()
        market = replace(market, sectors=sectors, sector_names=tuple(map(str, range(SECTORS))))
        return make_task(load_settings({"split": {"shares": [70, 15, 15]}}), market)


def _make_load_case(name):
    return lambda case: (load_market, [case.write_price_file(name)], {})


def _make_features_case(name):
    return lambda case: (AGENTS[name]().compute_observations, [case.task], {})


def _make_cached_features_case(name):
    def prepare(case):
        AGENTS[name]().compute_observations(case.task)
        return _make_features_case(name)(case)

    return prepare


def _make_rule_case(name):
    return lambda case: (evaluate_rule, [AGENTS[name](), case.task, BLOCK, lambda share: None], {})


def _make_learner_case(name):
    def prepare(case):
        agent = AGENTS[name](**TINY)
        trained = train_block(agent, case.task, BLOCK, "cpu")
        return evaluate_learner, [agent, case.task, [trained], "cpu"], {}

    return prepare


def _run_test_episode(task):
    env = PortfolioEnv(task, "test", episode_length=None)
    env.reset(seed=0)
    while not any(env.step(np.zeros(env.action_space.shape, np.float32))[2:4]):
        pass


ROWS = {
    "read a wide CSV": _make_load_case("wide.csv"),
    "read a long CSV": _make_load_case("long.csv"),
    "read a long Parquet file": _make_load_case("long.parquet"),
    "check the data": lambda case: (check_market, [case.task.market], {}),
    "features of ppo": _make_features_case("ppo"),
    "features of topk_ppo": _make_features_case("topk_ppo"),
    "features of garch_drl, with its fits": _make_features_case("garch_drl"),
    "features of garch_drl, for a later block": _make_cached_features_case("garch_drl"),
    **{
        f"evaluate {name}": _make_rule_case(name)
        for name in ("equal_weight", "ewma_crp", "random_topk")
    },
    **{f"evaluate {name}": _make_learner_case(name) for name in ("ppo", "topk_ppo")},
    "PortfolioEnv over the test split": lambda case: (_run_test_episode, [case.task], {}),
}
"""Each maps a case to a function, its positional arguments and its keyword arguments."""
