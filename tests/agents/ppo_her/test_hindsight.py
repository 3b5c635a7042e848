import pytest
import torch
from torch.testing import assert_close

from seedproof.agents.ppo_her import hindsight
from seedproof.agents.ppo_her.dirichlet import MaskedDirichlet
from seedproof.agents.training.generator import BatchedGenerator
from seedproof.stats import sharpe


@pytest.fixture
def generator():
    return BatchedGenerator([0], torch.device("cpu"))


def test_masked_dirichlet_matches_torch_over_members(generator):
    member = torch.tensor([1.0, 1, 0, 1])
    alpha, other = torch.tensor([[0.5, 2, 9, 3]]), torch.tensor([[1.0, 1, 1, 4]])
    actual, mask = MaskedDirichlet(alpha, member), member.bool()
    reference, second = (torch.distributions.Dirichlet(item[:, mask]) for item in (alpha, other))
    weights = actual.sample(generator)
    assert weights[0, 2] == 0
    assert_close(actual.log_prob(weights), reference.log_prob(weights[:, mask]))
    assert_close(actual.entropy(), reference.entropy())
    assert_close(
        actual.kl_divergence(MaskedDirichlet(other, member)),
        torch.distributions.kl_divergence(reference, second),
    )
    draws = MaskedDirichlet(alpha.expand(1, 50_000, 4), member).sample(generator)
    assert_close(draws.mean(1), actual.mean(), atol=0.005, rtol=0)
    assert_close(draws.var(1)[:, mask], reference.variance, atol=0.002, rtol=0)


def test_running_sharpe_matches_stats_sharpe(generator):
    net_returns = 0.01 * generator.normal(32, 1, 1)
    actual = hindsight.compute_running_sharpe(net_returns, 252).flatten()
    for steps in (20, 32):
        assert actual[steps - 1] == pytest.approx(
            sharpe(net_returns.flatten()[:steps], periods_per_year=252), rel=1e-4
        )


def test_hindsight_goal_sources_have_specified_shares(generator):
    step, trajectory = torch.arange(32.0).view(1, -1, 1, 1), torch.arange(20_000.0)
    goals = hindsight.sample_hindsight_goals(generator, 100 * trajectory + step).flatten()
    same_trajectory, source = goals // 100 == trajectory, goals % 100
    assert source.min() == hindsight.MIN_SHARPE_STEPS - 1
    assert (~same_trajectory).float().mean() == pytest.approx(0.05, abs=0.005)
    assert (same_trajectory & (source == 31)).float().mean() == pytest.approx(
        0.15 + 0.8 / 13, abs=0.01
    )


def test_sampling_priority_is_reward_deviation_to_exponent(generator):
    reward = torch.tensor([1.0, 2, -3]).expand(1, 1, 10_000, 3)
    indices = hindsight.sample_by_priority(generator, reward, torch.ones(1), 1.5)
    shares = indices.flatten().bincount() / indices.numel()
    assert shares.tolist() == pytest.approx([0, 1 / 9, 8 / 9], abs=0.01)
