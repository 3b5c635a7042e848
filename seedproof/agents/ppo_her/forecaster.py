"""A small LSTM that forecasts one bar ahead, for changepoint detection and liquidity.

It has a fixed seed and always runs on the CPU, so its outputs are identical for every agent, seed
and device.
"""

from collections.abc import Callable, Iterator
from functools import lru_cache

import numpy as np
import torch
from torch import Tensor, nn
from torch.func import functional_call

from seedproof.agents.training.optimizer import BatchedAdam

HIDDEN_SIZE = 8
SEQUENCE_LENGTH = 64
"""Bars in a training sequence."""
BATCH_SIZE, BATCH_COUNT = 32, 32
BARS_PER_UPDATE = 8
"""Limits the number of updates on a short history, to prevent overfitting."""
LEARNING_RATE = 0.01
CHUNK_BARS = 512

LossFunction = Callable[[Tensor, Tensor], Tensor]
"""From `[..., outputs]` forecasts and `[...]` targets to `[...]` losses."""


class LSTMForecaster:
    def __init__(self, inputs: int, outputs: int) -> None:
        self._lstm = nn.LSTM(inputs, HIDDEN_SIZE, device="meta")
        generator = torch.Generator().manual_seed(0)
        # Parameters have the leading axis of seeds that `BatchedAdam` expects, with one seed.
        self._gates = {
            name: nn.Parameter(
                (2 * torch.rand(1, *item.shape, generator=generator) - 1) / HIDDEN_SIZE**0.5
            )
            for name, item in self._lstm.named_parameters()
        }
        # Input gates start near 0 and forget gates near 1, so the state is a moving average.
        self._gates["bias_ih_l0"].data.view(4, HIDDEN_SIZE)[:2] += torch.tensor([[-2.0], [2.0]])
        self._head = [nn.Parameter(torch.zeros(1, rows, outputs)) for rows in (HIDDEN_SIZE, 1)]

    def parameters(self) -> list[nn.Parameter]:
        return [*self._gates.values(), *self._head]

    def __call__(
        self, inputs: Tensor, state: tuple[Tensor, Tensor] | None = None
    ) -> tuple[Tensor, Tensor, tuple[Tensor, Tensor]]:
        """Hidden states, forecasts and the last state, for `[dates, series, inputs]`."""
        gates = {name: item[0] for name, item in self._gates.items()}
        hidden, state = functional_call(self._lstm, gates, (inputs, state))
        return hidden, hidden @ self._head[0] + self._head[1], state

    def compute_hidden_states(self, inputs: np.ndarray) -> np.ndarray:
        """`[dates, series, units]`"""
        return np.concatenate([hidden for hidden, _ in self._forward_chunks(inputs)])[: len(inputs)]

    def compute_forecasts(self, inputs: np.ndarray) -> np.ndarray:
        """`[dates, series, outputs]`"""
        chunks = [forecast for _, forecast in self._forward_chunks(inputs)]
        return np.concatenate(chunks)[: len(inputs)]

    @torch.inference_mode()
    def _forward_chunks(self, inputs: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Run fixed-size chunks, so that rounding at earlier dates is independent of the length."""
        state = None
        for start in range(0, len(inputs), CHUNK_BARS):
            chunk = np.zeros((CHUNK_BARS, *inputs.shape[1:]), np.float32)
            chunk[: len(inputs) - start] = inputs[start : start + CHUNK_BARS]
            hidden, forecast, state = self(torch.from_numpy(chunk), state)
            yield hidden.numpy(), forecast.numpy()


def fit_forecaster(
    inputs: np.ndarray, targets: np.ndarray, loss: LossFunction, outputs: int, updates: int
) -> LSTMForecaster:
    """Fit a forecaster to `[dates, series, inputs]` and `[dates, series]` targets.

    NaN targets are ignored, and without any target it forecasts 0. Fits are cached per process.
    """
    rows, series = np.nonzero(~np.isnan(targets))
    if not len(rows):
        return LSTMForecaster(inputs.shape[2], outputs)
    length = min(SEQUENCE_LENGTH, len(inputs))
    sampled = np.random.default_rng(0).integers(len(rows), size=(BATCH_COUNT, 1, BATCH_SIZE))
    starts = (rows[sampled] - length // 2).clip(0, len(inputs) - length)
    index = starts + np.arange(length)[:, None], series[sampled]
    batches = np.concatenate([inputs[index], targets[index][..., None]], -1, dtype=np.float32)
    updates = min(updates, len(inputs) // BARS_PER_UPDATE)
    return _fit_cached(batches.tobytes(), batches.shape, loss, outputs, updates)


@lru_cache(maxsize=16)
@torch.inference_mode(False)
@torch.enable_grad()
def _fit_cached(
    data: bytes, shape: tuple[int, ...], loss: LossFunction, outputs: int, updates: int
) -> LSTMForecaster:
    batches = torch.tensor(np.frombuffer(data, np.float32).reshape(shape))
    inputs, targets = batches[..., :-1].contiguous(), batches[..., -1]
    known, targets = ~targets.isnan(), targets.nan_to_num()
    network = LSTMForecaster(inputs.shape[-1], outputs)
    optimizer = BatchedAdam(network.parameters(), LEARNING_RATE, max_grad_norm=1.0)
    for update in range(updates):
        batch_index = update % BATCH_COUNT
        optimizer.minimize_loss(
            loss(network(inputs[batch_index])[1], targets[batch_index])[known[batch_index]].mean()
        )
    return network
