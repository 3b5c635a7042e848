import numpy as np
import pytest
import torch
from gymnasium.utils.env_checker import check_env

from seedproof import InputError, PortfolioEnv


@pytest.mark.parametrize("options", [{}, {"episode_length": 20, "action_scale": None}])
def test_env_passes_gymnasium_checker(task, options):
    check_env(PortfolioEnv(task, **options), skip_render_check=True)


@pytest.mark.parametrize("turnover", ["drifted", "undrifted"])
def test_env_matches_equal_weight_backtest(task, task_of, tiny, turnover):
    task = task_of(task.market, turnover=turnover)
    env, records, is_truncated = PortfolioEnv(task, "test", action_scale=None), [], False
    _, info = env.reset()
    while not is_truncated:
        *_, is_truncated, info = env.step(info["member"].astype(float))
        records.append((info["date"], info["return"]))
    dates, returns = zip(*records, strict=True)
    assert list(dates) == list(task.market.dates[task.splits.test])
    expected = tiny("equal_weight").run_backtest(task, task.splits.test, [0]).returns[0]
    assert returns == pytest.approx(expected, abs=1e-15)


def test_env_matches_vec_env_observations_and_rewards(task, tiny):
    agent = tiny("ppo", episodes=1, samples=1, episode_length=len(task.splits.train))
    vec_env = agent.make_env(task, agent.compute_observations(task), [0], "cpu")
    env = PortfolioEnv(task, episode_length=vec_env.step_count)
    observation, info = env.reset(seed=0)
    scores = np.random.default_rng(0).uniform(-1, 1, (vec_env.step_count, 7))
    observations, rewards, dates = [], [], []
    for action in scores:
        observations.append(observation)
        observation, reward, _, _, info = env.step(action)
        rewards.append(reward)
        dates.append(info["date"])

    rows = task.market.dates.get_loc(dates[0]) + torch.arange(vec_env.step_count + 1).view(1, -1, 1)
    model = agent.build_model(vec_env)
    targets = model.compute_weights(
        torch.tensor(scores).float().view(1, -1, 1, 1, 7), vec_env.get_member_mask(rows[:, :-1])
    )
    rollout = vec_env.collect_rollout(rows, lambda step, _: (targets[:, step], targets[:, step]))
    inputs = vec_env.get_observations(rows[:, :-1, 0], features_first=False)[0].flatten(1)
    expected = torch.cat([inputs, rollout.observed_holdings[0, :-1, 0, 0]], 1)
    np.testing.assert_allclose(observations, expected, atol=1e-5)
    np.testing.assert_allclose(rewards, rollout.reward.flatten(), atol=1e-4)


@pytest.mark.parametrize("action", [[0.5] * 6, [np.nan] * 7, [-0.1] + [0.2] * 6])
def test_env_rejects_invalid_action(task, action):
    env = PortfolioEnv(task, action_scale=None)
    env.reset()
    with pytest.raises(InputError):
        env.step(np.array(action))


@pytest.mark.filterwarnings("error")
def test_env_passes_stable_baselines_checker(task):
    checker = pytest.importorskip("stable_baselines3.common.env_checker")
    checker.check_env(PortfolioEnv(task, episode_length=20))
