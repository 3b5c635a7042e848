"""The off-policy update of DDPG and SAC: replay buffer, TD targets and target networks."""

from abc import abstractmethod

import torch
from pydantic import Field, PositiveFloat, PositiveInt
from torch import Tensor, nn

from seedproof.agents.allocation import AllocationModel, MLPAgent
from seedproof.agents.networks.mlp import Network, OutputSpec
from seedproof.agents.training.optimizer import BatchedAdam, flatten_parameters
from seedproof.agents.training.replay_buffer import PrioritizedReplayBuffer, TransitionBatch
from seedproof.agents.training.vec_env import PortfolioVecEnv
from seedproof.harness.rewards import PERCENT
from seedproof.harness.weighting import equal_weights


class OffPolicyAgent(MLPAgent):
    """Hyperparameters that DDPG and SAC share."""

    steps: PositiveInt = 80_000
    samples: PositiveInt = 8
    action_scale: PositiveFloat = Field(3.0, le=20)
    updates: PositiveInt = 20
    """Gradient steps after each rollout."""
    minibatch: PositiveInt = 64
    """Dates in each gradient step, with all their samples."""
    capacity: PositiveInt = 10_000
    """Dates that the replay buffer holds."""
    tau: float = Field(0.02, gt=0, le=1)
    """Polyak coefficient: how far the target networks move towards the trained ones per step."""
    priority_exponent: float = Field(0.0, ge=0, le=1)
    """A date is sampled in proportion to its TD error to this power. 0 is uniform replay."""
    importance: float = Field(0.4, ge=0, le=1)
    """Initial exponent of the importance-sampling weights. It is annealed to 1."""


class CriticEnsemble(nn.Module):
    """Q-functions of the form V(s) + active weights . scores(s) - transaction cost.

    An unstructured critic learns this form from noisy returns too slowly to guide the actor.
    """

    def __init__(self, settings: OffPolicyAgent, env: PortfolioVecEnv, count: int) -> None:
        super().__init__()
        outputs = OutputSpec(per_asset=1, value=True)
        self.networks = [settings.make_network(env, outputs) for _ in range(count)]
        self.registered = nn.ModuleList(self.networks)
        self.transaction_cost = PERCENT * env.task.trading.transaction_cost_rate

    def evaluate_states(self, rows: Tensor, holdings: Tensor, member: Tensor) -> list[Tensor]:
        """Compute the scores and state values, each with a leading `critics` axis."""
        outputs = (network(network.encode(rows), holdings, member) for network in self.networks)
        return [torch.stack(item) for item in zip(*outputs, strict=True)]

    def forward(
        self, state_outputs: list[Tensor], holdings: Tensor, member: Tensor, weights: Tensor
    ) -> Tensor:
        """Compute `[critics, seeds, dates, samples]` Q-values."""
        scores, value = state_outputs
        active_weights = weights - equal_weights(member)
        return (
            value
            + (active_weights * scores).sum(-1)
            - self.transaction_cost * (weights - holdings).abs().sum(-1)
        )


