"""Infer each run's agent and seed from the names of files, directories and columns."""

import re
from collections import defaultdict
from dataclasses import dataclass, replace
from pathlib import Path

from seedproof.auditing.importers.context import ImportContext, SourceTable
from seedproof.errors import InputError
from seedproof.parsing.table_files import get_table_stem
from seedproof.parsing.tables import normalize_column_name

_SEPARATORS = " _-./=()"
_SEED_PATTERN = re.compile(
    r"(?i)(?:^|[-_ ./(])(?:seed[-_ =]?|run[-_ =]?|s)(\d{1,15})(?=$|[-_ ./)])"
)
_TRAILING_NUMBER_PATTERN = re.compile(r"(?:^|[-_ ./])(\d{1,15})$")
_GENERIC_NAME_PATTERN = re.compile(
    r"(?i)(?<![a-z0-9])(df|account_?values?(_trade)?|(daily_)?returns?|results?|actions|weights"
    r"|scores|progress|monitor|evaluations|report_normal_\w+)(?![a-z0-9])"
)
RL_ALGORITHM_PATTERN = re.compile(
    r"(?i)(?<![a-z])(a[23]c|ddpg|dqn|ppo|sac|td3|tqc|trpo|d?rl|ensemble)(?![a-z])"
)


@dataclass(frozen=True)
class RunLabel:
    agent: str
    seed: str = ""
    numeric_suffix: str = ""
    """A bare number that ended the name. It may be a seed, a window or a part of the name."""
    full_name: str = ""
    """The name with that number."""

    @classmethod
    def parse(cls, text: str) -> "RunLabel":
        if match := _SEED_PATTERN.search(text):
            return cls(_SEED_PATTERN.sub("", text, count=1).strip(_SEPARATORS), match[1])
        if match := _TRAILING_NUMBER_PATTERN.search(text):
            return cls(
                text[: match.start()].strip(_SEPARATORS), numeric_suffix=match[1], full_name=text
            )
        return cls(text)

    @classmethod
    def from_file(cls, path: Path, name: str | None) -> "RunLabel":
        """Parse a path such as `ppo_seed3.csv`, `ppo/seed3/returns.csv` or `seed3/ppo.csv`."""
        parts = [get_table_stem(path), *(directory.name for directory in path.absolute().parents)]
        if path.name.endswith("monitor.csv") and path.name.split(".")[0].isdigit():
            parts[0] = ""  # Stable-Baselines3 numbers a run's parallel environments.
        seed = ""
        for index, part in enumerate(parts[:3]):
            label = cls.parse(_GENERIC_NAME_PATTERN.sub("", part).strip(_SEPARATORS))
            if label.agent:
                parent_label = cls.parse("".join(parts[index + 1 : index + 2]))
                seed = seed or label.seed or ("" if parent_label.agent else parent_label.seed)
                break
            seed = seed or label.seed or label.numeric_suffix
        else:
            label = cls(get_table_stem(path))
        if path.name.startswith("account_value_trade_") and label.numeric_suffix and seed:
            return cls(name or label.agent, seed)  # the number is FinRL's window
        if name:
            return cls(name, seed or label.numeric_suffix or str(path))
        return cls(label.full_name or label.agent, seed) if seed else label

    @classmethod
    def from_column(cls, text: str, source: SourceTable) -> "RunLabel":
        """Parse a column name, defaulting to the file's agent and seed."""
        label, file_label = cls.parse(text), cls.from_file(source.table.path, source.agent_name)
        if not label.agent:
            return cls(
                source.agent_name or file_label.full_name or file_label.agent,
                label.seed or label.numeric_suffix,
            )
        if source.agent_name:
            return cls(source.agent_name, text)
        if label.seed or label.numeric_suffix:
            return label
        return cls(text, file_label.seed or file_label.numeric_suffix)


def is_single_run_file(path: Path) -> bool:
    """Return whether the file's own name denotes one run, as `ppo.csv` and `mine_seed3.csv` do."""
    label = RunLabel.parse(_GENERIC_NAME_PATTERN.sub("", get_table_stem(path)).strip(_SEPARATORS))
    return bool((label.agent and label.seed) or RL_ALGORITHM_PATTERN.fullmatch(label.agent))


def resolve_labels(labels: list[RunLabel], context: ImportContext) -> list[RunLabel]:
    """Resolve each numeric suffix to a seed or an agent name, and unify the spellings."""
    numbers = defaultdict(set)
    spelling: dict[str, str] = {}
    for label in labels:
        if label.numeric_suffix:
            numbers[label.agent.casefold()].add(int(label.numeric_suffix))

    def resolve_label(label: RunLabel) -> RunLabel:
        suffixes, meaning = numbers[label.agent.casefold()], context.settings.numbered
        if label.numeric_suffix and not meaning:
            if len(suffixes) == 1 or any(
                context.is_baseline(f"{label.agent}{n}") for n in suffixes
            ):
                meaning = "agents"
            elif min(suffixes) <= 1 and max(suffixes) - min(suffixes) == len(suffixes) - 1:
                meaning = "seeds"
            else:
                raise InputError(
                    f"{label.full_name!r} and others differ only in a number, which may be a seed "
                    "or a setting. Say which with --numbered seeds or --numbered agents."
                )
        if label.numeric_suffix:
            label = (
                RunLabel(label.agent, label.numeric_suffix)
                if meaning == "seeds"
                else RunLabel(label.full_name)
            )
        return replace(label, agent=spelling.setdefault(label.agent.casefold(), label.agent))

    return [resolve_label(label) for label in labels]


def find_agent(name: str, agents: list[str], option: str) -> str:
    """Find the agent that `option` names, ignoring case and punctuation."""
    matches = [
        agent for agent in agents if normalize_column_name(agent) == normalize_column_name(name)
    ]
    if name not in agents and len(matches) != 1:
        raise InputError(
            f"{option} is {name!r}, but the agents are {', '.join(map(repr, agents))}."
        )
    return name if name in agents else matches[0]
