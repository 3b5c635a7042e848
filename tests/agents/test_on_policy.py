import pytest
import torch
from torch.testing import assert_close

from seedproof.agents.on_policy import compute_clipped_surrogate, compute_gae
from seedproof.agents.ppo import compute_gaussian_log_prob


@pytest.mark.parametrize("steps", [1, 2, 7, 16, 33])
def test_gae_matches_recursive_definition(steps):
    generator = torch.Generator().manual_seed(steps)
    reward, value = (torch.randn(2, n, 3, generator=generator) for n in (steps, steps + 1))
    expected, running = torch.empty_like(reward), 0
    for t in reversed(range(steps)):
        running = reward[:, t] + 0.99 * value[:, t + 1] - value[:, t] + 0.99 * 0.95 * running
        expected[:, t] = running
    assert_close(compute_gae(reward, value, 0.99, 0.95), expected)


def test_clipped_surrogate_is_lower_bound():
    ratio, advantage = torch.tensor([1.5, 1.5, 0.5, 0.5]), torch.tensor([1.0, -1, 1, -1])
    assert compute_clipped_surrogate(ratio, advantage, 0.2).tolist() == pytest.approx(
        [1.2, -1.5, 0.5, -0.8]
    )


def test_gaussian_log_prob_matches_torch_over_members():
    deviation, log_std = torch.tensor([0.3, -2.0, 5.0]), torch.tensor(-1.0)
    expected = torch.distributions.Normal(0, log_std.exp()).log_prob(deviation * log_std.exp())
    assert_close(
        compute_gaussian_log_prob(deviation, log_std, torch.tensor([1, 1, 0])), expected[:2].sum()
    )


def test_target_kl_stops_update_early(task, tiny, train):
    def measure_kl(epochs, target_kl):
        agent = tiny("topk_ppo", steps=1, epochs=epochs, clip=100, target_kl=target_kl)
        return train(agent, task, [0, 1]).curves["kl"][:, 0]

    stopped = measure_kl(40, 0.001)
    assert (stopped > 0.0015).all()
    assert (stopped < measure_kl(40, None) / 10).all()
    assert measure_kl(60, 0.001) == pytest.approx(stopped, rel=1e-3)
