"""Number and list formatting, shared by every output format."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Protocol

if TYPE_CHECKING:
    from seedproof.reports.schema.provenance import TradingRecord

NOT_AVAILABLE = "n/a"
MINUS_SIGN = "\N{MINUS SIGN}"

NumberFormatter = Callable[[float | None], str]

# Control characters and direction overrides would let a name redraw a terminal or break an SVG.
_CONTROL_CHARACTERS = re.compile(
    "[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]"
)


class IntervalEstimate(Protocol):
    """Any record with a point estimate and an optional interval."""

    @property
    def estimate(self) -> float | None: ...
    @property
    def interval(self) -> Sequence[float | None] | None: ...


def replace_control_characters(text: str) -> str:
    return _CONTROL_CHARACTERS.sub(" ", text)


def lowercase_first(sentence: str) -> str:
    return sentence[0].lower() + sentence[1:]


def format_number(value: float | None, digits: int = 2, sign: str = "") -> str:
    """Format `value` with `digits` decimals, or up to two more if it would round to zero."""
    if value is None:
        return NOT_AVAILABLE
    if digits:
        digits = next((count for count in range(digits, digits + 3) if round(value, count)), digits)
    format_spec = f"{sign}z,.{digits}f" if abs(value) < 1e7 else f"{sign}.1e"
    return format(value, format_spec).replace("-", MINUS_SIGN)


def format_signed(value: float | None) -> str:
    return format_number(value, sign="+")


def format_percent(value: float | None, digits: int = 1, sign: str = "") -> str:
    return NOT_AVAILABLE if value is None else format_number(100 * value, digits, sign) + "%"


def format_signed_percent(value: float | None) -> str:
    return format_percent(value, sign="+")


def format_whole_percent(value: float | None) -> str:
    return format_percent(value, digits=0)


def format_confidence_level(alpha: float) -> str:
    """Format 1 - `alpha` as a percentage, such as 95%."""
    return f"{100 * (1 - alpha):g}%"


def format_p_value(value: float | None, equals: str = "") -> str:
    """Format a p-value as "< 0.001", or as a number after the prefix `equals`."""
    if value is None:
        return NOT_AVAILABLE
    return "< 0.001" if value < 0.001 else equals + format_number(value, 3 if value < 0.1 else 2)


def format_range(
    bounds: Sequence[float | None] | None, formatter: NumberFormatter = format_signed
) -> str:
    if bounds is None or None in bounds:
        return NOT_AVAILABLE
    return f"{formatter(bounds[0])} to {formatter(bounds[1])}"


def format_estimate(result: IntervalEstimate | None, formatter: NumberFormatter) -> str:
    """Format an estimate, followed by its interval in parentheses if it has one."""
    if result is None:
        return NOT_AVAILABLE
    interval = f" ({format_interval(result.interval, formatter)})" if result.interval else ""
    return formatter(result.estimate) + interval


def format_interval(interval: Sequence[float | None], formatter: NumberFormatter) -> str:
    """Format an interval in which a bound of None means unbounded."""
    low, high = interval
    if (low is None) == (high is None):
        return format_range(interval, formatter)
    return f"{formatter(low)} or more" if high is None else f"{formatter(high)} or less"


def format_costs(trading: TradingRecord) -> str:
    """List the fee, and the spread and market impact if they are not zero."""
    costs = [f"{10_000 * trading.cost:g} bp of the value traded"]
    if trading.spread:
        costs.append(f"half of a {10_000 * trading.spread:g} bp spread")
    if trading.impact:
        is_stated = "capital" in trading.model_fields_set
        capital = f" on a capital of {trading.capital:,.0f}" if is_stated else ""
        costs.append(f"square-root impact with a coefficient of {trading.impact:g}{capital}")
    return format_list(costs)


def format_count(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def format_list(items: Sequence[object], max_items: int = 6) -> str:
    """Format `a, b and c`. Two or more items beyond `max_items` become "N others"."""
    words = [str(item) for item in items]
    if len(words) > max_items + 1:
        words = [*words[:max_items], f"{len(words) - max_items} others"]
    return " and ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))


def format_mapping(values: Mapping[str, Any], separator: str) -> str:
    """Join each key and value by `separator`. None is skipped, and nesting is parenthesised."""
    return ", ".join(
        f"{key}{separator}({format_mapping(value, separator)})"
        if isinstance(value, dict)
        else f"{key}{separator}{value}"
        for key, value in values.items()
        if value is not None
    )
