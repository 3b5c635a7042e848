"""Complete commands, including start-up, each in a separate process."""

import json
import os
import shlex
import subprocess
import sys
from functools import cache, partial
from pathlib import Path

from benchmarks.breadth import inputs

REPOSITORY = Path(__file__).parents[2]
DAYS = 2_520
PPO = {"steps": 512, "episodes": 1, "samples": 4, "checkpoints": 2}
LARGE_AUDIT_SHAPE = (10, 30, 1_260)
"""Agents, seeds and days of the large audits."""

# A child inherits its parent's peak memory, so a minimal parent process launches it.
MEASUREMENT_SCRIPT = """
import resource, subprocess, sys
status = subprocess.call(sys.argv[1:], stdout=subprocess.DEVNULL)
used = resource.getrusage(resource.RUSAGE_CHILDREN)
print(used.ru_utime + used.ru_stime, used.ru_maxrss)
sys.exit(status)
"""


def measure_command(command_line, directory="."):
    """Run `python -m COMMAND_LINE` and return its CPU seconds and peak memory in MB."""
    environment = os.environ | {
        "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
        "PYTHONPATH": str(REPOSITORY),
        "SEEDPROOF_WORKERS": "1",
        "OMP_NUM_THREADS": "1",
        "DVC_SITE_CACHE_DIR": str(Path("dvc-cache").resolve()),
    }
    command = [
        sys.executable,
        "-c",
        MEASUREMENT_SCRIPT,
        sys.executable,
        "-m",
        *shlex.split(command_line),
    ]
    process = subprocess.run(
        command, cwd=directory, env=environment, capture_output=True, text=True
    )
    if process.returncode:
        sys.exit(f"`{command_line}` failed:\n{process.stderr}")
    seconds, peak = map(float, process.stdout.split())
    return seconds, peak / (2**20 if sys.platform == "darwin" else 2**10)


@cache
def write_price_file(assets=20, days=DAYS):
    name = f"prices-{assets}-{days}.parquet"
    inputs.make_long_prices(assets, days).to_parquet(name, index=False)
    return name


def write_parameter_file(seeds, days=DAYS, **extra_settings):
    params = {
        "data": {"root": ".", "prices": write_price_file(days=days)},
        "seeds": seeds,
        "block": 10,
        "device": "cpu",
        "agents": {"ppo": PPO, "random_topk": {}},
    }
    Path("params.yaml").write_text(json.dumps(params | extra_settings))
    return "params.yaml"


@cache
def measure_run(seeds, days):
    return measure_command(
        f"seedproof run --params {write_parameter_file(seeds, days)} --out {seeds}-{days}"
    )


def measure_result_command(command, seeds):
    measure_run(seeds, DAYS)
    return measure_command("seedproof " + command.replace("DIR", f"{seeds}-{DAYS}"))


def measure_study():
    file = write_parameter_file(
        10, study={"sweeps": {"cost": {"vary": {"trading.cost": [0.002, 0.005]}}}}
    )
    return measure_command(f"seedproof study {file} --out study")


def measure_audit(layout, *shape):
    name = "-".join(map(str, [layout, *shape]))
    if layout == "files":
        inputs.write_account_values(file := Path(name), *shape)
    else:
        table = inputs.make_wide_results if layout == "wide" else inputs.make_long_results
        table(*shape).to_csv(file := f"{name}.csv")
    return measure_command(f"seedproof audit {file} --baseline spy --out audit-{name}")


@cache
def measure_init():
    return measure_command("seedproof init project")


def measure_check_agent():
    measure_init()
    return measure_command("seedproof check-agent my_agent:Momentum", "project")


def measure_noop_repro():
    measure_init()
    inputs.make_wide_prices(20, 500).to_csv("project/data/prices.csv")
    params = Path("project/params.yaml")
    text = params.read_text().replace("prices: null", "prices: prices.csv")
    params.write_text(text.replace("  ppo: {}\n", "").replace("seeds: 10", "seeds: 2"))
    measure_command("dvc repro", "project")
    return measure_command("dvc repro", "project")


def make_command_case(command_line):
    return partial(measure_command, f"seedproof {command_line}")


def make_data_check_case(*shape):
    return lambda: measure_command(f"seedproof data check {write_price_file(*shape)}")


CLAIMS = shlex.quote(str(REPOSITORY / "studies/top-k-ppo/claims.yaml"))
RESULT_COMMANDS = ("verdicts DIR", "gate DIR DIR", "report DIR --out DIR-report", "replay DIR")
ROWS = {
    "--help": make_command_case("--help"),
    "params": make_command_case("params"),
    "init": measure_init,
    "data wrds-queries": make_command_case("data wrds-queries"),
    "data check, 20 assets, 2,520 days": make_data_check_case(20, DAYS),
    "data check, 1,000 assets, 7,560 days": make_data_check_case(1_000, 3 * DAYS),
    "claims, the top-K paper": make_command_case(f"claims {CLAIMS} --out review"),
    "check-agent, the example": measure_check_agent,
    "audit, 1 agent, 5 seeds, 252 days": partial(measure_audit, "wide", 1, 5, 252),
    "audit, 10 agents, 30 seeds, 1,260 days: a long table": partial(
        measure_audit, "long", *LARGE_AUDIT_SHAPE
    ),
    "audit, the same as a wide table": partial(measure_audit, "wide", *LARGE_AUDIT_SHAPE),
    "audit, the same as 301 files": partial(measure_audit, "files", *LARGE_AUDIT_SHAPE),
    **{f"run, {seeds:,} seeds": partial(measure_run, seeds, DAYS) for seeds in (10, 100, 1_000)},
    "run, 10 seeds, 25,200 days": partial(measure_run, 10, 10 * DAYS),
    **{
        f"{command.split()[0]}, {seeds} seeds": partial(measure_result_command, command, seeds)
        for command in RESULT_COMMANDS
        for seeds in (10, 100)
    },
    "study, 3 runs of 10 seeds": measure_study,
    "dvc repro, with nothing to do": measure_noop_repro,
}
"""Each callable runs in the current directory and returns CPU seconds and peak MB."""
