import pytest

from seedproof.errors import InputError
from seedproof.reports.schema.tuning import ControlRecord
from seedproof.reports.sections.tuning import build_control_section
from seedproof.studies import control
from seedproof.studies.experiment_runner import ExperimentRunner
from seedproof.studies.plan import StudyPlan
from seedproof.studies.running import check_plan

SMALL_CONTROL = {"seeds": 2, "assets": 8, "days": 3000, "seed": 11}


@pytest.fixture
def make_plan(prices, tmp_path):
    prices.to_csv(tmp_path / "prices.csv")

    def build_plan(agents, variants=None, **settings):
        study = {"variants": variants or {}, "control": SMALL_CONTROL | settings}
        return StudyPlan(
            {"data": {"prices": tmp_path / "prices.csv"}, "agents": agents, "study": study}
        )

    return build_plan


def test_insufficient_budget_fails_and_identical_learners_train_once(
    make_plan, tmp_path, monkeypatch
):
    plan = make_plan(
        {"ppo": {"steps": 160_000, "checkpoints": 2}, "ewma_crp": {}},
        {
            "short": {"set": {"agents.ppo.steps": 100}},
            "noisy": {"set": {"trading.price_noise": 0.1}},
        },
    )
    arguments = plan.settings.control, {n: r.params for n, r in plan.runs.items()}
    record = control.run_controls(*arguments, ExperimentRunner(tmp_path, 1))
    passed = {address: result["passed"] for address, result in record["agents"].items()}
    assert passed == {"headline/ppo": True, "short/ppo": False, "noisy/ppo": True}
    assert len(list((tmp_path / "control").iterdir())) == 2
    rows = build_control_section(ControlRecord.model_validate(record)).blocks[0].rows
    assert [(row[1], row[-1]) for row in rows] == [
        ("headline and noisy", "passes"),
        ("short", "fails"),
    ]

    monkeypatch.delattr(control, "train_block")
    assert control.run_controls(*arguments, ExperimentRunner(tmp_path, 1)) == record


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"runs": ["headlin"]}, "Did you mean 'headline'"),
        ({"set": {"trading.cost": 0}}, "only agents can be changed"),
        ({"set": {"agents.topk_ppo.kk": 2}}, "set: unknown parameter"),
        ({"assets": 4}, "headline/topk_ppo: k is 5.* Raise `assets`"),
        ({"days": 500, "seed": 6}, "too little to measure an agent by"),
    ],
)
def test_invalid_control_is_rejected_before_training(make_plan, tmp_path, settings, message):
    with pytest.raises(InputError, match=f"study.control: .*{message}"):
        check_plan(make_plan({"topk_ppo": {"k": 5}}, **settings), ExperimentRunner(tmp_path))
