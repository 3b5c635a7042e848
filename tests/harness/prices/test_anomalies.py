import json
import shlex

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

from seedproof.cli import app
from seedproof.errors import InputError
from seedproof.harness.prices.anomalies import find_price_errors
from seedproof.harness.prices.loading import DataSettings, load_market

DATES = pd.bdate_range("2021-01-04", periods=200, name="date")
RETURNS = np.random.default_rng(3).normal(0, 0.012, (200, 2))
CLOSES = pd.DataFrame(80 * np.exp(RETURNS.cumsum(0)), DATES, ["A", "B"])
ERROR_DATE = "2021-05-24"


def scale_closes(rows, factor):
    closes = CLOSES.copy()
    closes.iloc[rows, 0] *= factor
    return closes


def list_errors(closes, **options):
    errors = find_price_errors(closes, **options)
    return [(error.asset, DATES.get_loc(error.time), error.kind) for error in errors]


def load_closes(directory, closes, **settings):
    closes.to_csv(directory / "prices.csv")
    return load_market(DataSettings(root=directory, prices="prices.csv", **settings))


@pytest.mark.parametrize(
    ("rows", "factor", "indices", "kind"),
    [
        (100, 100, [100], "bad_tick"),
        (100, 0.1, [100], "bad_tick"),
        (100, 1.4, [100], "bad_tick"),
        (slice(100, 103), 10, [100, 101, 102], "bad_tick"),
        ([100, 104, 110], 0.01, [100, 104, 110], "bad_tick"),
        (199, 100, [199], "unit_change"),
        (0, 100, [1], "unit_change"),
        (slice(100, None), 0.01, [100], "unit_change"),
        (slice(100, 112), 1000, [100, 112], "unit_change"),
        (slice(100, None), 13.5, [100], "unit_change"),
        (slice(100, None), 1 / 2, [100], "split"),
        (slice(100, None), 1 / 3, [100], "split"),
        (slice(100, None), 2, [100], "split"),
        (slice(2, None), 1 / 2, [2], "split"),
        (100, 0, [100], "empty_bar"),
    ],
)
def test_errors_are_located_and_classified(rows, factor, indices, kind):
    assert list_errors(scale_closes(rows, factor)) == [("A", index, kind) for index in indices]


@pytest.mark.parametrize("code", [-99, 999, 9999, 99999.99])
@pytest.mark.parametrize("indices", [[100], [0], [199], [100, 101, 102], list(range(90, 130, 2))])
def test_missing_value_codes_are_detected(code, indices):
    closes = CLOSES.copy()
    closes.iloc[indices, 0] = code
    assert list_errors(closes) == [("A", index, "missing_code") for index in indices]


def test_real_price_of_999_is_accepted():
    assert not list_errors((CLOSES * 999 / CLOSES.iloc[100]).round(2))


@pytest.mark.parametrize(
    "returns",
    [
        [-0.22],
        [-0.4],
        [-0.6],
        [0.5],
        [-0.2, -0.5, 0.25, -0.1],
        [-0.3, 0.12, 0.1, 0.08],
        [3.2, 0.4, -0.35, 0.3],
        [-0.5, -0.75, -0.94, -0.99, -0.97, 3.5, -0.5, -0.3, 0.2, -0.2],
    ],
)
def test_crashes_and_rallies_are_accepted(returns):
    factors = np.ones(200)
    factors[100 : 100 + len(returns)] += returns
    assert not list_errors(CLOSES.mul(factors.cumprod(), axis=0))


def test_volume_surge_marks_halving_as_real():
    closes, volume = scale_closes(slice(100, None), 0.5), CLOSES * 0 + 1e6
    assert list_errors(closes, volume=volume) == [("A", 100, "split")]
    volume.iloc[100] *= 10
    assert not list_errors(closes, volume=volume)


def test_takeover_at_twice_the_price_is_accepted():
    closes = CLOSES.copy()
    closes.iloc[100:, 0] = 2 * closes.iloc[99, 0] * (1 + RETURNS[100:, 0] / 20)
    assert not list_errors(closes)


def test_loss_before_delisting_is_accepted():
    closes = scale_closes(100, 0.1)
    closes.iloc[101:, 0] = np.nan
    assert not list_errors(closes)


def test_alternating_penny_stock_is_accepted():
    quotes = np.where(np.random.default_rng(0).random(200) < 0.1, 0.02, 0.01)
    assert not list_errors(pd.DataFrame({"A": quotes}, DATES))


@pytest.mark.parametrize("option_index", [0, 1])
def test_each_advised_setting_resolves_bad_tick(tmp_path, option_index):
    closes = scale_closes(100, 100)
    with pytest.raises(
        InputError, match=f"prices.csv: A on {ERROR_DATE} .* bad tick"
    ) as error_info:
        load_closes(tmp_path, closes)
    option = str(error_info.value).splitlines()[option_index].split("--set data.")[1]
    key, value = shlex.split(option)[0].split("=")
    market = load_closes(tmp_path, closes, **{key: json.loads(value)})
    assert (market.returns.max() > 90) == (key == "accept_moves")
    assert ERROR_DATE in " ".join(market.notes)


def test_acceptance_is_limited_to_the_asset_and_period(tmp_path):
    closes = scale_closes(slice(100, None), 0.25)
    for accepted in ({"B": ERROR_DATE}, {"A": "2021-04"}):
        with pytest.raises(InputError, match="4:1 split"):
            load_closes(tmp_path, closes, accept_moves=accepted)
    for accepted in ({"a": "2021-05"}, "all"):
        assert load_closes(tmp_path, closes, accept_moves=accepted).returns.min() < -0.7


@pytest.mark.parametrize("factor", [0, 100])
def test_error_includes_original_ticker_spelling(tmp_path, factor):
    wide = scale_closes(100, factor).rename(columns={"A": "Fund a"}).rename_axis(columns="ticker")
    for table in (wide, wide.stack().rename("close")):
        with pytest.raises(InputError, match=f"FUND A on {ERROR_DATE} .* 'Fund a'"):
            load_closes(tmp_path, table)


def test_resampling_does_not_hide_a_split(tmp_path):
    with pytest.raises(InputError, match=f"A on {ERROR_DATE} .* 2:1 split"):
        load_closes(tmp_path, scale_closes(slice(100, None), 0.5), resample="month")


def test_benchmark_file_is_checked(tmp_path):
    scale_closes(100, 100)["A"].rename("Close").to_csv(tmp_path / "index.csv")
    with pytest.raises(InputError, match=f"index.csv: CLOSE on {ERROR_DATE} .* bad tick"):
        load_closes(tmp_path, CLOSES, benchmark="index.csv")
    accepted = {"CLOSE": ERROR_DATE}
    assert (
        load_closes(tmp_path, CLOSES, benchmark="index.csv", accept_moves=accepted).index.max() > 90
    )


def test_data_check_prints_its_findings_and_fails(tmp_path):
    scale_closes(100, 100).to_csv(path := tmp_path / "prices.csv")
    result = CliRunner().invoke(app, ["data", "check", str(path)])
    assert "Spikes" in result.stdout
    assert result.exit_code != 0
    assert "bad tick" in f"{result.exception} {result.stderr}"
