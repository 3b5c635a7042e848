"""Portfolio accounting for NumPy and torch: transaction costs, drift, cash, halts, delistings.

Holdings are fractions of the portfolio's value, of shape `[..., assets]`. The remainder is cash,
which trades at no cost and earns the market's risk-free rate, if any. Row `t` is the bar whose
return is realised at `dates[t]`, so its trade is executed at the close of row `t - 1`.

`Ledger.apply_costs` computes the transaction cost of every agent and baseline.
"""

from collections.abc import Callable, Container, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import repeat
from typing import Any, Literal, NamedTuple, Self

import numpy as np
from array_api_compat import array_namespace
from pydantic import Field

from seedproof.harness.impact import MAX_IMPACT, compute_market_impact
from seedproof.harness.market import Market
from seedproof.harness.weighting import EPSILON, Array, equal_weights
from seedproof.parsing.settings import Settings


class TradingSettings(Settings):
    """The `trading:` section: the rules that apply to every agent."""

    cost: float = Field(0.001, ge=0, le=0.1)
    """The transaction cost as a fraction of the value bought or sold: 0.001 is 10 basis points."""
    turnover: Literal["drifted", "undrifted"] = "drifted"
    """Measure trades from the current weights (drifted), or the last trade's (undrifted)."""
    spread: float = Field(0.0, ge=0, le=0.1)
    """The bid-ask spread as a fraction of the price. Each trade pays half of it."""
    impact: float = Field(0.0, ge=0, le=10)
    """Market impact: a trade costs impact x bar volatility x sqrt(order value / value traded)."""
    capital: float = Field(1e6, gt=0, le=1e18)
    """The portfolio's value, in the currency of the volumes. It affects only market impact."""
    lag: Literal[0, 1] = 1
    """Bars between the last observed close and the trade. 0 trades at the observed close."""
    cash: bool = False
    """Whether agents may hold cash."""
    price_noise: float = Field(0.0, ge=0, le=1)
    """Standard deviation of relative noise in observed test prices. Trades use true prices."""

    @property
    def transaction_cost_rate(self) -> float:
        """The proportional transaction cost: the fee plus half the spread."""
        return self.cost + self.spread / 2

    def get_observed_holdings(self, weights: Array, holdings: Array) -> Array:
        """Return the observable holdings. With a lag, drifted ones would leak the last return."""
        return weights if self.lag else holdings

    def get_turnover_reference(self, post_trade_weights: Array, holdings: Array) -> Array:
        """Return the weights from which the size of a trade is measured."""
        return holdings if self.turnover == "drifted" else post_trade_weights


class LedgerStep(NamedTuple):
    net_return: Array
    """`[...]` simple return after costs."""
    turnover: Array
    """`[...]` value bought plus value sold, as a fraction of the portfolio."""
    cost: Array
    """`[...]` transaction cost, as a fraction of the portfolio."""
    weights: Array
    """`[..., assets]` holdings just after the trade."""
    holdings: Array
    """`[..., assets]` holdings at the end of the bar."""


