"""Stable-Baselines3's PPO as a seedproof agent. It needs `pip install stable-baselines3`."""

from functools import partial

from stable_baselines3 import PPO
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.torch_layers import BaseFeaturesExtractor
from torch import nn

from seedproof import PortfolioEnv
from seedproof.harness.features.observations import View

ENV_COUNT = 8


class AssetScorer(BaseFeaturesExtractor):
    """Scores every asset with one shared network.

    The default MlpPolicy learns each asset separately, and fails the planted-signal control.
    """

    def __init__(self, space, assets):
        super().__init__(space, features_dim=assets)
        inputs = space.shape[0] // assets
        self.network = nn.Sequential(nn.Linear(inputs, 16), nn.Tanh(), nn.Linear(16, 1))
        nn.init.zeros_(self.network[-1].weight)  # Start from equal weights.

    def forward(self, observations):
        by_asset = observations.unflatten(1, (-1, self.features_dim)).mT
        scores = self.network(by_asset).squeeze(-1)
        return scores - scores.mean(1, keepdim=True)


class StableBaselinesPPO:
    def __init__(self, steps=20_000):
        self.steps, self.view = steps, View(window=1)

    def fit(self, task, seed):
        make_env = partial(PortfolioEnv, task, "train", episode_length=30, view=self.view)
        self.env = make_env()
        policy = {
            "features_extractor_class": AssetScorer,
            "features_extractor_kwargs": {"assets": len(task.market.assets)},
            "share_features_extractor": False,
            "net_arch": {"pi": [], "vf": [16]},
            "ortho_init": False,
            "log_std_init": -1.5,
        }
        self.model = PPO(
            "MlpPolicy",
            make_vec_env(make_env, ENV_COUNT),
            n_steps=128,
            batch_size=256,
            n_epochs=4,
            gamma=0.5,  # Trades do not move prices, so only costs link one decision to the next.
            learning_rate=0.001,
            policy_kwargs=policy,
            seed=seed * ENV_COUNT,  # Env i gets seed + i, and runs must not share episodes.
            device="cpu",
        )
        self.model.policy.action_net = nn.Identity()  # The scores are the action.
        self.model.learn(self.steps)

    def weights(self, past):
        action, _ = self.model.predict(past.observation(self.view), deterministic=True)
        return self.env.weights(action, past.member)
