"""Users' agents in an untrusted result directory. Only retraining runs their code."""

import os
import sys
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from unittest.mock import patch

from seedproof.agents import Agent
from seedproof.errors import InputError
from seedproof.harness.market import Market
from seedproof.pipeline.external_agents.settings import ExternalAgent, select_external_agents
from seedproof.pipeline.external_agents.sources import find_agent_directory, find_sources
from seedproof.reports.formatting import replace_control_characters


def require_allowed_agents(agents: dict[str, Agent], allow: Collection[str]) -> None:
    external = select_external_agents(agents).values()
    if refused := {
        agent.use: find_agent_directory(agent) for agent in external if agent.use not in allow
    }:
        code = ", ".join(f"{use} (looked for in {directory})" for use, directory in refused.items())
        raise InputError(
            f"retraining would import and run {replace_control_characters(code)}. "
            "If you trust that code, add " + " ".join(f"--allow {use}" for use in refused)
        )


def stub_external_agents(agents: dict[str, Agent]) -> dict[str, Agent]:
    """Replace users' agents with a stub, because evaluating stored weights needs no code."""
    stub = ExternalAgent(use="seedproof:StoredOrders", folder=Path(__file__).parent)
    return agents | dict.fromkeys(select_external_agents(agents), stub)


class UnavailableAgent(ExternalAgent):
    """An agent whose files are not here. It is hashed among the parameters, and not described."""

    def find_missing_data(self, market: Market) -> str:
        return "code"


def mark_unavailable_agents(agents: dict[str, Agent]) -> dict[str, Agent]:
    unavailable: dict[str, Agent] = {}
    for name, agent in select_external_agents(agents).items():
        try:
            find_sources(agent)
        except InputError:
            unavailable[name] = UnavailableAgent(**dict(agent))
    return agents | unavailable


@contextmanager
def isolate_imports() -> Iterator[None]:
    """Stop workers from importing from, or writing bytecode to, the current directory."""
    variables = {"PYTHONSAFEPATH": "1", "PYTHONDONTWRITEBYTECODE": "1"}
    with patch.dict(os.environ, variables), patch.object(sys, "dont_write_bytecode", True):
        yield
