"""Gumbel top-K sampling without replacement, and its Plackett-Luce log-probability."""

from typing import NamedTuple

import torch
from torch import Tensor

from seedproof.agents.topk_ppo.candidates import CandidateBatch
from seedproof.agents.training.vec_env import gather_assets

MIN_LOGIT = -70.0
"""Lower bound of a score relative to the maximum, so that its exponential is a normal float."""


class SectorQuota(NamedTuple):
    max_picks: int
    """Picks allowed in one sector."""
    sector_count: int


def compute_gumbel_noise(uniform: Tensor) -> Tensor:
    """Convert uniform to Gumbel noise: the top k noisy scores are a Plackett-Luce sample."""
    return uniform.clamp(min=1e-10).log_().neg_().log_().neg_()


def select_top_k(
    scores: Tensor, candidates: CandidateBatch, k: int, quota: SectorQuota | None = None
) -> Tensor:
    """Select the `[..., k]` highest-scoring slots in order, skipping sectors at their quota."""
    if quota is None:
        return scores.topk(k).indices
    ranked, slots = scores.sort(descending=True)
    sector = gather_assets(candidates.sector.short(), slots)
    sector_rank = torch.zeros_like(sector)
    for sector_code in range(quota.sector_count):
        in_sector = sector == sector_code
        sector_rank += in_sector * in_sector.cumsum(-1, dtype=sector_rank.dtype)
    return slots.gather(
        -1, ranked.masked_fill(sector_rank > quota.max_picks, -torch.inf).topk(k).indices
    )


def compute_plackett_luce_log_probs(
    scores: Tensor, candidates: CandidateBatch, picks: Tensor, quota: SectorQuota | None = None
) -> Tensor:
    """Compute each pick's log-probability given the earlier picks: the terms of Eq. 2.

    `scores` is `[..., 1, slots]` and `picks` is `[..., samples, k]`. Sectors at their quota are
    excluded from the denominator, and picks of empty slots contribute 0.
    """
    logits = _stabilize_logits(scores)
    mass, k = logits.exp(), picks.shape[-1]
    # The remaining mass is summed, because subtraction causes catastrophic cancellation.
    unpicked = mass.new_ones(*picks.shape[:-1], mass.shape[-1]).scatter_(-1, picks, 0.0)
    if quota is None:
        unpicked_mass = unpicked @ mass.mT
    else:
        sector_codes = torch.arange(quota.sector_count, device=picks.device)
        by_sector = unpicked @ (mass.mT * (candidates.sector.mT == sector_codes))
        taken = gather_assets(candidates.sector, picks)[..., None] == sector_codes
        below_quota = taken.cumsum(-2, dtype=torch.int16) - taken.short() < quota.max_picks
        unpicked_mass = (below_quota * by_sector.unsqueeze(-2)).sum(-1)
    # A product, because torch has no deterministic running sum of floats on CUDA.
    later_mass = gather_assets(mass, picks) @ mass.new_ones(k, k).tril()
    return (gather_assets(logits, picks) - (unpicked_mass + later_mass).log()) * gather_assets(
        candidates.member, picks
    )


def compute_first_pick_entropy(scores: Tensor) -> Tensor:
    logits = _stabilize_logits(scores).log_softmax(-1)
    return -(logits.exp() * logits).sum(-1)


def _stabilize_logits(scores: Tensor) -> Tensor:
    return (scores - scores.detach().amax(-1, keepdim=True)).clamp(min=MIN_LOGIT)
