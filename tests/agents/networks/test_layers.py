import pytest
import torch
from torch import nn
from torch.testing import assert_close

from seedproof.agents.networks.attention import (
    MASKED_SCORE,
    MAX_ELEMENTWISE_KEYS,
    MAX_MATMUL_KEYS,
    MultiHeadAttention,
)
from seedproof.agents.networks.layers import BatchedGRU, SpectralLinear, tanh_
from seedproof.agents.training.generator import BatchedGenerator
from seedproof.agents.training.optimizer import BatchedAdam


@pytest.fixture
def generator():
    return BatchedGenerator([0, 1], torch.device("cpu"))


def test_tanh_and_gradient_match_torch():
    x = torch.linspace(-30, 30, 601, requires_grad=True)
    assert_close(tanh_(x.clone()), x.tanh())
    assert_close(*(torch.autograd.grad(f(x.clone()).sum(), x) for f in (tanh_, torch.tanh)))


def test_gru_matches_torch(generator):
    layer_under_test, reference, x = (
        BatchedGRU(generator, 3, 5),
        nn.GRU(3, 5),
        generator.normal(3, 6, 4),
    )
    with torch.no_grad():
        for layer, part in [
            (layer_under_test.from_input, "ih"),
            (layer_under_test.from_state, "hh"),
        ]:
            layer.weight[1] = getattr(reference, f"weight_{part}_l0")
            layer.bias[1, :, 0] = getattr(reference, f"bias_{part}_l0")
    assert_close(layer_under_test(x)[1].T, reference(x[1].permute(1, 2, 0))[1][0])


@pytest.mark.parametrize("tokens", [MAX_ELEMENTWISE_KEYS, MAX_MATMUL_KEYS, MAX_MATMUL_KEYS + 1])
@pytest.mark.parametrize("axis", [2, 4])
@pytest.mark.parametrize("causal", [False, True])
def test_attention_matches_torch_with_residual(generator, tokens, axis, causal):
    layer_under_test, reference = (
        MultiHeadAttention(generator, 8, 4, axis),
        nn.MultiheadAttention(8, 4),
    )
    x = generator.normal(8, tokens, 2, 3).movedim(2, axis).requires_grad_()
    masked = generator.uniform(1, tokens, 2, 3).movedim(2, axis) < 0.3
    with torch.no_grad():
        parts = (layer_under_test.query, layer_under_test.key, layer_under_test.value)
        reference.in_proj_weight.copy_(torch.cat([item.weight[1] for item in parts]))
        reference.out_proj.weight.copy_(layer_under_test.out.weight[1])

    def to_sequence(values):
        return values[1].movedim((axis - 1, 0), (0, -1)).flatten(1, 2)

    bias, sequence = None if causal else MASKED_SCORE * masked, to_sequence(x)
    masks = {"key_padding_mask": to_sequence(masked)[..., 0].T}
    if causal:
        masks = {"attn_mask": torch.ones(tokens, tokens).triu(1).bool()}
    attended, attention_weights = reference(sequence, sequence, sequence, **masks)
    results = to_sequence(layer_under_test(x, x, bias, causal)), sequence + attended
    assert_close(*results)
    assert_close(*(torch.autograd.grad(y.square().sum(), x, retain_graph=True) for y in results))
    if not causal:
        assert_close(
            layer_under_test.compute_mean_weights(x, x, bias)[1].flatten(0, 1), attention_weights
        )


def test_spectral_linear_has_unit_norm_and_exact_gradient(generator):
    layer, probe = SpectralLinear(generator, 16, 16, gain=7), generator.normal(16, 16)
    exact = layer.weight / torch.linalg.matrix_norm(layer.weight, 2, keepdim=True)
    assert_close(torch.linalg.matrix_norm(layer.get_weight(), 2), torch.ones(2))
    gradients = (
        torch.autograd.grad((m * probe).sum(), layer.weight) for m in (layer.get_weight(), exact)
    )
    assert_close(*gradients)


def test_batched_adam_matches_clipped_adam_per_seed(generator):
    start, scale = generator.normal(3, 2), torch.tensor([0.01, 100.0])
    stacked, separate = nn.Parameter(start.clone()), [nn.Parameter(item.clone()) for item in start]
    optimizer, adam = BatchedAdam([stacked], 0.1, 1.0), torch.optim.Adam(separate, 0.1, eps=1e-5)
    for _ in range(5):
        optimizer.minimize_loss(scale * stacked.square().sum((1, 2)))
        adam.zero_grad()
        for parameter, factor in zip(separate, scale, strict=True):
            (factor * parameter.square().sum()).backward()
            nn.utils.clip_grad_norm_(parameter, 1.0)
        adam.step()
    assert_close(stacked, torch.stack(separate))
    before = stacked.detach().clone()
    optimizer.minimize_loss(stacked.square().sum((1, 2)), active=torch.tensor([True, False]))
    assert (stacked != before).flatten(1).any(1).tolist() == [True, False]
