"""Conversion of a long table of returns to one matrix per split and agent."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd

from seedproof import stats
from seedproof.auditing.evidence import RETURN_COLUMNS, Evidence, require_columns
from seedproof.errors import InputError
from seedproof.stats.metrics import RiskFree, compute_excess_returns

SPLITS = ("validation", "test")


@dataclass(frozen=True, eq=False)
class SplitReturns:
    """The returns of every agent on the dates of one split."""

    dates: pd.DatetimeIndex
    seeds: dict[str, list[int | None]]
    """Each agent's seeds in order; `[None]` for a deterministic agent."""
    returns: dict[str, np.ndarray]
    """Each agent's simple returns `[seeds, periods]`."""
    periods_per_year: float
    risk_free: RiskFree
    price_indices: frozenset[str] = frozenset()
    """The agents whose returns omit dividends."""
    uncredited_cash: dict[str, np.ndarray] = field(default_factory=dict)
    """Each agent's cash weights `[seeds, periods]`, where that cash earned no interest."""

    @classmethod
    def from_rows(
        cls, rows: pd.DataFrame, order: Sequence[str], periods_per_year: float, risk_free: RiskFree
    ) -> Self:
        """Build from the validated rows of one split. Every run needs a return on every date."""
        dates = _get_used_categories(rows["date"])
        seeds, returns = {}, {}
        for name in order:
            if len(agent_rows := rows[rows["agent"] == name]):
                seeds[name], returns[name] = _build_return_matrix(name, agent_rows, dates)
        return cls(
            pd.DatetimeIndex(dates, name="date"), seeds, returns, periods_per_year, risk_free
        )

    @property
    def rate_options(self) -> dict[str, Any]:
        """The `periods_per_year` and `risk_free` keywords of the `stats` functions."""
        return {"periods_per_year": self.periods_per_year, "risk_free": self.risk_free}

    @cached_property
    def excess_returns(self) -> dict[str, np.ndarray]:
        """Each agent's returns minus the risk-free return, `[seeds, periods]`."""
        return {
            name: compute_excess_returns(runs, **self.rate_options)
            for name, runs in self.returns.items()
        }

    @cached_property
    def sharpe_ratios(self) -> dict[str, np.ndarray]:
        """Each agent's Sharpe ratios `[seeds]`. An idle run scores 0, as in a comparison."""
        return {
            name: np.nan_to_num(stats.sharpe(returns, **self.rate_options))
            for name, returns in self.returns.items()
        }

    @cached_property
    def date_labels(self) -> list[str]:
        """The dates in ISO form, with times only where the bars have them."""
        if (self.dates == self.dates.normalize()).all():
            return list(self.dates.strftime("%Y-%m-%d"))
        return [date.isoformat() for date in self.dates]

    @property
    def date_summary(self) -> dict[str, Any]:
        return {
            "start": self.date_labels[0],
            "end": self.date_labels[-1],
            "periods": len(self.dates),
        }

    def align_series(self, series: pd.Series, description: str) -> np.ndarray:
        """Select `[periods]` values from a date-indexed series, which must cover the split."""
        values = series.reindex(self.dates).to_numpy("float64")
        if (is_missing := ~np.isfinite(values)).any():
            raise ValueError(
                f"{description} has no value on {self.date_labels[is_missing.argmax()]}"
            )
        return values

    def is_seeded(self, agent: str) -> bool:
        return self.seeds[agent] != [None]


def build_split_returns(
    evidence: Evidence, risk_free: float | None = 0.0, source: str | Path = "returns"
) -> dict[str, SplitReturns]:
    """Group the evidence's returns by split, each with its risk-free rate.

    The rate is the evidence's own series, aligned with the split's dates, or else the annual rate
    `risk_free`. Agents follow the manifest's order. An InputError starts with `source`.
    """
    try:
        rows = _validate_rows(evidence.returns)
        agents = list(
            dict.fromkeys([*evidence.manifest.get("agents", {}), *rows["agent"].unique()])
        )
        splits = {}
        for name in _get_used_categories(rows["split"]):
            split = SplitReturns.from_rows(
                rows[rows["split"] == name], agents, evidence.periods_per_year, risk_free
            )
            if evidence.risk_free is not None:
                rates = split.align_series(evidence.risk_free, "the risk-free rate")
                split = replace(split, risk_free=rates)
            splits[name] = split
    except (ValueError, TypeError) as error:
        raise InputError(f"{source}: {error}") from error
    return splits


