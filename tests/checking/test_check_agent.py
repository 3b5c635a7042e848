import numpy as np
import pytest
from typer.testing import CliRunner

import seedproof
from seedproof.checking import check_agent
from seedproof.cli import app

slow = pytest.mark.slow
SHORT_SPLITS = {
    "split": {"train": ["2015", "2019"], "validation": ["2020", "2020"], "test": ["2021", "2022"]}
}
AGENT_SOURCE = """
import numpy as np
from flawed import Sound

class Chooser(Sound):
    selects_on_validation = True
    def fit(self, task, seed):
        super().fit(task, seed)
        self.bars += int(task.market.returns[task.splits.validation].mean(0).argmax())

class ChooserWithLeak(Chooser):
    def get_fit_returns(self, task):
        return task.market.returns

class Memoriser(Sound):
    rebalance = "bar"
    def fit(self, task, seed):
        super().fit(task, seed)
        self.known = task.market.returns
    def weights(self, past):
        row = len(past.market.dates) + 1
        return np.eye(20)[self.known[row].argmax() if row < len(self.known) else 0]

class Oracle(Memoriser):
    def fit(self, task, seed):
        self.known = np.load("copy.npy")

class Lingering(Sound):
    fits = 0
    def fit(self, task, seed):
        Lingering.fits += 1
        super().fit(task, Lingering.fits)

class Clueless(Sound):
    def weights(self, past):
        mass = np.exp(np.sin(1e4 * past.market.returns[-self.bars]))
        return mass / mass.sum()

class Cautious:
    rebalance = "month"
    def weights(self, past):
        mass = 1 / past.returns.iloc[-60:].var()
        return mass / mass.sum()

class Levered:
    def weights(self, past):
        return past.member * 1.0
"""


@pytest.fixture
def examples(repository, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for file in (repository / "examples").glob("*.py"):
        (tmp_path / file.name).write_bytes(file.read_bytes())
    (tmp_path / "more.py").write_text(AGENT_SOURCE)


@pytest.mark.parametrize(
    ("agent", "expected_statuses", "expected_text"),
    [
        ("flawed:LeakyScaler", {"look-ahead": "fail"}, "fitted on validation rows"),
        ("flawed:Unseeded", {"repeatable": "fail", "look-ahead": "skip"}, "second process"),
        ("flawed:Inert", {"planted signal": "fail"}, "inert"),
        *(
            pytest.param(*case, marks=slow)
            for case in [
                ("flawed:Sound", {}, "no check failed"),
                ("momentum:Momentum", {}, "no check failed"),
                ("skfolio_agent:MinimumVariance", {}, "seeks no return"),
                ("more:Cautious", {"planted signal": "note"}, "That is expected"),
                ("more:Chooser", {}, "no check failed"),
                ("flawed:LeakyFile", {"look-ahead": "fail"}, "sp500_dataset"),
                ("more:ChooserWithLeak", {"look-ahead": "fail"}, "scaler"),
                ("more:Lingering", {"repeatable": "fail", "look-ahead": "skip"}, "state kept"),
                ("more:Clueless", {"planted signal": "fail"}, "Train it for longer"),
            ]
        ),
    ],
)
def test_each_fault_fails_its_own_check_and_no_other(
    examples, agent, expected_statuses, expected_text
):
    result = check_agent(agent, SHORT_SPLITS)
    assert {
        n: c.status for n, c in result.checks.items() if c.status != "pass"
    } == expected_statuses
    assert result.passed == ("fail" not in expected_statuses.values())
    assert expected_text in str(result)


@slow
def test_agents_that_know_the_returns_are_caught(examples):
    np.save("copy.npy", seedproof.load_task().market.returns)
    assert (
        "predicts the real ones"
        in check_agent("more:Oracle", SHORT_SPLITS).checks["look-ahead"].detail
    )
    assert "no signal" in check_agent("more:Memoriser", SHORT_SPLITS).failed


def test_invalid_weights_exit_with_1_and_end_the_checks(examples):
    result = CliRunner().invoke(app, ["check-agent", "more:Levered"])
    assert result.exit_code == 1
    assert "add up to 20" in result.stdout
    assert result.stdout.count("SKIP") == 4


@pytest.mark.parametrize(
    ("agent", "message"),
    [
        ("ppo", "built in"),
        ("more:Nobody", "no class"),
        (dict, "as text"),
        ("nobody", "from: (?!.*sac.*sac)"),
    ],
)
def test_check_agent_rejects_built_in_and_unknown_agents(examples, agent, message):
    with pytest.raises(seedproof.InputError, match=message):
        check_agent(agent)


def test_the_library_examples_run(examples, prices):
    pytest.importorskip("stable_baselines3")
    prices.to_csv("prices.csv")
    agents = {
        "sb3": {"use": "sb3_agent:StableBaselinesPPO", "options": {"steps": 1}},
        "skfolio": {"use": "skfolio_agent:MinimumVariance", "options": {"bars": 60}},
    }
    audit = seedproof.run(
        {"data": {"prices": "prices.csv"}, "agents": agents, "seeds": 2}, "out", 1
    )
    assert len({run["sharpe"] for agent in audit["agents"].values() for run in agent["runs"]}) == 4


@slow
def test_the_stable_baselines_example_passes(examples):
    pytest.importorskip("stable_baselines3")
    result = check_agent("sb3_agent:StableBaselinesPPO")
    assert {check.status for check in result.checks.values()} == {"pass"}, str(result)
