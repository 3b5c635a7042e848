import numpy as np
import pytest
import torch
from scipy.optimize import LinearConstraint, minimize

from seedproof.agents.topk_ppo.candidates import PADDING_SCORE, CandidateBatch
from seedproof.agents.topk_ppo.weights import (
    WeightCaps,
    compute_softmax_weights,
    compute_sparsemax_weights,
)

SECTORS = np.array([0, 0, 0, 0, 1, 1, 1, 2, 2, 2])
MEMBER = np.arange(10) != 6
CANDIDATES = CandidateBatch(
    torch.arange(10)[None], torch.tensor(MEMBER)[None], torch.tensor(SECTORS)[None]
)
CAPS = [WeightCaps(), WeightCaps(0.15), WeightCaps(None, 0.36, 3), WeightCaps(0.16, 0.36, 3)]


def compute_weights(function, scores, caps):
    padded = torch.tensor(np.where(MEMBER, scores, PADDING_SCORE))[None]
    return function(padded, CANDIDATES, caps)[0].numpy()


def solve_reference(loss, caps):
    constraints = [
        LinearConstraint(np.ones(10), 1, 1),
        LinearConstraint(np.arange(3)[:, None] == SECTORS, ub=caps.sector or 1),
    ]
    bounds = [(1e-12, caps.position or 1) if is_member else (1e-12, 1e-12) for is_member in MEMBER]
    return minimize(loss, MEMBER / 9, bounds=bounds, constraints=constraints, tol=1e-13).x


@pytest.mark.parametrize("caps", CAPS)
@pytest.mark.parametrize("seed", range(3))
def test_capped_weights_match_general_solver(caps, seed):
    scores = np.random.default_rng(seed).normal(size=10)
    expected = solve_reference(lambda w: (w * (np.log(w) - scores)).sum(), caps)
    assert compute_weights(compute_softmax_weights, scores, caps) == pytest.approx(
        expected, abs=1e-5
    )
    expected = solve_reference(lambda w: ((w - scores / 4) ** 2).sum(), caps)
    assert compute_weights(compute_sparsemax_weights, scores / 4, caps) == pytest.approx(
        expected, abs=1e-5
    )


@pytest.mark.parametrize("function", [compute_softmax_weights, compute_sparsemax_weights])
@pytest.mark.parametrize("spread", [0, 1, 1000])
def test_caps_hold_for_extreme_scores(function, spread):
    weights = compute_weights(function, spread * np.arange(10.0)[::-1] / 10, CAPS[-1])
    assert weights.max() <= 0.16
    assert np.bincount(SECTORS, weights).max() <= 0.36
    assert weights.sum() == pytest.approx(1, abs=1e-11)
    assert weights[6] == 0
