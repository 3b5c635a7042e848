import json
from pathlib import Path

import pandas as pd
import pytest

from seedproof import InputError, load_task
from seedproof.pipeline.config.run_settings import load_settings
from seedproof.pipeline.runner import evaluate_run
from seedproof.pipeline.training import train_agents

AGENT = """
import numpy as np
from pathlib import Path
from parts import constants

class Random:
    def fit(self, task, seed):
        if Path(f"break-{seed}").exists():
            raise KeyError("on purpose")
        Path(f"fitted-{seed}").touch()
        self.mass = np.random.default_rng(seed).random(7) ** constants.POWER
    def weights(self, past):
        return self.mass * past.member / (self.mass @ past.member)

class Fixed:
    def weights(self, past):
        return {"G006": 1}

class SelfEditing(Fixed):
    def fit(self, task, seed):
        Path(constants.__file__).write_text("POWER = 3")
"""


@pytest.fixture
def run(write_file, prices):
    write_file("study/custom.py", AGENT)
    write_file("study/parts/constants.py", "POWER = 1")
    prices.to_csv("study/prices.csv")
    text = "data: {prices: prices.csv}\nseeds: 3\nagents: ['custom:Random', 'custom:Fixed']"

    def run(out="out", workers=1, text=text, stages=("train", "evaluate")):
        """The returns, and the seeds that had to be fitted."""
        params = load_settings(write_file("study/p.yaml", text))
        task = load_task(params)
        if "train" in stages:
            train_agents(params.make_training_plan(), task, Path(out), workers)
        evaluate_run(params, task, Path(out), 1)
        fitted = sorted(Path().glob("fitted-*"))
        for file in fitted:
            file.unlink()
        return Path(out, "returns.csv").read_text(), [int(file.name[-1]) for file in fitted]

    return run


def test_worker_count_does_not_change_the_results(run):
    assert run() == run("pooled", workers=2)
    seeds = pd.read_csv("out/returns.csv").groupby("agent")["seed"].nunique().to_dict()
    assert seeds == {"Fixed": 0, "Random": 3, "equal_weight": 0}
    agents = json.loads(Path("out/manifest.json").read_text())["agents"]
    assert (agents["Random"]["kind"], agents["Fixed"]["kind"]) == ("learner", "rule")
    assert list(agents["Random"]["sources"]["sha256"]) == ["custom", "parts.constants"]
    assert str(Path.cwd()) not in json.dumps(agents)


def test_run_resumes_after_a_failure(run, write_file):
    failure_flag = write_file("break-2", "")
    with pytest.raises(InputError, match=r"(?s)seed 2: fit\(\) failed.*on purpose"):
        run()
    for file in [failure_flag, *Path().glob("fitted-*")]:
        file.unlink()
    returns, fitted = run()
    assert fitted == [2]
    assert run() == (returns, [])


def test_source_edit_invalidates_the_store_and_the_import(run, write_file):
    before, _ = run()
    write_file("study/parts/constants.py", "POWER = 2")
    with pytest.raises(InputError, match="other data, parameters or code"):
        run(stages=["evaluate"])
    after, fitted = run()
    assert after != before
    assert fitted == [0, 1, 2]
    write_file("study/parts/constants.py", "POWER = 1")
    assert run() == (before, [])


def test_source_edit_during_a_run_stores_nothing(run):
    with pytest.raises(InputError, match="changed during the run"):
        run(text="data: {prices: prices.csv}\nagents: ['custom:SelfEditing']")
    assert not list(Path("out").rglob("*.safetensors"))
