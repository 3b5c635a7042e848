"""Read deposits and withdrawals, and remove them from account values (time-weighted return)."""

import shlex
from dataclasses import dataclass
from itertools import product

import numpy as np
import pandas as pd

from seedproof.auditing.importers.context import ColumnReader, ImportContext
from seedproof.auditing.importers.returns.headers import (
    DEPOSIT_WORDS,
    WITHDRAWAL_WORDS,
    parse_header,
)
from seedproof.errors import InputError

MIN_VARIANCE_REDUCTION = 25.0
"""The reduction in squared returns, in variances, at which the values overrule a convention."""
_TYPE_COLUMNS = ("type", "transaction type", "event", "activity", "action", "description", "note")


@dataclass(frozen=True, eq=False)
class CashFlow:
    """One column of external cash flows."""

    name: str
    amounts: np.ndarray
    """`[rows]`, positive into the account if `has_direction`, and NaN where empty."""
    has_direction: bool
    """False for a header such as `cash_flow`, which is used with either sign convention."""
    column: int


def read_cash_flows(reader: ColumnReader, context: ImportContext) -> list[CashFlow]:
    """Read the table's columns of deposits, withdrawals and signed flows."""
    table, settings, flows = reader.table, context.settings, []
    stated = {context.find_column(table, name): 1 for name in settings.deposit_column}
    stated |= {context.find_column(table, name): -1 for name in settings.withdrawal_column}
    for column, name in enumerate(table.names):
        header = parse_header(name)
        is_flow = header.role == "cash_flow" and not header.words & {"free", "operating", "money"}
        if not (column in stated or is_flow) or context.is_baseline(name) or header.divisor != 1:
            continue
        if not reader.has_numbers(column):
            continue
        amounts = reader.read_numbers(column)
        direction = bool(header.words & DEPOSIT_WORDS) - bool(header.words & WITHDRAWAL_WORDS)
        if column in stated:
            direction = stated[column]
        elif "net" in header.words and direction > 0:
            flows.append(CashFlow(name, amounts, True, column))
            continue
        # Withdrawals are written with either sign, and a reversal with the other.
        if not ((amounts > 0).any() and (amounts < 0).any() and direction > 0) and direction:
            amounts = amounts * np.sign(np.nansum(amounts))
        flows.append(CashFlow(name, amounts * (direction or 1), bool(direction), column))
    return flows or _read_transactions(reader)


def _read_transactions(reader: ColumnReader) -> list[CashFlow]:
    """Read a statement with one column of transaction types and one of amounts."""
    table = reader.table
    if (type_column := table.find_column(*_TYPE_COLUMNS)) is None or reader.has_numbers(
        type_column
    ):
        return []
    types = pd.Series(reader.read_text(type_column), dtype="str").str.lower()
    directions = 1 * types.str.contains("deposit|contribution") - types.str.contains("withdraw")
    if not directions.any():
        return []
    if (column := table.find_column("amount")) is None:
        cause = "is a cash flow, but no column gives its amount. Name it with --deposit-column."
        raise table.make_cell_error(type_column, directions.to_numpy() != 0, cause)
    amounts = abs(reader.read_numbers(column)) * directions.to_numpy()
    return [CashFlow(table.names[column], amounts, True, column)]


