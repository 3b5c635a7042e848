"""DDPG (Lillicrap et al., 2016) with a prioritised replay buffer and a target actor."""

from pydantic import Field, PositiveFloat
from torch import Tensor

from seedproof.agents.networks.layers import tanh_
from seedproof.agents.networks.mlp import OutputSpec
from seedproof.agents.off_policy import OffPolicyAgent, OffPolicyModel
from seedproof.agents.training.vec_env import PortfolioVecEnv


class DDPG(OffPolicyAgent):
    """Deep deterministic policy gradient with prioritised replay."""

    priority_exponent: float = Field(0.6, ge=0, le=1)
    noise: PositiveFloat = 0.3
    """Standard deviation of the noise added to scores in training."""

    def build_model(self, env: PortfolioVecEnv) -> "DDPGModel":
        return DDPGModel(self, env)


class DDPGModel(OffPolicyModel):
    def __init__(self, settings: DDPG, env: PortfolioVecEnv) -> None:
        outputs = OutputSpec(per_asset=1)
        super().__init__(settings, env, outputs, critic_count=1)
        self.noise_std = settings.noise
        self.target_actor = settings.make_network(env, outputs)
        self.register_target_network(self.target_actor, self.actor_optimizer)

    def compute_action(self, outputs: list[Tensor], member: Tensor) -> tuple[Tensor, Tensor]:
        return tanh_(outputs[0].clone()), member.new_zeros(())

    def sample_exploration_action(self, outputs: list[Tensor], member: Tensor) -> Tensor:
        scores, _ = self.compute_action(outputs, member)
        return scores + self.noise_std * self.env.generator.normal(*scores.shape[1:])
