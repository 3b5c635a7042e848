"""Check that an export's other columns agree with its result column."""

import numpy as np
import pandas as pd

from seedproof.auditing.importers.context import ColumnReader
from seedproof.auditing.importers.returns.cash_flows import MIN_VARIANCE_REDUCTION
from seedproof.auditing.importers.returns.headers import COST_WORDS, PROFIT_WORDS, ColumnHeader
from seedproof.errors import InputError

_POSSIBLE_FLOW_ROLES = ("unknown", "account", "auxiliary")


def are_equivalent(
    reader: ColumnReader, headers: dict[int, ColumnHeader], first: int, second: int
) -> bool:
    """Return whether two columns give the same result, as a return and its logarithm do."""
    pair = pd.DataFrame(
        {"first": reader.read_numbers(first), "second": reader.read_numbers(second)}
    ).dropna()
    if headers[first].role == "account":
        ratios = (pair["first"] / pair["second"]).dropna()
        return bool(np.allclose(ratios, ratios.median(), rtol=1e-3))
    for name, column in (("first", first), ("second", second)):
        pair[name] /= headers[column].divisor
        pair[name] = np.expm1(pair[name]) if headers[column].is_log else pair[name]
    return bool(np.allclose(pair["first"], pair["second"], rtol=0, atol=1e-6))


def _compute_changes(reader: ColumnReader, column: int) -> tuple[pd.Series, pd.Series]:
    """Compute `[rows]` differences from each run's previous date, and the previous values."""
    keys = pd.DataFrame(
        {
            "agent": reader.read_text(reader.agent_column),
            "seed": reader.read_text(reader.seed_column),
        }
    )
    order = np.argsort(reader.timestamps.written, kind="stable")
    values = pd.Series(reader.read_numbers(column))
    runs = keys.groupby(["agent", "seed"]).ngroup()
    previous = values.iloc[order].groupby(runs.iloc[order]).shift().sort_index()
    return values - previous, previous.where(previous != 0)


def find_mismatches(reader: ColumnReader, level: int, other: int) -> np.ndarray:
    """Return a `[rows]` mask of where the return or profit in `other` differs from `level`'s."""
    changes, previous = _compute_changes(reader, level)
    expected, actual = changes / previous, reader.read_numbers(other)
    tolerance = max(0.25 * expected[expected != 0].abs().median(), 1e-4)
    candidates = [actual, actual / 100, np.expm1(actual.clip(max=10)), actual / previous]
    candidates.append(_compute_changes(reader, other)[0] / previous)  # a cumulative profit
    return min((np.asarray(abs(expected - each) > tolerance) for each in candidates), key=np.sum)


def check_costs(reader: ColumnReader, headers: dict[int, ColumnHeader], result: int) -> None:
    """Refuse a return beside costs, unless a gross return shows that it is the net one."""
    costs = [n for n, each in headers.items() if each.is_field and each.words & COST_WORDS]
    table = reader.table
    has_gross = any("gross" in each.words for each in headers.values())
    if not has_gross and any(np.nan_to_num(reader.read_numbers(n)).any() for n in costs):
        raise InputError(
            f"{table.path}: {table.names[result]!r} may be before or after "
            f"{table.format_column_names(costs)}. If it is net of costs, name it with --metric; "
            "otherwise subtract them in a column named net_return."
        )


def check_unlisted_flows(
    reader: ColumnReader, headers: dict[int, ColumnHeader], level: int, ranks: dict[int, int]
) -> None:
    """Refuse account values whose changes the other columns attribute to cash flows."""
    changes, previous = _compute_changes(reader, level)
    for column, header in headers.items():
        if column != level and header.subject and header.role in _POSSIBLE_FLOW_ROLES:
            # The column may hold each amount, or their running total.
            for amounts in (reader.read_numbers(column), _compute_changes(reader, column)[0]):
                _check_unknown_flow(reader, column, amounts / previous, changes / previous)
        is_profit = header.is_field and header.words & PROFIT_WORDS
        is_partial = header.words & {"realized", "realised", "unrealized", "unrealised", "gross"}
        if is_partial or not (is_profit or (header.role == "return" and column in ranks)):
            continue
        mismatches = find_mismatches(reader, level, column)
        if 0 < mismatches.sum() < 0.1 * (changes.fillna(0) != 0).sum():
            raise reader.table.make_cell_error(
                level,
                mismatches,
                f"is a change that {reader.table.names[column]!r} does not explain, such as a "
                "deposit or withdrawal. Add a column named deposit, or choose the result with "
                "--metric.",
            )


def _check_unknown_flow(
    reader: ColumnReader, column: int, flows: pd.Series, returns: pd.Series
) -> None:
    """Refuse a sparse column of amounts that account for the largest changes of the values."""
    flows = flows.fillna(0)
    if not 0 < (flows != 0).mean() < 0.5:
        return
    remainder = min(((returns - sign * flows) ** 2).sum() for sign in (1, -1))
    reduction = (returns**2).sum() - remainder
    # Amounts that explain every change are the account's profit.
    if 1e-9 * reduction < MIN_VARIANCE_REDUCTION * remainder / len(flows) < reduction:
        name = reader.table.names[column]
        raise InputError(
            f"{reader.table.path}: the account's values jump by the amounts in {name!r}. If those "
            "are cash flows, name the column with --deposit-column or --withdrawal-column; if "
            "they are gains, name the values with --metric."
        )
