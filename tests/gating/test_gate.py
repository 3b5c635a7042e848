import json
import subprocess
import sys
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from markdown_it import MarkdownIt

from seedproof import InputError, audit
from seedproof.gating import as_junit, as_markdown, as_text, gate, save_baseline

DAY_COUNT = 100
MARKET = np.random.default_rng(0).normal(0, 0.01, DAY_COUNT)


def generate_returns(sharpe, seed=0):
    """Generated daily returns with exactly this Sharpe ratio."""
    noise = np.random.default_rng(seed + 1).standard_normal(DAY_COUNT)
    return 0.01 * ((noise - noise.mean()) / noise.std(ddof=1) + sharpe / 252**0.5)


def generate_runs(*scores):
    return {seed: generate_returns(score, seed) for seed, score in enumerate(scores)}


BASELINE_RUNS, REGRESSED_RUNS = (
    generate_runs(1.0, 1.2, 0.8, 1.1, 0.9),
    generate_runs(0.1, 0.2, 0.0, -0.1, 0.1),
)
NOISY_RUNS = generate_runs(1.4, 0.6, 1.2, 0.7, 0.9)


@pytest.fixture
def make_result_directory(tmp_path):
    """Write a minimal result directory. In its test split every run earns `test`."""

    def make(agents=None, *, market=MARKET, start="2020-01-01", sha=None, test=0.0123, **manifest):
        path = tmp_path / f"run{len(list(tmp_path.iterdir()))}"
        path.mkdir()
        agents = ({} if market is None else {"equal_weight": {None: market}}) | (
            agents or {"ppo": BASELINE_RUNS}
        )
        dates = pd.bdate_range(start, periods=DAY_COUNT + 2)
        split = ["validation"] * DAY_COUNT + ["test"] * 2
        pd.concat(
            pd.DataFrame({"date": dates, "split": split, "return": [*returns, test, 0]}).assign(
                agent=name, seed="" if seed is None else seed
            )
            for name, seeds in agents.items()
            for seed, returns in seeds.items()
        ).to_csv(path / "returns.csv", index=False)
        market = {"periods_per_year": manifest.pop("per_year", 252), "sha256": sha}
        manifest["agents"] = manifest.pop("declared", {})
        (path / "manifest.json").write_text(json.dumps({"format": 1, "market": market, **manifest}))
        return path

    return make


@pytest.mark.parametrize(
    ("agents", "verdict", "status", "tags"),
    [
        ({"a": BASELINE_RUNS, "b": BASELINE_RUNS}, "pass", 0, []),
        ({"a": NOISY_RUNS, "b": BASELINE_RUNS}, "cannot tell", 3, ["error"]),
        ({"a": NOISY_RUNS, "b": REGRESSED_RUNS}, "regression", 1, ["error", "failure"]),
        ({"b": REGRESSED_RUNS}, "incomparable", 2, ["error"]),
    ],
)
def test_most_severe_verdict_reaches_every_output(
    make_result_directory, command, tmp_path, capsys, agents, verdict, status, tags
):
    old, new = (
        make_result_directory({"a": BASELINE_RUNS, "b": BASELINE_RUNS}),
        make_result_directory(agents),
    )
    markdown, junit = tmp_path / "out/gate.md", tmp_path / "out/gate.xml"
    assert command("gate", old, new, "--markdown", markdown, "--junit", junit) == status
    assert capsys.readouterr().out.splitlines()[-1].lower().startswith(verdict)
    assert markdown.read_text("utf-8").startswith(f"### seedproof gate: {verdict}\n")
    suite = ElementTree.parse(junit).find("testsuite")
    assert [each.tag for each in suite.findall("testcase/*[@message]")] == tags
    assert int(suite.get("errors")) + int(suite.get("failures")) == len(tags)
    assert bool(gate(old, new)) == (verdict == "pass")


def test_margin_option_and_seed_advice(make_result_directory, command):
    old, new = make_result_directory(), make_result_directory({"ppo": NOISY_RUNS})
    result = gate(old, new)
    assert f"with {result.seeds_needed} seeds" in as_text(result)
    assert command("gate", old, new, "--margin", 1) == 0
    assert [command("gate", old, new, "--margin", bad) for bad in (0, -1, "nan")] == [2, 2, 2]


