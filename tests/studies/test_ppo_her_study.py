import pandas as pd
import pytest

from seedproof.errors import InputError
from seedproof.papers.claims.paper import load_paper
from seedproof.papers.claims.planning import plan_claims, plan_questions
from seedproof.pipeline.config.run_settings import load_settings
from seedproof.studies.experiment_runner import ExperimentRunner
from seedproof.studies.plan import StudyPlan
from seedproof.studies.running import check_plan
from seedproof.studies.tuning import check_tuning

REGIMES = {"bull": ("2017", "2019"), "bear": ("2020", "2021"), "volatile": ("2022", "2023")}


@pytest.fixture
def study_directory(repository):
    return repository / "studies/ppo-her"


def list_learners(plan):
    """List the learners of every run except the long-budget variants."""
    runs = [run for name, run in plan.runs.items() if not name.startswith("long")]
    agents = (agent for run in runs for agent in run.params.agents.values())
    return [agent for agent in agents if agent.kind == "learner"]


def test_learners_share_budget_and_regimes_are_test_splits(study_directory):
    plan = StudyPlan(study_directory / "params.yaml")
    assert len({(agent.steps, agent.gamma) for agent in list_learners(plan)}) == 1
    assert min(run.params.seeds for run in plan.runs.values()) >= 10
    for name, run in plan.runs.items():
        if years := REGIMES.get(name.rpartition("-")[2]):
            assert run.params.split.test == years


def test_paper_budget_profile_matches_paper(study_directory):
    plan = StudyPlan(study_directory / "paper-budget.yaml")
    assert list(plan.runs) == list(StudyPlan(study_directory / "params.yaml").runs)
    assert {agent.steps for agent in list_learners(plan)} == {1_000_000}
    assert {run.params.device for run in plan.runs.values()} == {"cuda"}
    assert plan.settings.tuning["tuned"].trials == 100
    check_tuning(plan.settings.tuning["tuned"], plan.factories["tuned"])


def test_claims_name_only_planned_agents(study_directory):
    plan, paper = (
        StudyPlan(study_directory / "params.yaml"),
        load_paper(study_directory / "claims.yaml"),
    )
    plan.add_run("tuning", "tuned", "tuned", {})
    references = [
        (scope.run, address)
        for table in paper.tables.values()
        for scope in table.rerun
        for address in (*(paper.agents[method] for method in table.methods), *scope.also.values())
    ]
    for parts in (plan_claims(paper) | plan_questions(paper)).values():
        for part in parts:
            methods = {part.check.method, *part.check.against} - {None, "TQC"}
            references += [(part.check.run, part.agents.get(name, name)) for name in methods]
    for default_run, address in references:
        run, _, agent = address.rpartition("/")
        assert agent in plan.runs[run or default_run or "equities"].params.agents


def test_plan_fits_data_and_assets_are_selected_from_2014(study_directory, tmp_path):
    plan = StudyPlan(study_directory / "params.yaml")
    data = plan.headline_settings.data
    if not (data.root / data.prices).exists():
        pytest.skip("the study's data is not part of the project")
    prices = pd.read_parquet(data.root / data.prices)
    traded = prices[pd.to_datetime(prices["date"]).dt.year == 2014].groupby("ticker")
    most_traded = traded["dollar_volume"].sum().drop("GOOG").nlargest(16)
    assert list(data.assets) == list(most_traded.index)
    check_plan(plan, ExperimentRunner(tmp_path))


def test_cli_overrides_take_precedence_over_profile(tmp_path):
    (tmp_path / "whole.yaml").write_text("seeds: 3\nblock: 3\nagents: [ppo]")
    (tmp_path / "short.yaml").write_text("extends: whole.yaml\nset: {seeds: 2, agents.*.steps: 9}")
    params = load_settings(tmp_path / "short.yaml", {"seeds": 1})
    assert (params.seeds, params.block, params.agents["ppo"].steps) == (1, 3, 9)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("extends: a.yaml", "a.yaml is a profile too"),
        ("extends: b.yaml", "a.yaml: extends: .*b.yaml: No such file"),
        ("extends: b.yaml\nseeds: 3", "unknown parameter 'seeds'"),
    ],
)
def test_invalid_profile_is_rejected(tmp_path, text, message):
    (tmp_path / "a.yaml").write_text(text)
    with pytest.raises(InputError, match=message):
        load_settings(tmp_path / "a.yaml")
