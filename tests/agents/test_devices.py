"""Training is deterministic and asynchronous on CUDA, checked mostly by tracing on the CPU."""

from collections import Counter

import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode

from seedproof.agents import AGENTS

SYNCHRONIZING_OPERATIONS = {
    *("item", "_local_scalar_dense", "is_nonzero", "equal", "allclose"),
    *("nonzero", "masked_select", "_unique2", "unique_consecutive", "bincount", "multinomial"),
}
"""These return a Python number, or a tensor whose size or validity the host must read."""
NONDETERMINISTIC_OPERATIONS = {
    *("histc", "median", "put_", "nll_loss_forward", "grid_sampler_2d_backward"),
    *("_adaptive_avg_pool2d_backward", "adaptive_max_pool2d_backward", "avg_pool3d_backward"),
    *("reflection_pad1d_backward", "reflection_pad2d_backward", "upsample_linear1d_backward"),
}
"""From the list in the documentation of torch.use_deterministic_algorithms."""
VARIANTS = [
    *((name, {}) for name, agent in AGENTS.items() if agent.kind == "learner"),
    ("sac", {"priority_exponent": 0.6}),
    ("ppo", {"network": "flat"}),
]


class UnsafeOperationCounter(TorchDispatchMode):
    """Counts the operations that synchronise CUDA or raise in deterministic mode."""

    def __init__(self):
        super().__init__()
        self.counts = Counter()

    def __torch_dispatch__(self, operation, types, arguments=(), options=None):
        name, result = operation.overloadpacket.__name__, operation(*arguments, **options or {})
        indexed = name in ("index", "index_put", "index_put_")
        if (
            name in SYNCHRONIZING_OPERATIONS | NONDETERMINISTIC_OPERATIONS
            or (name == "lift_fresh" and result.ndim)  # a list or an array copied from the host
            or (indexed and any(i is not None and i.dtype == torch.bool for i in arguments[1]))
            or (name in ("cumsum", "cumsum_") and result.is_floating_point())
        ):
            self.counts[name] += 1
        return result


def count_unsafe_operations(function):
    with UnsafeOperationCounter() as counter:
        function()
    return counter.counts


def make_warm_model(agent, task, device):
    model = agent.build_model(
        agent.make_env(task, agent.compute_observations(task), [0, 1], device)
    )
    model.train_iteration()
    model.run_backtest(range(300, 302))
    return model


@pytest.mark.parametrize(
    "function",
    [
        lambda x: bool(x.sum() > 0),
        lambda x: x[x > 0],
        lambda x: x[[0, 2]],
        lambda x: x + torch.tensor([1.0, 2, 3]),
        lambda x: x.cumsum(0),
    ],
)
@pytest.mark.parametrize("inference", [False, True])
def test_counter_detects_unsafe_operations(function, inference):
    with torch.inference_mode(inference):
        assert count_unsafe_operations(lambda: function(torch.ones(3)))


@pytest.mark.parametrize(("name", "overrides"), VARIANTS)
def test_inner_loops_have_no_synchronizing_or_nondeterministic_operations(
    task, tiny, name, overrides, device
):
    model = make_warm_model(
        tiny(name, episode_length=20, rebalance="bar", **overrides), task, device
    )
    assert count_unsafe_operations(model.train_iteration) == {}
    short, long = (
        count_unsafe_operations(lambda n=n: model.run_backtest(range(300, 300 + n))) for n in (2, 6)
    )
    assert long == short


@pytest.mark.cuda
@pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no CUDA device")
@pytest.mark.parametrize(("name", "overrides"), VARIANTS)
def test_train_iteration_does_not_synchronize_cuda(task, tiny, name, overrides):
    """Uses the default kernels, because torch's deterministic ones may synchronise internally."""
    model = make_warm_model(tiny(name, **overrides), task, "cuda")
    deterministic = torch.get_deterministic_debug_mode()
    torch.set_deterministic_debug_mode("default")
    torch.cuda.set_sync_debug_mode("error")
    try:
        reward = model.train_iteration()["reward"]
    finally:
        torch.cuda.set_sync_debug_mode("default")
        torch.set_deterministic_debug_mode(deterministic)
    assert reward.isfinite().all()
