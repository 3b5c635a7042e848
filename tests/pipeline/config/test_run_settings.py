import pytest

from seedproof import InputError, load_task
from seedproof.agents import AGENTS
from seedproof.pipeline.config.run_settings import (
    load_market_settings,
    load_settings,
    parse_overrides,
)
from seedproof.pipeline.config.serialization import format_settings


@pytest.fixture
def load_yaml(tmp_path):
    def load_text(text, *overrides, only=()):
        (tmp_path / "p.yaml").write_text(text)
        return load_settings(tmp_path / "p.yaml", parse_overrides(overrides), only)

    return load_text


def test_shipped_params_equal_the_defaults(repository):
    shipped, exclude = repository / "params.yaml", {"data": {"root"}, "split": True}
    assert load_settings(shipped).model_dump(exclude=exclude) == load_settings().model_dump(
        exclude=exclude
    )
    assert load_task(shipped).splits == load_task().splits


def test_format_settings_round_trips(load_yaml, tmp_path):
    params = load_yaml(
        "data: {prices: 'a b.csv', exclude: {NO: 2020-04-20}}\n"
        "agents: {ppo: {learning_rate: 1e-5}}\n"
        "audit: {regimes: {'crash: #1': {start: 2020-02-01, end: 2020-04-01}}}"
    )
    assert load_yaml(format_settings(params, tmp_path)) == params
    assert load_yaml(format_settings(load_yaml(""), tmp_path)) == load_yaml("")


def test_market_settings_merge_with_the_top_level(tmp_path):
    (tmp_path / "b").mkdir()
    (tmp_path / "b" / "own.yaml").write_text(
        "data: {prices: b.csv}\nagents: [sac]\nsplit: {shares: [60, 20, 20]}"
    )
    (tmp_path / "p.yaml").write_text(
        "split: {retrain: year}\ndata: {root: shared}\ntrading: {cost: 0.002}\n"
        "agents: {ppo: {clip: 0.1}, sac: {tau: 0.5}}\n"
        "markets: {a: {data: {prices: a.csv}, trading: {spread: 0.01}}, b: b/own.yaml}"
    )
    overrides = {"seeds": 3, "markets.a.trading.lag": 0}
    a, b = load_market_settings(tmp_path / "p.yaml", overrides).values()
    assert a.data.list_files() + b.data.list_files() == [
        tmp_path / "shared/a.csv",
        tmp_path / "b/b.csv",
    ]
    assert (a.trading.cost, a.trading.spread, a.trading.lag, a.seeds) == (0.002, 0.01, 0, 3)
    assert (b.trading.cost, b.trading.spread, b.trading.lag, b.seeds) == (0.002, 0, 1, 3)
    assert (b.split.shares, b.split.retrain) == ((60, 20, 20), "year")
    assert (list(b.agents), b.agents["sac"].tau) == (["sac", "equal_weight"], 0.5)


def test_override_keeps_other_agents_and_aliased_sections(load_yaml):
    assert list(load_yaml("", "agents.ppo.steps=1e4").agents) == list(AGENTS)
    agents = load_yaml("agents: {ppo: &a {steps: 7}, garch_drl: *a}", "agents.ppo.steps=9").agents
    assert (agents["ppo"].steps, agents["garch_drl"].steps) == (9, 7)


def test_wildcard_overrides_every_agent_with_the_parameter(load_yaml):
    agents = load_yaml("", "agents.*.k=3").agents
    assert {name: agent.k for name, agent in agents.items() if hasattr(agent, "k")} == {
        "topk_ppo": 3,
        "random_topk": 3,
    }


@pytest.mark.parametrize(
    "text", ["agents: [sac]", "agents:\n  sac:\ntrading:\n", "\ufeffagents: {sac: {}}\r\n"]
)
def test_agent_list_formats_always_add_the_baseline(load_yaml, text):
    assert list(load_yaml(text).agents) == ["sac", "equal_weight"]


def test_selected_agents_keep_their_settings_and_the_baseline(load_yaml):
    params = load_yaml(
        "agents: {ppo: {steps: 5}, sac: {}, index: {}}\naudit: {baseline: index}",
        only=["ppo", "ddpg"],
    )
    assert list(params.agents) == ["ppo", "ddpg", "equal_weight", "index"]
    assert params.agents["ppo"].steps == 5


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("seed: 3", "unknown parameter 'seed'. Did you mean 'seeds'?"),
        ("seeds: 0", "seeds is 0: it should be greater than or equal to 1"),
        ("trading: {costs: 0.1}", "unknown parameter 'trading.costs'. Did you mean 'cost'?"),
        ("trading: {cost: 10}", "trading.cost is 10: it should be less than or equal to 0.1"),
        ("trading: {cost: .nan}", "trading.cost is nan"),
        ("agents: {PPO: {}}", "unknown agent 'PPO'. Did you mean 'ppo'?"),
        ("agents: {td3: {}}", "unknown agent 'td3'. Choose from: topk_ppo, "),
        ("agents: {ppo: {lr: 1}}", "unknown parameter 'agents.ppo.lr'. Choose from: "),
        ("agents: {ppo: 3}", "agents.ppo must hold 'key: value' lines"),
        (
            "agents: {ppo: {rebalance: often}}",
            "agents.ppo.rebalance is 'often': it should be 'bar'",
        ),
        ("agents: {ppo_her: {width: 10}}", "width (10) must be a multiple of heads (4)"),
        ("audit: {baseline: spy}", "audit.baseline is 'spy', which is not among the agents"),
        ("audit: {regimes: {a: {start: 2020-01-01, stop: 1}}}", "audit.regimes.a.end"),
        ("seeds: 3\nseeds: 4", "not valid YAML at line 2: found duplicate key"),
        ("a:\n\tb: 1", "not valid YAML at line 2"),
        ("markets: {a: {trading: {fee: 1}}}", "markets.a: unknown parameter 'trading.fee'"),
        ("markets: {../up: {}}", "this name is used as a directory name"),
        ("markets: {a: {}, A: {}}", "markets.A: this name is taken"),
        ("- 1", "the top level must hold"),
        pytest.param("[" * 5000, "nested too deeply", id="deep"),
        pytest.param("#" * 1_000_001, "1 MB at most", id="large"),
    ],
)
def test_invalid_settings_raise_a_one_line_error(load_yaml, text, message):
    with pytest.raises(InputError) as caught:
        load_yaml(text)
    assert message in str(caught.value)
    assert "p.yaml: " in str(caught.value)
    assert "\n" not in str(caught.value)
