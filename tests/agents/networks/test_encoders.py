import pytest
import torch
from torch.testing import assert_close

from seedproof.agents.networks.layers import SpectralLinear
from seedproof.agents.networks.timesformer import TimeSformer

MEMBER = torch.tensor([[[1.0, 1, 0, 1, 1, 1, 1]]])


def find_changed_outputs(encode, patch, asset):
    """Return the `[patches, assets]` mask of outputs that change when one token is perturbed."""
    tokens = torch.randn(1, 16, 7, 1, 7, generator=torch.Generator().manual_seed(0))
    perturbed = tokens.clone()
    perturbed[:, :, patch, :, asset] += 1
    return (encode(perturbed) != encode(tokens)).any(1)[0, :, 0]


def test_timesformer_masks_later_patches_and_non_members(make_model):
    encoder = make_model().actor.body[0]

    def encode(tokens):
        return encoder.apply_attention(tokens, MEMBER)

    assert find_changed_outputs(encode, 4, 0).all(1).tolist() == [False] * 4 + [True] * 3
    assert find_changed_outputs(encode, 4, 0).any(1).tolist() == [False] * 4 + [True] * 3
    assert find_changed_outputs(encode, 0, 2).any(0).tolist() == (MEMBER == 0).flatten().tolist()


@pytest.mark.parametrize("patch", [0, 4])
def test_cnn_depends_only_on_earlier_patches_of_same_asset(make_model, patch):
    changed_outputs = find_changed_outputs(
        make_model(encoder="cnn").actor.body[0].convolve_tokens, patch, 3
    )
    assert changed_outputs.nonzero().tolist() == [[later, 3] for later in range(patch, 7)]


@pytest.mark.parametrize(("patch_assets", "order_dependent"), [(1, False), (8, True)])
def test_asset_order_matters_only_with_multi_asset_patches(
    prices, market_of, task_of, make_model, patch_assets, order_dependent
):
    def compute_weights(table):
        task = task_of(market_of(table))
        model = make_model(task, action_scale=20, patch_assets=patch_assets, liquidity=None)
        return model.run_backtest(task.splits.test).weights

    gap = (compute_weights(prices.iloc[:, ::-1]).flip(-1) - compute_weights(prices)).abs().max()
    assert gap > 1e-3 if order_dependent else gap < 1e-6


def test_multi_asset_patch_depends_only_on_its_bars_and_members(make_model):
    patches, row = make_model(patch_assets=4).actor.body[0].patches, torch.tensor([[60]])
    inputs = patches.env.get_observations(row)

    def find_changed_tokens(bar, asset):
        before = patches(row)
        inputs[0, bar, 0, asset] += 1
        return (patches(row) != before).any(1)[0, :, 0].nonzero().tolist()

    assert find_changed_tokens(49, 3) == find_changed_tokens(42, 1) == [[6, 0]]
    assert find_changed_tokens(41, 4) == [[5, 1]]
    assert find_changed_tokens(49, 0) == []


def test_critic_spectral_norm_stays_one_during_training(make_model):
    model = make_model(seeds=[0, 1], learning_rate=0.05)
    (layer,) = (item for item in model.critic.modules() if isinstance(item, SpectralLinear))
    start = torch.linalg.matrix_norm(layer.weight, 2)
    for _ in range(4):
        model.train_iteration()
        gain = layer(torch.eye(16).expand(2, -1, -1)) - layer.bias
        assert_close(torch.linalg.matrix_norm(gain, 2), torch.ones(2), atol=1e-3, rtol=0)
    assert (torch.linalg.matrix_norm(layer.weight, 2) > 1.1 * start).all()


def test_ddpg_timesformer_matches_ppo_her_critic_architecture(make_model):
    def get_shapes(network):
        return {name: item.shape for name, item in network.body.named_parameters()}

    model, critic = (
        make_model(name="ddpg", network="timesformer"),
        make_model(changepoint=None).critic,
    )
    for network in (model.actor, model.target_actor, *model.critics.networks):
        assert isinstance(network.body[0], TimeSformer)
        assert get_shapes(network) == get_shapes(critic)
