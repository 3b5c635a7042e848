"""The `rerun` keys of a claims file, which map its tables and claims to seedproof runs."""

from typing import Annotated, Any, ClassVar, Literal, TypeVar

from pydantic import AfterValidator, BeforeValidator, Field, PositiveFloat

from seedproof.papers.claims.fields import (
    RELATIVE_KINDS,
    BaseClaim,
    ClaimsFileModel,
    DateWindow,
    NameList,
)
from seedproof.parsing.yaml_input import format_suggestion
from seedproof.stats.contrasts import RETURN_METRICS

TRADING_METRICS = ("turnover", "cost")
RERUN_METRICS = (*RETURN_METRICS, *TRADING_METRICS)


def _validate_metric(metric: str) -> str:
    if metric not in RERUN_METRICS:
        raise ValueError(
            f"a rerun does not measure '{metric}'. {format_suggestion(metric, RERUN_METRICS)}"
        )
    return metric


def _coerce_sequence(value: Any) -> Any:
    return () if value is False else value if isinstance(value, list | tuple) else [value]


Item = TypeVar("Item")
OneOrMany = Annotated[tuple[Item, ...], BeforeValidator(_coerce_sequence), Field(max_length=50)]
"""One, a list, or `false` for none."""


class RerunScope(ClaimsFileModel):
    run: str | None = None
    """The run of every agent that is named without one. By default the headline."""
    window: DateWindow | None = None
    """The dates to keep."""
    split: Literal["validation", "test"] | None = None


class RerunCheck(BaseClaim, RerunScope):
    """One test of a claim. Omitted keys are inherited from the claim.

    `metric` is one of `RERUN_METRICS`, or a dotted path in a run's audit to per-seed numbers.
    """

    required_fields: ClassVar = {
        **dict.fromkeys(["beats", "matches", "steadier"], ("method", "against")),
        **dict.fromkeys(RELATIVE_KINDS, ("method", "against", "value")),
        **dict.fromkeys(["seeds_dominate", "inversion"], ("among",)),
        "figure": ("figure", "value"),
    }
    minimized_metrics: ClassVar = ("volatility", *TRADING_METRICS)

    margin: PositiveFloat | None = None
    """For `matches`: the non-inferiority margin. For Sharpe, it defaults to `audit.margin`."""
    among: NameList = ()
    """For `inversion`, ordered from the claimed validation winner to the claimed test winner."""
    figure: str | None = None
    """A dotted path in the run's audit, or after `study.` in the study's, to an estimate."""
    null_value: float = 0.0
    """The estimate's value under the null hypothesis: 1 for a ratio."""

    @property
    def applies_to_table_pairs(self) -> bool:
        """Whether the check is repeated for each pair of rows that the claim covers."""
        return not (self.method or self.against or self.run or self.among or self.figure)

    def validate_fields(self) -> None:
        """Raise ValueError if the check is invalid. Call it after inheriting the claim's keys."""
        self.validate_kind()
        distinct_count = len(set(self.among))
        if "among" in self.required_fields[self.kind] and distinct_count < max(len(self.among), 2):
            raise ValueError("`among` needs two or more names, each once")
        if self.kind == "inversion" and self.metric != "sharpe":
            raise ValueError(f"kind 'inversion' needs metric 'sharpe', not '{self.metric}'")
        if self.kind != "figure" and "." not in self.metric:
            _validate_metric(self.metric)


class ReproducedTable(RerunScope):
    """The settings that reproduce a printed table."""

    title: str | None = None
    agents: dict[str, str] = Field(default={})
    """Overrides the file's `agents`."""
    also: dict[str, str] = Field(default={})
    """Rows that the paper lacks: a label and an agent."""
    method: str | None = None
    """The row that is tested against each of the others."""
    metrics: tuple[Annotated[str, AfterValidator(_validate_metric)], ...] = ()
    """Columns besides the printed ones."""
    marks: Literal["week", "month", "quarter"] | None = None
    """Value the portfolios only this often, as the paper does. Such a table has no tests."""
    judges: bool = True
    """Whether the claims about the table are tested here too."""


class Question(ClaimsFileModel):
    """A hypothesis that the paper does not claim, tested on the same runs."""

    text: str
    rerun: OneOrMany[RerunCheck] = Field(min_length=1)
