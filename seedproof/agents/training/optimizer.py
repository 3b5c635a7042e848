"""Adam with gradient clipping, applied independently to each seed of a block."""

from collections.abc import Iterable
from functools import partial

import torch
from torch import Tensor, nn
from torch.optim.adam import adam


def flatten_parameters(parameters: Iterable[nn.Parameter]) -> Tensor:
    """Move parameters into one `[seeds, size]` tensor, of which each becomes a view."""
    parameters = list(parameters)
    flat = torch.cat([tensor.detach().flatten(1) for tensor in parameters], 1)
    parts = flat.split([tensor[0].numel() for tensor in parameters], 1)
    for parameter, part in zip(parameters, parts, strict=True):
        parameter.data = part.view(parameter.shape)
    return flat


class BatchedAdam:
    def __init__(
        self, parameters: Iterable[nn.Parameter], learning_rate: float, max_grad_norm: float
    ) -> None:
        self._parameters = list(parameters)
        self.flat_parameters = flat = flatten_parameters(self._parameters)
        self._gradient = torch.zeros_like(flat)
        moments = [torch.zeros_like(flat)], [torch.zeros_like(flat)]
        # The functional API avoids the optimizer class's hooks, which dominate a step this small.
        self._apply_adam_step = partial(
            adam,
            *([flat], [self._gradient], *moments, [], [flat.new_zeros(())]),
            fused=True,
            amsgrad=False,
            beta1=0.9,
            beta2=0.999,
            lr=learning_rate,
            weight_decay=0.0,
            eps=1e-5,
            maximize=False,
        )
        self._max_grad_norm = max_grad_norm

    def minimize_loss(self, loss: Tensor, active: Tensor | None = None) -> None:
        """Take one step on `[seeds]` losses. Seeds that are not `active` keep their parameters."""
        gradients = torch.autograd.grad(loss.sum(), self._parameters)
        torch.cat([tensor.flatten(1) for tensor in gradients], 1, out=self._gradient)
        norm = torch.linalg.vector_norm(self._gradient, dim=1, keepdim=True)
        self._gradient.mul_((self._max_grad_norm / (norm + 1e-6)).clamp(max=1))
        if active is None:
            self._apply_adam_step()
            return
        self._gradient.mul_(active[:, None])
        previous = self.flat_parameters.clone()
        self._apply_adam_step()
        torch.where(active[:, None], self.flat_parameters, previous, out=self.flat_parameters)
