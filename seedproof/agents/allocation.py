"""Base classes of the agents that output a weight for every asset."""

from typing import Literal

from pydantic import Field, PositiveFloat, PositiveInt
from torch import Tensor

from seedproof.agents.base import Learner, Model, Policy
from seedproof.agents.networks.encoders import EncoderSettings
from seedproof.agents.networks.mlp import AssetMLP, FlatNetwork, Network, OutputSpec, SharedNetwork
from seedproof.agents.training.vec_env import PortfolioVecEnv
from seedproof.harness.features.observations import Observations, View
from seedproof.harness.task import Task
from seedproof.harness.weighting import convert_scores_to_weights, equal_weights


class AllocationAgent(Learner, View):
    """A learner that scores every asset and converts the scores to weights by a softmax."""

    action_scale: PositiveFloat = Field(5.0, le=20)
    """Scores are multiplied by this before the softmax. At 1, weights stay close to equal."""

    def compute_observations(self, task: Task) -> Observations:
        return self.compute_features(task)


class MLPAgent(AllocationAgent):
    """An allocation agent with a configurable network, by default a multilayer perceptron."""

    network: Literal["shared", "flat", "timesformer"] = "shared"
    """shared: one small MLP for each asset. flat: one MLP over all. timesformer: as PPO-HER."""
    hidden: tuple[PositiveInt, ...] = Field((16, 16), min_length=1)
    """Widths of the hidden layers of a shared or flat network."""

    def make_network(self, env: PortfolioVecEnv, output_spec: OutputSpec) -> Network:
        if self.network == "flat":
            return FlatNetwork(env, output_spec, self.hidden)
        if self.network == "timesformer":
            return EncoderSettings().make_spectral_network(env, output_spec)
        return SharedNetwork(env, output_spec, AssetMLP(env, self.hidden), self.hidden[-1])


class AllocationModel(Model):
    """A model whose actor network outputs a score for every asset."""

    actor: Network

    def __init__(self, env: PortfolioVecEnv, action_scale: float) -> None:
        super().__init__(env)
        self.action_scale = action_scale

    def compute_weights(self, scores: Tensor, member: Tensor) -> Tensor:
        return convert_scores_to_weights(
            scores, member, self.action_scale, self.env.task.trading.cash
        )

    def predict_weights(self, encoding: Tensor, holdings: Tensor, member: Tensor) -> Tensor:
        """Return the `[seeds, dates, samples, assets]` weights of the deterministic policy."""
        return self.compute_weights(self.actor(encoding, holdings, member)[0], member)

    def encode_steps(self, rows: Tensor) -> tuple[Tensor, ...]:
        """Compute the actor's encoding of each step of `[seeds, steps + 1, episodes]` rows."""
        return self.actor.encode_in_chunks(rows[:, :-1].flatten(1)).split(rows.shape[2], 1)

    def make_policy(self, rows: Tensor) -> Policy:
        encodings = self.actor.encode_in_chunks(rows).split(1, 1)
        members = self.env.get_member_mask(rows).split(1, 1)

        def get_target_weights(index: int, holdings: Tensor) -> Tensor:
            weights = self.predict_weights(
                encodings[index], holdings[:, None, None], members[index]
            )
            weights = weights[:, 0, 0].double()
            # Renormalise: in float32 the sum misses 1, a constant leverage that tests as skill.
            return weights if self.env.task.trading.cash else equal_weights(weights)

        return get_target_weights
