"""PPO-HER's diagnostic tables, which docs/method/ppo-her.md describes."""

import numpy as np
import pandas as pd
import torch

from seedproof.agents.networks.timesformer import TimeSformer
from seedproof.agents.ppo_her.changepoint import ChangepointDetection, compute_market_returns
from seedproof.agents.ppo_her.liquidity import LiquidityForecast
from seedproof.harness.ledger import BacktestResult
from seedproof.harness.measurements import Measurements
from seedproof.harness.task import Task
from seedproof.harness.weighting import EPSILON

QUINTILE_COUNT = 5
MAX_PAIRS_PER_CHUNK = 2**15
"""Bounds memory use: dates times asset pairs in one chunk of attention weights."""


def build_attention_tables(encoder: TimeSformer, rows: range) -> Measurements:
    """Tabulate the mean attention of members' latest patches. A group's assets share values."""
    env, size = encoder.patches.env, encoder.patches.assets_per_patch
    dates = torch.tensor(rows, device=env.device).expand(len(env.generator), -1)
    sums = []
    for chunk in dates.split(max(1, MAX_PAIRS_PER_CHUNK // env.asset_count**2), 1):
        query_mask = encoder.patches.get_group_mask(chunk)[..., None]
        over_time, over_assets = (
            query_mask * item for item in encoder.compute_attention_weights(chunk)
        )
        self_weights = over_assets.diagonal(dim1=2, dim2=3).sum(1)
        sums.append(
            (over_time.sum((1, 2)), over_assets.sum((1, 2)), self_weights, query_mask.sum((1, 3)))
        )
    by_patch, received, self_attention, query_count = (
        torch.stack(item).sum(0).cpu().numpy() for item in zip(*sums, strict=True)
    )
    group, total = np.arange(env.asset_count) // size, query_count.sum(1, keepdims=True) + EPSILON
    return {
        "attention_time": _build_seed_table(
            {"age": np.arange(by_patch.shape[1])}, weight=by_patch[:, ::-1] / total
        ),
        "attention_assets": _build_seed_table(
            {"asset": np.array(env.task.market.assets)},
            received=(received / total)[:, group] / np.bincount(group)[group],
            own=(self_attention / np.where(query_count > 0, query_count, np.nan))[:, group],
        ),
    }


def build_regime_table(task: Task, detection: ChangepointDetection, rows: range) -> pd.DataFrame:
    return pd.DataFrame(
        {
            "date": task.market.dates[rows],
            "distance": detection.distance[rows],
            "threshold": detection.threshold,
            "fired": detection.alarms[rows],
            "market_return": compute_market_returns(task.market)[rows],
        }
    )


def build_trade_tables(
    task: Task, forecast: LiquidityForecast, rows: range, backtest: BacktestResult
) -> Measurements:
    """Tabulate cost forecasts, and the members' weights, trades and trade limits.

    The first row is excluded, because its trade may be the initial purchase, which has no limit.
    """
    forecasts = {name: values[rows] for name, values in forecast._asdict().items()}
    liquidity = _get_cell_labels(task, rows, task.market.member[rows])
    liquidity |= {name: values[task.market.member[rows]] for name, values in forecasts.items()}

    weights, member = backtest.weights.cpu().numpy(), task.member[rows[1:]]
    drifted = task.ledger[rows.start : rows.stop].apply_returns(weights)[1]
    weight, trade = weights[:, 1:], weights[:, 1:] - drifted[:, :-1]
    limit = np.broadcast_to(task.seen(forecast.limit)[rows[1:]], weight.shape)
    selected = member & _select_assets_by_liquidity(task, forecast, member)
    all_trades = _build_seed_table(
        {"fifth": _assign_quintiles(limit[0, member])},
        weight=weight[:, member],
        trade=abs(trade[:, member]),
        limit=limit[:, member],
    )
    return {
        "liquidity": pd.DataFrame(liquidity),
        "trades": _build_seed_table(
            _get_cell_labels(task, rows[1:], selected),
            weight=weight[:, selected],
            trade=trade[:, selected],
            limit=limit[:, selected],
        ),
        "trades_by_liquidity": all_trades.groupby(["seed", "fifth"], as_index=False).mean(),
    }


def _select_assets_by_liquidity(
    task: Task, forecast: LiquidityForecast, member: np.ndarray
) -> np.ndarray:
    """Return an `[assets]` mask of the members with the lowest, median and highest mean limit."""
    traded = member.sum(0) > 0
    order = np.argsort(forecast.limit[task.splits.train].mean(0), kind="stable")
    order = order[traded[order]]
    return np.isin(np.arange(len(traded)), [*order[:1], *order[len(order) // 2 :][:1], *order[-1:]])


def _assign_quintiles(values: np.ndarray) -> np.ndarray:
    return 1 + QUINTILE_COUNT * values.argsort(kind="stable").argsort() // max(1, len(values))


def _get_cell_labels(task: Task, rows: range, mask: np.ndarray) -> dict[str, np.ndarray]:
    """Return the date and asset of each true cell of the `[rows, assets]` mask."""
    row, asset = np.nonzero(mask)
    dates, assets = task.market.dates[rows].to_numpy(), np.array(task.market.assets)
    return {"date": dates[row], "asset": assets[asset]}


def _build_seed_table(keys: dict[str, np.ndarray], **values: np.ndarray) -> pd.DataFrame:
    """Build a table with a row per seed and key, from `[keys]` and `[seeds, keys]` arrays."""
    seeds, key_count = next(iter(values.values())).shape
    return pd.DataFrame(
        {
            "seed": np.arange(seeds).repeat(key_count),
            **{name: np.tile(key, seeds) for name, key in keys.items()},
            **{name: item.ravel() for name, item in values.items()},
        }
    )
