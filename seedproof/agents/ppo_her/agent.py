"""PPO-HER (Zhang and Xie): goal-conditioned PPO with hindsight experience replay."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import pad

from seedproof.agents.allocation import AllocationModel
from seedproof.agents.networks.mlp import OutputSpec
from seedproof.agents.networks.timesformer import TimeSformer
from seedproof.agents.on_policy import ActionEvaluation, run_ppo_update
from seedproof.agents.ppo_her import hindsight
from seedproof.agents.ppo_her.changepoint_evaluation import build_detector_tables
from seedproof.agents.ppo_her.diagnostics import (
    build_attention_tables,
    build_regime_table,
    build_trade_tables,
)
from seedproof.agents.ppo_her.dirichlet import MaskedDirichlet
from seedproof.agents.ppo_her.rewards import GoalRewardFunction, flag_recent_alarms
from seedproof.agents.ppo_her.settings import PPOHERSettings
from seedproof.agents.training.optimizer import BatchedAdam
from seedproof.agents.training.vec_env import PortfolioVecEnv, Rollout
from seedproof.harness.features.observations import Observations
from seedproof.harness.ledger import BacktestResult
from seedproof.harness.measurements import Measurements
from seedproof.harness.task import Task

SHARPE_SCALE = 4.0
"""Divides Sharpe-ratio inputs. It is about the standard error in an episode of daily decisions."""
MIN_CONCENTRATION = 0.1
"""Below this concentration, sampled weights underflow."""


class PPOHER(PPOHERSettings):
    """Goal-conditioned PPO with hindsight relabelling, a TimeSformer and a Dirichlet policy."""

    def compute_observations(self, task: Task) -> Observations:
        if self.changepoint is None:
            return self.compute_features(task)
        detection = self.changepoint.detect_changepoints(task)
        signals = (
            flag_recent_alarms(detection, task.get_rebalance_interval(self.rebalance)),
            detection.distance / detection.threshold,
        )
        shape = task.member.shape
        return self.compute_features(
            task, tuple(np.broadcast_to(x[:, None], shape) for x in signals)
        )

    def get_notes(self, task: Task) -> list[str]:
        if self.liquidity is None:
            return []
        if task.market.volume is None:
            return ["The data has no volumes, so its trades have no liquidity limit."]
        return ["Its liquidity limit uses costs estimated from bars, not on order books."]

    def build_model(self, env: PortfolioVecEnv) -> "PPOHERModel":
        return PPOHERModel(self, env)


class HindsightBatch(NamedTuple):
    """The training batch. Along `samples`, the original trajectories precede their copies."""

    rollout: Rollout
    reward: Tensor
    goal: Tensor
    """`[seeds, 1, episodes, samples]` goals that the rewards refer to."""
    original_goal: Tensor
    """The goals that conditioned the behaviour policy."""


class PPOHERModel(AllocationModel):
    def __init__(self, settings: PPOHER, env: PortfolioVecEnv) -> None:
        super().__init__(env, settings.action_scale)
        self.settings, task = settings, env.task
        self.actor = settings.make_recurrent_network(env, OutputSpec(1, context=1))
        self.critic = settings.make_spectral_network(env, OutputSpec(value=True, context=2))
        self.optimizer = BatchedAdam(
            self.parameters(), settings.learning_rate, settings.max_grad_norm
        )
        self.sharpe_scale = SHARPE_SCALE * (env.decisions_per_year / 252) ** 0.5
        self.reward_ema = env.member.new_zeros(len(env.generator))
        self.detection = (
            settings.changepoint.detect_changepoints(task) if settings.changepoint else None
        )
        self.reward_function = GoalRewardFunction(settings, env, self.detection)
        self.liquidity_forecast = None
        if settings.liquidity and task.market.volume is not None:
            self.liquidity_forecast = settings.liquidity.forecast_liquidity(task)
            env.set_trade_limits(task.seen(self.liquidity_forecast.limit))

    def get_distribution(
        self, encoding: Tensor, holdings: Tensor, member: Tensor, goal: Tensor
    ) -> MaskedDirichlet:
        """Return the Dirichlet policy over the assets and cash, whose score is fixed at 0."""
        (scores,) = self.actor(encoding, holdings, member, goal / self.sharpe_scale)
        member = pad(member, (0, 1), value=float(self.env.task.trading.cash))
        logits = (self.action_scale * pad(scores, (0, 1))).masked_fill(member == 0, -1e4)
        # The sum of concentrations is fixed. If learned, it grows to avoid the transaction cost of
        # exploration, until the smallest step takes the policy outside PPO's trust region.
        total = self.settings.concentration * member.sum(-1, keepdim=True)
        return MaskedDirichlet((total * logits.softmax(-1)).clamp(min=MIN_CONCENTRATION), member)

    def predict_weights(self, encoding: Tensor, holdings: Tensor, member: Tensor) -> Tensor:
        goal = holdings.new_full(holdings.shape[:-1], self.settings.evaluation_goal)
        return self.get_distribution(encoding, holdings, member, goal).mean()[..., :-1]

    def predict_values(
        self, encoding: Tensor, holdings: Tensor, member: Tensor, goal: Tensor, goal_gap: Tensor
    ) -> Tensor:
        """Predict state values. `goal_gap` is the running Sharpe ratio minus the goal."""
        goal_gap = (goal_gap / self.sharpe_scale).clamp(-2, 2)
        return self.critic(encoding, holdings, member, goal / self.sharpe_scale, goal_gap)[0]

    def evaluate_actions(
        self, rows: Tensor, holdings: Tensor, goal: Tensor, goal_gap: Tensor, weights: Tensor
    ) -> ActionEvaluation:
        """Evaluate `weights` as they were sampled, before the liquidity limit."""
        member = self.env.get_member_mask(rows)
        policy = self.get_distribution(self.actor.encode(rows), holdings, member, goal)
        with torch.set_grad_enabled(self.settings.entropy_weight > 0):
            entropy = policy.entropy()
        value = self.predict_values(self.critic.encode(rows), holdings, member, goal, goal_gap)
        return ActionEvaluation(policy.log_prob(weights), entropy, value)

    def train_iteration(self) -> dict[str, Tensor]:
        env = self.env
        with torch.inference_mode():
            rows = env.sample_episodes()
            encoding = self.actor.encode_in_chunks(rows[:, :-1].flatten(1))
            low, high = self.settings.goals
            goal = low + (high - low) * env.generator.uniform(
                1, env.episode_count, env.sample_count
            )
            rollout = self.collect_rollout(rows, encoding, goal)
            batch = self.add_hindsight_trajectories(rows[:, :-1], rollout, goal)
        final_sharpe = self.reward_function.compute_achieved_goals(rollout)[:, -1:]
        return self.update_networks(rows, encoding, batch) | {
            "reward": rollout.reward.mean((1, 2, 3)),
            "goal_met": (final_sharpe >= goal).float().mean((1, 2, 3)),
        }

    def collect_rollout(self, rows: Tensor, encoding: Tensor, goal: Tensor) -> Rollout:
        encodings, member = (
            encoding.split(self.env.episode_count, 1),
            self.env.get_member_mask(rows),
        )

        def select_action(step: int, holdings: Tensor) -> tuple[Tensor, Tensor]:
            policy = self.get_distribution(encodings[step], holdings, member[:, step], goal[:, 0])
            weights = policy.sample(self.env.generator)
            return weights, weights[..., :-1]

        return self.env.collect_rollout(rows, select_action)

    def add_hindsight_trajectories(
        self, rows: Tensor, rollout: Rollout, goal: Tensor
    ) -> HindsightBatch:
        """Double the batch with copies sampled by priority, relabelled according to `hindsight`."""
        settings, generator = self.settings, self.env.generator
        reward = self.reward_function(rows, rollout, goal)
        if settings.hindsight == "none":
            return HindsightBatch(rollout, reward, goal, goal)
        self.reward_ema = self.reward_ema.lerp(reward.mean((1, 2, 3)), 0.1)
        indices = hindsight.sample_by_priority(
            generator, reward, self.reward_ema, settings.priority_exponent
        )
        copies = Rollout(*(hindsight.gather_trajectories(item, indices) for item in rollout))
        new_goal = original_goal = hindsight.gather_trajectories(goal, indices)
        if settings.hindsight == "relabel":
            new_goal = hindsight.sample_hindsight_goals(
                generator, self.reward_function.compute_achieved_goals(copies)
            )
        if settings.reward == "printed":
            new_reward = self.reward_function.compute_paper_reward(
                rows, copies, new_goal, original_goal
            )
        else:
            new_reward = self.reward_function(rows, copies, new_goal)
        halves = (*rollout, reward, goal, goal), (*copies, new_reward, new_goal, original_goal)
        *merged, reward, goal, original_goal = (
            torch.cat(pair, 3) for pair in zip(*halves, strict=True)
        )
        return HindsightBatch(Rollout(*merged), reward, goal, original_goal)

    def update_networks(
        self, rows: Tensor, encoding: Tensor, batch: HindsightBatch
    ) -> dict[str, Tensor]:
        """Run the PPO update (Eq. 8), recomputing all goal-dependent terms for the new goals."""
        env, rollout = self.env, batch.rollout
        with torch.inference_mode():
            goal_gap = pad(
                self.reward_function.compute_achieved_goals(rollout) - batch.goal,
                (0, 0, 0, 0, 1, 0),
            )
            goal, original_goal = (
                batch.goal.expand_as(goal_gap),
                batch.original_goal.expand_as(goal_gap),
            )
            state = (
                rollout.observed_holdings,
                env.get_member_mask(rows),
                goal,
                goal_gap,
                original_goal,
            )
            value = self.predict_values(
                self.critic.encode_in_chunks(rows.flatten(1)), *(x.flatten(1, 2) for x in state[:4])
            )
            holdings, member, goals, _, original_goals = (x[:, :-1].flatten(1, 2) for x in state)
            policy, behaviour_policy = (
                self.get_distribution(encoding, holdings, member, g)
                for g in (goals, original_goals)
            )
            log_prob, behaviour_log_prob = (
                item.log_prob(rollout.action.flatten(1, 2)).view_as(batch.reward)
                for item in (policy, behaviour_policy)
            )
        diagnostics = run_ppo_update(
            self.settings,
            self.optimizer,
            env.generator,
            self.evaluate_actions,
            [
                *(x[:, :-1] for x in (rows, rollout.observed_holdings, goal, goal_gap)),
                rollout.action,
            ],
            log_prob,
            batch.reward,
            value.view_as(goal_gap),
            # Truncated importance weights: an action may be improbable under its new goal.
            importance_weights=(log_prob - behaviour_log_prob).clamp(max=0).exp(),
        )
        if self.settings.hindsight == "relabel":
            divergence = behaviour_policy.kl_divergence(policy)
            diagnostics["relabel_kl"] = divergence[..., env.sample_count :].mean((1, 2))
        return diagnostics

    def compute_diagnostics(self, rows: range, backtest: BacktestResult) -> Measurements:
        tables: Measurements = {}
        for encoder in self.actor.modules():
            if isinstance(encoder, TimeSformer):
                tables |= build_attention_tables(encoder, rows)
        if self.settings.changepoint and self.detection:
            tables["regimes"] = build_regime_table(self.env.task, self.detection, rows)
            tables |= build_detector_tables(self.settings.changepoint, self.env.task, rows)
        if self.liquidity_forecast is not None:
            tables |= build_trade_tables(self.env.task, self.liquidity_forecast, rows, backtest)
        return tables
