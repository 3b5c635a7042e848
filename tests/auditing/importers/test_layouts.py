from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from seedproof import InputError, stats

DATES = pd.bdate_range("2021-01-04", periods=41, name="date")
NAMES = ["ppo_seed0", "ppo_seed1", "ppo_seed2", "spy"]
RETURNS = pd.DataFrame(np.random.default_rng(0).normal(0, 0.01, (40, 4)), DATES[1:], NAMES)
LEVELS = 1e6 * (1 + RETURNS).reindex(DATES, fill_value=1).cumprod()
EXPECTED = stats.compare(RETURNS[NAMES[:3]].T, RETURNS["spy"], periods_per_year=252)


def write_csv(name, table, **options):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    table.to_csv(name, **options)
    return name


def write_seed_files(pattern, build_input):
    files = [write_csv(pattern.format(s), build_input(f"ppo_seed{s}")) for s in range(3)]
    return [*files, write_csv("SPY.csv", LEVELS["spy"].rename("Adj Close"))]


def convert_to_long(table, column):
    rows = table.melt(ignore_index=False, var_name="Agent", value_name=column)
    rows["Seed"] = rows["Agent"].str.extract(r"(\d)")[0].to_numpy()
    return rows.assign(Agent=rows["Agent"].str[:3].to_numpy())


def build_bars(close):
    spy = LEVELS["spy"]
    return pd.DataFrame({close: spy, "Open": spy + 1, "High": spy + 9, "Low": spy - 9})


def test_vendor_bars_are_one_run(audit):
    actual = audit({"ppo": LEVELS[NAMES[:3]], "spy": build_bars("Price")})
    assert [run["seed"] for run in actual["agents"]["spy"]["runs"]] == [None]
    assert actual["comparisons"][0]["estimate"] == pytest.approx(EXPECTED.estimate)


def test_single_run_agents_warn_about_seeds(audit):
    for letter, run in zip("abc", NAMES, strict=False):
        write_csv(f"run_{letter}.csv", get_account_values(run))
    assert "NAME=PATTERN" in repr(audit(["run_*.csv", LEVELS["spy"]]))
    assert "NAME=PATTERN" not in repr(audit(["ppo=run_*.csv", LEVELS["spy"]]))


def get_account_values(run):
    return LEVELS[run].rename("account_value")


def build_ensemble_table(run):
    return (
        get_account_values(run)
        .reset_index()
        .assign(daily_return=LEVELS[run].pct_change().to_numpy())
    )


def build_dummy_row_returns(run):
    return RETURNS[run].reindex(DATES, fill_value=0).rename("daily_return")


def build_qlib_report(run):
    columns = {"account": 1e8, "return": RETURNS[run] + 0.001, "cost": 0.001, "value": 9e7}
    return pd.DataFrame(columns | {"bench": RETURNS["spy"]}).rename_axis("datetime")


def build_two_level_table():
    header = pd.MultiIndex.from_tuples([("ppo", 0), ("ppo", 1), ("ppo", 2), ("spy", 0)])
    return RETURNS.set_axis(header, axis=1)


