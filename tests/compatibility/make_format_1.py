"""Write format-1.tar.xz: one of everything that a user could store with seedproof 0.1.0.

The archive is frozen. This script records how it was made, with commit e53d3b3 on Python 3.11:

    git worktree add ../format-1 e53d3b3
    python3.11 -m venv ../format-1/.venv
    ../format-1/.venv/bin/pip install -c ../format-1/constraints.txt '../format-1[tuning]'
    ../format-1/.venv/bin/python tests/compatibility/make_format_1.py

All prices are generated. They are not a market.
"""

import shlex
import subprocess
import sys
import tarfile
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

ARCHIVE_PATH = Path(__file__).with_name("format-1.tar.xz")
DATES = pd.bdate_range("2015-01-05", periods=300, name="date")
INPUT_FILES = {
    "run.yaml": """\
data: {root: data, prices: first.csv}
seeds: 2
block: 2
device: cpu
agents:
  topk_ppo: {steps: 300, checkpoints: 2, k: 2, rebalance: week}
  ppo_her: {steps: 300, checkpoints: 2, episodes: 2, samples: 3}
  ppo: {steps: 300, checkpoints: 2, episodes: 2, samples: 3}
  ddpg: {steps: 300, checkpoints: 2, episodes: 2, updates: 2}
  sac: {steps: 300, checkpoints: 2, episodes: 2, updates: 2}
  garch_drl: {steps: 300, checkpoints: 2, episodes: 2, samples: 3}
  ewma_crp: {}
  buy_and_hold: {}
  random_topk: {k: 2}
  tilt: {use: "user_agent:Tilt"}
audit: {reps: 200}
""",
    "markets.yaml": """\
seeds: 3
block: 3
device: cpu
agents:
  ppo: {steps: 300, checkpoints: 2, episodes: 2, samples: 3}
audit: {reps: 200}
markets:
  first:
    data: {root: data, prices: first.csv}
  second:
    data: {root: data, prices: second.csv}
    split: {retrain: 25}
""",
    "study.yaml": """\
data: {root: data, prices: first.csv}
seeds: 2
block: 2
device: cpu
agents:
  ppo: {steps: 300, checkpoints: 2, episodes: 2, samples: 3}
  tilt: {use: "user_agent:Tilt"}
audit: {reps: 200}
study:
  seeds: 2
  agents: [ppo]
  variants:
    high_gamma: {set: {agents.ppo.gamma: 0.9}}
  tuning:
    tuned: {trials: 3, trial_seeds: 2}
""",
    "user_agent.py": """\
import numpy as np


class Tilt:
    rebalance = "week"

    def fit(self, task, seed):
        self.exponent = 1 + seed

    def weights(self, past):
        growth = (1 + past.returns.iloc[-20:]).prod() ** self.exponent
        return np.asarray(growth / growth.sum())
""",
    "templates/report.html": """\
{% extends "seedproof/report.html" %}
{% block brand %}Model risk committee{% endblock %}
{% block style %}h1 { color: #0b4783; }{% endblock %}
{% block footer %}<p>{{ answer.title }} {{ scope }} {{ methods }} {{ colours }} {{ home }} \
Tested until {{ audit.window.end }}.</p>
{% for section in sections %}<p>Section {{ section.title }}</p>{% endfor %}{% endblock %}
""",
    "templates/report.tex": """\
<% extends "seedproof/report.tex" %>
<% block brand %>Model risk committee<% endblock %>
<% block preamble %>\\newcommand{\\committee}{}<% endblock %>
<% block footer %>Tested until << audit.window.end >>.<% endblock %>
""",
    "templates/report.md": """\
{% extends "seedproof/report.md" %}
{% block brand %}Model risk committee{% endblock %}
{% block footer %}Tested until {{ audit.window.end }}.{% endblock %}
""",
}
COMMANDS = [
    "run --params run.yaml --out run --workers 1",
    "run --params markets.yaml --out markets --workers 1",
    "study study.yaml --out study --workers 1",
    "audit data/mix_seed*.csv data/market.csv --baseline market --out audit",
    "gate run --save baseline.json",
    "report run --templates templates --out committee",
]


def write_inputs(directory):
    for name, text in INPUT_FILES.items():
        (directory / name).parent.mkdir(exist_ok=True)
        (directory / name).write_text(text)
    data_directory = directory / "data"
    data_directory.mkdir()
    generator = np.random.default_rng(0)
    for name in ("first", "second"):
        closes = 100 * np.cumprod(1 + generator.normal(4e-4, 0.01, (len(DATES), 4)), axis=0)
        table = pd.DataFrame(closes, DATES, [f"asset_{letter}" for letter in "abcd"])
        table.round(4).to_csv(data_directory / f"{name}.csv")
    # Half in the market and half in bills at 4%: 0.1.0 takes the rate as 0 and says "better".
    market = pd.Series(generator.normal(4e-4, 0.01, len(DATES)), DATES, name="return")
    market.to_csv(data_directory / "market.csv")
    for seed in range(5):
        mix = 0.5 * market + 0.5 * 0.04 / 252 + generator.normal(0, 1e-4, len(DATES))
        mix.to_csv(data_directory / f"mix_seed{seed}.csv")


def filter_member(member):
    """Omit files that depend on the machine, and the owner's name."""
    if "__pycache__" in member.name or member.name.endswith("report.pdf"):
        return None
    member.uname = member.gname = ""
    return member


def main():
    executable = Path(sys.executable).with_name("seedproof")
    with TemporaryDirectory() as name:
        directory = Path(name)
        write_inputs(directory)
        for command in COMMANDS:
            subprocess.run([executable, *shlex.split(command)], cwd=directory, check=True)
        with tarfile.open(ARCHIVE_PATH, "w:xz") as archive:
            for path in sorted(directory.iterdir()):
                archive.add(path, path.name, filter=filter_member)


if __name__ == "__main__":
    main()
