"""Stable-Baselines3, configured from a seedproof agent's settings to do equal work."""

import copy
import math
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import stable_baselines3
import torch
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.logger import Logger
from stable_baselines3.common.noise import NormalActionNoise
from stable_baselines3.common.vec_env import DummyVecEnv

from benchmarks.speed.sb3_networks import DDPGPolicy, PPOPolicy, SACPolicy
from seedproof import PortfolioEnv
from seedproof.agents.ddpg import DDPG
from seedproof.agents.ppo import PPO
from seedproof.agents.sac import SAC
from seedproof.harness.environment import build_observation
from seedproof.harness.rewards import PERCENT
from seedproof.harness.task import Task


class StableBaselinesTrainer:
    """Trains seeds sequentially. The peer has no `samples`, and replays uniformly.

    `fused` selects torch's fused Adam, which is faster than the peer's default.
    """

    def __init__(
        self, agent: PPO | SAC | DDPG, task: Task, seeds: list[int], fused: bool = False
    ) -> None:
        if agent.samples > 1 or getattr(agent, "priority_exponent", 0):
            raise ValueError("Stable-Baselines3 has neither samples nor prioritised replay")
        self.task, self.steps = task, agent.episodes * agent.episode_length
        self.features = agent.compute_observations(task).build_table()
        observed = replace(task, true_market=None)
        self.env = PortfolioEnv(observed, "train", agent.episode_length, agent.action_scale, agent)
        self.models = [self._build_model(agent, seed, fused) for seed in seeds]

    def _build_model(self, agent: PPO | SAC | DDPG, seed: int, fused: bool) -> BaseAlgorithm:
        algorithm, policy, options = _translate_settings(agent, self.task)
        options["policy_kwargs"]["optimizer_kwargs"] = {"eps": 1e-5, "fused": fused or None}
        envs = DummyVecEnv([partial(copy.copy, self.env)] * agent.episodes)
        options |= {"learning_rate": agent.learning_rate, "gamma": agent.gamma}
        # Environment i is seeded with the seed plus i, so neighbouring seeds would share episodes.
        options["seed"] = seed * agent.episodes
        model = algorithm(policy, envs, batch_size=agent.minibatch, device="cpu", **options)
        # The default logger makes a temporary directory for each call of `learn`.
        model.set_logger(Logger(None, []))
        return model

    def train_iteration(self) -> int:
        for model in self.models:
            before = model.num_timesteps
            model.learn(self.steps, reset_num_timesteps=False)
            if model.num_timesteps != before + self.steps:
                raise AssertionError(
                    "unequal work: the peer's rollout is not as long as seedproof's"
                )
        return self.steps

    @torch.inference_mode()
    def compute_test_returns(self) -> np.ndarray:
        task, rows = self.task, self.task.splits.test

        def get_target_weights(row: int, holdings: np.ndarray) -> np.ndarray:
            weights = []
            for model, seed_holdings in zip(self.models, holdings, strict=True):
                observations = torch.from_numpy(
                    build_observation(self.features, row, seed_holdings)
                )[None]
                action = model.policy._predict(observations, deterministic=True)[0].numpy()
                weights.append(self.env.weights(action, task.member[row]))
            return np.stack(weights)

        return task.ledger.run_backtest(rows, rows, get_target_weights, len(self.models)).returns


def _translate_settings(agent: PPO | SAC | DDPG, task: Task) -> tuple[type, Any, dict[str, Any]]:
    """The peer's algorithm, policy and options."""
    if isinstance(agent, PPO):
        # MlpPolicy equals seedproof's flat network, except for the initial weights.
        mlp_options = {"net_arch": list(agent.hidden), "log_std_init": math.log(agent.noise)}
        policy, policy_options = (
            ("MlpPolicy", mlp_options) if agent.network == "flat" else (PPOPolicy, {"agent": agent})
        )
        options = {
            "n_steps": agent.episode_length,
            "n_epochs": agent.epochs,
            "gae_lambda": agent.gae_lambda,
            "clip_range": agent.clip,
            "vf_coef": agent.value_weight,
            "ent_coef": agent.entropy_weight,
            "max_grad_norm": agent.max_grad_norm,
        }
        return stable_baselines3.PPO, policy, options | {"policy_kwargs": policy_options}
    assets = len(task.market.assets)
    options = {
        "buffer_size": agent.capacity,
        "learning_starts": 0,
        "tau": agent.tau,
        "train_freq": agent.episode_length,
        "gradient_steps": agent.updates,
        "policy_kwargs": {"agent": agent, "fee": PERCENT * task.trading.transaction_cost_rate},
    }
    if isinstance(agent, DDPG):
        noise = NormalActionNoise(np.zeros(assets), np.full(assets, agent.noise))
        return stable_baselines3.DDPG, DDPGPolicy, options | {"action_noise": noise}
    # seedproof's entropy is a mean over assets, and the peer's is a sum.
    options["ent_coef"] = f"auto_{agent.temperature / assets}"
    options["target_entropy"] = agent.target_entropy * assets
    return stable_baselines3.SAC, SACPolicy, options
