"""All checks of one agent, in order."""

import sys
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

from loky import BrokenProcessPool

from seedproof.checking.context import (
    AgentCheckContext,
    find_first_difference,
    start_subprocess_run,
)
from seedproof.checking.controls import check_no_signal, check_planted_signal
from seedproof.checking.lookahead import check_lookahead
from seedproof.checking.results import AgentCheck, AgentCheckResult
from seedproof.errors import InputError
from seedproof.harness.prices.loading import load_market
from seedproof.pipeline.config.run_settings import SettingsSource, load_market_settings
from seedproof.pipeline.external_agents.loading import load_external_agent
from seedproof.pipeline.external_agents.settings import ExternalAgent, resolve_agent_name
from seedproof.pipeline.runner import make_task


def check_agent(
    agent: str, params: SettingsSource = None, options: Mapping[str, Any] | None = None
) -> AgentCheckResult:
    """Check a user's agent for valid weights, determinism, look-ahead and learning.

    The agent is fitted about six times.

    Parameters
    ----------
    agent : str
        ``module:Name``, an entry point's name, or an agent's name in `params`.
    params : str, Path or mapping, optional
        The data, splits and trading rules, as for `run`. Only the first market and the first
        walk-forward window are used.
    options : mapping, optional
        Keyword arguments of the agent's class. They override those in `params`.

    Returns
    -------
    AgentCheckResult
    """
    if not isinstance(agent, str):
        raise InputError("give the agent as text, 'module:Name', so that a second process finds it")
    name, _ = resolve_agent_name(agent, {})
    overrides = {f"agents.{name}.options.{key}": value for key, value in (options or {}).items()}
    settings = next(iter(load_market_settings(params, overrides, [agent]).values()))
    external_agent = settings.agents[name]
    if not isinstance(external_agent, ExternalAgent):
        raise InputError(f"{agent} is built in. Give an agent of your own, as module:Name")
    with load_external_agent(external_agent) as loaded_agent:
        task = replace(make_task(settings, load_market(settings.data)), window_splits=())
    pool, subprocess_run = start_subprocess_run(external_agent, task)
    context, results = (
        AgentCheckContext(
            external_agent, loaded_agent, task, settings.data.list_files(), subprocess_run
        ),
        {},
    )
    try:
        for title, check in CHECKS.items():
            results[title] = _run_check(title, check, context)
            if check is check_valid_weights and results[title].status == "fail":
                break
    finally:
        pool.shutdown(kill_workers=True)
    skipped = AgentCheck("skip", "this check requires valid weights.")
    return AgentCheckResult(
        external_agent.use, {title: results.get(title, skipped) for title in CHECKS}
    )


def _run_check(
    title: str, check: Callable[[AgentCheckContext], AgentCheck], context: AgentCheckContext
) -> AgentCheck:
    print(f"checking: {title}", file=sys.stderr)
    try:
        return check(context)
    except InputError as error:
        return AgentCheck("fail", str(error))
    except BrokenProcessPool:
        return AgentCheck("fail", "the second process died while it ran the agent.")


def check_valid_weights(context: AgentCheckContext) -> AgentCheck:
    trade_count = len(context.first_seed_run.rows)
    return AgentCheck("pass", f"{trade_count:,} trades, all long only, investable and unlevered.")


def check_determinism(context: AgentCheckContext) -> AgentCheck:
    """Seed 1 runs after seed 0 here and alone in the subprocess, which exposes retained state."""
    seeds_differ = (
        find_first_difference(context.first_seed_run, context.second_seed_run) is not None
    )
    if (
        row := find_first_difference(context.second_seed_run, context.subprocess_run.result()[0])
    ) is not None:
        return AgentCheck(
            "fail",
            f"one seed gave other weights in a second process, from "
            f"{context.task.market.dates[row]:%F} on. Look for a generator that ignores the seed, "
            "the order of a set, or state kept in a class, module or file.",
        )
    if seeds_differ and not context.loaded_agent.seeded:
        return AgentCheck("fail", "it is random, but would be run only once: set seeded = True.")
    detail = "a second process gave the same weights, bit for bit."
    if context.loaded_agent.seeded and not seeds_differ:
        return AgentCheck(
            "note", f"{detail} So did another seed: if it is not random, set seeded = False."
        )
    return AgentCheck("pass", detail)


CHECKS: dict[str, Callable[[AgentCheckContext], AgentCheck]] = {
    "valid weights": check_valid_weights,
    "repeatable": check_determinism,
    "look-ahead": check_lookahead,
    "planted signal": check_planted_signal,
    "no signal": check_no_signal,
}
