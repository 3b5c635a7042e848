"""`--set data.KEY=VALUE` for the prices that weights are traded at."""

from collections.abc import Iterable, Mapping
from typing import Any

from seedproof.errors import InputError, prefix_errors
from seedproof.harness.prices.settings import DataSettings
from seedproof.parsing.yaml_input import parse_yaml, validate_settings


def build_data_settings(fields: Mapping[str, Any], overrides: Iterable[str]) -> DataSettings:
    """Validate the `data:` section `fields` after applying `data.KEY=VALUE` `overrides`."""
    section = dict(fields)
    for text in overrides:
        key, equals, value = text.partition("=")
        heading, *path = key.strip().split(".", 2)
        if heading != "data" or not path or not equals:
            raise InputError(f"--set takes data.KEY=VALUE, such as data.timezone=UTC, not {text!r}")
        with prefix_errors(f"--set {key}"):
            parsed = parse_yaml(value)
        siblings = section.get(path[0])
        if len(path) > 1:
            parsed = (siblings if isinstance(siblings, dict) else {}) | {path[1]: parsed}
        section[path[0]] = parsed
    return validate_settings(DataSettings, section, "data")