def test_the_help_shows_the_real_default_margin(make_result_directory, command, capsys):
    command("gate", "--help")
    assert (
        f"({gate(make_result_directory(), make_result_directory()).margin})"
        in capsys.readouterr().out
    )


def test_saved_baseline_equals_its_directory_and_omits_the_test_split(
    make_result_directory, tmp_path
):
    old, new = make_result_directory(), make_result_directory({"ppo": NOISY_RUNS})
    save_baseline(old, tmp_path / "a.json")
    save_baseline(make_result_directory(test=-0.5), tmp_path / "b.json")
    assert (tmp_path / "a.json").read_bytes() == (tmp_path / "b.json").read_bytes()
    assert gate(tmp_path / "a.json", new) == gate(old, new)
    assert gate(old, new).agents["ppo"].new == pytest.approx(0.96)


def test_different_hashes_and_rounding_errors_are_comparable(make_result_directory):
    old = make_result_directory(
        sha="a", code_sha256="a", params_sha256="a", trading={"cost": 0.001}
    )
    noisy = {"ppo": {seed: returns + 1e-9 for seed, returns in BASELINE_RUNS.items()}}
    trading = {"cost": 0.001, "newer_rule": 0}
    new = make_result_directory(
        noisy, market=MARKET + 1e-15, sha="b", code_sha256="b", trading=trading
    )
    assert [agent.test.identical for agent in gate(old, new).agents.values()] == [True, True]


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"start": "2020-01-02"}, "validation dates differ"),
        ({"market": MARKET + 1e-5 * (np.arange(DAY_COUNT) == 7)}, "validation data differs"),
        ({"market": MARKET[::-1]}, "validation data differs"),
        ({"per_year": 365}, "252 periods and now has 365"),
        ({"trading": {"cost": 0}}, "trading.cost was 0.001 and is now 0"),
        ({"agents": {"ppo": generate_runs(1.0, 1.2, 0.8)}}, "lacks seeds 3 and 4"),
        ({"agents": {"ppo": {None: MARKET}}}, "deterministic in the other"),
    ],
)
def test_another_task_is_incomparable(make_result_directory, change, cause):
    result = gate(
        make_result_directory(sha="a", trading={"cost": 0.001}),
        make_result_directory(sha="b", **change),
    )
    assert result.verdict == "incomparable"
    assert cause in result.obstacles[0]


def test_on_the_same_market_a_worse_equal_weight_is_a_regression(make_result_directory):
    result = gate(
        make_result_directory(sha="a"), make_result_directory(sha="a", market=MARKET - 0.001)
    )
    assert result.agents["equal_weight"].test.verdict == "regression"


def test_an_audits_own_baseline_identifies_the_data(make_result_directory):
    old, new = (
        make_result_directory({"spy": {None: m}, "ppo": BASELINE_RUNS}, market=None)
        for m in (MARKET, -MARKET)
    )
    assert "Only the dates" in gate(old, new).notes[0]
    for path in (old, new):
        (path / "audit.json").write_text('{"settings": {"baseline": "spy"}}')
    assert "'spy' has different returns" in gate(old, new).obstacles[0]


def test_gate_accepts_audit_directories(make_result_directory, tmp_path):
    for name, seeds in {"good": BASELINE_RUNS, "bad": REGRESSED_RUNS}.items():
        returns = pd.read_csv(make_result_directory({"ppo": seeds}) / "returns.csv")
        audit(returns, "equal_weight", tmp_path / name, reps=100)
    result = gate(tmp_path / "good", tmp_path / "bad")
    assert (result.verdict, result.notes) == ("regression", ())
    assert result.agents["ppo"].old == pytest.approx(1, abs=0.01)
    audit({"a": [[1], [2]], "b": [[2], [4]]}, "a", tmp_path / "good", reps=100)
    with pytest.raises(InputError, match="audit of scores"):
        gate(tmp_path / "good", tmp_path / "bad")