class OffPolicyModel(AllocationModel):
    def __init__(
        self, settings: OffPolicyAgent, env: PortfolioVecEnv, outputs: OutputSpec, critic_count: int
    ) -> None:
        super().__init__(env, settings.action_scale)
        self.settings = settings
        self.actor = settings.make_network(env, outputs)
        self.critics = CriticEnsemble(settings, env, critic_count)
        self.target_critics = CriticEnsemble(settings, env, critic_count)
        self.actor_optimizer, self.critic_optimizer = (
            BatchedAdam(part.parameters(), settings.learning_rate, settings.max_grad_norm)
            for part in (self.actor, self.critics)
        )
        self._polyak_pairs: list[tuple[Tensor, Tensor]] = []
        self.register_target_network(self.target_critics, self.critic_optimizer)
        self.target_actor = self.actor
        # The buffer is preallocated, so its capacity is limited to what the budget can fill.
        max_entries = settings.steps // env.sample_count + env.step_count * env.episode_count
        capacity = min(settings.capacity, max_entries)
        self.replay_buffer = PrioritizedReplayBuffer(
            env.generator, capacity, settings.priority_exponent
        )
        self._timestep_count = 0

    def register_target_network(self, target: nn.Module, trained: BatchedAdam) -> None:
        """Make `target` a Polyak-averaged copy of the parameters of the optimizer `trained`."""
        source = trained.flat_parameters
        self._polyak_pairs.append((flatten_parameters(target.parameters()).copy_(source), source))

    @abstractmethod
    def compute_action(self, outputs: list[Tensor], member: Tensor) -> tuple[Tensor, Tensor]:
        """Convert the actor's outputs to scores in [-1, 1] and their entropy bonus."""

    def sample_exploration_action(self, outputs: list[Tensor], member: Tensor) -> Tensor:
        """Sample the scores of the behaviour policy."""
        return self.compute_action(outputs, member)[0]

    def predict_weights(self, encoding: Tensor, holdings: Tensor, member: Tensor) -> Tensor:
        return self.compute_weights(self.actor(encoding, holdings, member)[0].tanh(), member)

    def train_iteration(self) -> dict[str, Tensor]:
        env, settings = self.env, self.settings
        with torch.inference_mode():
            rows = env.sample_episodes()
            member = env.get_member_mask(rows)
            encodings = self.encode_steps(rows)

            def select_action(step: int, holdings: Tensor) -> tuple[Tensor, Tensor]:
                scores = self.sample_exploration_action(
                    self.actor(encodings[step], holdings, member[:, step]), member[:, step]
                )
                weights = self.compute_weights(scores, member[:, step])
                return weights, weights

            rollout = env.collect_rollout(rows, select_action)
        self.replay_buffer.add_transitions(TransitionBatch.from_rollout(rows, rollout))
        self._timestep_count += env.rollout_size
        progress = min(1.0, self._timestep_count / settings.steps)
        for _ in range(settings.updates):
            diagnostics = self.update_networks(
                settings.importance + (1 - settings.importance) * progress
            )
        return {"reward": rollout.reward.mean((1, 2, 3)), **diagnostics}

    def update_networks(self, importance_exponent: float) -> dict[str, Tensor]:
        """Take one gradient step for the critics and one for the actor, then update the targets."""
        env, settings = self.env, self.settings
        indices, batch, importance = self.replay_buffer.sample_batch(
            settings.minibatch, importance_exponent
        )
        with torch.no_grad():
            rows = batch.rows + env.bars_per_step
            state = batch.next_holdings, env.get_member_mask(rows)
            state_outputs = self.target_critics.evaluate_states(rows, *state)
            target = batch.reward + settings.gamma * self._compute_policy_value(
                self.target_actor, rows, state_outputs, *state
            )

        state = batch.holdings, env.get_member_mask(batch.rows)
        state_outputs = self.critics.evaluate_states(batch.rows, *state)
        td_error = self.critics(state_outputs, *state, batch.weights) - target
        value_loss = (importance * td_error.square().mean((0, 3))).mean(1)
        self.critic_optimizer.minimize_loss(value_loss)
        if settings.priority_exponent:
            self.replay_buffer.update_priorities(indices, td_error.detach().abs().mean((0, 3)))

        policy_value = self._compute_policy_value(
            self.actor, batch.rows, [item.detach() for item in state_outputs], *state
        )
        self.actor_optimizer.minimize_loss(-(importance * policy_value.mean(2)).mean(1))
        for target_parameters, trained in self._polyak_pairs:
            target_parameters.lerp_(trained, settings.tau)
        return {"value_loss": value_loss.detach()}

    def _compute_policy_value(
        self,
        actor: Network,
        rows: Tensor,
        state_outputs: list[Tensor],
        holdings: Tensor,
        member: Tensor,
    ) -> Tensor:
        """Compute the critics' minimum Q-value of the actor's action, plus its entropy bonus."""
        scores, entropy_bonus = self.compute_action(
            actor(actor.encode(rows), holdings, member), member
        )
        return (
            self.critics(
                state_outputs, holdings, member, self.compute_weights(scores, member)
            ).amin(0)
            + entropy_bonus
        )
