"""The `study:` section of a parameter file."""

from collections.abc import Mapping

from pydantic import Field

from seedproof.parsing.settings import Settings
from seedproof.studies.control_settings import ControlSettings
from seedproof.studies.tuning_settings import TuningSettings
from seedproof.studies.variant import SweepSettings, VariantSettings


class StudySettings(Settings):
    seeds: int | None = Field(None, ge=1)
    """The number of seeds per variant, taken from the headline's first. null means all."""
    agents: tuple[str, ...] | None = None
    """The agents that variants run, unless they name their own. null means the headline's."""
    market: str | None = None
    """Which of `markets` variants change, unless they name their own. null means the first."""
    variants: dict[str, VariantSettings] = Field(default_factory=dict)
    """By name: {set: {KEY: VALUE}}, and optionally about, agents, market and base."""
    sweeps: dict[str, SweepSettings] = Field(default_factory=dict)
    """As variants, with vary: {KEY: [VALUES]}. One key changes at a time."""
    grids: dict[str, SweepSettings] = Field(default_factory=dict)
    """As sweeps, but every combination of the values is run."""
    tuning: dict[str, TuningSettings] = Field(default_factory=dict)
    """Searches on validation data, by name. The winners of each become a run of that name."""
    control: ControlSettings | None = None
    """Whether each learner, with its budget, finds a planted signal. {} uses the defaults."""

    def get_entries(self) -> dict[str, Mapping[str, VariantSettings]]:
        """Return the entries by kind, then by name."""
        return {kind: getattr(self, kind) for kind in ("variants", "sweeps", "grids", "tuning")}
