"""Synthetic returns, and importing files without computing statistics."""

import numpy as np
import pandas as pd

from seedproof.auditing.importers import inputs
from seedproof.auditing.importers.context import ImportContext
from seedproof.auditing.importers.settings import ReadSettings
from seedproof.parsing.yaml_input import validate_settings

DATES = pd.bdate_range("2018-01-01", periods=300, name="date")
_GENERATOR = np.random.default_rng(3)
MARKET = pd.Series(_GENERATOR.normal(3e-4, 0.01, len(DATES)), DATES)
STRATEGY = 0.8 * MARKET + _GENERATOR.normal(0, 0.004, len(DATES))


def compute_levels(returns, initial_value=100.0):
    return initial_value * (1 + returns).cumprod()


def write_table(path, columns, **options):
    pd.DataFrame(columns).to_csv(path, **options)
    return path


def import_inputs(results, baseline="spy", **options):
    """Return the rows of returns.csv and the import context."""
    context = ImportContext(validate_settings(ReadSettings, options), baseline)
    tables = inputs._read_inputs(results, context).dated_tables
    return inputs._import_returns(tables, context), context


def read_returns(*results, **options):
    """Return the test returns as `[dates, agents]`, averaged over seeds."""
    rows, _ = import_inputs(list(results), **options)
    return rows.pivot_table(index="date", columns="agent", values="return")


def read_pair(strategy_columns, market_columns=None, **options):
    """Read mine.csv and spy.csv, which by default holds the market's closes."""
    market_columns = market_columns or {"Adj Close": compute_levels(MARKET)}
    files = write_table("mine.csv", strategy_columns), write_table("spy.csv", market_columns)
    return read_returns(*files, **options)


def assert_returns(actual, expected, tolerance=1e-9):
    assert len(actual) >= len(expected) - 1
    np.testing.assert_allclose(actual, expected[actual.index], rtol=0, atol=tolerance)
