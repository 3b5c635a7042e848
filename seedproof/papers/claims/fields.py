"""The field types and base models of a claims file."""

from collections.abc import Mapping
from typing import Annotated, ClassVar

import pandas as pd
from pydantic import AfterValidator, ConfigDict, Field, PlainValidator

from seedproof.harness.calendars import Period
from seedproof.papers.claims.printed import PrintedCell, PrintedNumber
from seedproof.parsing.settings import ONE_OR_MORE, Settings
from seedproof.parsing.yaml_input import format_suggestion

MAX_SEEDS = 500
RELATIVE_KINDS = ("gain", "gain_at_least", "ratio")


def validate_date_order(window: tuple[str, str]) -> tuple[str, str]:
    if pd.Period(window[0]).start_time > pd.Period(window[1]).end_time:
        raise ValueError("the window ends before it starts: write [FIRST, LAST]")
    return window


DateWindow = Annotated[tuple[Period, Period], AfterValidator(validate_date_order)]
NumberField = Annotated[PrintedNumber, PlainValidator(PrintedNumber.parse)]
CellField = Annotated[PrintedCell, PlainValidator(PrintedCell.parse)]
NameList = Annotated[tuple[str, ...], ONE_OR_MORE]
NumberList = Annotated[tuple[NumberField, ...], ONE_OR_MORE, Field(max_length=MAX_SEEDS)]


class ClaimsFileModel(Settings):
    """A section of a claims file. Table and method names may be numbers."""

    model_config = ConfigDict(coerce_numbers_to_str=True)


class BaseClaim(ClaimsFileModel):
    """The fields and validation that a claim shares with its `rerun` checks."""

    required_fields: ClassVar[Mapping[str, tuple[str, ...]]]
    """By valid `kind`."""
    minimized_metrics: ClassVar[tuple[str, ...]] = ("volatility",)

    kind: str = "other"
    metric: str = "sharpe"
    method: str | None = None
    against: NameList = ()
    value: NumberField | None = None
    lower_is_better: bool = False

    @property
    def direction(self) -> int:
        """1 if a higher value of `metric` is better, otherwise -1."""
        return -1 if self.lower_is_better or self.metric in self.minimized_metrics else 1

    @property
    def has_inverted_ratio(self) -> bool:
        """Whether a `ratio` divides the comparator's value by the method's."""
        return self.kind == "ratio" and (self.direction < 0 or self.metric == "max_drawdown")

    def validate_kind(self) -> None:
        """Raise ValueError if `kind` is invalid or lacks a field that it requires."""
        if self.kind not in self.required_fields:
            suggestion = format_suggestion(self.kind, self.required_fields)
            raise ValueError(f"kind '{self.kind}' is not valid here. {suggestion}")
        if missing := [key for key in self.required_fields[self.kind] if not getattr(self, key)]:
            raise ValueError(f"kind '{self.kind}' needs `{missing[0]}`")
        if self.kind.startswith("gain") and self.value and not self.value.is_percent:
            raise ValueError(f"`value` is {self.value}: write a gain with a % sign")
