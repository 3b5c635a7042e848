import pandas as pd

from tests.auditing.importers.histories import TRADING_DAYS, generate_returns

RETURNS = generate_returns(TRADING_DAYS[:300], edge=0.002)


def get_verdict(result):
    return result["comparisons"][0]["verdict"]


def test_single_run_has_a_verdict_only_if_declared_deterministic(audit):
    assert get_verdict(audit(RETURNS)) != "better"
    assert get_verdict(audit(RETURNS, deterministic=["agent"])) == "better"


def test_empty_seed_is_deterministic_only_in_own_format(audit):
    rows = RETURNS.melt(ignore_index=False, var_name="agent", value_name="return")
    assert get_verdict(audit(rows)) != "better"
    rows = rows.assign(seed=pd.NA)
    assert get_verdict(audit(rows)) != "better"
    own_format = rows.assign(split="test")[["agent", "seed", "split", "return"]]
    assert get_verdict(audit(own_format)) == "better"


def test_own_returns_file_keeps_a_flat_start(audit):
    returns = RETURNS.copy()
    returns.iloc[:100, 0] = 0.0
    expected = audit(returns, flat_start="cash", out="first")
    actual = audit("first/returns.csv")
    assert actual["window"]["periods"] == len(returns)
    assert actual["comparisons"] == expected["comparisons"]


def test_own_result_directory_keeps_confirmed_dates(audit):
    returns = RETURNS.assign(agent=RETURNS["spy"].shift(fill_value=0.001))
    expected = audit(returns, shift="agent=0", out="first")
    assert audit("first")["comparisons"] == expected["comparisons"]


def test_directory_name_renames_its_only_seeded_agent(audit):
    audit(RETURNS, out="first")
    audit(RETURNS.assign(agent=RETURNS["agent"] / 2), out="second")
    actual = audit({"old": "first", "new": "second"}, baseline="old")
    assert set(actual["agents"]) == {"old", "old/spy", "new", "new/spy"}
