import json

import pandas as pd
import pytest
from scipy.stats import trim_mean

import seedproof
from seedproof.agents import AGENTS
from seedproof.pipeline import provenance, training
from seedproof.pipeline.config.run_settings import load_settings
from seedproof.pipeline.runner import evaluate_run


@pytest.fixture
def make_settings(tmp_path, prices):
    prices.to_csv(tmp_path / "prices.csv")

    def make(*agents, **overrides):
        settings = {
            "data.prices": tmp_path / "prices.csv",
            "seeds": 3,
            "block": 2,
            "audit.reps": 200,
        }
        budget = {"agents.*.steps": 500, "agents.*.episodes": 2, "agents.*.updates": 2}
        return load_settings(None, settings | budget | overrides, agents)

    return make


@pytest.fixture
def list_trained_blocks(monkeypatch):
    """Train, and say which blocks were not found in the store."""
    train_block = training.train_block

    def run(settings, directory):
        blocks = []

        def train_and_record(agent, task, seeds, *rest):
            blocks.append((type(agent).__name__, seeds))
            return train_block(agent, task, seeds, *rest)

        monkeypatch.setattr(training, "train_block", train_and_record)
        training.train_agents(
            settings.make_training_plan(), seedproof.load_task(settings), directory, workers=1
        )
        return blocks

    return run


def read_files(directory):
    return {
        str(path.relative_to(directory)): path.read_bytes()
        for path in directory.rglob("*")
        if path.is_file()
    }


def test_run_is_identical_with_one_and_two_workers(make_settings, tmp_path, capsys):
    audit = seedproof.run(make_settings(), tmp_path / "one", workers=1)
    seedproof.run(make_settings(), tmp_path / "two", workers=2)
    one, two = read_files(tmp_path / "one"), read_files(tmp_path / "two")
    assert [name for name in one | two if one.get(name) != two.get(name)] == []
    assert capsys.readouterr().out == ""

    assert audit == json.loads(one["audit.json"])
    assert list(audit["agents"]) == [name for name in AGENTS if name not in ("cap_weight", "index")]
    assert [run["seed"] for run in audit["agents"]["sac"]["runs"]] == [0, 1, 2]
    assert audit["data_quality"] == json.loads(one["data_check.json"])
    assert b"index was not run: the data has no index" in one["report.html"]
    returns = pd.read_csv(tmp_path / "one" / "returns.csv")
    assert list(returns) == ["date", "agent", "seed", "split", "return"]
    assert returns.query("agent == 'ewma_crp'")["seed"].isna().all()
    test = returns.query("agent == 'ppo' and seed == 1 and split == 'test'")["return"]
    assert audit["agents"]["ppo"]["runs"][1]["sharpe"] == pytest.approx(
        252**0.5 * test.mean() / test.std()
    )


def test_resolved_settings_reproduce_the_run(make_settings, tmp_path):
    seedproof.run(make_settings("ppo"), tmp_path / "first", workers=1)
    seedproof.run(tmp_path / "first" / "params.resolved.yaml", tmp_path / "again", workers=1)
    assert read_files(tmp_path / "first") == read_files(tmp_path / "again")


def test_several_markets_get_a_directory_each_and_an_aggregate(tmp_path, prices):
    prices.to_csv(tmp_path / "a.csv")
    prices.iloc[:, 3:].to_csv(tmp_path / "b.csv")
    markets = {name: {"data": {"prices": f"{name}.csv"}} for name in "ab"}
    study = {"data": {"root": tmp_path}, "agents": ["random_topk"], "markets": markets}
    aggregate, differences = seedproof.run(study, tmp_path / "out", workers=1), []
    for name in markets:
        agents = json.loads((tmp_path / "out" / "markets" / name / "audit.json").read_text())[
            "agents"
        ]
        differences += [
            run["sharpe"] - agents["equal_weight"]["score"] for run in agents["random_topk"]["runs"]
        ]
    assert aggregate["agents"]["random_topk"]["iqm"]["estimate"] == pytest.approx(
        trim_mean(differences, 0.25)
    )
    assert 'href="markets/b/report.html"' in (tmp_path / "out" / "report.html").read_text()

    markets["b"]["data"]["prices"] = "absent.csv"
    with pytest.raises(seedproof.InputError, match=r"markets\.b: .*absent"):
        seedproof.run(study, tmp_path / "never", workers=1)
    assert not (tmp_path / "never").exists()


def test_walk_forward_retrains_on_past_rows_and_keeps_holdings(make_settings, tmp_path, prices):
    def run(name, retrain):
        seedproof.run(
            make_settings("ppo", seeds=2, **{"split.retrain": retrain}), tmp_path / name, workers=1
        )
        returns = pd.read_csv(tmp_path / name / "returns.csv").query(
            "split == 'test' and seed == 0"
        )
        return returns["return"].to_numpy()

    once, walk_forward = run("once", "never"), run("walked", 25)
    assert (once == walk_forward).tolist() == [True] * 25 + [False] * 35
    trading = pd.read_parquet(tmp_path / "walked" / "activity.parquet").query(
        "split == 'test' and seed == 0"
    )
    assert trading["turnover"].iloc[[0, 25, 50]].round().tolist() == [1, 0, 0]

    prices.iloc[370:, 5] *= 1.2
    prices.to_csv(tmp_path / "prices.csv")
    assert (run("changed", 25) == walk_forward).tolist() == [True] * 30 + [False] * 30


def test_only_uncached_blocks_are_trained(
    make_settings, list_trained_blocks, tmp_path, prices, monkeypatch
):
    out, first, second = tmp_path / "out", ("PPO", [0, 1]), ("PPO", [2, 3])
    assert list_trained_blocks(make_settings("ppo", seeds=1), out) == [first]
    assert list_trained_blocks(make_settings("ppo", seeds=4), out) == [second]
    assert list_trained_blocks(make_settings("ppo", "ddpg", seeds=2), out) == [("DDPG", [0, 1])]
    assert list_trained_blocks(
        make_settings("ppo", "ddpg", seeds=2, **{"agents.ppo.clip": 0.1}), out
    ) == [first]
    assert list_trained_blocks(make_settings("ppo", seeds=2, **{"trading.cost": 0}), out) == [first]

    for row, retrained in [(380, []), (300, [first])]:
        prices.iloc[row] *= 1.01
        prices.to_csv(tmp_path / "prices.csv")
        assert list_trained_blocks(make_settings("ppo", seeds=2), out) == retrained

    for block in (out / training.BLOCK_STORE_DIRECTORY).iterdir():
        block.write_bytes(block.read_bytes()[:-10])
    assert list_trained_blocks(make_settings("ppo", seeds=2), out) == [first]
    monkeypatch.setattr(provenance, "hash_training_code", lambda: "edited")
    assert list_trained_blocks(make_settings("ppo", seeds=2), out) == [first]


def test_evaluation_refuses_checkpoints_of_other_parameters(
    make_settings, list_trained_blocks, tmp_path
):
    list_trained_blocks(make_settings("ppo"), tmp_path)
    other = make_settings("ppo", **{"agents.ppo.clip": 0.1})
    with pytest.raises(seedproof.InputError, match="trained from other data, parameters or code"):
        evaluate_run(other, seedproof.load_task(other), tmp_path, workers=1)
