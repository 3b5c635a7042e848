"""PPO, SAC and DDPG against Stable-Baselines3."""

from collections.abc import Iterator
from functools import partial

from benchmarks.speed.comparison import TrainerComparison
from benchmarks.speed.results import LearningResult, SpeedResult
from benchmarks.speed.sb3 import StableBaselinesTrainer
from benchmarks.speed.timing import Machine
from benchmarks.speed.trainers import make_synthetic_task
from seedproof import load_task
from seedproof.agents.ddpg import DDPG
from seedproof.agents.ppo import PPO
from seedproof.agents.sac import SAC

# The peer has one portfolio in an episode, uniform replay, and one step size for all of SAC.
_ppo = partial(PPO, samples=1, learning_rate=0.003)
_OFF_POLICY = {"samples": 1, "episodes": 8, "episode_length": 8, "updates": 64, "minibatch": 256}
AGENTS = {
    "ppo": partial(_ppo, episodes=1, episode_length=2048, minibatch=64, epochs=10),
    "ppo_vectorised": partial(_ppo, episodes=64, episode_length=128, minibatch=1024, epochs=4),
    "sac": partial(SAC, **_OFF_POLICY, learning_rate=0.001, temperature_rate=0.001),
    "ddpg": partial(DDPG, **_OFF_POLICY, priority_exponent=0),
}
ROLLOUTS_TO_LEARN = {"ppo": 3, "ppo_vectorised": 4, "sac": 8, "ddpg": 8}
FLAT = {"network": "flat", "hidden": (64, 64), "indicators": False}
NETWORKS = {
    "flat, 120 inputs": FLAT | {"window": 5},
    "flat, 1,020 inputs": FLAT | {"window": 50},
    "default network": {},
}
"""For the demonstration market's 20 assets."""


def run_benchmark(name: str, machine: Machine) -> Iterator[SpeedResult | LearningResult]:
    agent, demonstration = AGENTS[name], load_task().without_test()
    block = 4 if name == "ppo_vectorised" else 16
    for label, network in NETWORKS.items():
        yield TrainerComparison(
            label, agent(**network), demonstration, StableBaselinesTrainer, 1, block
        ).measure_speed(machine)

    # Few assets and a strong signal, so that even the flat network learns in seconds.
    easy_task = make_synthetic_task(12, assets=4, signal=0.008, half_life=21)
    for label, network in (("flat, 120 inputs", FLAT | {"window": 29}), ("default network", {})):
        comparison = TrainerComparison(
            label, agent(**network), easy_task, StableBaselinesTrainer, ROLLOUTS_TO_LEARN[name]
        )
        yield comparison.measure_learning(machine, seeds=4)
