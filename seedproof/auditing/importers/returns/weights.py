"""Convert portfolio weights to returns, with the ledger that built-in agents use."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from seedproof.auditing.importers.context import ColumnReader, ImportContext, SourceTable
from seedproof.auditing.importers.labels import RunLabel
from seedproof.auditing.importers.returns.headers import parse_header
from seedproof.auditing.importers.returns.price_overrides import build_data_settings
from seedproof.auditing.importers.returns.runs import ImportedRun, group_rows_by_run
from seedproof.errors import InputError
from seedproof.harness.calendars import infer_periods_per_year
from seedproof.harness.ledger import Ledger, TradingSettings
from seedproof.harness.market import Market
from seedproof.harness.prices.loading import load_market
from seedproof.harness.weighting import equal_weights
from seedproof.parsing.cells import normalize_identifier, read_identifiers
from seedproof.parsing.tables import TICKER_NAMES, RawTable
from seedproof.parsing.yaml_input import validate_settings
from seedproof.stats.metrics import convert_annual_rate

CASH_ASSET = "CASH"
WEIGHT_SUM_TOLERANCE = 0.01
"""How far above 1 a row of weights may sum, having been printed to a few digits."""
TIMING_DESCRIPTIONS = {
    "start": "weights, bought at the close of their date",
    "end": "weights, held over the period that ends on their date",
}


@dataclass(frozen=True)
class WeightsBacktester:
    """Trades imported weights at the prices of `--prices`."""

    market: Market
    ledger: Ledger
    context: ImportContext

    @classmethod
    def from_context(cls, context: ImportContext) -> Self:
        settings = context.settings
        data_fields = settings.model_dump(include={"prices", "date_order", "decimal", "encoding"})
        data_fields["accept_moves"] = settings.accept_move
        market = load_market(build_data_settings(data_fields, settings.overrides))
        context.warnings.extend(market.notes)
        if context.risk_free and market.risk_free is None:
            periods_per_year = settings.periods_per_year or infer_periods_per_year(market.dates)
            rate = convert_annual_rate(context.risk_free, periods_per_year)
            market = replace(market, risk_free=np.full(len(market.dates), rate))
            context.add_note(f"Cash earns the risk-free rate of {context.risk_free:.2%} a year")
        return cls(
            market,
            Ledger.from_market(market, validate_settings(TradingSettings, {"cost": settings.cost})),
            context,
        )

    def is_weights_table(self, table: RawTable) -> bool:
        names = {
            normalize_identifier(name) for name in table.names if not self.context.is_baseline(name)
        }
        return not table.groups and bool(names & {"WEIGHT", *self.market.assets})

    def read_runs(self, source: SourceTable) -> list[ImportedRun]:
        table, reader = source.table, ColumnReader(source.table, self.context)
        timing = self._get_weight_timing(source)
        weight_column = table.find_column("weight")
        asset_column = None if weight_column is None else table.find_column("asset", *TICKER_NAMES)
        assets, columns = None, reader.list_numeric_columns(reader.date_column)
        if weight_column is not None and asset_column is not None:
            assets, columns = np.asarray(read_identifiers(table, asset_column)), [weight_column]
        values = np.column_stack([self._read_weights(reader, column) for column in columns])
        runs = []
        for label, split, rows, dates in group_rows_by_run(source, reader, self.context, assets):
            weights = pd.DataFrame(
                values[rows], dates, [normalize_identifier(table.names[n]) for n in columns]
            )
            if assets is not None:
                weights = weights.assign(asset=assets[rows]).pivot(columns="asset", values="WEIGHT")
            returns = self._run_backtest(
                *self._build_target_weights(weights.fillna(0.0), timing, table)
            )
            label = label or RunLabel.from_file(table.path, source.agent_name)
            has_seeds = reader.seed_column is not None
            runs.append(
                ImportedRun(label, returns, str(table.path), split, has_seed_column=has_seeds)
            )
        cost = f"{10_000 * self.context.settings.cost:g} bp"
        self.context.add_note(
            f"{TIMING_DESCRIPTIONS[timing]}, from cash, paying {cost} on each trade", table.path
        )
        return runs

    def build_baseline_runs(self, runs: list[ImportedRun]) -> list[ImportedRun]:
        """Build an equal-weight or single-asset baseline for each split; none for other names."""
        name, market, baseline_runs = self.context.baseline, self.market, []
        for split in dict.fromkeys(run.split for run in runs):
            dates = [run.returns.dropna().index for run in runs if run.split == split]
            start = max(market.dates.searchsorted(max(each[0] for each in dates)), 1)
            stop = market.dates.searchsorted(min(each[-1] for each in dates), "right")
            if self.context.is_baseline("equal_weight"):
                description = "equal weights in every asset, restored at every bar"
                targets = equal_weights(1.0 * market.member[start - 1 : stop - 1])
            elif normalize_identifier(name) in market.assets:
                description = "bought and held"
                targets = 1.0 * (np.array([market.assets]) == normalize_identifier(name))
            else:
                return []
            if start < stop:
                returns = self._run_backtest(dict(enumerate(targets, int(start))), int(stop))
                baseline_runs.append(
                    ImportedRun(RunLabel(name), returns, market.name, split, has_seed_column=True)
                )
                self.context.add_note(
                    f"{name} is made from the prices: {description}, at the same cost"
                )
        return baseline_runs

    def _get_weight_timing(self, source: SourceTable) -> str:
        if self.context.settings.weights_dated is None:
            raise InputError(
                f"{source.table.path}: weights that are misdated by one bar cause look-ahead. "
                "Add --weights-dated start if a row is bought at its date's close, or "
                "--weights-dated end if it was held until then, as in FinRL's StockPortfolioEnv "
                "and seedproof."
            )
        return self.context.settings.weights_dated

    def _read_weights(self, reader: ColumnReader, column: int) -> np.ndarray:
        values = reader.read_numbers(column)
        if not reader.has_percent_signs(column):
            values = values / parse_header(reader.table.names[column]).divisor
        if (is_invalid := ~((values >= 0) & (values <= 1 + WEIGHT_SUM_TOLERANCE))).any():
            cause = "is not a weight from 0 to 1. Shares traded and short positions cannot be read."
            raise reader.table.make_cell_error(column, is_invalid, cause)
        return values

    def _build_target_weights(
        self, weights: pd.DataFrame, timing: str, table: RawTable
    ) -> tuple[dict[int, np.ndarray], int]:
        """Return `[assets]` targets keyed by their first held row, and the exclusive end row."""
        market, total = self.market, weights.sum(axis=1)
        rows = market.dates.get_indexer(weights.index)
        if unknown := [name for name in weights if name not in (*market.assets, CASH_ASSET)]:
            raise InputError(
                f"{table.path}: there are no prices for {unknown[0]} in {market.name}. Pass "
                "--prices a file that contains it, or remove the asset."
            )
        if (rows < 0).any():
            raise InputError(
                f"{table.path}: there are no prices on {weights.index[rows < 0][0]}. Pass "
                "--prices a file that contains that date, or remove the row."
            )
        if total.max() > 1 + WEIGHT_SUM_TOLERANCE:
            raise InputError(
                f"{table.path}: weights sum to {total.max():g} on {total.idxmax()}. The "
                "maximum is 1, because leverage is not supported."
            )
        target_weights = (
            weights.div(total.clip(lower=1), axis=0).reindex(columns=market.assets).fillna(0)
        )
        start_rows: list[int] = (rows + 1).tolist()
        if timing == "start":
            holding_bars = int(np.median(np.diff(rows))) if len(rows) > 1 else len(market.dates)
            stop = min(start_rows[-1] + holding_bars, len(market.dates))
            targets = dict(zip(start_rows, target_weights.to_numpy(), strict=True))
        else:
            stop, targets = (
                start_rows[-1],
                dict(zip(start_rows[:-1], target_weights.to_numpy()[1:], strict=True)),
            )
            self.context.add_note("the first row of weights only marks the start", table.path)
        if min(targets, default=stop) >= stop:
            raise InputError(f"{table.path}: no bar of --prices follows the weights' first date.")
        return targets, stop

    def _run_backtest(self, targets: dict[int, np.ndarray], stop: int) -> pd.Series:
        rows = range(min(targets), stop)
        result = self.ledger.run_backtest(rows, targets, lambda row, _: targets[row][None], runs=1)
        return pd.Series(result.returns[0], self.market.dates[rows.start : rows.stop])