LAYOUTS = {
    "wide returns": lambda: write_csv("all.csv", RETURNS),
    "wide levels, newest first": lambda: write_csv("all.csv", LEVELS[::-1], sep=";", decimal=","),
    "percent signs": lambda: write_csv("all.csv", (100 * RETURNS).astype(str) + "%"),
    "accountants' losses": lambda: RETURNS.map(lambda r: f"({-r})" if r < 0 else str(r)),
    "typeset losses": lambda: RETURNS.map(lambda r: str(r).replace("-", "\N{MINUS SIGN}")),
    "finrl windows of each seed": lambda: [
        *write_seed_files(
            "seed{}/account_value_trade_ppo_126.csv", lambda run: get_account_values(run)[:20]
        )[:3],
        *write_seed_files(
            "seed{}/account_value_trade_ppo_189.csv", lambda run: get_account_values(run)[20:]
        ),
    ],
    "long returns": lambda: write_csv("all.csv", convert_to_long(RETURNS, "return")),
    "long levels": lambda: write_csv("all.csv", convert_to_long(LEVELS, "equity")),
    "log returns": lambda: convert_to_long(np.log1p(RETURNS), "log_return"),
    "two header rows": lambda: write_csv("all.csv", build_two_level_table()),
    "a frame": lambda: RETURNS,
    "frames by name": lambda: {"ppo": RETURNS[NAMES[:3]], "spy": LEVELS["spy"]},
    "series by name": lambda: {"ppo": [RETURNS[n] for n in NAMES[:3]], "spy": RETURNS["spy"]},
    "finrl": lambda: write_seed_files("df_account_value_ppo_{}.csv", get_account_values),
    "finrl with returns": lambda: write_seed_files(
        "ppo/seed{}/account_value.csv", build_ensemble_table
    ),
    "finrl portfolio": lambda: write_seed_files("seed_{}/ppo.csv", build_dummy_row_returns),
    "named": lambda: ["ppo=try*.csv", write_seed_files("try{}x.csv", get_account_values)[-1]],
    "the baseline in every file": lambda: [
        write_csv(f"result_seed{s}.csv", LEVELS[[NAMES[s], "spy"]], header=["ppo", "spy"])
        for s in range(3)
    ],
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_layout_gives_the_same_comparison(layout, audit):
    result = audit(LAYOUTS[layout]())
    (actual,) = result["comparisons"]
    assert (actual["agent"], result["window"]["periods"]) == ("ppo", 40)
    assert actual["interval"] == pytest.approx(EXPECTED.interval)
    assert "ppo has 3 seeds" in repr(result)


def test_qlib_is_read_net_of_costs(audit):
    files = write_seed_files("topk_seed{}/report_normal_1day.csv", build_qlib_report)[:3]
    (actual,) = audit(files, baseline="bench")["comparisons"]
    assert (actual["agent"], actual["estimate"]) == ("topk", pytest.approx(EXPECTED.estimate))


@pytest.mark.parametrize(
    ("kind", "table"),
    [("percent", 100 * RETURNS), ("gross", 1 + RETURNS), ("cumulative", LEVELS / 1e6 - 1)],
)
def test_other_units_are_refused_until_named(kind, table, audit):
    with pytest.raises(InputError, match=f"--values {kind}"):
        audit(table)
    actual = audit([table[NAMES[:3]], LEVELS["spy"]], values=kind)["comparisons"][0]
    assert actual["estimate"] == pytest.approx(EXPECTED.estimate)


def test_missing_return_is_refused_until_dropped(audit):
    table = pd.DataFrame({"a": [0.02, None, -0.01, 0.03], "spy": [0.01, 0.02, 0, 0.01]}, DATES[:4])
    with pytest.raises(InputError, match=r"gap\.csv, row 3, column 'a': an empty cell"):
        audit(write_csv("gap.csv", table))
    result = audit("gap.csv", drop_gaps=True)
    assert result["agents"]["a"]["runs"][0]["sharpe"] == pytest.approx(10.1678, abs=1e-4)
    assert "lacks 1 period" in repr(result)


def test_calendars_that_differ_are_compounded_or_refused(audit):
    holiday = DATES[10]
    result = audit({"a": RETURNS["ppo_seed0"], "spy": LEVELS["spy"].drop(holiday)[:-2]})
    expected = LEVELS["ppo_seed0"].drop(holiday)[:-2].pct_change().dropna()
    sharpe = stats.sharpe(expected, periods_per_year=252)
    assert result["agents"]["a"]["score"] == pytest.approx(sharpe)
    assert "spy had no value on 1 date (first, 2021-01-18)" in repr(result)
    assert "2 dates at the ends" in repr(result)
    with pytest.raises(InputError, match=r"calendars differ: spy .* on 2021-01-18"):
        audit({"a": RETURNS["ppo_seed0"], "spy": RETURNS["spy"].drop(holiday)})


@pytest.mark.parametrize("overlap", [0, 1])
def test_consecutive_windows_are_one_run(overlap, audit):
    values = get_account_values("ppo_seed0")
    write_csv("account_value_trade_ensemble_126.csv", values[:20])
    write_csv("account_value_trade_ensemble_189.csv", values[20 - overlap :])
    write_csv("account_value_validation_PPO_126.csv", values[:20])
    result = audit(["account_value_*.csv", write_csv("spy.csv", LEVELS["spy"])])
    (run,) = result["agents"]["ensemble"]["runs"]
    assert run["total_return"] == pytest.approx(values.iloc[-1] / 1e6 - 1)
    assert "gives no variance over seeds" in result["comparisons"][0]["withheld"]
    assert "not as seeds" in repr(result)


def test_restarted_account_leaves_a_gap(audit):
    values = get_account_values("ppo_seed0")
    windows = {"a": [values[:20], values[20:] / values.iloc[20] * 1e6], "spy": LEVELS["spy"]}
    with pytest.raises(InputError, match="has no return on 2021-02-01"):
        audit(windows)


def test_nonconsecutive_suffixes_require_numbered_option(audit):
    table = RETURNS.set_axis(["ma_10", "ma_50", "ma_200", "spy"], axis=1)
    with pytest.raises(InputError, match="--numbered"):
        audit(table)
    assert list(audit(table, numbered="agents")["agents"]) == list(table)
    assert [r["seed"] for r in audit(table, numbered="seeds")["agents"]["ma"]["runs"]] == [
        10,
        50,
        200,
    ]


def test_duplicate_and_constant_runs_warn(audit):
    summary = repr(audit(RETURNS.assign(ppo_seed1=RETURNS["ppo_seed0"], ppo_seed2=0.0)))
    assert "no numbers in 'ppo_seed2'" in repr(audit(RETURNS.assign(ppo_seed2=np.nan)))
    assert "repeat another seed exactly" in summary
    assert "never varied" in summary


@pytest.mark.parametrize(
    ("build_input", "message"),
    [
        (
            lambda: write_csv("a.csv", RETURNS.iloc[[0, 1, 2, 1]]),
            "a.csv, row 5, column 'date'.* repeats",
        ),
        (lambda: RETURNS.drop(columns="spy"), "--baseline is 'spy', but the agents are 'ppo'"),
        (
            lambda: [
                write_csv("x/a.csv", build_dummy_row_returns("spy")),
                write_csv("y/a.csv", build_dummy_row_returns("spy")),
                RETURNS,
            ],
            "overlap",
        ),
        (lambda: {"a": RETURNS["spy"][:9], "spy": RETURNS["spy"][9:]}, "share no period"),
        (lambda: write_csv("actions_trade_ppo_1.csv", RETURNS), "actions are no results"),
        (lambda: 0 * RETURNS + 0.25, "like weights"),
        (lambda: write_csv("a.csv", pd.Series(LEVELS["spy"].to_numpy())), "no dates.* 41 dates"),
        (lambda: LEVELS.reset_index(drop=True), "values over time, but there are no dates"),
        (lambda: write_csv("a.csv", RETURNS, header=False), "needs a header"),
        (lambda: write_csv("a.csv", RETURNS[:5], date_format="%d/%m/%Y"), "Add --date-order dmy"),
        (lambda: pd.concat([RETURNS] * 3, ignore_index=True) - RETURNS.mean(), "over time"),
        (lambda: {name: LEVELS[name].to_numpy() for name in NAMES}, "over time"),
        (lambda: {"spy": np.random.default_rng(0).normal(0, 0.01, (3, 200))}, "over time"),
        (
            lambda: {"ppo": LEVELS[NAMES[:2]].set_axis(["holdings", "cash"], axis=1)},
            "is the result",
        ),
        (pd.DataFrame, "the table is empty"),
        (lambda: build_bars("Settle"), "which of 'Settle'.* is the result"),
        (lambda: "report_normal_1day.pkl", "pickle"),
        (lambda: "absent.csv", "absent.csv: cannot be read"),
        (lambda: convert_to_long(RETURNS, "return").assign(split="tset"), "row 1, column 'split'"),
        (
            lambda: convert_to_long(RETURNS, "return").replace({"Seed": {"1": None}}),
            "row 41, column 'Seed'",
        ),
        (list, "no results"),
    ],
)
def test_invalid_input_is_refused_with_its_cause(build_input, message, audit):
    with pytest.raises(InputError, match=message):
        audit(build_input())
