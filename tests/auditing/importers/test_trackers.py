"""Logs and exports of Stable-Baselines3, MLflow, W&B and TensorBoard."""

import itertools
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from seedproof import InputError

SCORES = {"ppo": [14.0, 12.0, 17.0], "spy": [10.0, 11.0, 9.0]}
RUNS = [
    (agent, seed, score) for agent, scores in SCORES.items() for seed, score in enumerate(scores)
]
RUN_IDS = itertools.count()
MLFLOW = "Start Time,Duration,Run ID,Name,Source Type,Source Name,User,Status"


def write_lines(path, *lines):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text("\n".join(map(str, lines)) + "\n")
    return path


def write_monitor(path, episodes, env_id="None", start_time=0.0):
    header = "#" + json.dumps({"t_start": start_time, "env_id": env_id})
    return write_lines(path, header, "r,l,t", *(f"{reward},10,{time}" for reward, time in episodes))


def write_progress(path, steps, rewards, metric="rollout/ep_rew_mean"):
    rows = (f"{step},{reward}" for step, reward in zip(steps, rewards, strict=True))
    return write_lines(path, f"time/total_timesteps,{metric}", *rows)


def format_mlflow_row(name, *values, status="FINISHED"):
    metadata = f"2024-05-06 07:08:09,2.5min,id{next(RUN_IDS)},{name},LOCAL,train.py,me,{status}"
    return ",".join([metadata, *map(str, values)])


def get_scores(result, task="all"):
    return {agent: entry["scores"][task] for agent, entry in result["agents"].items()}


@pytest.mark.parametrize(
    ("steps", "expected_end"),
    [([100, 200, 300, 400, 100, 200], 600), ([100, 200, 300, 400, 500, 300], 300)],
    ids=["reset", "rollback"],
)
def test_resumed_run_is_scored_by_its_last_row(audit, steps, expected_end):
    for agent, seed, score in RUNS:
        write_progress(f"{agent}/seed{seed}/progress.csv", steps, [1, 2, 3, 4, 5, score])
    result = audit("*/*/progress.csv")
    assert get_scores(result) == SCORES
    assert result["learning"]["ppo"]["steps"][-1] == expected_end


def test_resumed_evaluations_are_scored_by_their_last_row(audit):
    for agent, seed, score in RUNS:
        np.savez(f"{agent}_{seed}", timesteps=[50, 100, 50], results=[[1], [2], [score]])
    assert get_scores(audit("*.npz")) == SCORES


@pytest.mark.parametrize("is_appended", [True, False])
def test_resumed_monitor_ends_with_the_resumed_episodes(audit, is_appended):
    for agent, seed, score in RUNS:
        first, resumed = [(0, t) for t in range(300)], [(score, t) for t in range(100)]
        if is_appended:
            write_monitor(f"{agent}/seed{seed}/0.monitor.csv", first + resumed)
        else:
            write_monitor(f"{agent}/seed{seed}/0.monitor.csv", first)
            write_monitor(f"{agent}/seed{seed}/1.monitor.csv", resumed, start_time=900.0)
    assert get_scores(audit("*/*/*.csv")) == SCORES


@pytest.mark.parametrize(
    "layout",
    ["{0}/seed{1}/{2}.monitor.csv", "{0}/seed{1}/{3}.monitor.csv", "{0}/{3}_{1}/0.monitor.csv"],
)
def test_each_environment_is_a_task(audit, layout):
    for agent, seed, score in RUNS:
        for index, env_id in enumerate(["Up-v0", "Down-v1"]):
            episodes = [(score - 100 * index, time) for time in (1, 2)]
            write_monitor(layout.format(agent, seed, index, env_id), episodes, env_id)
    result = audit("*/*/*.csv")
    assert get_scores(result, "Up-v0") == SCORES
    assert get_scores(result, "Down-v1")["spy"] == [-90, -89, -91]


def test_agents_without_a_shared_environment_are_refused(audit):
    for agent, seed, score in RUNS:
        write_monitor(f"{agent}/seed{seed}/monitor.csv", [(score, 1)], f"{agent}Env-v0")
    with pytest.raises(InputError, match=r"share no task.*ppoEnv-v0"):
        audit("*/*/*.csv")


def test_runs_with_one_label_in_two_directories_are_not_merged(audit):
    for root in ("old", "new"):
        for agent, seed, score in RUNS:
            write_monitor(f"{root}/{agent}/seed{seed}/0.monitor.csv", [(score, 1)])
    with pytest.raises(InputError, match="comes twice"):
        audit("*/*/*/*.csv")