def test_idle_and_diverged_seeds_stay_in_the_count(make_result_directory):
    declared = {"ppo": {"runs": [{"seed": 2, "diverged": True}]}}
    result = gate(
        make_result_directory(),
        make_result_directory({"ppo": dict.fromkeys(BASELINE_RUNS, 0 * MARKET)}, declared=declared),
    )
    assert (result.verdict, result.agents["ppo"].new) == ("regression", 0)
    assert set(result.notes) == {
        "'ppo' has 5 idle runs; it had 0.",
        "'ppo' has 1 diverged run; it had 0.",
    }


def test_interest_on_cash_does_not_make_an_idle_agent_look_good(make_result_directory):
    rate = np.linspace(1e-4, 1.1e-4, DAY_COUNT)
    old, new = (
        make_result_directory(),
        make_result_directory({"ppo": dict.fromkeys(BASELINE_RUNS, rate)}),
    )
    dates = pd.bdate_range("2020-01-01", periods=DAY_COUNT + 2)
    context = pd.DataFrame({"date": dates, "risk_free": np.r_[rate, 0, 0]})
    for path in (old, new):
        context.to_parquet(path / "context.parquet")
    result = gate(old, new)
    assert (result.verdict, result.agents["ppo"].new) == ("regression", 0)
    assert "5 idle runs" in result.notes[0]


def test_further_agents_and_seeds_are_noted(make_result_directory):
    result = gate(
        make_result_directory(),
        make_result_directory({"ppo": BASELINE_RUNS | {9: MARKET}, "sac": REGRESSED_RUNS}),
    )
    assert result.verdict == "pass"
    assert "1 seed that the old run lacks" in result.notes[0]
    assert "'sac' is not in the old run" in result.notes[1]


def test_agent_names_are_escaped(make_result_directory):
    name = "<b>a|b</b> [x](http://example.org) `*c*` &amp; \\ ]]>"
    result = gate(
        make_result_directory({name + "\x1b\n": BASELINE_RUNS}),
        make_result_directory({name + "\x1b\n": REGRESSED_RUNS}),
    )
    page = ElementTree.fromstring(
        f"<p>{MarkdownIt().enable('table').render(as_markdown(result))}</p>"
    )
    assert page.findall(".//tbody/tr")[1][0].text == name
    assert not page.findall(".//a") + page.findall(".//b")
    assert ElementTree.fromstring(as_junit(result)).findall(".//testcase")[1].get("name") == (
        name + "  "
    )
    assert "\x1b" not in as_text(result)


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda text: text[:50], "valid JSON"),
        (lambda text: "[]", "not a gate baseline"),
        (lambda text: text.replace('"gate_format": 1', '"gate_format": 2'), "gate_format is 2"),
        (lambda text: text.replace('"sharpe": 1.2', '"sharpe": NaN'), "agents.ppo.*finite"),
        (lambda text: text.replace('"seed": 1', '"seed": 0'), "'ppo' must have"),
    ],
)
def test_a_damaged_baseline_is_refused(make_result_directory, tmp_path, damage, cause):
    file = tmp_path / "baseline.json"
    save_baseline(make_result_directory(), file)
    file.write_text(damage(file.read_text()))
    with pytest.raises(InputError, match=f"baseline.json: .*{cause}"):
        gate(file, make_result_directory())


def test_gate_requires_a_validation_split(make_result_directory):
    path = make_result_directory()
    (path / "returns.csv").write_text(
        (path / "returns.csv").read_text().replace("validation", "test")
    )
    with pytest.raises(InputError, match=r"returns\.csv: .*'validation'"):
        gate(path, path)


def test_wrong_use_exits_2_and_writes_nothing(make_result_directory, command, tmp_path):
    path, file = make_result_directory(), tmp_path / "baseline.json"
    assert command("gate", path) == command("gate", path, path, "--save", file) == 2
    assert command("gate", file, path) == 2
    assert not file.exists()


def test_a_study_is_gated_by_its_runs(command, tmp_path, capsys):
    (tmp_path / "validation.json").write_text("{}")
    assert command("gate", tmp_path, tmp_path) == 2
    assert "this is a study" in capsys.readouterr().err


