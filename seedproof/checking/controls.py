"""Controls on synthetic returns: one with a planted trend, and one without any signal."""

import numpy as np

from seedproof.checking.context import (
    T_THRESHOLD,
    AgentCheckContext,
    compute_active_returns,
    compute_t_statistic,
    remove_costs,
)
from seedproof.checking.results import AgentCheck
from seedproof.harness.synthetic import compute_momentum_returns
from seedproof.harness.weighting import equal_weights
from seedproof.pipeline.external_agents.rollout import TargetWeights

MIN_SIGNAL_T, MIN_GAIN_SHARE = 2.5, 0.1
"""A signal is found at this t-statistic, with this share of a plain momentum rule's gain."""
MIN_WEIGHT_DISTANCE = 0.01
"""An agent is inert if its weights in two unrelated markets differ by less than this share."""


def check_planted_signal(context: AgentCheckContext) -> AgentCheck:
    task, targets = context.signal_run
    rows, seeks_return = (
        task.splits.test,
        getattr(context.loaded_agent.agent_class, "seeks_return", True),
    )
    if (distance := _compute_weight_distance(targets, context.noise_run[1])) < MIN_WEIGHT_DISTANCE:
        return AgentCheck(
            "fail" if seeks_return else "note",
            f"it is inert: in two unrelated markets its weights differ by {distance:.2%} of the "
            "portfolio, so they hardly depend on the data.",
        )
    response_detail = f"its weights respond to the data ({distance:.0%} of the portfolio moves)"
    if not seeks_return:
        return AgentCheck(
            "pass", f"{response_detail}. It seeks no return, so it need not find the trend."
        )
    passive = (equal_weights(task.member[rows]) * task.market.returns[rows]).sum(1)
    momentum_gain = compute_momentum_returns(remove_costs(task), rows) - passive
    if compute_t_statistic(momentum_gain) < T_THRESHOLD:
        return AgentCheck(
            "skip", f"{response_detail}, but this test split is too small to show a trend in."
        )
    agent_returns = compute_active_returns(task, targets, rows)
    share, t = agent_returns.mean() / momentum_gain.mean(), compute_t_statistic(agent_returns)
    gain_detail = (
        f"it earns {share:.0%} of a momentum rule's gain from a planted trend (t = {t:.1f})"
    )
    if t >= MIN_SIGNAL_T and share >= MIN_GAIN_SHARE:
        return AgentCheck("pass", f"{gain_detail}.")
    exemption = "an allocator that seeks no return or no trend, such as minimum variance"
    if not context.loaded_agent.seeded:
        return AgentCheck(
            "note", f"{response_detail}, and {gain_detail}. That is expected for {exemption}."
        )
    return AgentCheck(
        "fail",
        f"{gain_detail}; {MIN_GAIN_SHARE:.0%} and t = {MIN_SIGNAL_T} are needed. Train it for "
        f"longer, and check its inputs and reward. For {exemption}, set seeks_return = False.",
    )


def check_no_signal(context: AgentCheckContext) -> AgentCheck:
    task, targets = context.noise_run
    t_statistics = {
        split: compute_t_statistic(
            compute_active_returns(task, targets, getattr(task.splits, split))
        )
        for split in ("test", "validation")
    }
    for split, t in t_statistics.items():
        if t > T_THRESHOLD:
            return AgentCheck(
                "fail",
                f"it beats equal weights on pure noise in the {split} split (t = {t:.1f}), which "
                "only an agent that has seen those rows can do.",
            )
    scores = ", ".join(f"{t:.1f} on {split}" for split, t in t_statistics.items())
    return AgentCheck("pass", f"it finds no edge in pure noise (t = {scores}).")


def _compute_weight_distance(first_run: TargetWeights, second_run: TargetWeights) -> float:
    """Compute the mean share of the portfolio that differs. An unmatched trade counts as 1."""
    _, left, right = np.intersect1d(first_run.rows, second_run.rows, return_indices=True)
    trade_count = len(np.union1d(first_run.rows, second_run.rows))
    total_distance = (
        np.abs(first_run.weights[left] - second_run.weights[right]).sum() / 2
        + trade_count
        - len(left)
    )
    return float(total_distance / max(trade_count, 1))
