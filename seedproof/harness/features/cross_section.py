"""The top-K agent's features: cross-sectional z-scores within each sector and date."""

from collections.abc import Callable, Hashable, Iterator
from functools import partial
from itertools import chain
from typing import Any, Literal

import numpy as np
import pandas as pd

from seedproof.harness.features.fundamentals import (
    iter_fundamental_features,
    list_fundamental_features,
)
from seedproof.harness.features.observations import (
    Observations,
    iter_user_features,
    make_rolling_window,
)
from seedproof.harness.market import Market, iter_row_chunks
from seedproof.harness.rewards import compute_log_return
from seedproof.harness.snapshot import market_digest
from seedproof.harness.task import Task
from seedproof.parsing.settings import Settings

PRICE_FEATURES = (
    *(f"{months}-month return" for months in (1, 3, 6, 12)),
    *("12-1 momentum", "3-month volatility", "12-month volatility", "distance from the high"),
)
SURPRISE_FEATURES = ("earnings surprise", "change in surprise", "12-1 momentum")
MIN_PEERS = 5
"""With fewer values than this in its sector, a stock is compared with all members."""
WINSOR_IQR_LIMIT = 5.0
"""Values are clipped to this many interquartile ranges from their sector's median."""

_observation_cache: dict[Hashable, Observations] = {}
"""The last result. A large market's features take seconds, and every seed block needs them."""


class StockView(Settings):
    """The features that a stock-selection agent observes for each stock."""

    normalise: Literal["sector", "universe"] = "sector"
    """Whether features are z-scores within a stock's sector, or among all members."""
    one_hot_sectors: bool = False
    """Whether to add an indicator of each sector."""
    earnings_surprise: bool = True
    """Whether to include earnings surprise, its change and 12-1 momentum, as the paper groups."""

    def get_peer_groups(self, market: Market) -> np.ndarray | None:
        """Return the `[dates, assets]` sectors within which stocks are compared, if any."""
        return market.sectors if self.normalise == "sector" else None

    def list_feature_names(self, market: Market) -> list[str]:
        ratios = [
            name
            for name in (*PRICE_FEATURES, *list_fundamental_features(market))
            if self._includes_feature(name)
        ]
        sectors = [f"in {name}" for name in market.sector_names] * self.one_hot_sectors
        return [*ratios, *market.signal_names, *sectors]

    def compute_features(self, task: Task) -> Observations:
        """Compute one indicator per `list_feature_names`. The result is cached, so read-only."""
        view = tuple(getattr(self, name) for name in StockView.model_fields)
        key = view, market_digest(task.market), task.trading.lag, task.splits.train
        if (observations := _observation_cache.get(key)) is None:
            _observation_cache.clear()
            feature_count = len(self.list_feature_names(task.market))
            observations = _observation_cache[key] = Observations.from_series(
                task, [], self._iter_indicators(task), 1, feature_count
            )
            observations.indicators.flags.writeable = False
        return observations

    def _iter_indicators(self, task: Task) -> Iterator[np.ndarray]:
        market = task.market
        names = (*PRICE_FEATURES, *list_fundamental_features(market))
        ratios = chain(_iter_price_features(task), iter_fundamental_features(market))
        for name, values in zip(names, ratios, strict=True):
            if self._includes_feature(name):
                yield compute_peer_z_scores(values, market.member, self.get_peer_groups(market))
        yield from iter_user_features(task)
        if self.one_hot_sectors and market.sectors is not None:
            yield from (market.sectors == index for index in range(len(market.sector_names)))

    def _includes_feature(self, name: str) -> bool:
        return self.earnings_surprise or name not in SURPRISE_FEATURES


