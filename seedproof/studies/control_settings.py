"""The `study.control:` section of a parameter file."""

from typing import Any

from pydantic import Field

from seedproof.parsing.settings import Settings


class ControlSettings(Settings):
    """A positive control: each learner is trained on synthetic prices with a planted signal."""

    runs: tuple[str, ...] | None = None
    """The runs whose learners are tested. null means all runs."""
    seeds: int = Field(5, ge=1, le=4096)
    """The number of seeds per learner."""
    assets: int = Field(12, ge=4, le=5000)
    """The number of assets in the synthetic market."""
    days: int = Field(5000, ge=500, le=50_000)
    """The number of days in the synthetic market, which is split 70/15/15."""
    seed: int = Field(1, ge=0)
    """The seed of the synthetic prices. Tune a budget on one seed and report another."""
    set: dict[str, Any] = Field(default_factory=dict)
    """Overrides for the synthetic market, as agents.NAME.KEY: VALUE, such as a smaller K."""
