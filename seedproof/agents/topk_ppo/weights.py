"""Softmax and sparsemax weights under position and sector caps."""

import math
from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor

from seedproof.agents.topk_ppo.candidates import CandidateBatch

WeightFunction = Callable[[Tensor], Tensor]
"""Maps score - threshold to a weight. It is non-decreasing, and at least 1 at an input of 1."""


class WeightCaps(NamedTuple):
    position: float | None = None
    sector: float | None = None
    sector_count: int = 1


def compute_softmax_weights(scores: Tensor, candidates: CandidateBatch, caps: WeightCaps) -> Tensor:
    """Compute `[..., slots]` weights proportional to exp(score), subject to `caps`."""
    if caps.position is None and caps.sector is None:
        return (
            scores.masked_fill(~candidates.member, torch.finfo().min).softmax(-1)
            * candidates.member
        )
    return _solve_capped_weights(torch.exp, scores, candidates, caps)


def compute_sparsemax_weights(
    scores: Tensor, candidates: CandidateBatch, caps: WeightCaps
) -> Tensor:
    """Project the `[..., slots]` scores onto the capped simplex.

    Low scores get a weight of exactly 0 (Martins and Astudillo, 2016).
    """
    return _solve_capped_weights(torch.relu, scores, candidates, caps)


def _solve_capped_weights(
    weight_function: WeightFunction, scores: Tensor, candidates: CandidateBatch, caps: WeightCaps
) -> Tensor:
    """Lower a threshold on the scores until the capped weights sum to 1 (water-filling).

    This redistributes the excess over a cap to the other stocks without violating another cap.
    """
    scores = torch.where(candidates.member, scores, scores.amax(-1, keepdim=True))
    upper_bound = candidates.member.to(scores.dtype) * (caps.position or 1.0)
    if caps.sector is not None:
        sector = candidates.sector.expand_as(scores)
        empty = scores.new_zeros(*scores.shape[:-1], caps.sector_count)

        def sum_by_sector(weights: Tensor) -> Tensor:
            return empty.scatter_add(-1, sector, weights).gather(-1, sector)

        upper_bound = _bisect_weights(
            weight_function, scores, upper_bound, sum_by_sector, caps.sector
        )
    return _bisect_weights(
        weight_function, scores, upper_bound, lambda weights: weights.sum(-1, keepdim=True), 1.0
    )


def _bisect_weights(
    weight_function: WeightFunction,
    scores: Tensor,
    upper_bound: Tensor,
    aggregate: WeightFunction,
    budget: float,
) -> Tensor:
    """Return the weights at the lowest threshold whose `aggregate` is within `budget`."""
    threshold = scores.amax(-1, keepdim=True) + math.log(scores.shape[-1] / budget)
    step = threshold - scores.amin(-1, keepdim=True) + 1
    for _ in range(round(-math.log2(torch.finfo(scores.dtype).eps))):
        step = step / 2
        lower = threshold - step
        feasible = aggregate(weight_function(scores - lower).minimum(upper_bound)) <= budget
        threshold = torch.where(feasible, lower, threshold)
    return weight_function(scores - threshold).minimum(upper_bound)
