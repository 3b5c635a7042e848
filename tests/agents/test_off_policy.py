import pytest
import torch
from torch.distributions import Normal, TanhTransform, TransformedDistribution
from torch.testing import assert_close

from seedproof.agents.sac import sample_squashed_gaussian
from seedproof.agents.training.generator import BatchedGenerator
from seedproof.agents.training.replay_buffer import PrioritizedReplayBuffer, TransitionBatch


def make_transitions(*rows):
    return TransitionBatch(*[torch.tensor([rows])] * 5)


def test_replay_buffer_samples_by_priority_with_importance_weights():
    buffer = PrioritizedReplayBuffer(
        BatchedGenerator([0], torch.device("cpu")), capacity=8, exponent=0.5
    )
    buffer.add_transitions(make_transitions(10, 11, 12))
    buffer.update_priorities(torch.tensor([[0, 1, 2]]), torch.tensor([[1.0, 4.0, 16.0]]))
    buffer.add_transitions(make_transitions(13))
    indices, batch, importance = buffer.sample_batch(50_000, importance_exponent=1.0)
    assert (batch.rows == indices + 10).all()
    shares = indices[0].bincount() / 50_000
    assert shares.tolist() == pytest.approx([1 / 11, 2 / 11, 4 / 11, 4 / 11], abs=0.01)
    weighted = indices[0].bincount(importance[0]) / importance.sum()
    assert weighted.tolist() == pytest.approx([0.25] * 4, abs=0.01)


def test_replay_buffer_evicts_oldest_entries():
    buffer = PrioritizedReplayBuffer(
        BatchedGenerator([0], torch.device("cpu")), capacity=4, exponent=0
    )
    buffer.add_transitions(make_transitions(1, 2, 3))
    buffer.add_transitions(make_transitions(4, 5, 6))
    assert buffer.sample_batch(200, 1.0)[1].rows.unique().tolist() == [3, 4, 5, 6]


def test_squashed_gaussian_log_prob_matches_torch():
    mean, log_std, noise = torch.tensor([[0.3, -1, 4], [-1, 0, 0], [0.5, -0.7, 1]])
    scores, actual = sample_squashed_gaussian(mean, log_std, noise, torch.tensor([1.0, 1, 0]))
    reference = TransformedDistribution(Normal(mean[:2], log_std[:2].exp()), TanhTransform())
    assert_close(actual, reference.log_prob(scores[:2]).mean())


@pytest.mark.parametrize("target", [-1.5, 0.2])
def test_temperature_tuning_reaches_target_entropy(task, tiny, train, target):
    agent = tiny(
        "sac",
        steps=4000,
        updates=20,
        minibatch=16,
        checkpoints=4,
        target_entropy=target,
        temperature_rate=0.05,
        learning_rate=0.003,
    )
    assert train(agent, task, [0, 1]).curves["entropy"][:, -1] == pytest.approx(target, abs=0.25)


@pytest.mark.parametrize("name", ["ddpg", "sac"])
def test_target_networks_are_polyak_averages(task, tiny, name):
    agent = tiny(name, updates=1, tau=0.25)
    model = agent.build_model(agent.make_env(task, agent.compute_observations(task), [0], "cpu"))
    before = [item.detach().clone() for item in model.critics.parameters()]
    model.train_iteration()
    pairs = zip(model.critics.parameters(), model.target_critics.parameters(), strict=True)
    for old, (trained, target) in zip(before, pairs, strict=True):
        assert not torch.equal(old, trained)
        assert_close(target, old.lerp(trained, 0.25), atol=1e-7, rtol=0)


def test_buffer_capacity_is_limited_to_budget_without_eviction(task, tiny):
    agent = tiny("ddpg", capacity=10**12)
    model = agent.build_model(agent.make_env(task, agent.compute_observations(task), [0], "cpu"))
    rollouts = -(-agent.steps // model.env.rollout_size)
    for _ in range(rollouts):
        model.train_iteration()
    assert len(model.replay_buffer) == rollouts * model.env.step_count * model.env.episode_count
