"""Random number generation for a block of seeds, with an independent generator for each."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor


class BatchedGenerator:
    """One generator per seed. Samples are `[seeds, *shape]`, independent across seeds."""

    def __init__(self, seeds: list[int], device: torch.device) -> None:
        self.device = device
        self._generators = [
            # Hashed, so that neighbouring seeds do not start from neighbouring states.
            torch.Generator(device).manual_seed(
                int(np.random.SeedSequence(seed).generate_state(1)[0])
            )
            for seed in seeds
        ]

    def __len__(self) -> int:
        return len(self._generators)

    def normal(self, *shape: int) -> Tensor:
        return self._sample_per_seed(torch.randn, shape)

    def uniform(self, *shape: int) -> Tensor:
        return self._sample_per_seed(torch.rand, shape)

    def integers(self, low: int, high: int, *shape: int) -> Tensor:
        return self._sample_per_seed(torch.randint, low, high, shape)

    def permutation(self, length: int) -> Tensor:
        return self._sample_per_seed(torch.randperm, length)

    def gamma(self, concentration: Tensor) -> Tensor:
        """Sample gamma variates for `[seeds, ...]` concentrations."""
        # torch.distributions draws with this function too, but cannot be given a generator.
        pairs = zip(concentration, self._generators, strict=True)
        return torch.stack([torch._standard_gamma(alpha, generator) for alpha, generator in pairs])

    def choice(self, weights: Tensor, count: int) -> Tensor:
        """Sample `[seeds, ..., count]` indices of the last axis, in proportion to `weights`.

        Unlike `torch.multinomial`, it does not raise on a diverged seed's NaNs, which would abort
        the whole block.
        """
        # In integers: torch has no deterministic running sum of floats on CUDA.
        cumulative = (weights * (2**30 / weights.amax(-1, keepdim=True))).long().cumsum(-1)
        thresholds = (
            self.uniform(*weights.shape[1:-1], count).double() * cumulative[..., -1:]
        ).long()
        return torch.searchsorted(cumulative, thresholds, right=True).clamp(
            max=weights.shape[-1] - 1
        )

    def _sample_per_seed(self, sample: Callable[..., Tensor], *arguments: Any) -> Tensor:
        return torch.stack(
            [sample(*arguments, generator=item, device=self.device) for item in self._generators]
        )
