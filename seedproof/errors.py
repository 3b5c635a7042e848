"""The exception for errors that a user can fix."""

from collections.abc import Iterator
from contextlib import contextmanager


class InputError(ValueError):
    """Invalid input or usage. The message names the file, the location in it and the cause."""


@contextmanager
def prefix_errors(location: object) -> Iterator[None]:
    """Prefix the message of any InputError with `location`, unless that is empty."""
    try:
        yield
    except InputError as error:
        if not location:
            raise
        raise InputError(f"{location}: {error}") from None