def test_every_run_is_scored_by_one_metric(audit):
    for agent, seed, score in RUNS:
        directory = f"{agent}/seed{seed}"
        write_monitor(f"{directory}/0.monitor.csv", [(score, 1), (score, 2)])
        write_monitor(f"{directory}/eval/monitor.csv", [(-5, 1), (-5, 2)])
        write_progress(f"{directory}/progress.csv", [10, 20], [0, score])
        if agent == "ppo":
            np.savez(f"{directory}/eval/evaluations", timesteps=[10, 20], results=[[0], [99]])
    assert get_scores(audit(["*/*/*.csv", "*/*/eval/*"])) == SCORES
    with pytest.raises(InputError, match="scored by one metric"):
        audit(["ppo/*/eval/*.npz", "spy/*/progress.csv"])


def test_requested_metric_is_not_replaced_by_another(audit):
    for agent, seed, score in RUNS:
        write_monitor(f"{agent}/seed{seed}/monitor.csv", [(score, 1)])
    with pytest.raises(InputError, match="--metric, from 'rollout/ep_rew_mean'"):
        audit("*/*/*.csv", metric="eval/mean_reward")


def test_nested_logs_are_found_and_header_only_logs_are_skipped(audit):
    for agent, seed, score in RUNS:
        write_monitor(f"logs/{agent}/Up-v0_{seed + 1}/0.monitor.csv", [(score, 1)], "Up-v0")
        write_monitor(f"logs/{agent}/Up-v0_{seed + 1}/1.monitor.csv", [], "Up-v0")
    result = audit(["logs", write_lines("runs.csv", MLFLOW)])
    assert get_scores(result) == SCORES
    assert "runs.csv has a header and no rows" in repr(result)


def write_curves(last_steps):
    """Each run's score rises by 1 per 100 steps."""
    for (agent, seed, score), last_step in zip(RUNS, last_steps, strict=True):
        steps = np.arange(100, last_step + 1, 100)
        write_progress(f"{agent}/seed{seed}/progress.csv", steps, score + (steps - 500) / 100)
    return "*/*/progress.csv"


def test_agents_with_different_budgets_are_compared_at_the_smaller(audit):
    result = audit(write_curves([2000] * 3 + [500] * 3))
    assert get_scores(result) == SCORES
    assert "up to step 500" in repr(result)


def test_truncated_run_is_refused(audit):
    with pytest.raises(InputError, match=r"run '1' of 'ppo'.* 100 to 200.*--score-step"):
        audit(write_curves([500, 200, 500, 500, 500, 500]))


def test_score_step_resolves_a_truncated_run(audit):
    files = write_curves([500, 200, 500, 500, 500, 500])
    assert get_scores(audit(files, score_step=500)) == SCORES | {"ppo": [14, 17]}
    assert get_scores(audit(files, score_step=200))["ppo"] == [11, 9, 14]
    assert get_scores(audit(files, score_step="last"))["ppo"] == [14, 9, 17]


def test_failed_run_does_not_conflict_with_its_rerun(audit):
    rows = [format_mlflow_row(agent, seed, score) for agent, seed, score in RUNS]
    rows += [format_mlflow_row("ppo", 0, 99, status=s) for s in ("FAILED", "KILLED", "RUNNING")]
    result = audit(write_lines("runs.csv", f"{MLFLOW},seed,reward", *rows))
    assert get_scores(result) == SCORES
    assert "3 of 9 runs are unfinished" in repr(result)


def test_search_runs_prefixes_identify_the_metric(audit):
    header = "run_id,experiment_id,status,start_time,metrics.nav,params.lr,params.algo,params.seed"
    rows = (f"r{a}{n},7,FINISHED,2024-05-06 07:08:09,{score},0.1,{a},{n}" for a, n, score in RUNS)
    file = write_lines("runs.csv", header, *rows)
    for metric in (None, "nav", "metrics.nav"):
        assert get_scores(audit(file, metric=metric)) == SCORES


@pytest.mark.parametrize("column", ["dataset", "ticker"])
def test_each_dataset_of_a_run_export_is_a_task(audit, column):
    rows = [
        format_mlflow_row(agent, task, score + offset)
        for task, offset in (("dow", 0), ("hsi", 100))
        for agent, _, score in RUNS
    ]
    result = audit(write_lines("runs.csv", f"{MLFLOW},{column},reward", *rows))
    actual = {agent: sorted(scores) for agent, scores in get_scores(result, "dow").items()}
    assert actual == {agent: sorted(scores) for agent, scores in SCORES.items()}


