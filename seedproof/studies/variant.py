"""The entries of a study: each defines how its runs differ from the headline."""

from typing import Annotated, Any

from pydantic import Field

from seedproof.parsing.settings import Settings


class VariantSettings(Settings):
    """Changes to the headline's parameters."""

    about: str = ""
    """A one-line description for the report."""
    set: dict[str, Any] = Field(default_factory=dict)
    """New values by dotted key, as for --set. A mapping replaces a whole section."""
    agents: tuple[str, ...] | None = None
    """The agents to run, besides equal_weight and the baseline."""
    market: str | None = None
    """Which of `markets` it changes."""
    base: str | None = None
    """An earlier variant to start from and to be compared with, instead of the headline."""


class SweepSettings(VariantSettings):
    """Lists of values: a sweep tries one factor at a time, and a grid every combination."""

    vary: dict[str, Annotated[list[Any], Field(min_length=1)]] = Field(min_length=1)
    """The values to try, by dotted key."""
