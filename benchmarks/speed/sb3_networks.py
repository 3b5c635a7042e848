"""seedproof's networks as plain torch modules, and as policies of Stable-Baselines3.

They assume that every asset is a member and that no cash is held.
"""

import math
from itertools import pairwise
from typing import Any

import torch
from stable_baselines3.common.policies import ActorCriticPolicy, BaseModel
from stable_baselines3.sac import policies as sac
from stable_baselines3.td3 import policies as td3
from torch import Tensor, nn

from seedproof.agents.allocation import MLPAgent
from seedproof.agents.networks.mlp import OutputSpec


def make_mlp(*widths: int) -> nn.Sequential:
    """Make an MLP with tanh activations and seedproof's initialisation."""
    linears = [nn.Linear(*pair) for pair in pairwise(widths)]
    for item in linears:
        gain = 0.01 if item is linears[-1] else 1.0
        nn.init.normal_(item.weight, std=gain / item.in_features**0.5)
        nn.init.zeros_(item.bias)
    return nn.Sequential(*[part for item in linears for part in (item, nn.Tanh())][:-1])


class Network(nn.Module):
    """From `[batch, inputs]` to `[batch, assets]` outputs, then the `[batch, 1]` value if any."""

    def __init__(self, agent: MLPAgent, policy: BaseModel, outputs: OutputSpec) -> None:
        super().__init__()
        (inputs,), (self.assets,) = policy.observation_space.shape, policy.action_space.shape
        self.flat, self.value = agent.network == "flat", outputs.value
        if self.flat:
            self.layers = make_mlp(
                inputs, *agent.hidden, outputs.per_asset * self.assets + self.value
            )
        else:
            features = inputs // self.assets - 1
            self.layers = make_mlp(features, *agent.hidden, 2 * (outputs.per_asset + self.value))

    def forward(self, observation: Tensor) -> list[Tensor]:
        if self.flat:
            return list(self.layers(observation).split(self.assets, 1))
        lines = observation.unflatten(1, (-1, self.assets))
        tilt = torch.log(lines[:, -1] * self.assets + 0.1) / 5
        terms = self.layers(lines[:, :-1].mT.contiguous()).unbind(2)
        results = [
            level + slope * tilt for level, slope in zip(terms[::2], terms[1::2], strict=True)
        ]
        if self.value:
            results[-1] = results[-1].mean(1, keepdim=True)
        return results


class _ActorAndCritic(nn.Module):
    def __init__(self, agent: MLPAgent, policy: BaseModel) -> None:
        super().__init__()
        self.actor = Network(agent, policy, OutputSpec(per_asset=1))
        self.critic = Network(agent, policy, OutputSpec(value=True))

    def forward(self, observation: Tensor) -> tuple[Tensor, Tensor]:
        return self.forward_actor(observation), self.forward_critic(observation)

    def forward_actor(self, observation: Tensor) -> Tensor:
        return self.actor(observation)[0]

    def forward_critic(self, observation: Tensor) -> Tensor:
        return self.critic(observation)[0]


class _AgentSettingsMixin:
    def __init__(self, *spaces: Any, agent: Any, fee: float = 0.0, **options: Any) -> None:
        self.agent, self.fee = agent, fee
        super().__init__(*spaces, **options)


class PPOPolicy(_AgentSettingsMixin, ActorCriticPolicy):
    def _build(self, lr_schedule: Any) -> None:
        self.mlp_extractor = _ActorAndCritic(self.agent, self)
        self.action_net = self.value_net = nn.Identity()
        shape = self.action_space.shape if self.agent.network == "flat" else (1,)
        self.log_std = nn.Parameter(torch.full(shape, math.log(self.agent.noise)))
        self.optimizer = self.optimizer_class(
            self.parameters(), lr=lr_schedule(1), **self.optimizer_kwargs
        )


class Critics(BaseModel):
    """seedproof's structured Q-function.

    Its networks do not depend on the action. As in seedproof's update, the actor's loss reuses
    their outputs from the critics' loss, which saves the peer a forward and a backward pass.
    """

    def __init__(self, policy: Any, count: int) -> None:
        super().__init__(policy.observation_space, policy.action_space)
        self.scale, self.fee = policy.agent.action_scale, policy.fee
        outputs = OutputSpec(per_asset=1, value=True)
        self.networks = nn.ModuleList(Network(policy.agent, policy, outputs) for _ in range(count))
        self._observation, self._state_outputs = None, []

    def forward(self, observation: Tensor, action: Tensor) -> tuple[Tensor, ...]:
        if observation is self._observation:
            state_outputs = [[item.detach() for item in pair] for pair in self._state_outputs]
        else:
            state_outputs = [network(observation) for network in self.networks]
            self._observation, self._state_outputs = observation, state_outputs
        weights, assets = (self.scale * action).softmax(1), action.shape[1]
        cost = self.fee * (weights - observation[:, -assets:]).abs().sum(1, keepdim=True)
        tilt = weights - 1 / assets
        return tuple(v + (tilt * scores).sum(1, keepdim=True) - cost for scores, v in state_outputs)

    def q1_forward(self, observation: Tensor, action: Tensor) -> Tensor:
        return self(observation, action)[0]


class _GaussianActor(sac.Actor):
    def get_action_dist_params(self, obs: Tensor) -> tuple[Tensor, Tensor, dict[str, Tensor]]:
        mean, spread = self.network(obs)
        return mean, (spread - 1).clamp(-5, 1), {}


class SACPolicy(_AgentSettingsMixin, sac.SACPolicy):
    def make_actor(self, features_extractor: Any = None) -> sac.Actor:
        actor = _GaussianActor(**self._update_features_extractor(self.actor_kwargs))
        del actor.latent_pi, actor.mu, actor.log_std
        actor.network = Network(self.agent, self, OutputSpec(per_asset=2))
        return actor

    def make_critic(self, features_extractor: Any = None) -> Critics:
        return Critics(self, 2)


class _DeterministicActor(td3.Actor):
    def forward(self, obs: Tensor) -> Tensor:
        return self.mu(obs)[0].tanh()


class DDPGPolicy(_AgentSettingsMixin, td3.TD3Policy):
    def make_actor(self, features_extractor: Any = None) -> td3.Actor:
        actor = _DeterministicActor(**self._update_features_extractor(self.actor_kwargs))
        actor.mu = Network(self.agent, self, OutputSpec(per_asset=1))
        return actor

    def make_critic(self, features_extractor: Any = None) -> Critics:
        return Critics(self, 1)
