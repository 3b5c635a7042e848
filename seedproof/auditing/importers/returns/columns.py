"""Select the result columns of a dated table."""

import re

from seedproof.auditing.importers.context import ColumnReader, ImportContext, SourceTable
from seedproof.auditing.importers.labels import RL_ALGORITHM_PATTERN, RunLabel, is_single_run_file
from seedproof.auditing.importers.returns.column_checks import (
    are_equivalent,
    check_costs,
    check_unlisted_flows,
    find_mismatches,
)
from seedproof.auditing.importers.returns.headers import (
    BENCHMARK_WORDS,
    COST_WORDS,
    HOLDING_WORDS,
    PROFIT_WORDS,
    ColumnHeader,
    parse_header,
)
from seedproof.auditing.importers.returns.values import LEVEL_COLUMNS
from seedproof.errors import InputError
from seedproof.parsing.tables import RawTable, normalize_column_name

CLOSE_COLUMNS = ("adj close", "adjusted close", "close", "close/last")
RETURN_COLUMNS = ("net_return", "return", "returns", "daily_return", "portfolio_return", "ret")
_EQUITY_RANK, _RETURN_RANK, _BALANCE_RANK = 1, 4, 5
"""Ranks of `_rank_header`."""


def is_qlib(table: RawTable) -> bool:
    return {"return", "cost", "bench"} <= set(map(normalize_column_name, table.names))


def select_columns(
    source: SourceTable,
    reader: ColumnReader,
    numeric: list[int],
    context: ImportContext,
    *,
    has_flows: bool,
) -> dict[int, RunLabel | None]:
    """Select result columns from `numeric`, each with a label if it is a separate run."""
    table, settings = source.table, context.settings
    if not numeric:
        raise InputError(f"{table.path}: found no column of numbers beside the dates.")
    if table.groups:
        return _select_grouped_columns(source, table.groups, numeric)
    is_long = reader.agent_column is not None or reader.seed_column is not None
    baselines = {n: table.names[n] for n in numeric if context.is_baseline(table.names[n])}
    if not (baselines or is_long or context.has_baseline_file):
        # `spy_close` beside the account is the baseline `spy`.
        prefixed = [n for n in numeric if _is_baseline(parse_header(table.names[n]), context)]
        baselines = dict.fromkeys(prefixed[:1], context.baseline)
    result = context.find_column(table, *settings.value_column, *filter(None, [settings.metric]))
    if result is None and not table.has_header and len(numeric) > 1:
        raise InputError(
            f"{table.path}: the table needs a header to name its columns. Or count them from 1, "
            f"as in --value-column {table.names[numeric[min(3, len(numeric) - 1)]]}."
        )
    if result is None and is_qlib(table):
        result = table.find_column("return")
    if result is None and len(numeric) == 1:
        result = numeric[0]
        header = parse_header(table.names[result])
        if header.is_field and not (baselines or header.words & {"cash", "rf", *PROFIT_WORDS}):
            raise InputError(
                f"{table.path}: column {table.names[result]!r} is neither returns nor account "
                "values. If it is, name it with --metric."
            )
        if not (is_long or source.agent_name) and (baselines or not table.path.suffix):
            return {result: RunLabel(baselines.get(result, table.names[result]))}
    headers = {n: parse_header(table.names[n]) for n in numeric if n not in baselines}
    if result is None and not is_long and _is_wide(source, headers, bool(baselines)):
        renamed = {n: RunLabel(name) for n, name in baselines.items() if name != table.names[n]}
        return _select_wide(source, reader, numeric, context) | renamed
    if result is None:
        result = _select_result(source, reader, headers, context, has_flows)
    is_needed = not (is_long or context.has_baseline_file)
    extra = {n: RunLabel(name) for n, name in baselines.items() if n != result and is_needed}
    if unused := [n for n in numeric if n != result and n not in extra]:
        context.add_note(
            f"{table.format_column_names([result])} used, not {table.format_column_names(unused)}",
            table.path,
        )
    return {result: None, **extra}


def _is_baseline(header: ColumnHeader, context: ImportContext) -> bool:
    is_result = header.role in ("return", "account", "price") and not header.is_cumulative
    return is_result and context.is_baseline(header.subject)


def _is_wide(source: SourceTable, headers: dict[int, ColumnHeader], has_baseline: bool) -> bool:
    """Return whether each column is a run, as opposed to a field of one run."""
    table = source.table
    if (
        has_ohlc_columns(table)
        or table.find_column(*LEVEL_COLUMNS, *RETURN_COLUMNS, *CLOSE_COLUMNS) is not None
    ):
        return False
    algorithm_count = sum(bool(RL_ALGORITHM_PATTERN.search(table.names[n])) for n in headers)
    is_one_run = is_single_run_file(table.path) and not has_baseline and algorithm_count < 2
    if (source.agent_name or is_one_run) and not all(
        re.search(r"\d", table.names[n]) for n in headers
    ):
        return False
    account_headers = [
        header for header in headers.values() if not header.subject and not header.is_field
    ]
    named_headers = [header for header in headers.values() if header.subject]
    has_fields = any(header.is_field for header in headers.values())
    if len(account_headers) > 1 or (
        has_fields and (not named_headers or any(h.role != "unknown" for h in account_headers))
    ):
        return (
            has_baseline
            and not has_fields
            and all(header.role == "unknown" for header in account_headers)
        )
    only_benchmarks = all(
        header.subject in BENCHMARK_WORDS or header.role == "price" for header in named_headers
    )
    return has_baseline or not (account_headers and only_benchmarks)


