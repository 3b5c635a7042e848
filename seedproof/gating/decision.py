"""The gate's verdict on two runs."""

import math
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from statistics import fmean

from seedproof.errors import InputError
from seedproof.gating.baseline import BaselineRun, GateBaseline, read_baseline
from seedproof.gating.comparability import has_same_prices, list_incompatibilities
from seedproof.reports.formatting import format_count
from seedproof.stats.noninferiority import NonInferiority, non_inferiority

DEFAULT_MARGIN = 0.2
"""In annual Sharpe ratio. docs/how-to/ci.md gives the reasons."""

EXIT_STATUS = {"incomparable": 2, "regression": 1, "cannot tell": 3, "pass": 0}
"""Ordered by decreasing severity."""


@dataclass(frozen=True)
class AgentResult:
    """One agent's comparison between the old and the new run."""

    seeds: int | None
    """None for a deterministic agent."""
    old: float
    """The mean validation Sharpe ratio, as is `new`."""
    new: float
    test: NonInferiority
    depends_on_rate: bool = False
    """Whether the verdict is "cannot tell" because the risk-free rate is not stated."""


@dataclass(frozen=True)
class GateResult:
    """The result of `gate`. It is true only if the verdict is "pass"."""

    margin: float
    agents: dict[str, AgentResult]
    """Empty if the runs are incomparable."""
    obstacles: tuple[str, ...] = ()
    """Why the runs are incomparable, a sentence each."""
    notes: tuple[str, ...] = ()

    @property
    def verdict(self) -> str:
        """The most severe verdict: incomparable, regression, cannot tell or pass."""
        verdicts = {agent.test.verdict for agent in self.agents.values()}
        return next((verdict for verdict in EXIT_STATUS if verdict in verdicts), "incomparable")

    @property
    def exit_status(self) -> int:
        return EXIT_STATUS[self.verdict]

    @property
    def seeds_needed(self) -> int | None:
        """Seeds on each side that would settle every "cannot tell"."""
        return max((a.test.seeds_needed or 0 for a in self.agents.values()), default=0) or None

    def __bool__(self) -> bool:
        """True only on a pass, so that `assert gate(old, new)` can fail."""
        return self.verdict == "pass"


def gate(old: str | Path, new: str | Path, margin: float = DEFAULT_MARGIN) -> GateResult:
    """Test whether any agent's mean validation Sharpe ratio fell by `margin` or more.

    Parameters
    ----------
    old, new : str or Path
        Each is a result directory, or a file from `save_baseline`.
    margin : float, default=0.2
        The smallest drop in annual Sharpe ratio that counts as a regression.

    Returns
    -------
    GateResult

    Raises
    ------
    InputError
        If either input is unreadable or has no validation split.
    """
    if not 0 < margin < math.inf:
        raise InputError(f"margin must be a drop in Sharpe ratio above zero; it is {margin}")
    before, after = read_baseline(Path(old)), read_baseline(Path(new))
    if obstacles := tuple(list_incompatibilities(before, after)):
        return GateResult(margin, {}, obstacles=obstacles)
    seeded_agent_count = sum(runs[0].seed is not None for runs in before.agents.values())
    agents = {
        name: _compare_agent(runs, after.agents[name], margin, max(seeded_agent_count, 1))
        for name, runs in before.agents.items()
    }
    rate_notes = [
        f"The verdict of {name!r} depends on the risk-free rate, which is not stated."
        for name, agent in agents.items()
        if agent.depends_on_rate
    ]
    return GateResult(margin, agents, notes=(*rate_notes, *_list_notes(before, after)))


def _compare_agent(
    old: list[BaselineRun], new: list[BaselineRun], margin: float, agent_count: int
) -> AgentResult:
    by_seed = {run.seed: run for run in new}
    new = [by_seed[run.seed] for run in old]
    before, after = ([run.sharpe for run in runs] for runs in (old, new))
    is_deterministic = old[0].seed is None
    run_test = partial(
        non_inferiority, margin=margin, deterministic=is_deterministic, agents=agent_count
    )
    test, depends_on_rate = run_test(before, after), False
    at_max_rate = [
        [run.sharpe_at_max_rate for run in runs if run.sharpe_at_max_rate is not None]
        for runs in (old, new)
    ]
    if all(len(scores) == len(old) for scores in at_max_rate):
        max_rate_test = run_test(*at_max_rate)
        if depends_on_rate := max_rate_test.verdict != test.verdict:
            seeds_needed = test.seeds_needed or max_rate_test.seeds_needed
            test = replace(test, verdict="cannot tell", seeds_needed=seeds_needed)
    seed_count = None if is_deterministic else len(old)
    return AgentResult(seed_count, fmean(before), fmean(after), test, depends_on_rate)


def _list_notes(old: GateBaseline, new: GateBaseline) -> Iterator[str]:
    if has_same_prices(old.validation, new.validation) is None:
        yield "Only the dates were compared: the runs share no deterministic baseline."
    for name, runs in new.agents.items():
        if name not in old.agents:
            yield f"{name!r} is not in the old run, so it was not tested."
            continue
        if extra_seed_count := len(runs) - len(old.agents[name]):
            seeds = format_count(extra_seed_count, "seed")
            yield f"{name!r} has {seeds} that the old run lacks. Only shared seeds are tested."
        before, after = (
            Counter(flag for run in side for flag in run.flags) for side in (old.agents[name], runs)
        )
        for flag in before | after:
            yield f"{name!r} has {format_count(after[flag], f'{flag} run')}; it had {before[flag]}."
