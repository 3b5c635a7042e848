"""PPO-HER's networks: an encoder of patches, then a GRU (actor) or a spectral layer (critic)."""

from collections.abc import Sequence
from typing import Literal, Self

import torch
from pydantic import Field, PositiveInt, model_validator
from torch import Tensor, nn
from torch.nn.functional import pad

from seedproof.agents.networks.layers import BatchedGRU, BatchedLinear, SpectralLinear
from seedproof.agents.networks.mlp import OutputSpec, SharedNetwork
from seedproof.agents.networks.patch_embedding import AssetUngrouping, PatchEmbedding
from seedproof.agents.networks.timesformer import TimeSformer
from seedproof.agents.training.vec_env import PortfolioVecEnv
from seedproof.parsing.settings import Settings


class EncoderSettings(Settings):
    encoder: Literal["timesformer", "cnn"] = "timesformer"
    """timesformer: attention over time and over assets. cnn: convolutions over time alone."""
    patch: int = Field(8, ge=1, le=1000)
    """Bars in a patch."""
    patch_assets: int = Field(1, ge=1, le=64)
    """Assets in a patch. The paper's 8 makes the result depend on the order of columns."""
    width: PositiveInt = 16
    """Embedding size of a patch."""
    heads: PositiveInt = 4
    """Attention heads."""
    gru_units: PositiveInt = 64
    """Hidden size of the actor's GRU, which runs over each asset's patches."""

    @model_validator(mode="after")
    def _validate_heads(self) -> Self:
        if self.width % self.heads:
            raise ValueError(f"width ({self.width}) must be a multiple of heads ({self.heads})")
        return self

    def make_recurrent_network(
        self, env: PortfolioVecEnv, output_spec: OutputSpec
    ) -> SharedNetwork:
        """Build the paper's actor (Eq. 7)."""
        top_layers = [BatchedGRU(env.generator, self.width, self.gru_units)]
        return self._make_encoder_network(
            env, output_spec, top_layers, self.gru_units, last_only=False
        )

    def make_spectral_network(self, env: PortfolioVecEnv, output_spec: OutputSpec) -> SharedNetwork:
        """Build the paper's critic."""
        top_layers = [
            nn.Flatten(2, 3),
            SpectralLinear(env.generator, self.width, self.width),
            nn.ReLU(),
        ]
        return self._make_encoder_network(env, output_spec, top_layers, self.width, last_only=True)

    def _make_encoder_network(
        self,
        env: PortfolioVecEnv,
        output_spec: OutputSpec,
        top_layers: Sequence[nn.Module],
        width: int,
        last_only: bool,
    ) -> SharedNetwork:
        patches = PatchEmbedding(env, self.width, self.patch, self.patch_assets)
        if self.encoder == "cnn":
            body = nn.Sequential(CausalConvEncoder(patches, last_only), *top_layers)
        else:
            body = nn.Sequential(TimeSformer(patches, self.heads, last_only), *top_layers)
        if self.patch_assets == 1:
            return SharedNetwork(env, output_spec, body, width)
        return SharedNetwork(
            env, output_spec, body.append(AssetUngrouping(patches, width)), self.width
        )


class CausalConvEncoder(nn.Module):
    """Dilated causal convolutions over each asset's patches, an ablation of the TimeSformer.

    The dilation doubles in each layer until the receptive field covers all patches.
    """

    def __init__(self, patches: PatchEmbedding, last_only: bool) -> None:
        super().__init__()
        self.patches, self.last_only = patches, last_only
        self.layers = nn.ModuleList(
            BatchedLinear(patches.env.generator, 2 * patches.width, patches.width, gain=0.5)
            for _ in range(max(1, (patches.patch_count - 1).bit_length()))
        )

    def forward(self, rows: Tensor) -> Tensor:
        return self.convolve_tokens(self.patches(rows))

    def convolve_tokens(self, x: Tensor) -> Tensor:
        for depth, layer in enumerate(self.layers):
            earlier = pad(x, (0, 0, 0, 0, 2**depth, 0))[:, :, : x.shape[2]]
            x = x + layer(torch.cat([earlier, x], 1)).relu()
        return x[:, :, -1:] if self.last_only else x