@dataclass(slots=True)
class Ledger:
    """The arrays needed to simulate trading. An array that does not apply to a market is None.

    Index a ledger by a row, or by an array of rows, to select the bars for `step`.
    """

    trading: TradingSettings
    returns: Array
    """`[dates, assets]`"""
    halted: Array | None = None
    """`[dates, assets]` 1 where there is no price to trade at."""
    listed: Array | None = None
    """`[dates, assets]` 0 where a holding is delisted, and becomes cash when the bar ends."""
    impact: Array | None = None
    """`[dates, assets]` the price impact of trading the whole portfolio in one asset."""
    cash_returns: Array | None = None
    """`[dates, 1]` the return on cash."""
    trade_limit: Array | None = None
    """`[dates, assets]` the maximum change of a weight in one trade, if the agent sets one."""
    capped: bool = field(default=False, kw_only=True)
    """Whether purchases are capped at the target, so an unfilled order leaves cash."""

    @classmethod
    def from_market(cls, market: Market, trading: TradingSettings, bars: int = 1) -> Self:
        """Build the ledger of `market`. Each row spans `bars` bars with a single trade."""
        ledger = cls(trading, _compound_returns(market.returns, bars))
        rows = np.arange(len(market.dates))
        trade_rows = np.maximum(rows - 1, 0)
        if not market.priced.all():
            ledger.halted = 1.0 - market.priced[trade_rows]
            ledger.listed = 1.0 * market.listed[np.minimum(rows + bars - 1, rows[-1])]
        if trading.impact:
            impact = compute_market_impact(market, trading.impact, trading.capital)
            ledger.impact = impact[trade_rows]
        if market.risk_free is not None:
            ledger.cash_returns = _compound_returns(market.risk_free[:, None], bars)
        return ledger

    def _get_arrays(self) -> tuple[Array | None, ...]:
        return (
            self.returns,
            self.halted,
            self.listed,
            self.impact,
            self.cash_returns,
            self.trade_limit,
        )

    def map_arrays(self, convert: Callable[[Array], Array]) -> "Ledger":
        """Return a ledger with `convert` applied to each array, such as `torch.tensor`."""
        return self._replace_arrays([a if a is None else convert(a) for a in self._get_arrays()])

    def _replace_arrays(self, arrays: Sequence[Array]) -> "Ledger":
        return Ledger(self.trading, *arrays, capped=self.capped)

    def __getitem__(self, rows: Any) -> "Ledger":
        return self.map_arrays(lambda array: array[rows])

    def unstack(self, axis: int) -> Iterator["Ledger"]:
        """Iterate over the bars along `axis`."""
        xp = array_namespace(self.returns)
        columns = (
            repeat(None) if a is None else xp.unstack(a, axis=axis) for a in self._get_arrays()
        )
        return map(self._replace_arrays, zip(*columns, strict=False))

    def execute_trades(self, holdings: Array, target: Array) -> Array:
        """Return the weights after trading towards `target`, subject to halts and trade limits."""
        weights = self._adjust_for_halts(holdings, target)
        if self.trade_limit is None:
            return weights
        return self._apply_trade_limit(holdings, weights, self.trade_limit)

    def _apply_trade_limit(self, holdings: Array, target: Array, limit: Array) -> Array:
        """Scale the whole trade until every order is within `limit`.

        Clipping each order would change the sum of the weights. Selling a whole position, and
        investing cash that may not be held, are exempt.
        """
        xp, retained = array_namespace(holdings), holdings * (target > 0)
        idle_cash = (target.sum(-1) - retained.sum(-1)).clip(0)
        if self.trading.cash:
            idle_cash = idle_cash * (holdings.sum(-1) == 0)
        tradable_target = target if self.halted is None else target * (1 - self.halted)
        start = retained + idle_cash[..., None] * equal_weights(tradable_target)
        excess = xp.max(abs(target - start) / (limit + EPSILON), axis=-1, keepdims=True)
        return start + (target - start) / excess.clip(1)

    def _adjust_for_halts(self, holdings: Array, target: Array) -> Array:
        """Return the feasible weights nearest to `target` when some assets cannot be traded.

        A halted holding is unchanged. The remaining value is allocated to the rest of the target,
        cash included, in the target's proportions.
        """
        if self.halted is None:
            return target
        xp = array_namespace(holdings)
        locked, tradable_target = holdings * self.halted, target * (1 - self.halted)
        free_value = 1 - xp.sum(locked, axis=-1, keepdims=True)
        tradable_share = 1 - xp.sum(target * self.halted, axis=-1, keepdims=True)
        # Rounding must not lever a target that lies almost wholly on halted assets.
        tradable_share = xp.maximum(
            tradable_share, xp.sum(tradable_target, axis=-1, keepdims=True) - 1e-6 * tradable_share
        )
        scale = free_value / (tradable_share + EPSILON)
        return locked + tradable_target * (scale.clip(0, 1) if self.capped else scale)

    def apply_returns(self, weights: Array) -> tuple[Array, Array]:
        """Return the `[...]` gross return of `weights`, and the drifted `[..., assets]` weights."""
        gains = weights * self.returns
        gross_return = gains.sum(-1)
        if self.cash_returns is not None:
            gross_return = gross_return + (1 - weights.sum(-1)) * self.cash_returns[..., 0]
        drifted = (weights + gains) / (gross_return[..., None] + 1).clip(EPSILON)
        return gross_return, drifted if self.listed is None else drifted * self.listed

    def apply_costs(
        self, holdings: Array, weights: Array, gross_return: Array
    ) -> tuple[Array, Array, Array]:
        """Compute the transaction cost of trading from `holdings` to `weights`, and deduct it.

        The transaction cost is `transaction_cost_rate` times the turnover, plus market impact.

        Parameters
        ----------
        holdings, weights : array of shape (..., n_assets)
            The weights before and after the trade.
        gross_return : array of shape (...)
            The bar's return before costs.

        Returns
        -------
        net_return, turnover, transaction_cost : array of shape (...)
            The last two are fractions of the portfolio's value before the trade.
        """
        orders = abs(weights - holdings)
        turnover = orders.sum(-1)
        transaction_cost = self.trading.transaction_cost_rate * turnover
        if self.impact is not None:
            transaction_cost = transaction_cost + (
                orders * (self.impact * orders**0.5).clip(0, MAX_IMPACT)
            ).sum(-1)
        return gross_return - transaction_cost * (1 + gross_return), turnover, transaction_cost

    def step(
        self, holdings: Array, target: Array | None, post_trade_weights: Array | None = None
    ) -> LedgerStep:
        """Trade towards `target`, unless it is None, then hold the weights through the bar.

        `post_trade_weights` are the weights just after the previous trade, if there was one.
        """
        weights = holdings if target is None else self.execute_trades(holdings, target)
        gross_return, drifted = self.apply_returns(weights)
        reference = holdings
        if target is not None and post_trade_weights is not None:
            reference = self.trading.get_turnover_reference(post_trade_weights, holdings)
        return LedgerStep(*self.apply_costs(reference, weights, gross_return), weights, drifted)

    def run_backtest(
        self,
        rows: range,
        rebalance_rows: Container[int],
        get_target: Callable[[int, Array], Array],
        runs: int,
        after: "BacktestResult | None" = None,
    ) -> "BacktestResult":
        """Simulate `runs` portfolios over consecutive rows.

        Parameters
        ----------
        rows : range
            The rows to simulate.
        rebalance_rows : container of int
            The rows that open with a trade.
        get_target : callable
            Maps a row and the observed holdings to target weights of shape (runs, n_assets).
        runs : int
            The number of portfolios.
        after : BacktestResult, optional
            A backtest to continue. By default the portfolios start in cash.

        Returns
        -------
        BacktestResult
            Net returns, turnover, transaction costs and weights at every row.
        """
        xp = array_namespace(self.returns)
        holdings = weights = post_trade_weights = xp.zeros_like(xp.stack([self.returns[0]] * runs))
        if after is not None:
            holdings, weights = after.holdings, after.weights[:, -1]
            post_trade_weights = after.post_trade_weights
        records = []
        for row, bar in zip(rows, self[rows.start : rows.stop].unstack(0), strict=True):
            target = None
            if row in rebalance_rows:
                target = get_target(row, self.trading.get_observed_holdings(weights, holdings))
            *record, weights, holdings = bar.step(holdings, target, post_trade_weights)
            post_trade_weights = post_trade_weights if target is None else weights
            records.append((*record, weights))
        net, turnover, cost, weights = (xp.stack(x, axis=1) for x in zip(*records, strict=True))
        return BacktestResult(net, turnover, cost, weights, holdings, post_trade_weights)


class BacktestResult(NamedTuple):
    returns: Array
    """`[runs, dates]` net of costs."""
    turnover: Array
    """`[runs, dates]`"""
    cost: Array
    """`[runs, dates]`"""
    weights: Array
    """`[runs, dates, assets]` held through each bar."""
    holdings: Array
    """`[runs, assets]` at the end."""
    post_trade_weights: Array
    """`[runs, assets]` just after the last trade."""


def _compound_returns(returns: np.ndarray, bars: int) -> np.ndarray:
    """Compound the returns of rows `t` to `t + bars - 1` into row `t`."""
    if bars == 1:
        return returns
    growth = 1 + returns
    for offset in range(1, min(bars, len(returns))):
        growth[:-offset] *= 1 + returns[offset:]
    return growth - 1
