"""The TimeSformer encoder (Bertasius et al., 2021): attention over time, then over assets."""

import torch
from torch import Tensor, nn

from seedproof.agents.networks.attention import MASKED_SCORE, MultiHeadAttention
from seedproof.agents.networks.layers import BatchedLinear
from seedproof.agents.networks.patch_embedding import PatchEmbedding

TIME_AXIS, ASSET_AXIS = 2, 4
"""Axes of `[seeds, width, patches, dates, groups]` tokens."""


class TimeSformer(nn.Module):
    """Encode `[seeds, dates]` rows as tokens, optionally only those of the latest patch."""

    def __init__(self, patches: PatchEmbedding, heads: int, last_only: bool) -> None:
        super().__init__()
        generator, width = patches.env.generator, patches.width
        self.patches, self.last_only = patches, last_only
        self.over_time = MultiHeadAttention(generator, width, heads, TIME_AXIS)
        self.over_assets = MultiHeadAttention(generator, width, heads, ASSET_AXIS)
        self.expand = BatchedLinear(generator, width, 2 * width)
        self.contract = BatchedLinear(generator, 2 * width, width, gain=0.1)

    def forward(self, rows: Tensor) -> Tensor:
        return self.apply_attention(self.patches(rows), self.patches.get_group_mask(rows))

    def apply_attention(self, tokens: Tensor, member: Tensor) -> Tensor:
        """Apply divided attention (Eq. 6), masking later patches and non-members."""
        if self.last_only:
            x = self.over_time(tokens[:, :, -1:], tokens)
        else:
            x = self.over_time(tokens, tokens, causal=True)
        x = self.over_assets(x, x, _make_member_bias(member))
        return x + self.contract(self.expand(x).relu())

    @torch.inference_mode()
    def compute_attention_weights(self, rows: Tensor) -> tuple[Tensor, Tensor]:
        """Compute the attention weights of each group's latest patch, averaged over heads.

        Returns `[seeds, dates, groups, patches]` over time and `[seeds, dates, groups, groups]`
        over assets. Both sum to 1 along the last axis.
        """
        tokens = self.patches(rows)
        latest = tokens[:, :, -1:]
        x = self.over_time(latest, tokens)
        over_assets = self.over_assets.compute_mean_weights(
            x, x, _make_member_bias(self.patches.get_group_mask(rows))
        )
        return self.over_time.compute_mean_weights(latest, tokens)[..., 0, :], over_assets[:, 0]


def _make_member_bias(member: Tensor) -> Tensor:
    return (MASKED_SCORE * (1 - member))[:, None, None]
