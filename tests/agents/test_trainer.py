import numpy as np
import pytest
import torch

from seedproof.agents.training.vec_env import PortfolioVecEnv
from seedproof.pipeline.evaluation import evaluate_learner
from seedproof.stats import sharpe


def test_train_block_keeps_best_and_final_checkpoints(task, tiny, train):
    agent = tiny("ppo", steps=3000, checkpoints=6, learning_rate=0.02)
    trained = train(agent, task, [0, 1, 2, 3])
    scores, steps = trained.curves["validation_sharpe"], trained.curves["step"][0]
    assert len(set(scores.argmax(1))) > 1
    assert trained.runs["chosen_step"].tolist() == steps[scores.argmax(1)].tolist()
    evaluation = evaluate_learner(agent, task, [trained], "cpu").activity
    validation = evaluation.xs("validation", level="split")
    for column, expected in [("return", scores.max(1)), ("final_return", scores[:, -1])]:
        returns = validation[column].unstack().to_numpy()
        assert sharpe(returns, periods_per_year=252) == pytest.approx(expected, rel=1e-9)


def test_diverged_seed_is_flagged_and_isolated(task, tiny, train, learner, device, monkeypatch):
    agent = tiny(learner, steps=1500, checkpoints=3)
    healthy = train(agent, task, [0, 1], device)
    model = agent.build_model(agent.make_env(task, agent.compute_observations(task), [0], "cpu"))
    train_iteration, calls = type(model).train_iteration, []

    def inject_nan(self):
        calls.append(self.env.rollout_size)
        if sum(calls) > healthy.curves["step"][0, 0]:
            for parameter in self.parameters():
                parameter.data[0] = torch.nan
        return train_iteration(self)

    monkeypatch.setattr(type(model), "train_iteration", inject_nan)
    trained = train(agent, task, [0, 1], device)
    assert trained.runs["diverged"].tolist() == [True, False]
    assert trained.runs["chosen_step"][0] == healthy.curves["step"][0, 0]
    for name, value in trained.final.items():
        assert np.isfinite(value).all()
        np.testing.assert_array_equal(value[1], healthy.final[name][1])


def test_train_sharpe_covers_returns_since_last_checkpoint(task, tiny, train, monkeypatch):
    rollouts, collect_rollout = [], PortfolioVecEnv.collect_rollout

    def record_rollout(*arguments):
        rollouts.append(collect_rollout(*arguments))
        return rollouts[-1]

    monkeypatch.setattr(PortfolioVecEnv, "collect_rollout", record_rollout)
    curves = train(tiny("ppo"), task, [0, 1]).curves
    net_returns = np.hstack([rollout.net_returns.flatten(1) for rollout in rollouts[2:]])
    assert curves["train_sharpe"][:, 1] == pytest.approx(
        252**0.5 * net_returns.mean(1) / net_returns.std(1), abs=1e-4
    )
    assert curves["episodes"][0].tolist() == [12, 24]
