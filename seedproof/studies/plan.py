"""Expansion of a study's entries into runs with validated settings."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

from seedproof.errors import InputError, prefix_errors
from seedproof.parsing.yaml_input import format_suggestion, validate_settings
from seedproof.pipeline.config.overrides import check_directory_name, resolve_override_paths
from seedproof.pipeline.config.run_settings import (
    SINGLE_MARKET,
    Overrides,
    RawSettings,
    RunSettings,
    SettingsSource,
)
from seedproof.pipeline.main_job import HEADLINE_RUN
from seedproof.studies.settings import StudySettings
from seedproof.studies.sweeps import SweepSeries, expand_grid, expand_sweep
from seedproof.studies.variant import SweepSettings, VariantSettings

MAX_VARIANTS = 200
"""Each variant has a result directory, and a larger count is usually a mistaken grid."""


@dataclass(frozen=True)
class PlannedRun:
    params: RunSettings
    location: str = ""
    """Where the file defines it, for messages."""
    entry: str | None = None
    """The variant, sweep, grid or tuning that defines it. None for a headline."""
    reference: str | None = None
    """The run that it is compared with."""
    description: str = ""
    overrides: Mapping[str, Any] = field(default_factory=dict)
    """The overrides of its own entry, without those of a `base`."""


@dataclass(frozen=True)
class SettingsFactory:
    """Builds run settings from a market's settings and an entry's overrides."""

    raw_settings: RawSettings
    market: str
    overrides: Overrides
    agents: tuple[str, ...]
    reference: str

    def __call__(
        self, changes: Mapping[str, Any], agents: Iterable[str] | None = None
    ) -> RunSettings:
        """Resolve the settings with additional `changes`, restricted to `agents` if given."""
        chosen = self.agents if agents is None else agents
        return self.raw_settings.resolve_market(
            self.market, self.with_overrides(changes).overrides, chosen
        )

    def with_overrides(self, changes: Mapping[str, Any]) -> Self:
        directory = self.raw_settings.file.parent if self.raw_settings.file else Path()
        overrides = [
            (key, resolve_override_paths(key, value, directory)) for key, value in changes.items()
        ]
        return replace(self, overrides=[*self.overrides, *overrides])


class StudyPlan:
    """The runs of a study, headlines first. Tuned runs are added once their winners are known."""

    def __init__(
        self, source: SettingsSource = None, changes: Mapping[str, Any] | None = None
    ) -> None:
        self.raw_settings = RawSettings.from_source(source, changes)
        self.runs: dict[str, PlannedRun] = {}
        self.series: list[SweepSeries] = []
        self.factories: dict[str, SettingsFactory] = {}
        with prefix_errors(self.raw_settings.file):
            for market, params in self.raw_settings.resolve_all_markets().items():
                self.runs[market or HEADLINE_RUN] = PlannedRun(
                    params, market and f"markets.{market}"
                )
            self.settings: StudySettings = validate_settings(
                StudySettings, self.raw_settings.study, "study"
            )
            _check_variant_count(self.settings)
            for kind, entries in self.settings.get_entries().items():
                for name, entry in entries.items():
                    with prefix_errors(f"study.{kind}.{name}"):
                        check_directory_name(name, [HEADLINE_RUN, *self.runs, *self.factories])
                        self.factories[name] = self._make_factory(entry)
                    self._expand_entry(kind, name, entry)

    @property
    def headline_settings(self) -> RunSettings:
        """The first headline's settings, whose `audit` section applies to the study."""
        return next(iter(self.runs.values())).params

    def add_run(self, kind: str, entry: str, name: str, changes: Mapping[str, Any]) -> None:
        """Add the run `name`, with the settings of `entry` and additional `changes`."""
        factory, entry_settings = self.factories[entry], self.settings.get_entries()[kind][entry]
        location = f"study.{kind}.{entry}" + f" ({name})" * (name != entry)
        overrides = entry_settings.set | dict(changes)
        with prefix_errors(location):
            if name.lower() in map(str.lower, self.runs):
                raise InputError(
                    f"two runs are named '{name}': rename one, or drop a repeated value"
                )
            params = factory(changes)
            _check_overrides_apply(overrides, params.agents)
        self.runs[name] = PlannedRun(
            params, location, entry, factory.reference, entry_settings.about, overrides
        )

    def _make_factory(self, entry: VariantSettings) -> SettingsFactory:
        if entry.base is None:
            factory = self._make_headline_factory(entry.market or self.settings.market)
        elif entry.base not in (earlier := [n for n in self.settings.variants if n in self.runs]):
            suggestion = format_suggestion(entry.base, earlier) if earlier else "There is none."
            raise InputError(
                f"base is '{entry.base}', which is not an earlier variant. {suggestion}"
            )
        elif entry.market not in (None, self.factories[entry.base].market):
            raise InputError(
                f"a variant uses the market of its base, {entry.base}: remove `market`"
            )
        else:
            factory = replace(self.factories[entry.base], reference=entry.base)
        return replace(factory, agents=entry.agents or factory.agents).with_overrides(entry.set)

    def _make_headline_factory(self, market: str | None) -> SettingsFactory:
        markets, seeds = self.raw_settings.markets, self.settings.seeds
        if market and market not in markets:
            suggestion = (
                "There are none."
                if SINGLE_MARKET in markets
                else format_suggestion(market, markets)
            )
            raise InputError(f"market is '{market}', which is not among the markets. {suggestion}")
        market = market or next(iter(markets))
        changes = [("seeds", seeds)] if seeds else []
        return SettingsFactory(
            self.raw_settings, market, changes, self.settings.agents or (), market or HEADLINE_RUN
        )

    def _expand_entry(self, kind: str, name: str, entry: VariantSettings) -> None:
        if kind == "variants":
            self.add_run(kind, name, name, {})
        if not isinstance(entry, SweepSettings):
            return
        points = (expand_grid if kind == "grids" else expand_sweep)(name, entry.vary)
        center_runs = [self._resolve_center_run(name)] if kind == "sweeps" else []
        for run, changes in points:
            self.add_run(kind, name, run, changes)
        if kind == "grids" or len(entry.vary) > 1:
            self.series.append(SweepSeries(name, None, (*center_runs, *(run for run, _ in points))))
        for key in entry.vary if kind == "sweeps" else ():
            runs = (run for run, changes in points if key in changes)
            self.series.append(SweepSeries(name, key, (*center_runs, *runs)))

    def _resolve_center_run(self, name: str) -> str:
        """Return the run with no factor changed. Add it unless it equals the reference."""
        factory = self.factories[name]
        with prefix_errors(f"study.sweeps.{name}"):
            params, reference_settings = factory({}), self.runs[factory.reference].params
        has_same_task = all(
            getattr(params, section) == getattr(reference_settings, section)
            for section in ("data", "split", "trading")
        )
        if has_same_task and all(
            reference_settings.agents.get(label) == agent for label, agent in params.agents.items()
        ):
            return factory.reference
        self.add_run("sweeps", name, name, {})
        return name


def _check_variant_count(settings: StudySettings) -> None:
    variant_count = len(settings.variants)
    variant_count += sum(sum(map(len, sweep.vary.values())) for sweep in settings.sweeps.values())
    variant_count += sum(
        math.prod(map(len, grid.vary.values())) for grid in settings.grids.values()
    )
    if variant_count > MAX_VARIANTS:
        raise InputError(
            f"study: it has {variant_count:,} variants, and the limit is {MAX_VARIANTS}. "
            "Use a sweep or tuning instead of a large grid."
        )


def _check_overrides_apply(keys: Iterable[str], agents: Iterable[str]) -> None:
    for key in keys:
        match key.split("."):
            case ["agents", name, *_] if name not in ("*", *agents):
                raise InputError(f"{key} would change nothing: {name} is not among its agents")
