import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from seedproof import InputError

SCORES = {"ppo": [1.38, 1.23, 1.22, 1.40, 0.73], "spy": [1.0, 1.1, 0.9, 1.25, 0.8]}
RUNS = [(name, seed, score) for name, scores in SCORES.items() for seed, score in enumerate(scores)]
SHARED = Path(__file__).parents[4] / "shared" / "data"
needs_samples = pytest.mark.skipif(not SHARED.exists(), reason="the sample data is absent")


def write_text(name, text):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_text(text)
    return name


def write_runs(name, header, row):
    return write_text(name, "\n".join([header, *(row.format(*run) for run in RUNS)]))


def write_logs(file, text):
    return [
        write_text(f"{name}/seed{seed}/{file}", text.format(score)) for name, seed, score in RUNS
    ]


def write_evaluations():
    for name, seed, score in RUNS:
        np.savez(f"{name}_{seed}", timesteps=[1, 2], results=[[0, 0], [score - 1, score + 1]])
    return "*.npz"


def write_marl_eval():
    agents = {name: {} for name in SCORES}
    for name, seed, score in RUNS:
        step = {"step_count": 1, "return": [9]}
        agents[name][seed] = {"step_1": step, "absolute_metrics": {"return": [0, 2 * score]}}
    return write_text("marl.json", json.dumps({"env": {"task": agents}}))


def write_chart():
    columns = {
        f"{name}-seed{seed} - reward{end}": [0, score + len(end)]
        for name, seed, score in RUNS
        for end in ("", "__MIN", "__MAX")
    }
    return write_text("chart.csv", pd.DataFrame(columns).to_csv(index_label="Step"))


MONITOR = '#{{"t_start": 1.5, "env_id": "x"}}\nr,l,t\n'
LAYOUTS = {
    "rliable": lambda: {name: np.array(scores)[:, None] for name, scores in SCORES.items()},
    "rliable as json": lambda: write_text("a.json", json.dumps(SCORES)),
    "adastop": lambda: write_text("a.csv", pd.DataFrame(SCORES).to_csv()),
    "long": lambda: write_runs("a.csv", "algorithm,run,score", "{},{},{}"),
    "curves": lambda: write_runs("a.csv", "agent,seed,step,reward", "{0},{1},9,{2}\n{0},{1},1,0"),
    "progress": lambda: write_logs(
        "progress.csv", "time/total_timesteps,eval/mean_reward,time/fps\n1,0,\n2,{},\n2,,7\n"
    ),
    "monitors": lambda: [
        *write_logs("0.monitor.csv", MONITOR + "{0},5,1\n-1,5,3\n{0},5,4\n"),
        *write_logs("1.monitor.csv", MONITOR + "{0},5,2\n1,5,5\n{0},5,6\n{0},5,7\n"),
    ],
    "evaluations": write_evaluations,
    "marl-eval": write_marl_eval,
    "w&b runs": lambda: write_runs(
        "a.csv", "Name,State,Created,reward", "{}_seed{},finished,2024-01-31T10:00:00.000Z,{}"
    ),
    "w&b chart": write_chart,
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_layout_gives_the_same_estimates_and_no_verdict(layout, audit):
    result = audit(LAYOUTS[layout]())
    scale = 5 / 7 if layout == "monitors" else 1
    assert result["agents"]["ppo"]["iqm"]["estimate"] == pytest.approx(1.2767 * scale, abs=1e-4)
    assert result["agents"]["ppo"]["improvement"]["estimate"] == pytest.approx(18 / 25)
    assert "comparisons" not in result
    assert "ppo has 5 runs on 1 task" in repr(result)


def test_mlflow_needs_the_metric_and_counts_failed_runs(audit):
    header = "Start Time,Run ID,Name,Status,algo,lr,sharpe"
    file = write_runs(
        "runs.csv", header, "2024-01-31 10:00:00,x{0}{1},cat-7{1},FINISHED,{0},0.1,{2}"
    )
    write_text(file, Path(file).read_text() + "\n2024-01-31 10:00:00,y,dog-1,FAILED,ppo,0.1,")
    with pytest.raises(InputError, match="--metric, from 'lr', 'sharpe'"):
        audit(file)
    result = audit(file, metric="sharpe", agent_column="algo")
    assert result["agents"]["ppo"]["scores"] == {"all": SCORES["ppo"]}
    assert "1 of 11 runs are unfinished" in repr(result)


def test_swapped_axes_are_refused(audit):
    with pytest.raises(InputError, match="axes swapped"):
        audit({name: np.array([scores]) for name, scores in SCORES.items()})


def test_report_has_learning_curves(audit):
    result = audit(LAYOUTS["curves"](), out="out")
    assert result["learning"]["ppo"]["iqm"][-1]["estimate"] == pytest.approx(1.2767, abs=1e-4)
    assert "Learning curves" in Path("out/report.html").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("text", "name", "message"),
    [
        ("agent,run,score\nspy,0,1\nspy,0,2", "a.csv", "row 3.* second score"),
        ("agent,run,score\nspy,0,1\nspy,1,", "a.csv", "row 3.* empty cell"),
        ('{"spy": [1, null]}', "a.json", "spy holds nan"),
        ("[1, 2]", "a.json", "not in the layout"),
        ("text", "a.npz", "not in the layout"),
    ],
)
def test_bad_scores_are_refused(text, name, message, audit):
    with pytest.raises(InputError, match=message):
        audit(write_text(name, text))


@needs_samples
def test_atari_matches_the_published_aggregates(audit):
    file = SHARED / "scores" / "atari100k.csv"
    agents = audit(file, baseline="SimPLe", metric="human_normalized_score")["agents"]
    actual = [agents["SPR"][key]["estimate"] for key in ("mean", "median", "iqm", "optimality_gap")]
    assert actual == pytest.approx([0.6158, 0.3956, 0.3366, 0.5773], abs=1e-4)


def test_score_may_be_the_first_column(audit):
    result = audit(write_logs("scores.csv", "score,length\n{},9"), metric="score")
    assert result["agents"].keys() == SCORES.keys()
    assert result["agents"]["ppo"]["scores"] == {"all": SCORES["ppo"]}
