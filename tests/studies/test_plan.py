"""Expansion of a `study` section into runs, without training."""

import pytest

from seedproof import InputError
from seedproof.cli import app
from seedproof.pipeline.config.run_settings import load_settings
from seedproof.studies.plan import StudyPlan

HEADER = "seeds: 30\nagents: {topk_ppo: {k: 6}, random_topk: {k: 6}, ewma_crp: {}}\n"


@pytest.fixture
def make_plan(tmp_path):
    def build_plan(study, header=HEADER, changes=None):
        (tmp_path / "p.yaml").write_text(f"{header}study: {study}")
        return StudyPlan(tmp_path / "p.yaml", changes)

    return build_plan


def test_variants_inherit_first_seeds_and_study_agents(make_plan):
    runs = make_plan(
        "{seeds: 10, agents: [topk_ppo], variants: {a: {}, b: {set: {seeds: 20}}}}"
    ).runs
    headline, a, b = (run.params for run in runs.values())
    assert (headline.seeds, a.seeds, b.seeds) == (30, 10, 20)
    assert a.make_training_plan().seed_blocks == headline.make_training_plan().seed_blocks[:2]
    assert a.agents == {name: headline.agents[name] for name in ("topk_ppo", "equal_weight")}


def test_sweep_varies_one_factor_and_grid_varies_all(make_plan):
    vary = "{vary: {agents.*.k: [3, 4], trading.cost: [0, 0.01]}}"
    study_plan = make_plan(f"{{sweeps: {{s: {vary}}}, grids: {{g: {vary}}}}}")
    actual = {
        n: (r.params.agents["random_topk"].k, r.params.trading.cost)
        for n, r in study_plan.runs.items()
    }
    assert actual == {
        "headline": (6, 0.001),
        "s-k-3": (3, 0.001),
        "s-k-4": (4, 0.001),
        "s-cost-0": (6, 0),
        "s-cost-0.01": (6, 0.01),
        "g-3-0": (3, 0),
        "g-3-0.01": (3, 0.01),
        "g-4-0": (4, 0),
        "g-4-0.01": (4, 0.01),
    }
    assert ("s", "agents.*.k", ("headline", "s-k-3", "s-k-4")) in study_plan.series


def test_sweep_with_overrides_adds_center_run(make_plan):
    study_plan = make_plan("{sweeps: {k: {set: {trading.cost: 0}, vary: {agents.*.k: [3]}}}}")
    assert study_plan.series == [("k", "agents.*.k", ("k", "k-3"))]
    assert study_plan.runs["k"].params.trading.cost == 0


def test_run_names_are_unique_and_safe_directory_names(make_plan):
    vary = "{agents.topk_ppo.k: [3], agents.random_topk.k: [3], data.root: [../up, b]}"
    assert list(make_plan(f"{{sweeps: {{s: {{vary: {vary}}}}}}}").runs)[1:] == [
        "s-topk_ppo-k-3",
        "s-random_topk-k-3",
        "s-root-1",
        "s-root-2",
    ]


def test_overrides_apply_in_order_of_cli_base_variant(make_plan):
    study = """{variants: {
        a: {agents: [topk_ppo, ppo], set: {agents.topk_ppo.k: 2, agents.*.k: 3, trading.lag: 0}},
        b: {base: a, set: {agents.topk_ppo.k: 4}}}}"""
    runs = make_plan(study, changes={"agents.*.k": 9, "agents.*.steps": 7}).runs
    assert [run.params.agents["topk_ppo"].k for run in runs.values()] == [9, 3, 4]
    assert [run.reference for run in runs.values()] == [None, "headline", "a"]
    assert (runs["b"].params.trading.lag, runs["b"].params.agents["ppo"].steps) == (0, 7)


def test_variant_uses_own_market_and_file_relative_paths(make_plan, tmp_path):
    header = "audit: {claims: c.yaml}\nmarkets: {x: {seeds: 2}, y: {seeds: 3}}\n"
    runs = make_plan("{variants: {a: {set: {data.root: other}}, b: {market: y}}}", header).runs
    assert {name: (run.params.seeds, run.reference) for name, run in runs.items()} == {
        "x": (2, None),
        "y": (3, None),
        "a": (2, "x"),
        "b": (3, "y"),
    }
    assert runs["a"].params.data.root == tmp_path / "other"
    assert [runs[name].params.audit.claims for name in "xy"] == [tmp_path / "c.yaml", None]


def test_printed_settings_round_trip(make_plan, tmp_path, monkeypatch, capsys):
    study_plan = make_plan(
        "{seeds: 3, sweeps: {k: {vary: {agents.*.k: [3, 4]}}}, "
        "tuning: {t: {space: {topk_ppo: {k: [1, 2]}}}}}"
    )
    monkeypatch.chdir(tmp_path)
    app(["params", "--params", "p.yaml"], standalone_mode=False)
    text = capsys.readouterr().out
    (tmp_path / "full.yaml").write_text(text)
    assert "# Its runs: headline, k-3, k-4, t\n" in text
    assert StudyPlan(tmp_path / "full.yaml").settings == study_plan.settings
    assert load_settings(tmp_path / "full.yaml") == study_plan.headline_settings


@pytest.mark.parametrize(
    ("study", "message"),
    [
        ("{variant: {}}", "unknown parameter 'study.variant'. Did you mean 'variants'?"),
        ("{variants: {a: {set: {trading.fee: 1}}}}", "variants.a: unknown parameter 'trading.fee'"),
        ("{sweeps: {k: {vary: {agents.*.k: [3, 0]}}}}", "sweeps.k (k-0): agents.topk_ppo.k is 0"),
        ("{sweeps: {k: {vary: {agents.*.k: [3, 3]}}}}", "drop a repeated value"),
        ("{sweeps: {k: {vary: {agents.*.k: []}}}}", "study.sweeps.k.vary"),
        ("{variants: {../a: {}}}", "this name is used as a directory name"),
        ("{variants: {Headline: {}}}", "this name is taken"),
        ("{variants: {a: {base: b}, b: {}}}", "'b', which is not an earlier variant"),
        ("{variants: {a: {market: m}}}", "'m', which is not among the markets"),
        ("{variants: {a: {agents: [ppo], set: {agents.sac.steps: 9}}}}", "would change nothing"),
        (f"{{grids: {{g: {{vary: {dict.fromkeys('abc', [1] * 99)}}}}}}}", "970,299 variants"),
    ],
    ids=lambda text: text[:30],
)
def test_invalid_study_error_names_location(make_plan, study, message):
    with pytest.raises(InputError, match=r"p\.yaml: ") as caught:
        make_plan(study)
    assert message in str(caught.value)
