"""Merge the runs of all input files into one table of returns on shared dates."""

import re
from collections import Counter, defaultdict
from dataclasses import replace
from itertools import pairwise

import pandas as pd

from seedproof.auditing.importers.alignment.align import align_runs
from seedproof.auditing.importers.alignment.lags import parse_shifts
from seedproof.auditing.importers.context import ImportContext
from seedproof.auditing.importers.labels import (
    RL_ALGORITHM_PATTERN,
    RunLabel,
    find_agent,
    resolve_labels,
)
from seedproof.auditing.importers.returns.runs import ImportedRun
from seedproof.errors import InputError


def merge_runs(runs: list[ImportedRun], context: ImportContext) -> pd.DataFrame:
    """Return the rows of returns.csv, and set `context.baseline` to the agent's spelling."""
    runs = _join_windows(runs, context)
    labels = resolve_labels([run.label for run in runs], context)
    agents: dict[str, list[ImportedRun]] = defaultdict(list)
    for run, label in zip(runs, labels, strict=True):
        agents[label.agent].append(replace(run, label=label))
    context.price_indices = [
        name
        for name, agent_runs in agents.items()
        if any(run.omits_dividends for run in agent_runs)
    ]
    context.baseline = find_agent(context.baseline, list(agents), "--baseline")
    deterministic = [
        find_agent(n, list(agents), "--deterministic") for n in context.settings.deterministic
    ]
    splits: dict[str, dict[tuple[str, int | None], ImportedRun]] = defaultdict(dict)
    # If some seed cells are empty, the others mark stochastic runs, even of the baseline.
    has_empty_seeds = any(run.has_seed_column and not run.label.seed for run in runs)
    for name, agent_runs in agents.items():
        for seed, run in _assign_seeds(
            name, agent_runs, name in deterministic, has_empty_seeds, context
        ):
            splits[run.split][name, seed] = run
    seed_counts = Counter(name for name, seed in splits.get("test", {}) if seed is not None)
    if (
        sum(n == 1 and not RL_ALGORITHM_PATTERN.fullmatch(name) for name, n in seed_counts.items())
        > 1
    ):
        context.warnings.append(
            "Several agents have one run each. If they are seeds of one agent, name it: "
            "NAME=PATTERN, as in 'ppo=run_*.csv'."
        )
    if "test" not in splits:
        raise InputError("no row is in the test split.")
    if "validation" in splits and splits["validation"].keys() != splits["test"].keys():
        del splits["validation"]
        context.add_note("Validation rows are left out, as some runs have none")
    shifts = parse_shifts(list(agents), context)
    return pd.concat([align_runs(part, split, shifts, context) for split, part in splits.items()])


def _join_windows(runs: list[ImportedRun], context: ImportContext) -> list[ImportedRun]:
    """Concatenate an agent's runs whose date ranges are consecutive, whatever their numbers."""
    groups = defaultdict(list)
    for run in runs:
        groups[run.label.agent.casefold(), run.split].append(run)
    joined = []
    for group in groups.values():
        by_seed = defaultdict(list)
        for run in group:
            by_seed[run.label.seed].append(run)
        for parts in (
            [group]
            if _are_consecutive(group) and not group[0].has_seed_column
            else by_seed.values()
        ):
            joined += [_concatenate_runs(parts, context)] if _are_consecutive(parts) else parts
    return joined


def _are_consecutive(runs: list[ImportedRun]) -> bool:
    spans = sorted(
        (returns.index[0], returns.index[-1])
        for run in runs
        if len(returns := run.returns.dropna())
    )
    return len(spans) == len(runs) > 1 and all(a[1] < b[0] for a, b in pairwise(spans))


def _concatenate_runs(runs: list[ImportedRun], context: ImportContext) -> ImportedRun:
    first, *_ = runs = sorted(runs, key=lambda run: run.returns.index[0])
    parts = [first.returns]
    for before, after in pairwise(runs):
        part = after.returns[after.returns.index > before.returns.index[-1]].copy()
        # An account that restarts at the same capital gives no return for the bar in between.
        if (
            first.endpoint_levels
            and before.endpoint_levels
            and after.endpoint_levels
            and after.endpoint_levels[0] != first.endpoint_levels[0]
        ):
            part = part.fillna(after.endpoint_levels[0] / before.endpoint_levels[1] - 1)
        parts.append(part)
    note = f"consecutive windows of {first.label.agent}, so joined as one run and not as seeds"
    context.add_note(note, *(run.source for run in runs))
    seed = first.label.seed if len({run.label.seed for run in runs}) == 1 else ""
    source = f"the windows from {first.source} on"
    return replace(
        first, label=RunLabel(first.label.agent, seed), returns=pd.concat(parts), source=source
    )


def _assign_seeds(
    name: str,
    runs: list[ImportedRun],
    deterministic: bool,
    has_empty_seeds: bool,
    context: ImportContext,
) -> list[tuple[int | None, ImportedRun]]:
    """Pair each run with its integer seed, or with None for a deterministic agent."""
    is_baseline, first = name == context.baseline, runs[0]
    has_explicit_seeds = has_empty_seeds and first.has_seed_column
    if (deterministic or (is_baseline and not has_explicit_seeds)) and all(
        r.returns.equals(first.returns) for r in runs
    ):
        runs = [first]  # the benchmark, as repeated in every seed's file
    seen: dict[tuple[str, str], ImportedRun] = {}
    for run in runs:
        if (other := seen.setdefault((run.label.seed, run.split), run)) is not run:
            raise InputError(
                f"{other.source} and {run.source} both hold the same run of {name!r}, on dates "
                "that overlap. Put the seed in each name, as in ppo_seed1.csv, or write NAME=FILE."
            )
    labels = list(dict.fromkeys(run.label.seed for run in runs))
    if len(labels) > 1 and (deterministic or "" in labels):
        raise InputError(
            f"{name!r} has several runs, so each needs a seed and none is deterministic."
        )
    are_integers = all(re.fullmatch("[0-9]{1,15}", label) for label in labels)
    are_integers = are_integers and len(set(map(int, labels))) == len(labels)
    seeds = {label: int(label) if are_integers else index for index, label in enumerate(labels)}
    sources = [run.source for run in runs]
    if len(labels) > 1:
        context.agent_notes[f"{name} has {len(labels)} seeds"] = sources
        return [(seeds[run.label.seed], run) for run in runs]
    if first.has_seed_column and (has_explicit_seeds or not is_baseline):
        # Concatenating a seeded and an unseeded table also leaves seeds empty.
        is_stochastic = bool(labels[0]) or not (is_baseline or first.has_own_format)
    else:
        is_stochastic = not is_baseline or bool(RL_ALGORITHM_PATTERN.search(name))
    if is_stochastic and not deterministic:
        context.agent_notes[f"{name} has one run, taken as one seed (if not: --deterministic)"] = (
            sources
        )
        return [(seeds[labels[0]], run) for run in runs]
    context.agent_notes[f"{name} has one run, taken as deterministic"] = sources
    return [(None, run) for run in runs]
