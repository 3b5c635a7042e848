"""Top-K PPO against a plain one-seed loop over quarters: 60 of 500 generated stocks."""

from collections.abc import Iterator

from benchmarks.speed.comparison import TrainerComparison
from benchmarks.speed.results import LearningResult, SpeedResult
from benchmarks.speed.timing import Machine
from benchmarks.speed.topk_plain import PlainLoopTrainer
from benchmarks.speed.trainers import make_synthetic_task
from seedproof.agents.topk_ppo.agent import TopKPPO
from seedproof.harness.ledger import TradingSettings

AGENT = TopKPPO(
    k=60, episodes=1, episode_length=64, samples=1, minibatch=16, epochs=4, target_kl=None
)


def run_benchmark(machine: Machine) -> Iterator[SpeedResult | LearningResult]:
    task = make_synthetic_task(9, TradingSettings(lag=0, turnover="undrifted"), assets=500)
    comparison = TrainerComparison(
        "500 stocks, K=60", AGENT, task, PlainLoopTrainer, rollouts=16, block=4
    )
    yield comparison.measure_speed(machine)
    yield comparison.measure_learning(machine, seeds=4)