def has_ohlc_columns(table: RawTable) -> bool:
    return {"open", "high", "low"} <= set(map(normalize_column_name, table.names))


def _select_wide(
    source: SourceTable, reader: ColumnReader, numeric: list[int], context: ImportContext
) -> dict[int, RunLabel | None]:
    table = source.table
    fields = [
        n
        for n in numeric
        if parse_header(table.names[n]).is_field and not context.is_baseline(table.names[n])
    ]
    if len({normalize_column_name(table.names[n]) for n in numeric}) < len(numeric):
        table.find_column(*table.names)  # names the repeated column
    context.add_note("one run in each column", table.path)
    if fields:
        context.add_note(f"{table.format_column_names(fields)} not used", table.path)
    reader.warn_empty_columns(context, reader.date_column)
    return {n: RunLabel.from_column(table.names[n], source) for n in numeric if n not in fields}


def _rank_header(header: ColumnHeader) -> int | None:
    """Rank how directly a column gives the account's result after costs; 0 is best."""
    words = header.words
    if header.subject or header.role not in ("account", "return", "unknown"):
        return None
    if header.role == "unknown" and not (header.refers_to_strategy or words & {"net", "gross"}):
        return None
    if "gross" in words:
        return 8
    if header.is_cumulative:
        return 7
    if header.role != "account":
        return 2 if "net" in words else 3 if header.refers_to_strategy else _RETURN_RANK
    if "equity" in words:
        return 0 if words & {"net", "total"} else _EQUITY_RANK
    # A balance leaves out open positions, and a bare `value` may leave out cash.
    if words & {"balance", "capital", "aum"} and "total" not in words:
        return _BALANCE_RANK
    return _BALANCE_RANK + 1 if words <= {"value", "end", "ending", "closing", "usd"} else 0


def _select_result(
    source: SourceTable,
    reader: ColumnReader,
    headers: dict[int, ColumnHeader],
    context: ImportContext,
    has_flows: bool,
) -> int:
    table = source.table
    if len(headers) == 1:
        return next(iter(headers))
    words = frozenset().union(*(header.words for header in headers.values() if header.is_field))
    prices = [table.find_column(name) for name in (*CLOSE_COLUMNS, "price", "last")]
    prices = [n for n in prices if n in headers]
    is_vendor_file = not words & (HOLDING_WORDS | PROFIT_WORDS) and (
        has_ohlc_columns(table) or "volume" in words
    )
    ranks = {n: rank for n, header in headers.items() if (rank := _rank_header(header)) is not None}
    for column, rank in list(ranks.items()):
        is_asset_return = rank == _RETURN_RANK and any(
            find_mismatches(reader, price, column).mean() < 0.02
            for price in prices
            if price is not None
        )
        is_partial = rank in (_BALANCE_RANK, _BALANCE_RANK + 1) and words & HOLDING_WORDS
        is_traded_value = rank == _BALANCE_RANK + 1 and is_vendor_file
        is_before_costs = "gross" in headers[column].words and words & COST_WORDS
        if is_asset_return or is_partial or is_traded_value or is_before_costs:
            del ranks[column]
    if not ranks:
        # Such as `ppo_equity` beside the traded asset's close.
        ranks = {
            n: 0
            for n, header in headers.items()
            if header.role == "account"
            and header.words & {"equity", "nav", "portfolio", "account"}
            and not (
                header.words & {"gross", *BENCHMARK_WORDS} or context.is_baseline(header.subject)
            )
        }
    if has_flows:
        # A return beside the values may be their plain change, cash flows included.
        ranks = {n: rank for n, rank in ranks.items() if headers[n].role == "account"} or ranks
    best = [n for n, rank in ranks.items() if rank == min(ranks.values())]
    if best and all(are_equivalent(reader, headers, best[0], other) for other in best[1:]):
        if headers[best[0]].role == "account" and not has_flows:
            check_unlisted_flows(reader, headers, best[0], ranks)
        elif headers[best[0]].role == "return" and "net" not in headers[best[0]].words:
            check_costs(reader, headers, best[0])
        return best[0]
    file_label = RunLabel.from_file(table.path, source.agent_name)
    is_price_file = is_vendor_file or context.is_baseline(file_label.full_name or file_label.agent)
    if not best and prices and (is_price_file or all(map(_is_price_field, headers.values()))):
        return next(n for n in prices if n is not None)
    is_long = reader.agent_column is not None or reader.seed_column is not None
    raise InputError(
        f"{table.path}: which of {table.format_column_names(best or headers)} is the result? "
        "Select it with --metric."
        + " If they are seeds, give each a number."
        * (not is_long and not words)
    )


def _is_price_field(header: ColumnHeader) -> bool:
    if header.role == "auxiliary":
        return not header.words & (HOLDING_WORDS | PROFIT_WORDS)
    return header.role in ("price", "return") or header.subject in ("open", "high", "low")


def _select_grouped_columns(
    source: SourceTable, groups: tuple[str, ...], numeric: list[int]
) -> dict[int, RunLabel | None]:
    """Select columns under two header rows: yfinance's field and ticker, or agent and seed."""
    names = source.table.names
    for close in map(normalize_column_name, CLOSE_COLUMNS):
        if columns := [n for n in numeric if normalize_column_name(groups[n]) == close]:
            return {n: RunLabel(source.agent_name or names[n]) for n in columns}
        if columns := [n for n in numeric if normalize_column_name(names[n]) == close]:
            return {n: RunLabel(source.agent_name or groups[n]) for n in columns}
    return {n: RunLabel(groups[n], names[n]) for n in numeric}
