"""The speed benchmarks compare equal work, and their verdicts follow the stated rules."""

import math
from itertools import count

import numpy as np
import pytest
import torch
from torch.testing import assert_close

pytest.importorskip("stable_baselines3")

from benchmarks.speed import allocators, ledger, quality, tables
from benchmarks.speed.__main__ import TARGETS
from benchmarks.speed.comparison import shorten_rollout
from benchmarks.speed.her import make_per_sample_trainer
from benchmarks.speed.results import LearningResult, SpeedResult, select_headline_ratio
from benchmarks.speed.sb3 import StableBaselinesTrainer
from benchmarks.speed.timing import count_flops_per_step
from benchmarks.speed.trainers import SeedproofTrainer, make_synthetic_task
from seedproof.agents import AGENTS
from seedproof.harness.environment import build_observation

NETWORKS = [allocators.NETWORKS[name] for name in ("flat, 120 inputs", "default network")]


@pytest.fixture(scope="module")
def synthetic_task():
    return make_synthetic_task(0, assets=6, days=600)


@pytest.mark.parametrize("network", NETWORKS, ids=["flat", "default"])
@pytest.mark.parametrize("name", ["ppo", "sac", "ddpg"])
def test_peer_has_equal_parameter_and_flop_counts(synthetic_task, name, network):
    overrides = {} if name == "ppo" else {"episodes": 2, "updates": 16}
    agent = shorten_rollout(allocators.AGENTS[name](**network, **overrides))
    seedproof, peer = (
        side(agent, synthetic_task, [0]) for side in (SeedproofTrainer, StableBaselinesTrainer)
    )
    sizes = [
        sum(map(torch.numel, m.parameters())) for m in (*seedproof.models, peer.models[0].policy)
    ]
    assert sizes[0] - (name == "sac") == sizes[1]  # its temperature is not in its policy
    assert count_flops_per_step(seedproof) == pytest.approx(count_flops_per_step(peer), rel=0.01)


def test_peer_critic_matches_seedproof_critic(synthetic_task):
    agent, rows = allocators.AGENTS["ddpg"](), torch.tensor([[100, 200, 300]])
    (seedproof,), peer = (
        SeedproofTrainer(agent, synthetic_task, [0]).models,
        StableBaselinesTrainer(agent, synthetic_task, [0]),
    )
    critic = peer.models[0].critic
    for source, copy in zip(seedproof.critics.parameters(), critic.parameters(), strict=True):
        source.data += seedproof.env.generator.normal(*source.shape[1:]) / 4
        copy.data = source.data.view_as(copy)
    holdings, action = seedproof.env.generator.uniform(2, 3, 1, 6).unbind(1)
    state = holdings.softmax(-1), seedproof.env.get_member_mask(rows)
    state_outputs = seedproof.critics.evaluate_states(rows, *state)
    expected = seedproof.critics(state_outputs, *state, seedproof.compute_weights(action, state[1]))
    pairs = zip(rows[0].tolist(), state[0][0, :, 0].numpy(), strict=True)
    observations = torch.tensor(
        np.stack([build_observation(peer.features, *pair) for pair in pairs])
    )
    assert_close(critic(observations, action[0, :, 0])[0], expected[0, 0])


def test_per_sample_encoder_takes_identical_gradient_steps(task, tiny):
    seedproof, peer = (
        side(tiny("ppo_her"), task, [0]).models[0]
        for side in (SeedproofTrainer, make_per_sample_trainer)
    )
    start = seedproof.optimizer.flat_parameters.clone()
    for model in (seedproof, peer):
        model.train_iteration()
    assert (seedproof.optimizer.flat_parameters - start).abs().max() > 1e-3
    assert_close(
        seedproof.optimizer.flat_parameters, peer.optimizer.flat_parameters, atol=5e-5, rtol=0
    )


def test_time_to_goal_ends_at_first_passing_evaluation():
    problem = quality.RecoveryProblem(1002)

    class LinearTrainer:
        rollouts = 0

        def train_iteration(self):
            self.rollouts += 1

        def compute_test_returns(self):
            return np.expm1([[problem.passive + problem.gain * self.rollouts / 4]])

    assert problem.gain > 0.001
    assert problem.measure_time_to_goal(LinearTrainer(), 10, count().__next__) == 4
    assert problem.measure_time_to_goal(LinearTrainer(), 3, count().__next__) == math.inf


@pytest.mark.parametrize("side", quality.TRAINER_FACTORIES)
def test_searched_settings_are_valid(side):
    name, settings = quality.load_best_settings(side)
    assert AGENTS[name](**settings).kind == "learner"


def test_headline_is_lowest_ratio_that_is_not_compute_bound():
    def make_speed_result(ratio, share):
        return SpeedResult("", "", (10.0,), (10 / ratio,), (share * 10, share * 10))

    assert (
        select_headline_ratio(
            [make_speed_result(9, 0.3), make_speed_result(2, 0.61), make_speed_result(5, 0.59)],
            host=100,
        )
        == 5
    )
    assert (
        select_headline_ratio([make_speed_result(4, 0.7), make_speed_result(2, 0.61)], host=100)
        == 2
    )


def test_learning_is_not_comparable_if_absent_or_different():
    spread = np.array([-0.02, 0, 0.02])
    actual = [
        LearningResult("", a + spread, b + spread).is_comparable
        for a, b in [(0.5, 0.6), (0.5, 0.7), (0, 0)]
    ]
    assert actual == [True, False, False]


def test_update_table_replaces_only_measured_row():
    header = tables.drop_target_column(tables.SPEED_HEADER)
    page = f"# Speed\n\nMeasured on two cores.\n\n{tables.format_table(header, [])}\nText.\n"

    def write_row(page, row, rate):
        line = tables.format_speed_line(
            row, SpeedResult("case", "steps/s", (rate,), (1.0,)), 4, host=1
        )
        assert line.endswith("| 4x: met |" if rate >= 4 else "| 4x: missed |")
        return tables.update_table(page, header, [tables.drop_target_column(line)], list(TARGETS))

    before = write_row(write_row(page, "ddpg", 3.0), "sac", 2.0)
    old = "| `sac` | case | 2.0 steps/s | 1.0 steps/s | **2.0x** (2.0 to 2.0) |  |\n"
    new = old.replace("2.0", "5.0")
    assert old + "| `ddpg` | case" in before
    assert write_row(before, "sac", 5.0) == before.replace(old, new)
    assert "\nMeasured on one core.\n" in tables.update_host_line(page, "one core.")


def test_ledger_check_detects_one_percent_fee_error():
    weights = ledger.make_weight_histories([0])
    gross, net, overcharged = (
        ledger.compute_net_returns(ledger.make_ledger(fee), weights)[0]
        for fee in (0, 0.001, 0.00101)
    )
    ledger.assert_returns_agree((gross, net), [gross, gross - (gross - net) / (1 + gross)], 0.001)
    with pytest.raises(AssertionError):
        ledger.assert_returns_agree(
            (gross, overcharged), [gross, gross - (gross - net) / (1 + gross)], 0.001
        )
