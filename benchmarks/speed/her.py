"""PPO-HER against the same networks with the encoder run for every sample.

Both sides have the default settings and take the same gradient steps: a seed ends with the same
parameters on either, up to rounding.
"""

from collections.abc import Iterator

from torch import Tensor

from benchmarks.speed.comparison import TrainerComparison
from benchmarks.speed.results import SpeedResult
from benchmarks.speed.timing import Machine
from benchmarks.speed.trainers import SeedproofTrainer
from seedproof import load_task
from seedproof.agents.networks.mlp import Network
from seedproof.agents.ppo_her.agent import PPOHER
from seedproof.harness.task import Task


class PerSampleNetwork(Network):
    """Encodes a date once for each sample and once for each copy, and reuses none for another."""

    def __init__(self, network: Network) -> None:
        super().__init__(network.env, network.output_spec)
        self.network, self.samples = network, 2 * network.env.sample_count

    def encode(self, rows: Tensor) -> Tensor:
        encodings = self.network.encode_in_chunks(rows.repeat_interleave(self.samples, 1))
        return encodings.unflatten(1, (-1, self.samples))

    def forward(
        self, encoding: Tensor, holdings: Tensor, member: Tensor, *context: Tensor
    ) -> list[Tensor]:
        dates, samples = holdings.shape[1:3]
        per_sample_inputs = (
            x.flatten(1, 2)[:, :, None] for x in (holdings, member.expand_as(holdings), *context)
        )
        outputs = self.network(encoding[:, :, :samples].flatten(1, 2), *per_sample_inputs)
        return [item[:, :, 0].unflatten(1, (dates, samples)) for item in outputs]


def make_per_sample_trainer(agent: PPOHER, task: Task, seeds: list[int]) -> SeedproofTrainer:
    """Make a trainer that runs seeds sequentially, because one seed's tensors are large."""
    trainer = SeedproofTrainer(agent, task, seeds, block=1)
    for model in trainer.models:
        model.actor, model.critic = PerSampleNetwork(model.actor), PerSampleNetwork(model.critic)
    return trainer


def run_benchmark(machine: Machine) -> Iterator[SpeedResult]:
    task = load_task().without_test()
    yield TrainerComparison(
        "default settings", PPOHER(), task, make_per_sample_trainer, rollouts=1, block=4
    ).measure_speed(machine)
