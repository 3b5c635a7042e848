"""Profiles: parameter files that extend another one with overrides."""

from pathlib import Path
from typing import Any

from pydantic import Field

from seedproof.errors import InputError, prefix_errors
from seedproof.parsing.settings import Settings
from seedproof.parsing.yaml_input import read_yaml, validate_settings


class ProfileSettings(Settings):
    extends: Path
    """A parameter file, relative to this one."""
    set: dict[str, Any] = Field(default_factory=dict)
    """New values by dotted key, as for --set."""


def resolve_profile(file: Path) -> tuple[Path, dict[str, Any]]:
    """Return the file to read and its overrides. A file that is not a profile has none."""
    if (profile := _read_profile(file)) is None:
        return file, {}
    with prefix_errors(f"{file}: extends"):
        if _read_profile(extended := file.parent / profile.extends):
            raise InputError(f"{extended} is a profile too: name a complete parameter file")
    return extended, profile.set


def _read_profile(file: Path) -> ProfileSettings | None:
    with prefix_errors(file):
        tree = read_yaml(file)
        return (
            validate_settings(ProfileSettings, tree)
            if isinstance(tree, dict) and "extends" in tree
            else None
        )