def compute_peer_z_scores(
    values: np.ndarray, member: np.ndarray, sectors: np.ndarray | None
) -> np.ndarray:
    """Compute `[dates, assets]` z-scores among the members of each sector on each date.

    Values are winsorised first, and missing values are replaced by the sector's median.
    """
    scores = np.zeros(values.shape, np.float32)
    for rows in iter_row_chunks(values):
        is_member = member[rows]
        dates, member_values = np.nonzero(is_member)[0], values[rows][is_member]
        if not np.isfinite(member_values).any():
            continue
        # One sort serves every grouping: a stable sort by group then keeps the values in order.
        order = np.argsort(member_values)
        if sectors is None:
            scores[rows][is_member] = _compute_group_z_scores(member_values, dates, order)[0]
            continue
        sector = sectors[rows][is_member]
        z_scores, peer_counts = _compute_group_z_scores(
            member_values, dates * (sector.max() + 2) + sector + 1, order
        )
        if (lacks_peers := (peer_counts < MIN_PEERS) | (sector < 0)).any():
            z_scores = np.where(
                lacks_peers, _compute_group_z_scores(member_values, dates, order)[0], z_scores
            )
        scores[rows][is_member] = z_scores
    return scores.clip(-3, 3, out=scores)


def _compute_group_z_scores(
    values: np.ndarray, groups: np.ndarray, ascending: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return each value's z-score within its group, and that group's count of non-NaN values."""
    is_known, sizes = ~np.isnan(values), np.bincount(groups)
    counts = np.bincount(groups[is_known], minlength=len(sizes))
    compact_groups = groups.astype(np.min_scalar_type(len(sizes)))
    ranked = np.append(
        values[ascending[np.argsort(compact_groups[ascending], kind="stable")]], np.nan
    )

    def compute_quantile(probability: float) -> np.ndarray:
        position, first = probability * (counts - 1).clip(0), sizes.cumsum() - sizes
        below, above = (
            ranked[first + position.astype(int)],
            ranked[first + np.ceil(position).astype(int)],
        )
        return below + (above - below) * (position % 1)

    iqr = compute_quantile(0.75) - compute_quantile(0.25)
    limit = np.where(iqr > 0, WINSOR_IQR_LIMIT * iqr, np.inf)[groups]
    residuals = np.where(
        is_known, (values - compute_quantile(0.5)[groups]).clip(-limit, limit), 0.0
    )
    residuals -= (np.bincount(groups, residuals) / sizes.clip(1))[groups]
    deviation = np.sqrt(np.bincount(groups, residuals**2) / (sizes - 1).clip(1))
    return residuals / (deviation + 1e-12)[groups], counts[groups]


def _iter_price_features(task: Task) -> Iterator[np.ndarray]:
    """Yield `[dates, assets]` for each of `PRICE_FEATURES`, reusing one buffer."""
    market, month = task.market, task.get_rebalance_interval("month")

    def compute_momentum(returns: pd.DataFrame, months: int) -> pd.DataFrame:
        return make_rolling_window(returns, months * month).sum()

    def compute_volatility(returns: pd.DataFrame, months: int) -> np.ndarray:
        return np.log(make_rolling_window(returns, months * month).std().to_numpy() + 1e-6)

    def compute_drawdown(returns: pd.DataFrame) -> pd.DataFrame:
        level = returns.cumsum().ffill()
        return level - make_rolling_window(level, 12 * month).max()

    formulas: list[Callable[[pd.DataFrame], Any]] = [
        *(partial(compute_momentum, months=months) for months in (1, 3, 6, 12)),
        lambda returns: compute_momentum(returns, 12) - compute_momentum(returns, 1),
        *(partial(compute_volatility, months=months) for months in (3, 12)),
        compute_drawdown,
    ]
    chunks = list(iter_row_chunks(market.returns.T))
    logs = [
        pd.DataFrame(compute_log_return(market.returns[:, b])).where(market.priced[:, b])
        for b in chunks
    ]
    values = np.empty(market.returns.shape, order="F")
    for formula in formulas:
        for assets, returns in zip(chunks, logs, strict=True):
            values[:, assets] = formula(returns)
        yield values