def _validate_rows(table: pd.DataFrame) -> pd.DataFrame:
    """Return the rows with categorical keys, or raise a ValueError naming the first invalid row."""
    require_columns(table, RETURN_COLUMNS)
    splits = table["split"] if "split" in table else pd.Series("test", table.index, "category")
    rows = pd.DataFrame(
        {
            "date": _convert_to_categorical(
                table["date"], partial(pd.to_datetime, format="ISO8601")
            ),
            "agent": _convert_to_categorical(table["agent"], lambda names: names.astype("str")),
            "seed": _convert_to_categorical(table["seed"], lambda seeds: seeds.astype("Int64")),
            "split": _convert_to_categorical(splits, lambda names: names),
            "return": table["return"].astype("float64").to_numpy(),
        },
        copy=False,
    )
    is_unseeded = rows["seed"].isna()
    checks = {
        "has no date or no agent": rows["date"].isna() | rows["agent"].isna(),
        "is in a split other than validation or test": ~rows["split"].isin(SPLITS),
        "has no finite return; a missing return is not treated as 0": ~np.isfinite(rows["return"]),
        "repeats an earlier row's date": _find_duplicate_rows(rows[["agent", "seed", "date"]]),
        "has no seed, unlike its agent's other rows": is_unseeded
        & rows["agent"].isin(rows["agent"][~is_unseeded].unique()),
    }
    for problem, is_invalid in checks.items():
        if is_invalid.any():
            index = int(np.argmax(is_invalid))
            date, agent, seed = rows.iloc[index][["date", "agent", "seed"]]
            raise ValueError(f"row {index + 1} ({_format_run(agent, seed)}, {date}) {problem}")
    return rows


def _convert_to_categorical(column: pd.Series, convert: Callable[[Any], Any]) -> pd.Categorical:
    """Apply `convert` once per distinct value. The result takes one or two bytes per row."""
    categorical = pd.Categorical(column)
    return pd.Categorical(convert(categorical.categories)).take(categorical.codes, allow_fill=True)


def _get_used_categories(column: pd.Series) -> pd.Index:
    """Return the categories that occur, in order."""
    return column.cat.categories[column.value_counts(sort=False).to_numpy() > 0]


def _find_duplicate_rows(keys: pd.DataFrame) -> np.ndarray:
    """Detect duplicates by sorting: `duplicated` needs a hash table larger than the returns."""
    codes = np.zeros(len(keys), np.int64)
    for _, column in keys.items():
        codes *= len(column.cat.categories) + 1
        codes += column.cat.codes.to_numpy()
    codes.sort()
    return keys.duplicated().to_numpy() if (codes[1:] == codes[:-1]).any() else np.zeros(0, bool)


def _build_return_matrix(
    agent: str, rows: pd.DataFrame, dates: pd.Index
) -> tuple[list[int | None], np.ndarray]:
    """Return one agent's sorted seeds and their returns `[seeds, periods]`."""
    used_seeds = _get_used_categories(rows["seed"])
    seeds: list[int | None] = used_seeds.tolist() or [None]
    returns = np.full((len(seeds), len(dates)), np.nan)
    row = used_seeds.get_indexer(pd.Index(rows["seed"])) if len(used_seeds) else 0
    returns[row, dates.get_indexer(pd.Index(rows["date"]))] = rows["return"]
    if len(gaps := np.argwhere(np.isnan(returns))):
        run, date = gaps[0].tolist()
        raise ValueError(
            f"{_format_run(agent, seeds[run])} has no return on {dates[date]}, where "
            "other runs have one. Give every run the same dates"
        )
    return seeds, returns


def _format_run(agent: str, seed: Any) -> str:
    return repr(agent) if pd.isna(seed) else f"{agent!r} seed {int(seed)}"
