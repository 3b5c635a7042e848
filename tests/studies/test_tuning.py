import math

import numpy as np
import pandas as pd
import pytest

from seedproof.agents import AGENTS
from seedproof.errors import InputError
from seedproof.pipeline import training
from seedproof.reports.audit_file import read_audit
from seedproof.studies.experiment_runner import ExperimentRunner
from seedproof.studies.plan import StudyPlan
from seedproof.studies.running import check_plan, study, tune_entry
from seedproof.studies.scores import ValidationScore
from seedproof.studies.trial_history import read_trial_history
from seedproof.studies.tuning_settings import DEFAULT_SPACES

PPO = {"steps": 200, "episodes": 2, "samples": 3, "checkpoints": 1, "window": 5}


@pytest.fixture
def make_params(prices, tmp_path):
    """Return a factory for the parameters of a study with one search, named `tuned`."""

    def build_params(table=prices, agents=None, **tuning):
        table.to_csv(tmp_path / "prices.csv")
        return {
            "data": {"prices": tmp_path / "prices.csv"},
            "seeds": 2,
            "block": 2,
            "agents": agents or {"ppo": PPO, "ewma_crp": {}},
            "audit": {"reps": 100},
            "study": {"tuning": {"tuned": {"trials": 5, "trial_seeds": 2, "batch": 2} | tuning}},
        }

    return build_params


def run_search(params, output_directory, workers=1):
    return tune_entry("tuned", StudyPlan(params), ExperimentRunner(output_directory, workers))


class FakeRunner:
    """A runner on which PPO's score peaks at a known learning rate and diverges above it."""

    def train_and_score(self, runs, trial):
        rates = {label: params.agents["ppo"].learning_rate for label, params in runs.items()}
        return {
            label: {
                "ppo": ValidationScore("", [0], [-abs(math.log(rate / 0.004))], int(rate > 0.004))
            }
            for label, rate in rates.items()
        }


def test_search_converges_to_best_non_diverging_value(make_params):
    space = {"ppo": {"learning_rate": {"low": 1e-6, "high": 1, "log": True}}}
    plan = StudyPlan(make_params(agents=["ppo"], trials=40, space=space))
    trials = tune_entry("tuned", plan, FakeRunner())["agents"]["ppo"]["trials"]
    rates = np.array([trial["values"]["learning_rate"] for trial in trials[1:]])
    log_errors = np.abs(np.log(rates / 0.004))
    assert np.median(log_errors[-15:]) < np.median(log_errors[:10]) / 2
    assert [trial["score"] is None for trial in trials[1:]] == list(rates > 0.004)
    assert plan.runs["tuned"].params.agents["ppo"].learning_rate == rates[rates <= 0.004].max()


def test_untuned_agent_wins_unless_trial_scores_higher(make_params):
    plan = StudyPlan(make_params(agents={"ppo": {"learning_rate": 0.004}}))
    assert tune_entry("tuned", plan, FakeRunner())["agents"]["ppo"]["winner"] == 0
    assert plan.runs["tuned"].params.agents == plan.headline_settings.agents


def test_resumed_search_equals_uninterrupted_search(make_params, tmp_path, monkeypatch):
    expected, trained, train = (
        run_search(make_params(), tmp_path / "whole"),
        [],
        training.train_block,
    )

    def train_with_one_interrupt(*arguments, **options):
        trained.append(None)
        if len(trained) == 4:
            raise KeyboardInterrupt
        return train(*arguments, **options)

    monkeypatch.setattr(training, "train_block", train_with_one_interrupt)
    with pytest.raises(KeyboardInterrupt):
        run_search(make_params(), tmp_path / "broken")
    assert run_search(make_params(), tmp_path / "broken") == expected
    assert len(trained) == 5 + 1


def test_trials_ignore_test_data(make_params, prices, tmp_path):
    before = run_search(make_params(trials=3), tmp_path / "a")
    prices.iloc[340:] *= np.random.default_rng(0).uniform(0.9, 1.1, prices.iloc[340:].shape)
    assert run_search(make_params(prices, trials=3), tmp_path / "b") == before


def test_external_agent_is_tuned_through_options(make_params, repository, tmp_path):
    agents = {
        "mine": {
            "use": "momentum:Momentum",
            "folder": repository / "examples",
            "options": {"top": 2},
        }
    }
    space = {"mine": {"options.bars": {"low": 5, "high": 100, "whole": True}}}
    record = run_search(make_params(agents=agents, trials=3, space=space), tmp_path)["agents"][
        "mine"
    ]
    assert [list(trial["values"]) for trial in record["trials"]] == [[], *[["options.bars"]] * 2]
    assert len({trial["score"] for trial in record["trials"]}) > 1


@pytest.mark.slow
def test_result_is_independent_of_worker_count(make_params, tmp_path):
    assert run_search(make_params(), tmp_path / "two", 2) == run_search(
        make_params(), tmp_path / "one"
    )


@pytest.mark.slow
def test_winners_use_fresh_seeds_and_all_trials_are_counted(make_params, tmp_path):
    output_directory = tmp_path / "out"
    record = study(make_params(trials=3), output_directory, workers=1)["tuning"]["tuned"]
    assert [len(search["trials"]) for search in record["agents"].values()] == [3, 3]
    seeds = set(pd.read_csv(output_directory / "runs/tuned/returns.csv")["seed"].dropna())
    assert seeds == {0, 1} and not seeds & set(record["trial_seeds"])
    assert len(read_trial_history(output_directory)) == 6
    assert read_audit(output_directory / "runs/tuned")["selection"]["configurations"] == 6
    assert "Winners (tuned)" in (output_directory / "report.html").read_text(encoding="utf-8")


def test_default_spaces_have_equal_size_per_agent_kind(make_params, tmp_path):
    sizes = {name: len(space) for name, space in DEFAULT_SPACES.items()}
    expected = {"learner": 4, "rule": 3}
    assert sizes == {n: expected[a.kind] for n, a in AGENTS.items() if a.kind != "baseline"}
    check_plan(StudyPlan(make_params(agents=list(sizes))), ExperimentRunner(tmp_path))


@pytest.mark.parametrize(
    ("space", "message"),
    [
        ({"sac": {"tau": [0.1]}}, "space.sac: no such agent runs"),
        ({"ppo": {"learnig_rate": [0.1]}}, "Did you mean 'learning_rate'"),
        ({"ppo": {"gamma": {"low": 0, "high": 2}}}, "space.ppo.gamma: .* less than or equal to 1"),
        ({"ppo": {"epochs": {"low": 1, "high": 4}}}, "space.ppo.epochs: .* integer"),
        ({"ppo": {"gamma": {"low": 0, "high": 1, "log": True}}}, "low must be above 0"),
        ({"ppo": {"gamma": []}}, "give low and high, or a list"),
        ({"ppo": {}, "ewma_crp": {}}, "none of its agents has"),
    ],
)
def test_invalid_space_is_rejected_before_training(make_params, tmp_path, space, message):
    with pytest.raises(InputError, match=message):
        check_plan(StudyPlan(make_params(space=space)), ExperimentRunner(tmp_path))
