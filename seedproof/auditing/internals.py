"""Summaries of the diagnostics that agents record of their own components."""

from typing import Any

import numpy as np
import pandas as pd

from seedproof.auditing.agents import MAX_PATH_POINTS
from seedproof.auditing.context import AuditContext
from seedproof.harness.measurements import SECTOR_TABLE_NAME, Measurements
from seedproof.stats.correlation import estimate_pooled_correlation
from seedproof.stats.detection import estimate_delay_reduction

DETECTORS = ["lstm", "hmm"]
TRADE_COLUMNS = ["weight", "trade", "limit"]
COST_BIN_COUNT = 10


def summarize_internals(context: AuditContext) -> dict[str, Any]:
    """Summarise each agent's measurement tables. A field whose table is absent is None."""
    return {
        name: _summarize_agent(context, name, tables)
        for name, tables in context.evidence.measurements.items()
        if tables.keys() - {SECTOR_TABLE_NAME}
    }


def _summarize_agent(context: AuditContext, name: str, tables: Measurements) -> dict[str, Any]:
    test = {key: rows[rows["split"] == "test"] for key, rows in tables.items()}
    test = {key: rows for key, rows in test.items() if len(rows)}
    result: dict[str, Any] = {"delay_reduction": None, "cost_correlation": None}
    costs = test["liquidity"].dropna(subset="realised") if "liquidity" in test else pd.DataFrame()
    if len(costs):
        with context.record_skipped_statistic(
            "The correlation of predicted and realised cost", name
        ):
            result["cost_correlation"] = estimate_pooled_correlation(
                costs["predicted"], costs["realised"], costs["date"], context.confidence
            )
    if (delays := tables.get("break_delays")) is not None:
        with context.record_skipped_statistic("The detector's delay", name):
            result["delay_reduction"] = estimate_delay_reduction(
                delays["lstm"], delays["hmm"], confidence=context.confidence
            )
    return result | {
        "breaks": _summarize_breaks(delays, tables["false_alarms"])
        if result["delay_reduction"]
        else None,
        "regimes": _summarize_regimes(test["regimes"], test.get("markov"))
        if "regimes" in test
        else None,
        "costs": _bin_costs(costs) if len(costs) else None,
        "weights": _summarize_weights(test["trades"]) if "trades" in test else None,
        "by_liquidity": _aggregate_over_seeds(
            test.get("trades_by_liquidity"), "fifth", *TRADE_COLUMNS
        ),
        "attention_time": _aggregate_over_seeds(test.get("attention_time"), "age", "weight"),
        "attention_assets": _aggregate_over_seeds(
            test.get("attention_assets"), "asset", "received"
        ),
    }


def _summarize_breaks(delays: Any, rates: pd.DataFrame) -> dict[str, Any]:
    horizon = delays["horizon"].max()
    return {"count": len(delays), "horizon": horizon, "stated_rate": rates["stated"].iloc[0]} | {
        key: {
            "delay": delays[key].mean(),
            "missed": (delays[key] > horizon).mean(),
            "false_alarms": rates[key].iloc[0],
        }
        for key in DETECTORS
    }


def _summarize_regimes(regimes: pd.DataFrame, markov: pd.DataFrame | None) -> dict[str, Any]:
    """Compute the growth at the end of each date bin, and the maximum signal within it."""
    bins = regimes.assign(
        growth=np.exp(regimes["market_return"].cumsum()),
        signal=regimes["distance"] / regimes["threshold"],
    ).groupby(_assign_date_bins(regimes["date"]))
    return {
        "dates": _format_dates(bins["date"].last()),
        "growth": bins["growth"].last().to_numpy().round(6),
        "signal": bins["signal"].max().to_numpy().round(3),
        "alarms": {
            key: _format_dates(table["date"][table["fired"]])
            for key, table in zip(DETECTORS, (regimes, markov), strict=True)
            if table is not None
        },
    }


def _bin_costs(costs: pd.DataFrame) -> dict[str, np.ndarray]:
    """Average costs in equal-sized bins, ordered by the predicted cost."""
    rank = costs["predicted"].rank(method="first") - 1
    groups = costs.groupby(rank * COST_BIN_COUNT // len(costs))
    return {
        "predicted": groups["predicted"].mean().to_numpy(),
        "realised": groups["realised"].mean().to_numpy(),
        "low": groups["realised"].quantile(0.25).to_numpy(),
        "high": groups["realised"].quantile(0.75).to_numpy(),
    }


def _summarize_weights(trades: pd.DataFrame) -> dict[str, Any]:
    """Compute each asset's weight range over seeds and its limit, least liquid asset first.

    Walk-forward windows may record different assets, so only the first window is used.
    """
    first = trades[trades["window"] == trades["window"].min()]
    result = {}
    for asset in first.groupby("asset")["limit"].mean().sort_values(kind="stable").index:
        by_date = first[first["asset"] == asset].groupby("date")
        daily = by_date["weight"].agg(low="min", median="median", high="max")
        daily = daily.assign(limit=by_date["limit"].first()).reset_index()
        bins = daily.groupby(_assign_date_bins(daily["date"]))
        result[asset] = {"dates": _format_dates(bins["date"].last())} | {
            key: bins[key].mean().to_numpy().round(5) for key in daily.columns[1:]
        }
    return result


def _aggregate_over_seeds(
    table: pd.DataFrame | None, key: str, *columns: str
) -> dict[str, Any] | None:
    """Average each seed over windows, then take the mean and range over seeds for each `key`."""
    if table is None:
        return None
    seeds: Any = table.groupby([key, "seed"])[list(columns)].mean().groupby(key)
    return {key: seeds.size().index.tolist()} | {
        column: seeds[column].agg(mean="mean", low="min", high="max").to_dict("list")
        for column in columns
    }


def _assign_date_bins(dates: pd.Series) -> np.ndarray:
    return np.arange(len(dates)) * MAX_PATH_POINTS // len(dates)


def _format_dates(dates: pd.Series) -> list[str]:
    return [date.isoformat().removesuffix("T00:00:00") for date in dates]
