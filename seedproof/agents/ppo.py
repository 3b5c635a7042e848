"""PPO with Gaussian scores, which a softmax turns into weights."""

import math

import torch
from pydantic import PositiveFloat, PositiveInt
from torch import Tensor, nn

from seedproof.agents.allocation import AllocationModel, MLPAgent
from seedproof.agents.networks.mlp import OutputSpec
from seedproof.agents.on_policy import ActionEvaluation, OnPolicyAgent, run_ppo_update
from seedproof.agents.training.optimizer import BatchedAdam
from seedproof.agents.training.vec_env import PortfolioVecEnv

HALF_LOG_TWO_PI = 0.5 * math.log(math.tau)


class PPO(OnPolicyAgent, MLPAgent):
    """Proximal policy optimisation over portfolio weights."""

    steps: PositiveInt = 400_000
    """The training budget: decisions taken by each seed, rounded up to whole rollouts."""
    noise: PositiveFloat = 0.2
    """Standard deviation of the scores when training starts. It is learned from there."""

    def build_model(self, env: PortfolioVecEnv) -> "PPOModel":
        return PPOModel(self, env)


def compute_gaussian_log_prob(deviation: Tensor, log_std: Tensor, member: Tensor) -> Tensor:
    """Sum the log-densities of `[..., assets]` standardised deviations over the members."""
    return -(
        torch.addcmul(log_std + HALF_LOG_TWO_PI, deviation, deviation, value=0.5) * member
    ).sum(-1)


class PPOModel(AllocationModel):
    def __init__(self, settings: PPO, env: PortfolioVecEnv) -> None:
        super().__init__(env, settings.action_scale)
        self.settings = settings
        self.actor = settings.make_network(env, OutputSpec(per_asset=1))
        self.critic = settings.make_network(env, OutputSpec(value=True))
        shape = (len(env.generator), 1, 1, env.asset_count if settings.network == "flat" else 1)
        self.log_std = nn.Parameter(env.member.new_full(shape, math.log(settings.noise)))
        self.optimizer = BatchedAdam(
            self.parameters(), settings.learning_rate, settings.max_grad_norm
        )

    def train_iteration(self) -> dict[str, Tensor]:
        env = self.env
        with torch.inference_mode():
            rows = env.sample_episodes()
            member = env.get_member_mask(rows)
            encodings = self.encode_steps(rows)
            standard_noise = env.generator.normal(
                env.step_count, env.episode_count, env.sample_count, env.asset_count
            )
            members, noises = (
                member.unbind(1),
                (standard_noise * self.log_std.exp()[:, None]).unbind(1),
            )

            def select_action(step: int, holdings: Tensor) -> tuple[Tensor, Tensor]:
                scores = self.actor(encodings[step], holdings, members[step])[0] + noises[step]
                return scores, self.compute_weights(scores, members[step])

            rollout = env.collect_rollout(rows, select_action)
            log_prob = compute_gaussian_log_prob(
                standard_noise, self.log_std[:, None], member[:, :-1]
            )
            encoding = self.critic.encode_in_chunks(rows.flatten(1))
            (value,) = self.critic(
                encoding, rollout.observed_holdings.flatten(1, 2), member.flatten(1, 2)
            )
        return run_ppo_update(
            self.settings,
            self.optimizer,
            env.generator,
            self.evaluate_actions,
            [rows[:, :-1], member[:, :-1], rollout.observed_holdings[:, :-1], rollout.action],
            log_prob,
            rollout.reward,
            value.unflatten(1, rows.shape[1:]),
        )

    def evaluate_actions(
        self, rows: Tensor, member: Tensor, holdings: Tensor, scores: Tensor
    ) -> ActionEvaluation:
        (mean,) = self.actor(self.actor.encode(rows), holdings, member)
        (value,) = self.critic(self.critic.encode(rows), holdings, member)
        deviation = (scores - mean) * (-self.log_std).exp()
        entropy = ((self.log_std + (0.5 + HALF_LOG_TWO_PI)) * member).sum(-1)
        return ActionEvaluation(
            compute_gaussian_log_prob(deviation, self.log_std, member), entropy, value
        )