def remove_cash_flows(
    levels: pd.Series, flows: list[CashFlow], rows: pd.Series, location: str, *, is_account: bool
) -> pd.Series:
    """Compute `[dates]` values without `flows`, or return `levels` if it excludes them.

    `rows` holds the run's table rows by date, including those without a value. A benchmark or price
    (`is_account=False`) is adjusted only if it moves with the flows.
    """
    funded = levels.iloc[int(np.argmax(levels != 0)) :]
    values = funded.to_numpy()
    if len(values) < 2:
        return levels
    positions = rows.index.get_indexer(funded.index)
    parts: list[np.ndarray] = []
    for flow in sorted(flows, key=lambda flow: not flow.has_direction):
        amounts = _compute_period_amounts(flow, rows.to_numpy(), positions, values)
        # A net or cumulative column may repeat the others.
        if any(np.allclose(abs(amounts), abs(other)) for other in [*parts, np.sum(parts, axis=0)]):
            continue
        if is_account and not flow.has_direction:
            amounts = _resolve_sign(flow, amounts, values, location)
        parts.append(amounts)
    if not parts:
        return levels
    net = np.sum(parts, axis=0)
    signs = (1,) if is_account or all(flow.has_direction for flow in flows) else (1, -1)
    # A flow is booked at the row's close, at its open, or after the value was recorded.
    adjusted = [
        _compute_returns(values, sign * np.r_[np.zeros(lag), net[: len(net) - lag]], at_open)
        for sign, lag, at_open in product(signs, (0, 1), (False, True))
    ]
    raw = _compute_returns(values, 0 * net)
    returns = _select_returns([*adjusted, raw] if is_account else [raw, *adjusted])
    if returns is raw:
        return levels
    return pd.Series(values[0] * np.cumprod(np.r_[1, 1 + returns]), funded.index)


def _compute_period_amounts(
    flow: CashFlow, rows: np.ndarray, positions: np.ndarray, values: np.ndarray
) -> np.ndarray:
    """Compute `[dates]` amounts since the previous value, from amounts or a running total."""
    written = pd.Series(flow.amounts[rows])
    by_row = np.diff(written.fillna(0).cumsum().to_numpy()[positions], prepend=np.nan)
    by_row[0] = written.fillna(0).iloc[positions[0]]
    totals = written.ffill().fillna(0).to_numpy()[positions]
    candidates = [by_row, np.diff(totals, prepend=totals[0])]
    if parse_header(flow.name).is_cumulative:
        return candidates[1]
    if (written.fillna(0) != 0).iloc[int(np.argmax(written.fillna(0) != 0)) :].mean() < 0.95:
        return by_row
    returns = [
        _select_returns([_compute_returns(values, sign * amounts) for sign in (1, -1)])
        for amounts in candidates
    ]
    return candidates[_select_returns(returns) is returns[1]]


def _resolve_sign(
    flow: CashFlow, amounts: np.ndarray, values: np.ndarray, location: str
) -> np.ndarray:
    """Make deposits positive: rate-of-return worksheets write them as negative."""
    inward, outward = (_compute_returns(values, sign * amounts) for sign in (1, -1))
    if _select_returns([inward, outward]) is outward:
        return -amounts
    # Negative deposits read as withdrawals would count twice as gains.
    if amounts[1:].sum() < 0 and _select_returns([outward, inward]) is outward:
        raw = _compute_returns(values, 0 * amounts)
        if _select_returns([inward, raw]) is not raw:
            name = shlex.quote(flow.name)
            raise InputError(
                f"{location}: the values do not show whether the negative cash flows in "
                f"{flow.name!r} are withdrawals or deposits. Add --withdrawal-column {name} or "
                f"--deposit-column {name}."
            )
    return amounts


def _compute_returns(values: np.ndarray, amounts: np.ndarray, at_open: bool = False) -> np.ndarray:
    """Compute `[dates - 1]` returns, which are zero while the account is empty."""
    start = values[:-1] + amounts[1:] * at_open
    profit = np.diff(values) - amounts[1:]
    return np.divide(profit, start, out=np.zeros(len(start)), where=start != 0)


def _select_returns(candidates: list[np.ndarray]) -> np.ndarray:
    """Select the first candidate whose variance is near the minimum: a misread flow adds some."""
    squares = np.array([np.sum(returns**2) for returns in candidates])
    tolerance = MIN_VARIANCE_REDUCTION * squares.min() / len(candidates[0])
    return candidates[int(np.argmax(squares <= squares.min() + tolerance))]
