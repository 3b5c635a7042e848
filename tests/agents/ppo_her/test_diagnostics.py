import numpy as np
import pandas as pd
import pytest
import torch

from seedproof.harness.measurements import concat_measurements
from seedproof.storage.measurement_files import (
    MEASUREMENTS_DIRECTORY,
    read_measurements,
    write_measurements,
)


def compute_validation_diagnostics(model):
    rows = model.env.task.splits.validation
    return model.compute_diagnostics(rows, model.run_backtest(rows))


def test_attention_tables_recover_injected_attention(make_model):
    model = make_model(seeds=[0, 1])
    encoder = model.actor.body[0]
    with torch.no_grad():
        # For the second seed, every query matches only the third patch from the end.
        encoder.patches.position[1, :, -3] = 50
        encoder.over_time.key.weight[1] = torch.eye(16)
        encoder.over_time.query.weight[1], encoder.over_time.query.bias[1] = 0, 1
        encoder.over_assets.query.weight[1] = 0
    tables = compute_validation_diagnostics(model)
    ages = tables["attention_time"].set_index(["seed", "age"])["weight"]
    assets = tables["attention_assets"].query("seed == 1").set_index("asset")
    assert ages[0].sum() == pytest.approx(1)
    assert ages[0, 2] < 0.5
    assert ages[1, 2] == pytest.approx(1)
    assert assets["received"].tolist() == pytest.approx([1 / 6] * 2 + [0] + [1 / 6] * 4)
    assert assets["own"].drop("G002").tolist() == pytest.approx([1 / 6] * 6)


@pytest.mark.parametrize("patch_assets", [4, 8])
def test_grouped_assets_share_attention(make_model, patch_assets):
    received = compute_validation_diagnostics(make_model(patch_assets=patch_assets))[
        "attention_assets"
    ]["received"]
    assert received.sum() == pytest.approx(1)
    assert received[:4].nunique() == 1


def test_trade_tables_match_ledger_and_respect_limits(prices, market_of, task_of, make_model):
    task = task_of(market_of(prices.iloc[:, [3, 5, 6]]))
    model = make_model(task, liquidity={"limit": 0.01})
    tables, backtest = (
        compute_validation_diagnostics(model),
        model.run_backtest(task.splits.validation),
    )
    trades, quintiles = tables["trades"], tables["trades_by_liquidity"]
    size = trades["trade"].abs()
    assert size.groupby(trades["date"]).sum().to_numpy() == pytest.approx(backtest.turnover[0, 1:])
    assert (size / trades["limit"]).max() == pytest.approx(1)
    assert quintiles["fifth"].tolist() == [1, 2, 3, 4, 5]
    assert quintiles["limit"].is_monotonic_increasing


def test_ablated_components_produce_no_tables(make_model):
    assert (
        compute_validation_diagnostics(make_model(encoder="cnn", changepoint=None, liquidity=None))
        == {}
    )


def test_tables_keep_seeds_and_splits_after_concatenation_and_round_trip(
    task, tiny, play, tmp_path
):
    agent = tiny("ppo_her", steps=1)
    tables = concat_measurements([play(agent, task, seeds).measurements for seeds in ([4], [7])])
    for name in ("ppo_her", "earlier"):
        write_measurements(tmp_path, name, {"stale": tables["trades"]})
        write_measurements(tmp_path, name, tables)
    actual = read_measurements(tmp_path / MEASUREMENTS_DIRECTORY, ["ppo_her"])
    assert list(actual) == ["ppo_her"]
    assert actual["ppo_her"].keys() == tables.keys()
    pd.testing.assert_frame_equal(actual["ppo_her"]["trades"], tables["trades"])
    assert tables["trades"]["seed"].unique().tolist() == [4, 7]
    regimes, rows = tables["regimes"], [*task.splits.validation, *task.splits.test]
    assert regimes["split"].eq("test").tolist() == [row in task.splits.test for row in rows]
    assert np.array_equal(
        regimes["fired"], agent.changepoint.detect_changepoints(task).alarms[rows]
    )
