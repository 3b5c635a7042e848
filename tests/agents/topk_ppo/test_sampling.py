from collections import Counter
from itertools import permutations

import pytest
import torch
from torch.testing import assert_close

from seedproof.agents.topk_ppo.candidates import PADDING_SCORE, CandidateBatch
from seedproof.agents.topk_ppo.sampling import (
    SectorQuota,
    compute_first_pick_entropy,
    compute_gumbel_noise,
    compute_plackett_luce_log_probs,
    select_top_k,
)

SCORES = torch.tensor([[0.5, -1.0, PADDING_SCORE, 2.0, 0.0, 1.0]])
SECTORS = [0, 1, 0, 0, 1, 0]
CANDIDATES = CandidateBatch(torch.arange(6)[None], SCORES > PADDING_SCORE, torch.tensor([SECTORS]))
MEMBERS = (0, 1, 3, 4, 5)
QUOTAS = pytest.mark.parametrize("quota", [None, SectorQuota(2, 2)])


def compute_order_probability(order, quota=None):
    result = 1.0
    for index, pick in enumerate(order):
        taken = Counter(SECTORS[item] for item in order[:index])
        remaining = [item for item in MEMBERS if item not in order[:index]]
        remaining = [
            item for item in remaining if quota is None or taken[SECTORS[item]] < quota.max_picks
        ]
        result *= (pick in remaining) * float(
            SCORES[0, pick].exp() / SCORES[0, remaining].exp().sum()
        )
    return result


def list_feasible_orders(quota):
    return [order for order in permutations(MEMBERS, 3) if compute_order_probability(order, quota)]


def make_all_member_candidates(scores):
    shape = scores.shape
    return CandidateBatch(
        torch.arange(shape[1])[None], torch.ones(shape).bool(), torch.zeros(shape).long()
    )


@QUOTAS
def test_log_probs_match_enumeration(quota):
    orders = list_feasible_orders(quota)
    actual = (
        compute_plackett_luce_log_probs(SCORES, CANDIDATES, torch.tensor(orders), quota)
        .sum(-1)
        .exp()
    )
    assert actual.tolist() == pytest.approx(
        [compute_order_probability(item, quota) for item in orders], rel=1e-5
    )
    assert actual.sum() == pytest.approx(1)


@QUOTAS
def test_gumbel_samples_match_plackett_luce_probabilities(quota):
    uniform = torch.rand(100_000, 6, generator=torch.Generator().manual_seed(0))
    counts = Counter(
        map(
            tuple,
            select_top_k(SCORES + compute_gumbel_noise(uniform), CANDIDATES, 3, quota).tolist(),
        )
    )
    assert counts.keys() == set(list_feasible_orders(quota))
    for order, count in counts.items():
        assert count / 100_000 == pytest.approx(compute_order_probability(order, quota), abs=0.004)


def test_log_probs_are_finite_for_60_of_500():
    scores = torch.zeros(1, 500)
    actual = compute_plackett_luce_log_probs(
        scores, make_all_member_candidates(scores), torch.arange(60)[None]
    )
    assert_close(actual[0], -torch.arange(500.0, 440, -1).log())


def test_dominant_pick_preserves_precision_of_later_picks():
    scores = torch.tensor([[50.0, 0.0, 0.0, -500.0]], requires_grad=True)
    actual = compute_plackett_luce_log_probs(
        scores, make_all_member_candidates(scores), torch.tensor([[0, 1, 2, 3]])
    )
    assert actual[0].exp().tolist() == pytest.approx([1, 0.5, 1, 1], rel=1e-5)
    assert torch.autograd.grad(actual.sum(), scores)[0].isfinite().all()


def test_padding_picks_contribute_zero_log_prob():
    scores, order = SCORES.clone().requires_grad_(), [3, 0, 4, 1, 5]
    actual = compute_plackett_luce_log_probs(scores, CANDIDATES, torch.tensor([[*order, 2]])).sum()
    assert actual.exp().item() == pytest.approx(compute_order_probability(order), rel=1e-5)
    assert torch.autograd.grad(actual, scores)[0].isfinite().all()


def test_first_pick_entropy_matches_torch():
    expected = torch.distributions.Categorical(logits=SCORES[:, MEMBERS]).entropy()
    assert_close(compute_first_pick_entropy(SCORES), expected)
