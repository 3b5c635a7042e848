"""Multi-head attention along one axis of `[seeds, width, ...]` tokens, for a block of seeds.

torch's fused kernel is slow for narrow heads and short sequences, so the number of keys selects one
of three equivalent implementations.
"""

import torch
from torch import Tensor, nn
from torch.nn.functional import scaled_dot_product_attention

from seedproof.agents.networks.layers import BatchedLinear
from seedproof.agents.training.generator import BatchedGenerator

MASKED_SCORE = -1e9
"""Added to the score of a masked key. It is finite, so masking every key gives no NaN."""
MAX_ELEMENTWISE_KEYS, MAX_MATMUL_KEYS = 8, 48


class MultiHeadAttention(nn.Module):
    """Scaled dot-product attention with a residual connection.

    `bias` is added to each key's scores, and broadcasts to `context` with a width of 1. With
    `causal`, later tokens are masked and `bias` must be None.
    """

    def __init__(self, generator: BatchedGenerator, width: int, heads: int, axis: int) -> None:
        super().__init__()
        self.query, self.key, self.value = (
            BatchedLinear(generator, width, width) for _ in range(3)
        )
        self.out = BatchedLinear(generator, width, width, gain=0.1)
        self.head_count, self.axis, self.scale = heads, axis, (width / heads) ** -0.5

    def forward(
        self, x: Tensor, context: Tensor, bias: Tensor | None = None, causal: bool = False
    ) -> Tensor:
        """Attend with queries from `x`, and keys and values from `context`."""
        keys = context.shape[self.axis]
        attend = (
            self._attend_elementwise
            if keys <= MAX_ELEMENTWISE_KEYS
            else self._attend_matmul
            if keys <= MAX_MATMUL_KEYS
            else self._attend_fused
        )
        attended = attend(self.query(x), self.key(context), self.value(context), bias, causal)
        return x + self.out(attended)

    def compute_mean_weights(
        self, x: Tensor, context: Tensor, bias: Tensor | None = None
    ) -> Tensor:
        """Compute the `[seeds, ..., queries, keys]` attention weights, averaged over heads."""
        return (
            self._compute_weights(self.query(x), self.key(context), bias, causal=False).mean(1).mT
        )

    def _attend_elementwise(
        self, query: Tensor, key: Tensor, value: Tensor, bias: Tensor | None, causal: bool
    ) -> Tensor:
        """Attend with `[seeds, heads, keys, queries, rest]` scores, for a long inner loop."""
        queries, keys, values = (
            item.movedim(self.axis, 2).flatten(3).contiguous().unflatten(1, (self.head_count, -1))
            for item in (query, key, value)
        )
        attended = query.new_zeros(())
        scores = _make_causal_mask(keys.shape[3], query)[..., None] if causal else attended
        if bias is not None:
            scores = bias.expand_as(key[:, :1]).movedim(self.axis, 2).flatten(3)[:, :, :, None]
        for query_channel, key_channel in zip(queries.unbind(2), keys.unbind(2), strict=True):
            scores = scores.addcmul(
                query_channel[:, :, None], key_channel[:, :, :, None], value=self.scale
            )
        for weight, value_channel in zip(
            scores.softmax(2).unbind(2), values.unbind(3), strict=True
        ):
            attended = attended.addcmul(weight[:, :, None], value_channel[:, :, :, None])
        return attended.reshape(query.movedim(self.axis, 2).shape).movedim(2, self.axis)

    def _attend_matmul(
        self, query: Tensor, key: Tensor, value: Tensor, bias: Tensor | None, causal: bool
    ) -> Tensor:
        return self._merge_heads(
            self._split_heads(value) @ self._compute_weights(query, key, bias, causal)
        )

    def _attend_fused(
        self, query: Tensor, key: Tensor, value: Tensor, bias: Tensor | None, causal: bool
    ) -> Tensor:
        """Attend without storing the scores, whose size is quadratic in the number of keys."""
        heads = [self._split_heads(item).mT.contiguous() for item in (query, key, value)]
        queries, keys, values = (item.view(-1, 1, *item.shape[-2:]) for item in heads)
        if bias is not None:
            bias = bias.expand_as(key[:, : self.head_count]).movedim(self.axis, -1)
            bias = bias.reshape(-1, 1, 1, key.shape[self.axis])
        attended = scaled_dot_product_attention(queries, keys, values, bias, is_causal=causal)
        return self._merge_heads(attended.reshape(heads[0].shape).mT)

    def _compute_weights(
        self, query: Tensor, key: Tensor, bias: Tensor | None, causal: bool
    ) -> Tensor:
        """`[seeds, heads, ..., keys, queries]`"""
        scores = self._split_heads(key).mT @ self._split_heads(self.scale * query)
        if bias is not None:
            scores += bias.movedim(self.axis, -1)[..., None]
        if causal:
            scores += _make_causal_mask(key.shape[self.axis], query)
        return scores.softmax(-2)

    def _split_heads(self, tokens: Tensor) -> Tensor:
        """`[seeds, heads, ..., size, tokens]`"""
        split = tokens.unflatten(1, (self.head_count, -1))
        return split.movedim((2, self.axis + 1), (-2, -1)).contiguous()

    def _merge_heads(self, heads: Tensor) -> Tensor:
        return heads.movedim((-2, -1), (2, self.axis + 1)).flatten(1, 2)


def _make_causal_mask(tokens: int, reference: Tensor) -> Tensor:
    """Make the `[keys, queries]` causal mask M of Eq. 6."""
    return torch.full((tokens, tokens), MASKED_SCORE, device=reference.device).tril(-1)
