"""Clocks, cores and operation counts. Each side gets one single-threaded process per core."""

import time
from collections.abc import Callable
from contextlib import redirect_stderr
from functools import partial
from io import StringIO
from typing import Any, NamedTuple

import numpy as np
from torch.utils.flop_counter import FlopCounterMode

from benchmarks.speed.trainers import Trainer
from seedproof.pipeline.execution.jobs import Job
from seedproof.pipeline.execution.workers import run_jobs


class Machine(NamedTuple):
    cores: int
    seeds: int = 32
    turns: int = 2
    """How often each side is timed, in alternation."""

    def map_cores[T](self, function: Callable[[list[int]], T], count: int | None = None) -> list[T]:
        """Split `count` seeds, by default all, across the cores and run `function` on each."""
        shares = np.array_split(np.arange(max(count or self.seeds, self.cores)), self.cores)
        jobs = [Job("speed", partial(_run_job, function, share.tolist())) for share in shares]
        with redirect_stderr(StringIO()):  # no progress bars
            return [result for _, result in sorted(run_jobs(jobs, self.cores, "cpu"))]

    def measure_rate(
        self, function: Callable[[list[int]], float], count: int | None = None
    ) -> float:
        """Return the core count times the lowest per-core rate that `function` returns."""
        return self.cores * min(self.map_cores(function, count))


def _run_job[T](
    function: Callable[[list[int]], T], seeds: list[int], progress_callback: object
) -> T:
    return function(seeds)


def time_call[T](
    function: Callable[[], T], clock: Callable[[], float] = time.perf_counter
) -> tuple[float, T]:
    start = clock()
    result = function()
    return clock() - start, result


def count_flops_per_step(trainer: Trainer) -> float:
    """Operations of the matrix products that one seed needs for a step, by torch's counter."""
    with FlopCounterMode(display=False) as counter:
        steps = trainer.train_iteration()
    return counter.get_total_flops() / steps


def measure_matmul_rate(convert: Callable[[np.ndarray], Any], seeds: list[int]) -> float:
    """One core's operations a second on square float32 products, at the best of three sizes."""

    def measure_size(size: int) -> float:
        matrix = convert(np.random.default_rng(0).standard_normal((size, size), np.float32))
        count = 2**34 // size**3
        return (
            2 * size**3 * count / sum(time_call(lambda: matrix @ matrix)[0] for _ in range(count))
        )

    return max(map(measure_size, (256, 512, 1024)))