def test_constant_model_parameter_does_not_name_the_agent(audit):
    rows = (format_mlflow_row(f"{agent}_seed{seed}", "Mlp", score) for agent, seed, score in RUNS)
    assert get_scores(audit(write_lines("runs.csv", f"{MLFLOW},model,reward", *rows))) == SCORES


@pytest.mark.parametrize("seed_column", ["seed", "note"])
def test_configurations_of_a_sweep_are_separate_agents(audit, seed_column):
    rows = [format_mlflow_row(agent, 0.1, seed, score) for agent, seed, score in RUNS]
    rows += [format_mlflow_row("ppo", 0.5, seed, seed) for seed in range(3)]
    file = write_lines("runs.csv", f"{MLFLOW},lr,{seed_column},reward", *rows)
    expected = {"ppo lr=0.1": SCORES["ppo"], "spy": SCORES["spy"], "ppo lr=0.5": [0, 1, 2]}
    assert get_scores(audit(file, metric="reward")) == expected


@pytest.mark.parametrize(
    ("names", "column", "message"),
    [
        (["ppo", "spy"], "learning_rate", "looks like a parameter"),
        (["ppo", "spy"], "train/loss", "better when lower.*--metric"),
        (["calm-owl-71", "bold-elk-305"], "reward", "generated.*--agent-column"),
    ],
)
def test_ambiguous_run_exports_are_refused(audit, names, column, message):
    rows = (format_mlflow_row(name, index) for index, name in enumerate(names))
    with pytest.raises(InputError, match=message):
        audit(write_lines("runs.csv", f"{MLFLOW},{column}", *rows))


def test_single_run_has_no_interval(audit):
    rows = (format_mlflow_row(agent, seed, score) for agent, seed, score in RUNS[2:])
    agent = audit(write_lines("runs.csv", f"{MLFLOW},seed,reward", *rows))["agents"]["ppo"]
    assert agent["iqm"]["interval"] is None
    assert agent["improvement"]["interval"] is None


def test_mlflow_metric_history_is_a_curve_per_run_id(audit):
    rows = [
        f"{agent},id{agent}{seed},{metric},{step},{1_700_000_000_000 + step},{value}"
        for agent, seed, score in RUNS
        for metric, step, value in [("reward", 1, 0), ("reward", 2, score), ("loss", 2, -1)]
    ]
    file = write_lines("chart.csv", "Run,Run ID,metric,step,timestamp,value", *rows)
    assert get_scores(audit(file, metric="reward")) == SCORES
    with pytest.raises(InputError, match="group of runs"):
        audit(write_lines("chart.csv", "Group,Run ID,metric,step,timestamp,value", *rows))


def test_tensorboard_wall_time_is_not_a_run(audit):
    for agent, seed, score in RUNS:
        rows = ["1700000000.5,1,0", f"1700000009.5,2,{score}"]
        write_lines(f"{agent}_seed{seed}.csv", "Wall time,Step,Value", *rows)
    assert get_scores(audit("*.csv")) == SCORES


def write_chart(run_name, spread, axis="Step"):
    offsets = {"": 0, "__MIN": -spread, "__MAX": spread}
    names = [f"{run_name.format(a, n)} - reward{suffix}" for a, n, _ in RUNS for suffix in offsets]
    values = [score + offset for _, _, score in RUNS for offset in offsets.values()]
    frame = pd.DataFrame([np.zeros(len(values)), values], [10, 20], names)
    return write_lines("chart.csv", frame.to_csv(index_label=axis))


@pytest.mark.parametrize(
    ("run_name", "spread", "axis"),
    [("{}", 0, "Step"), ("{}-seed{}", 1, "time/total_timesteps"), ("{}_{}", 0, "train/episode")],
    ids=["duplicate names", "bucketed steps", "custom axis"],
)
def test_ungrouped_wandb_charts(audit, run_name, spread, axis):
    assert get_scores(audit(write_chart(run_name, spread, axis))) == SCORES


@pytest.mark.parametrize("run_name", ["Group: {}_{}", "{}{}x"])
def test_grouped_wandb_charts_are_refused(audit, run_name):
    with pytest.raises(InputError, match="group of runs"):
        audit(write_chart(run_name, spread=1))
