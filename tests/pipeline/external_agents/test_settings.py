from pathlib import Path

import pytest

from seedproof import InputError
from seedproof.pipeline.config.run_settings import load_market_settings, load_settings
from seedproof.pipeline.config.serialization import format_settings
from seedproof.pipeline.external_agents.settings import select_external_agents
from seedproof.pipeline.external_agents.sources import find_sources


def list_external_sources(params):
    agents = select_external_agents(params.agents)
    return {name: find_sources(agent).list_files() for name, agent in agents.items()}


def test_agent_is_named_after_its_class():
    changes = {"agents.Trend.options.bars": 3, "agents.*.rebalance": "week"}
    agents = load_settings(None, changes, ["a.b:Trend", "a.mine:PPO", "ppo"]).agents
    assert list(agents) == ["Trend", "mine_PPO", "ppo", "equal_weight"]
    assert (agents["Trend"].options, agents["Trend"].rebalance) == ({"bars": 3}, "week")


@pytest.mark.parametrize(
    ("agents", "message"),
    [
        *(
            ({name: {"use": "m:A"}}, "a name is")
            for name in ("../up", "a.b", "a@b", "True", 7, "a\n")
        ),
        ({"ppo": {"use": "m:A"}}, "is taken"),
        ({"a": {"use": "m:A"}, "A": {"use": "m:B"}}, "is taken"),
        (["m:A", "n:A"], "two agents are called A"),
        (["mine.py:A"], "my_agent:MyAgent for my_agent.py"),
        ({"a": {"use": "mine"}}, "module:Name"),
        ({"a": {"use": "m:A", "option": {}}}, "Did you mean 'options'"),
        (["mine"], "unknown agent 'mine'"),
    ],
)
def test_invalid_agent_entry_is_rejected(agents, message):
    with pytest.raises(InputError, match=message):
        load_settings({"agents": agents})


def test_entry_point_registers_an_agent_name(write_file, monkeypatch):
    write_file("site-packages/kit-1.dist-info/METADATA", "Name: kit\nVersion: 1\n")
    write_file(
        "site-packages/kit-1.dist-info/entry_points.txt", "[seedproof.agents]\nkit = kit:A\n"
    )
    module = write_file("site-packages/kit.py", "")
    monkeypatch.syspath_prepend(module.parent)
    params = load_settings({"agents": {"kit": None, "other": {"use": "kit"}}})
    assert params.agents["kit"].use == params.agents["other"].use == "kit:A"
    assert list_external_sources(params)["kit"] == [module]


def test_find_sources_follows_imports_without_running_them(write_file):
    files = [
        write_file("study/kit/__init__.py", "raise SystemExit"),
        write_file(
            "study/kit/agent.py", "import numpy, json\nfrom . import near\ndef f(): import lazy"
        ),
        write_file(
            "study/kit/near.py", "import importlib\nimportlib.import_module('plain.deep.named')"
        ),
        write_file("study/plain/deep/named.py", ""),
        write_file("lazy.py", "import kit.agent, missing"),
        write_file("study/model.bin", ""),
    ]
    write_file("study/kit/unused.py", "")
    file = write_file("study/p.yaml", "agents: {a: {use: 'kit.agent:A', depends: [model.bin]}}")
    params = load_settings(file)
    assert list_external_sources(params) == {"a": sorted(files)}
    assert list(find_sources(params.agents["a"]).compute_fingerprint()["versions"]) == ["numpy"]


@pytest.mark.parametrize("module_path", ["mine.py", "study/mine.py"])
def test_resolved_settings_find_the_module_from_any_directory(write_file, monkeypatch, module_path):
    module = write_file(module_path, "")
    params = load_settings(write_file("study/p.yaml", "agents: ['mine:A']"))
    resolved = write_file("out/deep/p.yaml", format_settings(params, Path("out/deep")))
    monkeypatch.chdir("out")
    assert list_external_sources(load_settings(resolved)) == {"A": [module]}


def test_market_selects_from_top_level_agents(write_file):
    module = write_file("study/mine.py", "")
    file = write_file("study/p.yaml", "agents: {a: {use: 'mine:A'}}\nmarkets: {us: {agents: [a]}}")
    assert list_external_sources(load_market_settings(file)["us"]) == {"a": [module]}


@pytest.mark.parametrize(("use", "message"), [("absent:A", "no module"), ("random:A", "Python's")])
def test_unusable_module_raises_input_error(use, message):
    with pytest.raises(InputError, match=message):
        list_external_sources(load_settings({"agents": [use]}))
