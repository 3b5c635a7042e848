"""Parsing and validation of users' YAML, with size limits and one-line error messages."""

import difflib
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, get_args, get_origin

from pydantic import ValidationError
from pydantic_core import ErrorDetails
from ruamel.yaml import YAML, YAMLError, events
from ruamel.yaml.constructor import SafeConstructor

from seedproof.errors import InputError

MAX_YAML_BYTES = 1_000_000
MAX_YAML_DEPTH = 32
MAX_YAML_VALUES = 100_000
"""The limit after expanding aliases, with which a few lines can define billions of values."""


class _FloatAsTextConstructor(SafeConstructor):
    """A constructor that keeps floats as text."""


_FloatAsTextConstructor.add_constructor("tag:yaml.org,2002:float", SafeConstructor.construct_scalar)


def read_yaml(path: Path, as_printed: bool = False) -> Any:
    """Read a YAML file. With `as_printed`, floats stay text, so 1.10 keeps its precision."""
    try:
        with path.open("rb") as file:
            text = file.read(MAX_YAML_BYTES + 1)
        if len(text) > MAX_YAML_BYTES:
            raise InputError("the file may hold 1 MB at most")
        return parse_yaml(text, as_printed)
    except OSError as error:
        raise InputError(error.strerror or str(error)) from None


def parse_yaml(text: str | bytes, as_printed: bool = False) -> Any:
    reader = YAML(typ="safe", pure=True)
    if as_printed:
        reader.Constructor = _FloatAsTextConstructor
    try:
        _check_limits(YAML(typ="safe", pure=True).parse(text))
        return reader.load(text)
    except InputError:
        raise
    # A wrong tag, as in `!!bool maybe`, or an unknown version gets no error of ruamel's own.
    except (
        YAMLError,
        ValueError,
        TypeError,
        LookupError,
        ArithmeticError,
        AssertionError,
    ) as error:
        mark = getattr(error, "problem_mark", None)
        problem = getattr(error, "problem", None) or str(error).partition("\n")[0]
        raise InputError(
            f"not valid YAML{f' at line {mark.line + 1}' if mark else ''}: {problem}"
        ) from None


def _check_limits(stream: Iterable[events.Event]) -> None:
    """Check the limits on the event stream, so that parsing stops at the first violation."""
    count, anchors = 0, {}
    open_collections: list[_OpenCollection] = []
    for event in stream:
        size, height = 1, 0
        if isinstance(event, events.CollectionStartEvent):
            open_collections.append(_OpenCollection(event.anchor, count))
        elif isinstance(event, events.CollectionEndEvent):
            closed = open_collections.pop()
            size, height = 0, closed.height + 1
            anchors[closed.anchor] = count - closed.start, height
        elif isinstance(event, events.AliasEvent):
            if any(collection.anchor == event.anchor for collection in open_collections):
                raise InputError(f"line {event.start_mark.line + 1}: a value contains itself")
            size, height = anchors.get(event.anchor, (1, 0))
        count += size
        if open_collections:
            open_collections[-1].height = max(open_collections[-1].height, height)
        if len(open_collections) + height > MAX_YAML_DEPTH:
            raise InputError(f"it is nested too deeply: the limit is {MAX_YAML_DEPTH} levels")
        if count > MAX_YAML_VALUES:
            raise InputError(f"it expands to more than the limit of {MAX_YAML_VALUES:,} values")


@dataclass
class _OpenCollection:
    """A list or a mapping that has not yet ended."""

    anchor: str | None
    start: int
    """The number of values before it."""
    height: int = 0


def validate_settings(model: Any, values: dict[str, Any], *location: str) -> Any:
    try:
        return model.model_validate(values)
    except ValidationError as error:
        raise InputError(_format_validation_error(model, error.errors(), location)) from None


def _format_validation_error(
    model: Any, errors: list[ErrorDetails], location: tuple[str, ...]
) -> str:
    """Format the first invalid field. A union type has one error per alternative."""
    first = errors[0]
    keys, known_keys = [], {}
    for part in first["loc"]:
        fields = getattr(model, "model_fields", None)
        if fields is not None:
            known_keys, model = fields, fields[part].annotation if part in fields else None
        elif get_origin(model) is dict:
            model = get_args(model)[1]
        else:
            break
        keys.append(str(part))
    name = ".".join([*location, *keys])
    if first["type"] == "extra_forbidden":
        return f"unknown parameter '{name}'. {format_suggestion(keys[-1], known_keys)}"
    causes = [
        error["msg"] for error in errors if error["loc"][: len(keys)] == first["loc"][: len(keys)]
    ]
    cause = (
        ", or ".join(dict.fromkeys(causes))
        .replace("Value error, ", "")
        .replace("Input should", "it should")
    )
    value_text = (
        f" is {first['input']!r}" if isinstance(first["input"], str | int | float | None) else ""
    )
    return f"{name}{value_text}: {cause}" if name else cause


def format_suggestion(name: Any, known_keys: Iterable[str]) -> str:
    matches = difflib.get_close_matches(str(name).lower(), list(known_keys), n=1)
    return f"Did you mean '{matches[0]}'?" if matches else f"Choose from: {', '.join(known_keys)}."
