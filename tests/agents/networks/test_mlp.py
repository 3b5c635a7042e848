import pytest
import torch
from torch.testing import assert_close

from seedproof.agents.networks.mlp import OutputSpec


@pytest.mark.parametrize("outputs", [OutputSpec(value=True), OutputSpec(per_asset=1, value=True)])
def test_flat_network_matches_plain_mlp(task, tiny, outputs):
    agent = tiny("ppo", network="flat", hidden=(5, 4))
    env = agent.make_env(task, agent.compute_observations(task), [0, 1], "cpu")
    network, rows = agent.make_network(env, outputs), torch.tensor([[9, 20, 31], [40, 8, 12]])
    for item in network.parameters():
        item.data += env.generator.normal(*item.shape[1:]) / 10
    holdings = env.generator.uniform(3, 1, env.asset_count)
    value = network(network.encode(rows), holdings, env.get_member_mask(rows))[-1]

    x = env.get_observations(rows, features_first=False).flatten(2) @ network.from_market
    x = x + holdings[:, :, 0] @ network.from_portfolio + network.bias
    for weight, bias in zip(network.weights, network.biases, strict=True):
        x = x.tanh() @ weight + bias
    assert_close(value, x[..., -1:])
