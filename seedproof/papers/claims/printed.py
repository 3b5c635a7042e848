"""Printed numbers, each of which represents the interval that rounds to it."""

import re
from dataclasses import dataclass, replace
from typing import Self

ValueRange = tuple[float, float]

_NUMBER_PATTERN = re.compile(
    r"(?P<sign>[-+]?) ?(?P<whole>[1-9]\d{0,2}(?:,\d{3}){1,4}(?=\.)|\d{0,15})"
    r"(?:\.(?P<decimals>\d{1,20}))? ?(?P<unit>[%kKMx]?)"
)
_UNIT_MULTIPLIERS = {"": 1.0, "x": 1.0, "%": 0.01, "k": 1e3, "K": 1e3, "M": 1e6}
_ASCII_TRANSLATION = str.maketrans("\N{MINUS SIGN}\N{EN DASH}\N{MULTIPLICATION SIGN}", "--x")
_ROUNDING_MARGIN = 1 + 1e-9  # a value on the boundary may have been rounded either way


@dataclass(frozen=True)
class PrintedNumber:
    text: str
    value: float
    """A percentage is stored as a fraction."""
    rounding_error: float
    """Half a unit of the last digit."""

    @classmethod
    def parse(cls, raw_value: object) -> Self:
        text = _normalize_text(raw_value)
        parts = _NUMBER_PATTERN.fullmatch(text)
        if not parts or not (parts["whole"] or parts["decimals"]):
            raise ValueError("write a number like 1.10, -23.0% or 12.3k, with a decimal point")
        decimals, unit = parts["decimals"] or "", _UNIT_MULTIPLIERS[parts["unit"]]
        value = float(f"{parts['sign']}0{parts['whole'].replace(',', '')}.{decimals}")
        return cls(text, value * unit, 0.5 * 10.0 ** -len(decimals) * unit * _ROUNDING_MARGIN)

    def __str__(self) -> str:
        return self.text.replace("-", "\N{MINUS SIGN}")

    @property
    def low(self) -> float:
        return self.value - self.rounding_error

    @property
    def high(self) -> float:
        return self.value + self.rounding_error

    @property
    def is_percent(self) -> bool:
        return self.text.endswith("%")

    def overlaps_range(self, low: float, high: float) -> bool:
        """Return whether any value from `low` to `high` rounds to this number."""
        return self.low <= high and low <= self.high

    def as_loss(self) -> Self:
        """Return the number with a negative sign. Papers print drawdowns with either sign."""
        return replace(self, value=-abs(self.value))


@dataclass(frozen=True)
class PrintedCell:
    """A table's entry: `1.19`, `1.19 ± 0.24`, or a range over seeds, `-0.32 to 0.86`."""

    text: str
    centre: PrintedNumber | None = None
    spread: PrintedNumber | None = None
    range_bounds: tuple[PrintedNumber, ...] = ()

    @classmethod
    def parse(cls, raw_value: object) -> Self:
        text = _normalize_text(raw_value)
        first, separator, last = text.partition(" to ")
        if separator:
            return cls(text, range_bounds=(PrintedNumber.parse(first), PrintedNumber.parse(last)))
        first, *rest = re.split(r"±|\+/?-", text, maxsplit=1)
        if not rest:
            return cls(text, PrintedNumber.parse(first))
        # In 134.3% ± 22.3 and in 134.3 ± 22.3%, both numbers are percentages.
        unit = "%" * ("%" in text)
        centre, spread = (PrintedNumber.parse(part.strip(" %") + unit) for part in (first, *rest))
        if spread.value < 0:
            raise ValueError("the number after ± cannot be below zero")
        return cls(text, centre, spread)


def _normalize_text(raw_value: object) -> str:
    if not isinstance(raw_value, str | int | float):
        raise ValueError("write one number, as the paper prints it")
    return " ".join(str(raw_value).translate(_ASCII_TRANSLATION).split())
