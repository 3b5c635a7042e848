"""Hyperparameter search on validation data."""

import math
import sys
from collections.abc import Callable, Iterable
from importlib.metadata import version
from importlib.util import find_spec
from typing import Any

from seedproof.errors import InputError, prefix_errors
from seedproof.parsing.yaml_input import format_suggestion
from seedproof.pipeline.config.run_settings import RunSettings
from seedproof.studies.experiment_runner import ExperimentRunner
from seedproof.studies.scores import ValidationScore
from seedproof.studies.tuning_settings import SearchSpace, TuningSettings

TRIAL_SEED_OFFSET = 1_000_000
"""The offset of trial seeds from the winners' seeds. It exceeds a run's maximum seed count."""

SettingsResolver = Callable[..., RunSettings]
"""Maps overrides by dotted key, and optionally the agents to run, to the entry's settings."""
ParameterValues = dict[str, Any]


def check_tuning(tuning: TuningSettings, resolve: SettingsResolver) -> None:
    """Validate the search spaces before any training."""
    if find_spec("optuna") is None:
        raise InputError("tuning needs Optuna: pip install optuna")
    params = resolve({})
    for agent in tuning.space:
        if agent not in params.agents:
            raise InputError(
                f"space.{agent}: no such agent runs. {format_suggestion(agent, params.agents)}"
            )
    spaces = _get_search_spaces(tuning, params.agents)
    if not spaces:
        raise InputError("none of its agents has a default space: give one under `space`")
    for agent, space in spaces.items():
        for key, dimension in space.items():
            with prefix_errors(f"space.{agent}.{key}"):
                for value in dimension.list_test_values():
                    resolve(_prefix_agent_keys(agent, {key: value}), [agent])


def tune_agents(
    name: str, tuning: TuningSettings, resolve: SettingsResolver, runner: ExperimentRunner
) -> tuple[ParameterValues, dict[str, Any]]:
    """Return the winners' values by dotted key, and a record of every trial.

    All agents' batches train together and are scored after all have finished, so the result does
    not depend on the order in which workers finish. Cached trials are not trained again.
    """
    from seedproof.studies.tuning_search import TPESearch

    params = resolve({})
    spaces = _get_search_spaces(tuning, params.agents)
    first_seed = params.first_seed + TRIAL_SEED_OFFSET
    seeding = {"first_seed": first_seed, "seeds": tuning.trial_seeds, "block": tuning.trial_seeds}
    searches = {
        agent: TPESearch(space, tuning.trials, tuning.seed) for agent, space in spaces.items()
    }
    trials: dict[str, list[dict[str, Any]]] = {agent: [] for agent in spaces}
    for start in range(0, tuning.trials, tuning.batch):
        batch_size = min(tuning.batch, tuning.trials - start)
        print(
            f"{name}: trials {start + 1} to {start + batch_size} of {tuning.trials}",
            file=sys.stderr,
        )
        default_trials: list[ParameterValues] = [] if start else [{}]
        proposed = {
            f"{name}-{agent}-{number}": (agent, values)
            for agent, search in searches.items()
            for number, values in enumerate(
                default_trials + search.ask(batch_size - len(default_trials)), start + 1
            )
        }
        scores = runner.train_and_score(
            {
                label: resolve(seeding | _prefix_agent_keys(agent, values), [agent])
                for label, (agent, values) in proposed.items()
            },
            trial=True,
        )
        for label, (agent, values) in proposed.items():
            trials[agent].append(_make_trial_record(values, scores[label][agent]))
        for agent, search in searches.items():
            search.tell([trial["score"] for trial in trials[agent][start + len(default_trials) :]])

    agents = {agent: _summarize_search(spaces[agent], trials[agent]) for agent in trials}
    changes: ParameterValues = {}
    for agent, outcome in agents.items():
        changes |= _prefix_agent_keys(agent, outcome["trials"][outcome["winner"]]["values"])
    tunable_agents = [
        agent for agent, settings in params.agents.items() if settings.kind != "baseline"
    ]
    return changes, {
        "optuna": version("optuna"),
        "trials": tuning.trials,
        "trial_seeds": list(range(first_seed, first_seed + tuning.trial_seeds)),
        "agents": agents,
        "untuned": [agent for agent in tunable_agents if agent not in agents],
    }


def _get_search_spaces(tuning: TuningSettings, agents: Iterable[str]) -> dict[str, SearchSpace]:
    return {agent: space for agent in agents if (space := tuning.get_search_space(agent))}


def _prefix_agent_keys(agent: str, values: ParameterValues) -> ParameterValues:
    return {f"agents.{agent}.{key}": value for key, value in values.items()}


def _make_trial_record(values: ParameterValues, score: ValidationScore) -> dict[str, Any]:
    """Build a trial's record. Its score is None if any seed diverged."""
    sharpes = [float(sharpe) if math.isfinite(sharpe) else None for sharpe in score.sharpes]
    failed = score.diverged or None in sharpes
    return {"values": values, "sharpes": sharpes, "score": None if failed else float(score.mean)}


def _summarize_search(space: SearchSpace, trials: list[dict[str, Any]]) -> dict[str, Any]:
    """Select the winner. Ties go to the earliest trial, which is the untuned agent."""
    scores = [-math.inf if trial["score"] is None else trial["score"] for trial in trials]
    ranges = {
        key: dimension.model_dump(mode="json", exclude_defaults=True)
        for key, dimension in space.items()
    }
    return {"space": ranges, "trials": trials, "winner": scores.index(max(scores))}
