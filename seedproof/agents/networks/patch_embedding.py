"""Patch embedding of the observation window, for the sequence encoders.

A patch spans several bars of a group of adjacent assets. By default a group is one asset.
"""

import torch
from torch import Tensor, nn
from torch.nn.functional import pad

from seedproof.agents.networks.layers import BatchedLinear
from seedproof.agents.training.vec_env import PortfolioVecEnv


class PatchEmbedding(nn.Module):
    """Embed `[seeds, dates]` rows as `[seeds, width, patches, dates, groups]`, oldest first.

    Indicators describe the latest bar, so their embedding is added to the latest patch.
    """

    def __init__(self, env: PortfolioVecEnv, width: int, bars: int, assets: int) -> None:
        super().__init__()
        generator = env.generator
        self.env, self.bars_per_patch, self.assets_per_patch = env, bars, assets
        self.patch_count, self.width = -(-env.window // bars), width
        self.embed = BatchedLinear(generator, env.channel_count * bars * assets, width)
        indicators = (env.feature_count - env.channel_count * env.window) * assets
        self.embed_indicators = BatchedLinear(generator, indicators, width) if indicators else None
        self.position = nn.Parameter(0.1 * generator.normal(width, self.patch_count, 1, 1))

    def forward(self, rows: Tensor) -> Tensor:
        inputs = self.env.get_observations(rows)
        channels, window = self.env.channel_count, self.env.window
        if self.assets_per_patch > 1:
            inputs = inputs * self.env.member[rows][:, None]
        bars = inputs[:, : channels * window].unflatten(1, (channels, window))
        bars = pad(bars, (0, 0, 0, 0, self.patch_count * self.bars_per_patch - window, 0))
        patches = (
            bars.unflatten(2, (self.patch_count, self.bars_per_patch)).transpose(2, 3).flatten(1, 2)
        )
        tokens = self.embed(self._group_assets(patches)) + self.position
        if self.embed_indicators is None:
            return tokens
        latest = self.embed_indicators(self._group_assets(inputs[:, channels * window :, None]))
        return torch.cat([tokens[:, :, :-1], tokens[:, :, -1:] + latest], 2)

    def get_group_mask(self, rows: Tensor) -> Tensor:
        """Return the `[seeds, dates, groups]` mask of the groups that contain a member."""
        return self._group_assets(self.env.member[rows][:, None]).amax(1)

    def _group_assets(self, values: Tensor) -> Tensor:
        """Concatenate the features of each group in `[seeds, features, ..., assets]` values."""
        if self.assets_per_patch == 1:
            return values
        padded = pad(values, (0, -values.shape[-1] % self.assets_per_patch))
        return padded.unflatten(-1, (-1, self.assets_per_patch)).movedim(-1, 1).flatten(1, 2)


class AssetUngrouping(nn.Module):
    """From `[seeds, inputs, dates, groups]` to `[seeds, width, dates, assets]`."""

    def __init__(self, patches: PatchEmbedding, inputs: int) -> None:
        super().__init__()
        self.group_size, self.asset_count = patches.assets_per_patch, patches.env.asset_count
        self.spread = BatchedLinear(patches.env.generator, inputs, patches.width * self.group_size)

    def forward(self, x: Tensor) -> Tensor:
        by_position = self.spread(x).unflatten(1, (self.group_size, -1))
        return by_position.movedim(1, -1).flatten(-2)[..., : self.asset_count]
