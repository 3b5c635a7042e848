from pathlib import Path

import pandas as pd
import pytest

from seedproof import InputError
from tests.auditing.importers.samples import (
    MARKET,
    STRATEGY,
    assert_returns,
    read_returns,
    write_table,
)


def test_numeric_tickers_name_their_files():
    files = [write_table(f"{name}.csv", {"return": MARKET}) for name in ("510300", "159915")]
    assert list(read_returns(*files, baseline="510300")) == ["159915", "510300"]


def test_numeric_ticker_names_its_column():
    path = write_table("all.csv", {"mine": STRATEGY, "510300": MARKET})
    assert_returns(read_returns(path, baseline="510300")["510300"], MARKET)


def test_compression_suffix_is_not_in_the_name():
    write_table("mine.csv.gz", {"return": STRATEGY})
    write_table("spy.csv.xz", {"return": MARKET})
    assert list(read_returns(".")) == ["mine", "spy"]


def write_result_directory(name, agents):
    Path(name).mkdir()
    Path(name, "audit.json").write_text("{}")
    rows = pd.DataFrame(agents).melt(ignore_index=False, var_name="agent", value_name="return")
    write_table(f"{name}/returns.csv", rows.assign(seed=rows["agent"].map({"ppo": 0, "sac": 0})))


def test_names_distinguish_result_directories():
    write_result_directory("a", {"ppo": STRATEGY, "equal_weight": MARKET})
    write_result_directory("b", {"ppo": STRATEGY / 2, "equal_weight": MARKET})
    actual = read_returns("old=a", "new=b", baseline="equal_weight")
    assert list(actual) == ["equal_weight", "new", "old"]
    assert_returns(actual["new"], STRATEGY / 2)
    assert_returns(read_returns("old=a", "new=b", baseline="old")["old"], STRATEGY)
    assert_returns(read_returns("old=a", "new=b", baseline="old/ppo")["old/ppo"], STRATEGY)


def test_name_prefixes_several_agents():
    write_result_directory("a", {"ppo": STRATEGY, "sac": STRATEGY, "spy": MARKET})
    assert list(read_returns("v1=a")) == ["spy", "v1/ppo", "v1/sac"]


def test_conflicting_baselines_are_refused():
    write_result_directory("a", {"ppo": STRATEGY, "spy": MARKET})
    write_result_directory("b", {"ppo": STRATEGY, "spy": MARKET / 2})
    with pytest.raises(InputError, match="--baseline NAME/spy"):
        read_returns("old=a", "new=b")
    assert_returns(read_returns("old=a", "new=b", baseline="new/spy")["new/spy"], MARKET / 2)


@pytest.mark.parametrize(
    "pattern",
    [
        "logs/{}/seed{}",
        "logs/{}_seed{}/eval",
        "logs/{}/{}/train",
        "logs/{}/seed{}/tb",
        "logs/{}/seed{}/PPO_1",
        "logs/{}_seed{}/tb/PPO_1",
    ],
)
def test_nested_logs_are_found(pattern, audit):
    for agent, offset in (("ppo", 10), ("spy", 20)):
        for seed in range(3):
            (directory := Path(pattern.format(agent, seed))).mkdir(parents=True)
            columns = {"time/total_timesteps": [1, 2], "eval/mean_reward": [0, offset + seed]}
            write_table(directory / "progress.csv", columns, index=False)
            (directory / "log.txt").write_text("training\n")
    assert audit("logs")["agents"]["ppo"]["scores"] == {"all": [10, 11, 12]}


def test_empty_directory_is_named():
    Path("logs").mkdir()
    with pytest.raises(InputError, match="logs: the directory has no table"):
        read_returns("logs")
