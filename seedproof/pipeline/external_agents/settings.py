"""The settings of an external agent. Nothing here runs the user's code."""

import re
from collections.abc import Iterable, Mapping
from importlib.metadata import entry_points
from pathlib import Path
from typing import Any

from pydantic import JsonValue, field_validator

from seedproof.agents import AGENTS, Agent
from seedproof.errors import InputError
from seedproof.harness.task import Schedule
from seedproof.parsing.yaml_input import format_suggestion, validate_settings

ENTRY_POINT_GROUP = "seedproof.agents"


class ExternalAgent(Agent):
    kind = "rule"

    rebalance: Schedule | None = None  # type: ignore[assignment]
    """The rebalancing schedule. null uses the class's `rebalance` attribute, or else every bar."""
    use: str
    """The agent's class, as module:Name, or the name of an entry point."""
    options: dict[str, JsonValue] = {}  # noqa: RUF012 (pydantic copies it)
    """Keyword arguments of the class."""
    folder: Path = Path()
    """The first directory searched for the module, before the working directory and packages."""
    depends: tuple[str, ...] = ()
    """Files in `folder` that the agent reads, such as a saved model. A change reruns it."""

    @field_validator("use")
    @classmethod
    def _validate_use(cls, use: str) -> str:
        module, _, name = _list_entry_points().get(use, use).replace(" ", "").partition(":")
        if module.endswith(".py") or not all(map(str.isidentifier, [*module.split("."), name])):
            raise ValueError("it should be module:Name, as in my_agent:MyAgent for my_agent.py")
        return f"{module}:{name}"

    @property
    def module(self) -> str:
        return self.use.partition(":")[0]

    def get_summary(self) -> str:  # type: ignore[override]
        return f"An outside agent, {self.use}."


def select_external_agents(agents: Mapping[str, Agent]) -> dict[str, ExternalAgent]:
    return {name: agent for name, agent in agents.items() if isinstance(agent, ExternalAgent)}


def resolve_agent_name(label: Any, section: dict[str, Any]) -> tuple[Any, dict[str, Any]]:
    """Name an agent given as module:Name `Name`, or `module_Name` if a built-in has that name."""
    if not (isinstance(label, str) and ":" in label):
        return label, section
    module, _, name = label.rpartition(":")
    if name.lower() in AGENTS:
        name = f"{module.rpartition('.')[2]}_{name}"
    return name, {"use": label} | section


def make_agent(name: Any, section: dict[str, Any], existing_names: Iterable[str]) -> Agent:
    """Build a built-in agent, an entry point's agent, or the one in the section's `use`."""
    if name in AGENTS and "use" not in section:
        return validate_settings(AGENTS[name], section, "agents", name)
    if "use" not in section and name not in _list_entry_points():
        suggestion = format_suggestion(
            name, list(dict.fromkeys([*AGENTS, *_list_entry_points(), *existing_names]))
        )
        raise InputError(
            f"unknown agent '{name}'. {suggestion} Give your own agent as module:Name."
        )
    agent = validate_settings(ExternalAgent, {"use": name} | section, "agents", str(name))
    # A name is also a directory, a DVC stage and a YAML key, on systems that may ignore case.
    if not re.fullmatch(r"(?!(true|false|null|none)$)[a-z][\w-]{0,63}", str(name), re.A | re.I):
        raise InputError(f"agents.{name}: a name is a letter, then letters, digits, - and _")
    if name.lower() in map(str.lower, [*AGENTS, *existing_names]):
        raise InputError(f"agents.{name}: this name is taken: choose another")
    return agent


def _list_entry_points() -> dict[str, str]:
    return {point.name: point.value for point in entry_points(group=ENTRY_POINT_GROUP)}
