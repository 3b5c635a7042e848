"""Multilayer perceptrons, and the `Network` interface of actors and critics.

Actions do not affect prices, so a network has two stages. `encode` depends only on the market and
runs once per date. The small `forward` adds the holdings and runs once per sample.
"""

from abc import ABC, abstractmethod
from itertools import pairwise
from typing import NamedTuple

import torch
from torch import Tensor, nn

from seedproof.agents.networks.layers import BatchedLinear, BatchedMLP, tanh_
from seedproof.agents.training.vec_env import PortfolioVecEnv
from seedproof.harness.weighting import equal_weights


class OutputSpec(NamedTuple):
    """The outputs and extra inputs of a network."""

    per_asset: int = 0
    """Number of outputs for each asset, such as a score."""
    value: bool = False
    """Whether a state value follows the per-asset outputs."""
    context: int = 0
    """Number of extra inputs for each portfolio, such as a goal."""


class Network(nn.Module, ABC):
    def __init__(self, env: PortfolioVecEnv, output_spec: OutputSpec) -> None:
        super().__init__()
        self.env, self.output_spec = env, output_spec

    @abstractmethod
    def encode(self, rows: Tensor) -> Tensor:
        """Compute `[seeds, dates, ...]` encodings of `[seeds, dates]` rows."""

    @abstractmethod
    def forward(
        self, encoding: Tensor, holdings: Tensor, member: Tensor, *context: Tensor
    ) -> list[Tensor]:
        """Return `[seeds, dates, samples, assets]` outputs, then the value if requested.

        The value and each `context` tensor are `[seeds, dates, samples]`.
        """

    def encode_in_chunks(self, rows: Tensor) -> Tensor:
        """Apply `encode` to chunks of dates that fit the CPU cache."""
        dates = max(1, 2048 // self.env.asset_count)
        return torch.cat([self.encode(part) for part in rows.split(dates, 1)], 1)


class SharedNetwork(Network):
    """A permutation-equivariant network, with one set of weights for all assets.

    For each output and asset, the body gives an intercept, and slopes on the asset's holding and on
    the context. The value is the mean over members.
    """

    def __init__(
        self, env: PortfolioVecEnv, output_spec: OutputSpec, body: nn.Module, width: int
    ) -> None:
        super().__init__(env, output_spec)
        self.body = body
        self.term_count = 2 + output_spec.context
        count = (output_spec.per_asset + output_spec.value) * self.term_count
        self.head = BatchedLinear(env.generator, width, count, gain=0.01)

    def encode(self, rows: Tensor) -> Tensor:
        return self.head(self.body(rows)).transpose(1, 2)

    def forward(
        self, encoding: Tensor, holdings: Tensor, member: Tensor, *context: Tensor
    ) -> list[Tensor]:
        # On the scale of a score, so that a slope near 1 keeps a holding as it is.
        log_holdings = torch.log(holdings * member.sum(-1, keepdim=True) + 0.1) / 5
        inputs = [log_holdings, *(item[..., None] for item in context)]
        terms, results = encoding.split(1, 2), []
        for first in range(0, len(terms), self.term_count):
            result, *slopes = terms[first : first + self.term_count]
            for slope, x in zip(slopes, inputs, strict=True):
                result = torch.addcmul(result, slope, x)
            results.append(result)
        if self.output_spec.value:
            results[-1] = (results[-1] * equal_weights(member)).sum(-1)
        return results


class AssetMLP(BatchedMLP):
    """The default body of `SharedNetwork`: maps rows to `[seeds, width, dates, assets]`."""

    def __init__(self, env: PortfolioVecEnv, hidden: tuple[int, ...]) -> None:
        super().__init__(env.generator, env.feature_count, *hidden)
        self.env = env

    def forward(self, rows: Tensor) -> Tensor:
        return super().forward(self.env.get_observations(rows))


class FlatNetwork(Network):
    """An MLP on the concatenated features and holdings of all assets, as in most papers.

    Its layers are wide and its batches small, so the feature axis is last: BLAS multiplies a row by
    a matrix several times faster than a matrix by a column.
    """

    def __init__(
        self, env: PortfolioVecEnv, output_spec: OutputSpec, hidden: tuple[int, ...]
    ) -> None:
        super().__init__(env, output_spec)
        market_size = env.feature_count * env.asset_count
        portfolio_size = env.asset_count + output_spec.context
        widths = (
            market_size + portfolio_size,
            *hidden,
            output_spec.per_asset * env.asset_count + output_spec.value,
        )
        first, *rest = (env.generator.normal(*pair) / pair[0] ** 0.5 for pair in pairwise(widths))
        rest[-1] *= 0.01
        self.from_market, self.from_portfolio = map(
            nn.Parameter, first.split([market_size, portfolio_size], 1)
        )
        self.bias = nn.Parameter(first.new_zeros(len(first), 1, hidden[0]))
        self.weights = nn.ParameterList(rest)
        self.biases = nn.ParameterList(torch.zeros_like(weight[:, :1]) for weight in rest)
        # A plain list, because iterating a ParameterList takes longer than a layer does.
        self._layers = list(zip(self.weights, self.biases, strict=True))

    def encode(self, rows: Tensor) -> Tensor:
        inputs = self.env.get_observations(rows, features_first=False).flatten(2)
        return torch.baddbmm(self.bias, inputs, self.from_market)

    def forward(
        self, encoding: Tensor, holdings: Tensor, member: Tensor, *context: Tensor
    ) -> list[Tensor]:
        seeds, dates, samples, assets = holdings.shape
        inputs = (
            torch.cat([holdings, *(item[..., None] for item in context)], -1)
            if context
            else holdings
        )
        market_term = encoding if samples == 1 else encoding.repeat_interleave(samples, 1)
        x = torch.baddbmm(market_term, inputs.flatten(1, 2), self.from_portfolio)
        for weight, bias in self._layers:
            x = _apply_affine(tanh_(x), weight, bias)
        result = x.view(seeds, dates, samples, -1)
        results = list(result.split(assets, -1)) if result.shape[-1] > assets else [result]
        if self.output_spec.value:
            results[-1] = results[-1].squeeze(-1)
        return results


def _apply_affine(x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    # BLAS takes as long to multiply by one column as by twenty, but not by one row.
    if weight.shape[2] == 1:
        return torch.baddbmm(bias, weight.mT, x.mT).mT
    return torch.baddbmm(bias, x, weight)
