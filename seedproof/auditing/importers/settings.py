"""The options of `seedproof audit` that describe the input files."""

from pathlib import Path
from typing import Annotated, Any, Literal, get_args

from pydantic import BeforeValidator, ConfigDict, Field, PositiveFloat

from seedproof.harness.calendars import Period
from seedproof.harness.ledger import TradingSettings
from seedproof.parsing.dates import DateOrder
from seedproof.parsing.settings import ONE_OR_MORE, Settings

ValueKind = Literal["returns", "percent", "bps", "log", "gross", "cumulative", "levels"]
NameList = Annotated[tuple[str, ...], ONE_OR_MORE]
DEFAULT_KIND_KEY = ""
"""The key in `ReadSettings.values` of a kind that was given without a name."""


def _parse_kinds(value: Any) -> Any:
    """Convert `KIND` and `NAME=KIND` texts to a mapping from name to kind."""
    texts = [value] if isinstance(value, str) else value or ()
    if not isinstance(texts, list | tuple):
        return value
    kinds: dict[str, str] = {}
    for text in texts:
        name, _, kind = str(text).rpartition("=")
        if kind not in get_args(ValueKind):
            raise ValueError(f"use KIND or NAME=KIND, with one of {', '.join(get_args(ValueKind))}")
        if kinds.setdefault(name, kind) != kind:
            raise ValueError(f"both {kinds[name]} and {kind} are given: use NAME=KIND for each")
    return kinds


def _parse_moves(value: Any) -> Any:
    """Convert `NAME=DATE` texts to a mapping from name to dates."""
    texts = [value] if isinstance(value, str) else value
    if not isinstance(texts, list | tuple):
        return value
    if "all" in texts:
        return "all"
    moves: dict[str, list[str]] = {}
    for text in texts:
        name, _, period = str(text).rpartition("=")
        if not name:
            raise ValueError("use NAME=DATE, such as spy=2020-03-16, or all")
        moves.setdefault(name, []).append(period)
    return moves


class ReadSettings(Settings):
    """Properties of the input files that cannot be inferred: see docs/how-to/audit.md."""

    model_config = ConfigDict(coerce_numbers_to_str=True)

    values: Annotated[dict[str, ValueKind], BeforeValidator(_parse_kinds)] = Field(default={})
    periods_per_year: PositiveFloat | None = None
    drop_gaps: bool = False
    numbered: Literal["seeds", "agents"] | None = None
    deterministic: NameList = ()
    agent_column: str | None = None
    metric: str | None = None
    date_column: NameList = ()
    value_column: NameList = ()
    deposit_column: NameList = ()
    withdrawal_column: NameList = ()
    accept_move: Annotated[
        dict[str, Annotated[tuple[Period, ...], ONE_OR_MORE]] | Literal["all"],
        BeforeValidator(_parse_moves),
    ] = Field(default={})
    encoding: str | None = None
    overrides: NameList = ()
    """`data.KEY=VALUE` texts, which apply to `prices`."""
    prices: Path | None = None
    weights_dated: Literal["start", "end"] | None = None
    cost: float = TradingSettings().cost
    date_order: DateOrder | None = None
    decimal: Literal[".", ","] | None = None
    shift: NameList = ()
    flat_start: Literal["warmup", "cash"] | None = None
    common_window: bool = False
    score_step: PositiveFloat | Literal["last"] | None = None
    price_index: NameList = ()
    total_return: NameList = ()
