"""Two trainers at equal work: how fast each is, and how well each learns."""

from functools import partial
from typing import NamedTuple

import numpy as np

from benchmarks.speed.results import LearningResult, SpeedResult
from benchmarks.speed.timing import Machine, count_flops_per_step, time_call
from benchmarks.speed.trainers import SeedproofTrainer, TrainerFactory
from seedproof.agents.base import Learner
from seedproof.agents.off_policy import OffPolicyAgent
from seedproof.agents.ppo import PPO
from seedproof.harness.synthetic import compute_recovery_ratios
from seedproof.harness.task import Task


class TrainerComparison(NamedTuple):
    label: str
    agent: Learner
    task: Task
    peer: TrainerFactory
    rollouts: int
    block: int = 16
    """Seeds that seedproof trains in parallel. The peer trains them sequentially."""

    def measure_speed(self, machine: Machine) -> SpeedResult:
        """Time seedproof on all seeds, and the peer on one seed per core."""
        seedproof_rate, peer = (
            partial(self._measure_rate, partial(SeedproofTrainer, block=self.block)),
            partial(self._measure_rate, self.peer),
        )
        turns = [
            (machine.measure_rate(seedproof_rate), machine.measure_rate(peer, machine.cores))
            for _ in range(machine.turns)
        ]
        flops = (
            count_flops_per_step(s(shorten_rollout(self.agent), self.task, [0]))
            for s in (SeedproofTrainer, self.peer)
        )
        return SpeedResult(self.label, "steps/s", *zip(*turns, strict=True), tuple(flops))

    def measure_learning(self, machine: Machine, seeds: int) -> LearningResult:
        sides = (
            partial(self._measure_recovery, make_trainer)
            for make_trainer in (SeedproofTrainer, self.peer)
        )
        return LearningResult(
            self.label, *(np.concatenate(machine.map_cores(s, seeds)) for s in sides)
        )

    def _measure_rate(self, make_trainer: TrainerFactory, seeds: list[int]) -> float:
        # torch loads parts of itself on first use.
        make_trainer(shorten_rollout(self.agent), self.task, [0]).train_iteration()
        trainer = make_trainer(self.agent, self.task, seeds)
        seconds, steps = time_call(
            lambda: sum(trainer.train_iteration() for _ in range(self.rollouts))
        )
        return len(seeds) * steps / seconds

    def _measure_recovery(self, make_trainer: TrainerFactory, seeds: list[int]) -> np.ndarray:
        trainer = make_trainer(self.agent, self.task, seeds)
        for _ in range(self.rollouts):
            trainer.train_iteration()
        return compute_recovery_ratios(self.task, trainer.compute_test_returns())


def shorten_rollout(agent: Learner) -> Learner:
    """Shorten the agent's rollout where that keeps the matrix products per step unchanged."""
    changes = {}
    if isinstance(agent, PPO):
        changes = {"episode_length": agent.minibatch // agent.episodes}
    if isinstance(agent, OffPolicyAgent):
        changes = {"episode_length": 1, "updates": agent.updates // agent.episode_length}
    return agent.model_copy(update=changes)
