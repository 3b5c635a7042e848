import pytest

from benchmarks.her_probes import (
    HINDSIGHTS,
    make_goal_task,
    make_illiquid_task,
    measure_captured_return,
    measure_costs_and_returns,
)


def test_relabelling_learns_sparse_goal_faster_than_controls():
    relabelled, *controls = (
        measure_captured_return(make_goal_task(), item, seeds=10) for item in HINDSIGHTS
    )
    assert all(relabelled.mean() > item.mean() + 0.1 for item in controls)


@pytest.mark.slow
def test_liquidity_limit_lowers_cost_in_illiquid_periods():
    limited, free = (
        measure_costs_and_returns(make_illiquid_task(), 4, **item)
        for item in ({}, {"liquidity": None})
    )
    assert limited["cost"].mean() < 0.85 * free["cost"].mean()
