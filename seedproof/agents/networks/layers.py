"""Layers with a separate set of weights for each seed.

Activations are `[seeds, features, ...]`. With features first, a layer is one batched product with a
long inner axis, which suits narrow networks, and a slice of features is contiguous.
"""

from itertools import pairwise
from typing import Any

import torch
from torch import Tensor, nn

from seedproof.agents.training.generator import BatchedGenerator


def tanh_(x: Tensor) -> Tensor:
    """Apply tanh in place as 2 sigmoid(2x) - 1, which is ten times as fast on some CPUs."""
    if x.requires_grad and torch.is_grad_enabled():
        return _InPlaceTanh.apply(x)
    return torch.add(x.new_full((), -1.0), x.add_(x).sigmoid_(), alpha=2, out=x)


class _InPlaceTanh(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor) -> Tensor:
        ctx.mark_dirty(x)
        ctx.save_for_backward(tanh_(x))
        return x

    @staticmethod
    def backward(ctx: Any, *gradient: Tensor) -> Tensor:
        return torch.ops.aten.tanh_backward.default(*gradient, *ctx.saved_tensors)


class BatchedLinear(nn.Module):
    def __init__(
        self, generator: BatchedGenerator, in_features: int, out_features: int, gain: float = 1.0
    ) -> None:
        super().__init__()
        self.weight = nn.Parameter(
            generator.normal(out_features, in_features) * gain / in_features**0.5
        )
        self.bias = nn.Parameter(self.weight.new_zeros(len(generator), out_features, 1))

    def get_weight(self) -> Tensor:
        return self.weight

    def forward(self, x: Tensor) -> Tensor:
        if x.ndim > 3:
            return self.forward(x.flatten(2)).view(len(x), -1, *x.shape[2:])
        return torch.baddbmm(self.bias, self.get_weight(), x)


class SpectralLinear(BatchedLinear):
    """A linear layer with spectral normalisation (Miyato et al., 2018)."""

    def get_weight(self) -> Tensor:
        with torch.no_grad():
            # Eight squarings are 256 power iterations. They keep no state and, unlike an SVD, do
            # not raise on a diverged seed.
            power = self.weight.mT @ self.weight
            for _ in range(8):
                power = power / torch.linalg.matrix_norm(power, keepdim=True)
                power = power @ power
            power = power / torch.linalg.matrix_norm(power, keepdim=True)
        return self.weight / torch.linalg.matrix_norm(self.weight @ power, keepdim=True)


class BatchedMLP(nn.Module):
    """Linear layers of the given widths, each followed by tanh."""

    def __init__(self, generator: BatchedGenerator, *widths: int) -> None:
        super().__init__()
        self.layers = nn.ModuleList(BatchedLinear(generator, *pair) for pair in pairwise(widths))

    def forward(self, x: Tensor) -> Tensor:
        flat = x.flatten(2)
        for layer in self.layers:
            flat = tanh_(layer(flat))
        return flat.unflatten(2, x.shape[2:])


class BatchedGRU(nn.Module):
    """The recurrence of torch.nn.GRU, from `[seeds, inputs, time, ...]` to the last state."""

    def __init__(self, generator: BatchedGenerator, in_features: int, hidden_size: int) -> None:
        super().__init__()
        self.from_input = BatchedLinear(generator, in_features, 3 * hidden_size)
        self.from_state = BatchedLinear(generator, hidden_size, 3 * hidden_size)
        self.hidden_size = hidden_size

    def forward(self, sequence: Tensor) -> Tensor:
        # A single broadcast column avoids multiplying a full zero state in the first step.
        state = sequence.new_zeros(len(sequence), self.hidden_size, 1)
        for x in sequence.flatten(3).unbind(2):
            reset, update, new = self.from_input(x).chunk(3, 1)
            old_reset, old_update, old_new = self.from_state(state).chunk(3, 1)
            candidate = tanh_(torch.addcmul(new, torch.sigmoid(reset + old_reset), old_new))
            state = torch.lerp(candidate, state, torch.sigmoid(update + old_update))
        return state.unflatten(2, sequence.shape[3:])
