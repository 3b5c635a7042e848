import numpy as np
import pandas as pd
import pytest

from seedproof.errors import InputError
from seedproof.pipeline import results
from seedproof.pipeline.config.run_settings import load_settings
from seedproof.pipeline.runner import evaluate_run, make_task
from seedproof.pipeline.training import train_agents
from seedproof.storage.table_writer import StreamingTableWriter

AGENTS = {"random_topk": {"k": 2}, "topk_ppo": {"k": 2, "steps": 1, "checkpoints": 1}}


@pytest.fixture
def evaluate(prices, market_of, tmp_path):
    """Evaluates five seeds in blocks of two, and gives every file's bytes."""
    split = {"shares": [70, 15, 15]}
    params = load_settings({"split": split, "agents": AGENTS, "seeds": 5, "block": 2})
    task = make_task(params, market_of(prices))
    train_agents(params.make_training_plan().select_agents(["topk_ppo"]), task, tmp_path, workers=1)

    def evaluate_and_read():
        evaluate_run(params, task, tmp_path, workers=1)
        return {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()}

    return evaluate_and_read


def test_results_are_independent_of_completion_order(evaluate, monkeypatch, tmp_path):
    expected, run_jobs = evaluate(), results.run_jobs
    monkeypatch.setattr(
        results, "run_jobs", lambda *arguments: reversed(list(run_jobs(*arguments)))
    )
    assert evaluate() == expected
    seeds = pd.read_parquet(tmp_path / "weights/topk_ppo.parquet")["seed"]
    assert seeds.is_monotonic_increasing
    assert set(seeds) == set(range(5))


def test_block_is_written_before_the_next_batch_is_read(evaluate, monkeypatch):
    expected, events = evaluate(), []
    read_block, append_parquet = results.read_block, StreamingTableWriter.append_parquet
    monkeypatch.setattr(results, "MAX_BATCH_BYTES", 1)
    monkeypatch.setattr(results, "read_block", lambda *a: events.append("read") or read_block(*a))
    monkeypatch.setattr(
        StreamingTableWriter,
        "append_parquet",
        lambda *a: events.append(a[1].stem) or append_parquet(*a),
    )
    assert evaluate() == expected
    assert [event for event in events if "topk_ppo" in event or event == "read"] == 3 * [
        "read",
        "topk_ppo",
    ]


def test_late_failure_keeps_the_previous_tables(evaluate, monkeypatch, tmp_path):
    before = evaluate()
    monkeypatch.setattr(results, "MAX_BATCH_BYTES", 1)
    (last := max(tmp_path.glob("checkpoints/topk_ppo/*.safetensors"))).unlink()
    with pytest.raises(InputError, match=last.name):
        evaluate()
    del before[last]
    assert {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()} == before


@pytest.mark.parametrize("step", ["D", "6h", "250ms"])
def test_returns_csv_matches_pandas(step, tmp_path):
    table = pd.DataFrame(
        {
            "date": pd.date_range("2020-01-01", periods=6, freq=step),
            "agent": "NA",
            "seed": pd.array([None, 0, 1, 2**30, 4, 5], "Int64"),
            "split": "test",
            "return": [0.0, -0.0, 1e-5, 1 / 3, np.nan, 1e22],
        }
    )
    with StreamingTableWriter() as tables:
        tables.append_returns(tmp_path / "returns.csv", table, "return")
    expected = table.dropna(subset="return").to_csv(index=False, lineterminator="\n")
    assert (tmp_path / "returns.csv").read_text() == expected
