"""The settings of a run: read, overridden and validated once, before anything runs."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import Field, SerializeAsAny, model_validator

from seedproof.agents import AGENTS, Agent
from seedproof.auditing.settings import AuditSettings
from seedproof.errors import InputError, prefix_errors
from seedproof.harness.ledger import TradingSettings
from seedproof.harness.prices.loading import DataSettings
from seedproof.harness.splits import SplitSettings
from seedproof.parsing.settings import Settings
from seedproof.parsing.yaml_input import parse_yaml, validate_settings
from seedproof.pipeline.config.overrides import (
    check_directory_name,
    check_section,
    expand_wildcard_key,
    merge_market_settings,
    parse_agent_sections,
    read_settings_tree,
    replace_nested_value,
)
from seedproof.pipeline.config.profiles import resolve_profile
from seedproof.pipeline.execution.devices import choose_device, get_default_block_size
from seedproof.pipeline.external_agents.settings import make_agent
from seedproof.pipeline.provenance import hash_json
from seedproof.pipeline.training import TrainingPlan

REQUIRED_AGENT = "equal_weight"
SINGLE_MARKET = ""
"""The name of a run's only market, whose results are written to the output directory itself."""


class RunSettings(Settings):
    data: DataSettings = DataSettings()
    split: SplitSettings = SplitSettings()
    trading: TradingSettings = TradingSettings()
    seeds: int = Field(10, ge=1, le=100_000)
    """The number of seeds, and so of runs, of each stochastic agent."""
    first_seed: int = Field(0, ge=0, le=2**30)
    """The first seed. The others follow consecutively."""
    device: Literal["auto", "cpu", "cuda"] = "auto"
    """The training device. auto selects a GPU if there is one."""
    block: int = Field(
        default_factory=lambda values: get_default_block_size(values.get("device", "cpu")),
        ge=1,
        le=4096,
    )
    """Seeds trained together in one process. Larger blocks suit many seeds, or a GPU."""
    agents: dict[str, SerializeAsAny[Agent]]
    audit: AuditSettings = AuditSettings()

    @model_validator(mode="after")
    def _validate_baseline(self) -> Self:
        if self.audit.baseline not in self.agents:
            raise ValueError(
                f"audit.baseline is '{self.audit.baseline}', which is not among the agents that "
                f"run: {', '.join(self.agents)}"
            )
        return self

    def with_audit(self, **overrides: Any) -> Self:
        return self.model_copy(update={"audit": self.audit.model_copy(update=overrides)})

    def make_training_plan(self) -> TrainingPlan:
        seeds = range(self.first_seed, self.first_seed + self.seeds)
        return TrainingPlan(self.agents, seeds, self.block, choose_device(self.device))

    def compute_hash(self) -> str:
        """Hash the settings that affect the returns, so without `audit` and file locations."""
        locations: Any = {"data": {"root", "prices"}, "agents": {"__all__": {"folder"}}}
        return hash_json(self.model_dump(mode="json", exclude=locations | {"audit": True}))


SettingsSource = RunSettings | str | Path | Mapping[str, Any] | None
"""Parameters, a parameter file, its content, or None for the defaults."""
Overrides = Sequence[tuple[str, Any]]
"""Dotted keys and their new values, in the order in which they are applied."""


def load_settings(
    source: SettingsSource = None,
    overrides: Mapping[str, Any] | None = None,
    only: Iterable[str] = (),
) -> RunSettings:
    """Load one market's settings. `overrides` maps dotted keys to values; `only` selects agents."""
    markets = load_market_settings(source, overrides, only)
    if SINGLE_MARKET not in markets:
        raise InputError(
            "these parameters list several markets, and this step takes one. Use `seedproof run`, "
            "or for DVC a pipeline like studies/markets/dvc.yaml"
        )
    return markets[SINGLE_MARKET]


def load_market_settings(
    source: SettingsSource = None,
    overrides: Mapping[str, Any] | None = None,
    only: Iterable[str] = (),
) -> dict[str, RunSettings]:
    """Load the settings of each entry of `markets`, or else of one named `SINGLE_MARKET`."""
    raw_settings = RawSettings.from_source(source, overrides)
    with prefix_errors(raw_settings.file):
        return raw_settings.resolve_all_markets(only)


