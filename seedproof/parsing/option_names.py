"""Formatting of a `data.` setting in error messages, in the syntax of the running command.

The table readers are shared by commands that take `--set data.date_order=dmy`, commands that take
`--date-order dmy`, and commands that only read a YAML file.
"""

import shlex
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_dedicated_keys: ContextVar[tuple[str, ...]] = ContextVar("dedicated_keys", default=())
_has_set_option = ContextVar("has_set_option", default=True)


def format_option(key: str, value: str) -> str:
    """Format the command-line arguments that set `data.<key>` to `value`.

    Parameters
    ----------
    key
        A key of the `data:` section, such as `date_order` or `columns.close`.
    value
        The value, or a placeholder such as `NAME`. It is quoted for the shell if necessary.
    """
    if key in _dedicated_keys.get():
        return f"--{key.replace('_', '-')} {shlex.quote(value)}"
    if _has_set_option.get():
        return f"--set data.{key}={shlex.quote(value)}"
    section, _, name = key.partition(".")
    entry = f"{section}: {{{name}: {value}}}" if name else f"{key}: {value}"
    return f"`{entry}` under `data:` in the YAML file"


@contextmanager
def use_yaml_keys() -> Iterator[None]:
    """Within this context, `format_option` gives an entry of a YAML file instead of `--set`."""
    token = _has_set_option.set(False)
    try:
        yield
    finally:
        _has_set_option.reset(token)


@contextmanager
def use_dedicated_options(*keys: str) -> Iterator[None]:
    """Within this context, `format_option` formats each of `keys` as a dedicated option."""
    token = _dedicated_keys.set(keys)
    try:
        yield
    finally:
        _dedicated_keys.reset(token)
