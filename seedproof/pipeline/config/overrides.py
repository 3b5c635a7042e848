"""Reading, merging and overriding the nested mappings of a parameter file, before validation."""

import re
from collections.abc import Iterable, Mapping
from functools import reduce
from operator import getitem
from pathlib import Path
from typing import Any

from seedproof.agents import AGENTS
from seedproof.errors import InputError
from seedproof.parsing.settings import Settings
from seedproof.parsing.yaml_input import read_yaml
from seedproof.pipeline.external_agents.settings import ExternalAgent, resolve_agent_name


def read_settings_tree(source: Any, directory: Path | None = None) -> dict[str, Any]:
    """Read a settings source. Relative paths in a file are resolved against its directory."""
    if isinstance(source, Settings):
        return source.model_dump()
    if isinstance(source, str | Path):
        tree = read_settings_tree(check_section(read_yaml(Path(source)), "the top level"))
        root = check_section(tree.get("data"), "data").get("root", ".")
        return read_settings_tree(
            replace_nested_value(tree, ["data", "root"], root), Path(source).parent
        )
    # An empty section, as left by commenting out its lines, means the defaults.
    tree = {key: value for key, value in check_section(source, "it").items() if value is not None}
    if directory and "agents" in tree:
        tree["agents"] = sections = parse_agent_sections(tree["agents"])
        for section in sections.values():
            if "use" in section and isinstance(relative := section.get("folder", "."), str):
                section["folder"] = directory / relative
    for section_name, key in (("data", "root"), ("audit", "claims")):
        path = check_section(tree.get(section_name), section_name).get(key)
        if directory and isinstance(path, str):
            tree = replace_nested_value(tree, [section_name, key], directory / path)
    return tree


def resolve_override_paths(key: str, value: Any, directory: Path) -> Any:
    """Resolve the paths in an override's value against `directory`, like others in the file."""
    keys = key.split(".")
    if key == "data":
        value = {"root": "."} | check_section(value, key)
    if keys[-1] not in ("data", "root", "audit", "claims") or value is None:
        return value
    return reduce(
        getitem, keys, read_settings_tree(replace_nested_value({}, keys, value), directory)
    )


def merge_market_settings(base: dict[str, Any], market_tree: dict[str, Any]) -> dict[str, Any]:
    """Merge a market into the top level. Its periods and agent list replace, the rest extends."""
    tree = base | market_tree
    for key in ("data", "trading", "audit"):
        tree[key] = check_section(base.get(key), key) | check_section(market_tree.get(key), key)
    if "split" in market_tree:
        walk_forward = {
            k: v
            for k, v in check_section(base.get("split"), "split").items()
            if k in ("retrain", "rolling")
        }
        tree["split"] = walk_forward | check_section(market_tree["split"], "split")
    if "agents" in market_tree:
        shared = parse_agent_sections(base.get("agents"))
        sections = parse_agent_sections(market_tree["agents"])
        tree["agents"] = {name: shared.get(name, {}) | sections[name] for name in sections}
    return tree


def check_directory_name(name: Any, existing_names: Iterable[str]) -> None:
    if not (isinstance(name, str) and re.fullmatch(r"[A-Za-z0-9][\w-]{0,63}", name, re.ASCII)):
        raise InputError("this name is used as a directory name: use only letters, digits, - and _")
    if name.lower() in map(str.lower, existing_names):
        raise InputError("this name is taken: choose another")


def check_section(value: Any, location: str) -> dict[str, Any]:
    if value is not None and not isinstance(value, Mapping):
        raise InputError(f"{location} must hold 'key: value' lines")
    return dict(value or {})


def parse_agent_sections(agents: Any) -> dict[str, dict[str, Any]]:
    if isinstance(agents, list | tuple) and all(isinstance(name, str) for name in agents):
        agents = dict.fromkeys(agents)
    sections: dict[str, dict[str, Any]] = {}
    for label, raw_section in check_section(agents, "agents").items():
        name, section = resolve_agent_name(label, check_section(raw_section, f"agents.{label}"))
        if name in sections:
            raise InputError(f"two agents are called {name}: name them in a parameter file")
        sections[name] = section
    return sections


def expand_wildcard_key(key: str, tree: dict[str, Any]) -> list[list[str]]:
    """Expand `agents.*.NAME` to every agent that has a parameter NAME."""
    keys = key.split(".")
    if keys[:2] != ["agents", "*"] or len(keys) != 3:
        return [keys]
    sections = parse_agent_sections(tree["agents"])
    names = [name for name in sections if keys[2] in AGENTS.get(name, ExternalAgent).model_fields]
    if not names:
        raise InputError(f"{key}: no agent has a parameter '{keys[2]}'")
    return [["agents", name, keys[2]] for name in names]


def replace_nested_value(tree: dict[str, Any], keys: list[str], value: Any) -> dict[str, Any]:
    """Copy `tree` with one value replaced. YAML aliases may share the original between sections."""
    first, *rest = keys
    return tree | {
        first: replace_nested_value(check_section(tree.get(first), first), rest, value)
        if rest
        else value
    }