def test_the_gate_needs_no_torch(make_result_directory):
    path = make_result_directory()
    arguments = [sys.executable, "-X", "importtime", "-m", "seedproof", "gate", path, path]
    imports = subprocess.run(arguments, capture_output=True, text=True, check=True).stderr
    assert " seedproof.gating\n" in imports
    assert " torch\n" not in imports


def run_gate_with_output(command, path, option, file):
    return command("gate", path, *([] if option == "--save" else [path]), option, file)


@pytest.mark.parametrize("option", ["--save", "--markdown", "--junit"])
def test_only_the_gates_own_output_is_replaced(
    make_result_directory, command, tmp_path, capsys, option
):
    path, file = make_result_directory(), tmp_path / "output"
    file.touch()
    assert run_gate_with_output(command, path, option, file) == 0
    gate_output = file.read_bytes()
    assert run_gate_with_output(command, path, option, file) == 0
    assert file.read_bytes() == gate_output
    foreign_contents = [
        b'{"agents": 1}',
        b"<testsuites/>\n",
        b"\xff\x00",
        b"# Notes\n" + gate_output,
        gate_output + b"\nMine\n",
    ]
    for content in foreign_contents:
        file.write_bytes(content)
        assert run_gate_with_output(command, path, option, file) == 2
        assert "would be overwritten" in capsys.readouterr().err
        assert file.read_bytes() == content
    assert run_gate_with_output(command, path, option, path) == 2


@pytest.mark.parametrize(
    "agents",
    [{"ppo": REGRESSED_RUNS}, {"ppo": NOISY_RUNS, "sac": BASELINE_RUNS}, {"sac": BASELINE_RUNS}],
)
def test_output_of_every_verdict_can_be_replaced(make_result_directory, command, tmp_path, agents):
    old, options = (
        make_result_directory(),
        ["--markdown", tmp_path / "gate.md", "--junit", tmp_path / "gate.xml"],
    )
    assert command("gate", old, make_result_directory(agents), *options) != 0
    assert command("gate", old, old, *options) == 0


def test_job_summary_is_appended_to(make_result_directory, command, tmp_path, monkeypatch):
    path, summary = make_result_directory(), tmp_path / "summary"
    summary.write_text("# Tests\n")
    monkeypatch.setenv("GITHUB_STEP_SUMMARY", str(summary))
    assert command("gate", path, path, "--markdown", summary) == 0
    assert summary.read_text().startswith("# Tests\n### seedproof gate: pass")


@pytest.mark.skipif(sys.platform == "win32", reason="no /dev/stdout")
def test_markdown_can_go_to_redirected_stdout(make_result_directory, command, capfd):
    path = make_result_directory()
    assert command("gate", path, path, "--markdown", "/dev/stdout") == 0
    assert "### seedproof gate: pass" in capfd.readouterr().out


def test_interest_on_cash_cannot_hide_a_regression(make_result_directory, tmp_path):
    def audit_runs(name, agent_runs, **settings):
        file = make_result_directory({"ppo": agent_runs}) / "returns.csv"
        table = pd.read_csv(file).query("split == 'validation'")
        test = table.assign(split="test", date=table["date"].str.replace("2020", "2024"))
        pd.concat([table, test]).to_csv(file := tmp_path / f"{name}.csv", index=False)
        audit([file], baseline="equal_weight", out=tmp_path / name, reps=200, **settings)
        return tmp_path / name

    # A worse portfolio with two thirds in bills at 4% has a higher Sharpe ratio at a rate of zero.
    diluted = {
        seed: (each - 0.0003) / 3 + 0.04 / 252 * 2 / 3 for seed, each in BASELINE_RUNS.items()
    }
    unstated = [audit_runs("old", BASELINE_RUNS), audit_runs("new", diluted)]
    assert gate(*unstated).verdict == "cannot tell"
    assert "--risk-free" in as_text(gate(*unstated))
    stated = [
        audit_runs("old4", BASELINE_RUNS, risk_free=0.04),
        audit_runs("new4", diluted, risk_free=0.04),
    ]
    assert gate(*stated).verdict == "regression"
    assert gate(unstated[0], stated[1]).verdict == "incomparable"
