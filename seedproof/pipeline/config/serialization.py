"""Formatting resolved settings as a parameter file, with each field's help as a comment."""

import json
import os
from collections.abc import Iterator
from pathlib import Path

from pydantic import BaseModel

from seedproof.pipeline.config.run_settings import RunSettings
from seedproof.pipeline.external_agents.settings import select_external_agents
from seedproof.pipeline.external_agents.sources import find_agent_directory
from seedproof.storage.transactions import get_published_path

RESOLVED_PARAMS_FILE = "params.resolved.yaml"
"""The file's name in a result directory."""


def format_settings(params: RunSettings, directory: Path) -> str:
    """Format YAML that gives the same run when it is read from a file in `directory`."""
    return "\n".join(format_section_lines(_relativize_paths(directory, params), "")) + "\n"


def _relativize_paths(directory: Path, params: RunSettings) -> RunSettings:
    data = params.data
    paths = {"root": _make_relative_path(data.root, directory)}
    if data.prices is not None and data.prices.is_absolute():
        paths["prices"] = _make_relative_path(data.prices, data.root)
    agents = params.agents | {
        name: agent.model_copy(
            update={"folder": _make_relative_path(find_agent_directory(agent), directory)}
        )
        for name, agent in select_external_agents(params.agents).items()
    }
    claims = params.audit.claims and _make_relative_path(params.audit.claims, directory)
    updates = {"data": data.model_copy(update=paths), "agents": agents}
    return params.model_copy(update=updates).with_audit(claims=claims)


def _make_relative_path(path: Path, directory: Path) -> Path:
    return Path(
        os.path.relpath(get_published_path(path).resolve(), get_published_path(directory).resolve())
    )


def format_section_lines(section: BaseModel, indent: str) -> Iterator[str]:
    for name, json_value in section.model_dump(mode="json").items():
        value = getattr(section, name)
        if isinstance(value, BaseModel):
            yield f"{indent}{name}:"
            yield from format_section_lines(value, indent + "  ")
        elif name == "agents" and isinstance(section, RunSettings):
            yield "agents:"
            for label, agent in value.items():
                yield f"  {label}:  # {agent.get_summary()}"
                yield from format_section_lines(agent, "    ")
        elif isinstance(value, dict) and any(isinstance(v, BaseModel) for v in value.values()):
            yield f"{indent}{name}:  # {_get_field_help(section, name)}"
            for label, entry in value.items():
                yield f"{indent}  {json.dumps(label, ensure_ascii=False)}:"
                yield from format_section_lines(entry, indent + "    ")
        else:
            # JSON is YAML, and its quoted dates are what DVC needs.
            text = json.dumps(
                value.as_posix() if isinstance(value, Path) else json_value, ensure_ascii=False
            )
            yield f"{indent}{name}: {text}  # {_get_field_help(section, name)}"


def _get_field_help(section: BaseModel, name: str) -> str:
    """Get a field's description. A subclass that overrides only the default inherits it."""
    fields = (vars(cls).get("__pydantic_fields__", {}).get(name) for cls in type(section).__mro__)
    return next(
        " ".join(field.description.split()) for field in fields if field and field.description
    )