@dataclass(frozen=True)
class RawSettings:
    """A parameter file that is read but not yet validated, so that a study can still change it."""

    file: Path | None
    markets: dict[str, dict[str, Any]]
    """Each market's sections, from its own file or inline, merged with the top level."""
    study: dict[str, Any]
    overrides: Overrides

    @classmethod
    def from_source(
        cls, source: SettingsSource, overrides: Mapping[str, Any] | None = None
    ) -> Self:
        file, values = None, list((overrides or {}).items())
        if isinstance(source, str | Path):
            file, profile_overrides = resolve_profile(Path(source))
            source, values = file, [*profile_overrides.items(), *values]
        directory = file.parent if file else Path()
        with prefix_errors(file):
            base, shared_overrides = read_settings_tree(source), []
            for key, value in values:
                if key.split(".")[0] in ("markets", "study"):
                    base = replace_nested_value(base, key.split("."), value)
                else:
                    shared_overrides.append((key, value))
            study = check_section(base.pop("study", None), "study")
            markets: dict[str, dict[str, Any]] = {}
            for name, entry in check_section(base.pop("markets", None), "markets").items():
                with prefix_errors(f"markets.{name}"):
                    check_directory_name(name, markets)
                    tree = (
                        read_settings_tree(directory / entry)
                        if isinstance(entry, str)
                        else read_settings_tree(entry, directory)
                    )
                    markets[name] = merge_market_settings(base, tree)
                    # The top level's claims are about the first market, unless they name runs.
                    base = replace_nested_value(base, ["audit", "claims"], None)
        return cls(file, markets or {SINGLE_MARKET: base}, study, shared_overrides)

    def resolve_all_markets(self, only: Iterable[str] = ()) -> dict[str, RunSettings]:
        settings = {}
        for name in self.markets:
            with prefix_errors(name and f"markets.{name}"):
                settings[name] = self.resolve_market(name, only=only)
        if len({params.audit.baseline for params in settings.values()}) > 1:
            raise InputError(
                "the markets are aggregated, so they must have the same audit.baseline"
            )
        return settings

    def resolve_market(
        self, market: str, overrides: Overrides = (), only: Iterable[str] = ()
    ) -> RunSettings:
        """Validate one market's settings, with `overrides` applied last. `only` selects agents."""
        tree = self.markets[market]
        sections = parse_agent_sections(tree.get("agents", list(AGENTS)))
        selected = parse_agent_sections(list(only))
        added = {name: sections.get(name, {}) | entry for name, entry in selected.items()}
        tree = tree | {"agents": sections | added}
        for key, value in [*self.overrides, *overrides]:
            for keys in expand_wildcard_key(key, tree):
                tree = replace_nested_value(tree, keys, value)
        sections = parse_agent_sections(tree["agents"])
        names = dict.fromkeys([*(selected or sections), REQUIRED_AGENT])
        baseline = str(check_section(tree.get("audit"), "audit").get("baseline"))
        if baseline in AGENTS or baseline in sections:
            names.setdefault(baseline)
        agents: dict[str, Agent] = {}
        for name in sections | names:
            agents[name] = make_agent(name, sections.get(name, {}), agents)
        return validate_settings(
            RunSettings, tree | {"agents": {name: agents[name] for name in names}}
        )


def parse_overrides(texts: Iterable[str] | None, flag: str = "--set") -> dict[str, Any]:
    """Parse KEY=VALUE arguments. Values are read as YAML."""
    return dict(_parse_override(text, flag) for text in texts or ())


def _parse_override(text: str, flag: str) -> tuple[str, Any]:
    key, equals, value = text.partition("=")
    if not (key.strip() and equals):
        example = "agents.ppo.steps=50000" if flag == "--set" else "steps=50000"
        raise InputError(f"{flag} takes KEY=VALUE, such as {example}, not '{text}'")
    with prefix_errors(f"{flag} {key}"):
        return key.strip(), parse_yaml(value)
