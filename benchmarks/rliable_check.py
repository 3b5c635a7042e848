"""Have the real rliable recompute an audit's intervals over seeds.

    PYTHON benchmarks/rliable_check.py RESULT_DIRECTORY

PYTHON is an interpreter with benchmarks/rliable-requirements.txt installed; seedproof is not used.
The scores are recomputed from returns.csv and the learning curves from curves.csv. rliable then
redoes the four aggregates, the probability of improvement, the profile and the learning curve of
every agent with several seeds. `rliable_peer.BootstrapResult.agrees` gives the tolerance.

Exit status: 0 they agree, 1 they do not, 2 the directory cannot be read.
"""

import argparse
import json
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import rliable_peer as peer

REPS = 4_000
CURVE_REPS = 2_000  # seedproof's default for learning curves; audit.json does not record it
NO_VARIATION = 1e-14


@dataclass(frozen=True)
class Row:
    statistic: str
    agrees: bool
    audit: str = ""
    rliable: str = ""


def read_runs(path: Path) -> pd.DataFrame:
    types = {"agent": "str", "seed": "Int64"}
    return pd.read_csv(
        path, dtype=types, keep_default_na=False, na_values=[""], float_precision="round_trip"
    )


def compute_sharpe_ratios(directory: Path, audit: dict) -> dict[str, np.ndarray]:
    """Each agent's annual Sharpe ratios on the test split, in order of seed. Idle runs score 0."""
    table, periods_per_year = read_runs(directory / "returns.csv"), audit["periods_per_year"]
    if "split" in table:
        table = table[table["split"] == "test"]
    rate = (1 + audit["risk_free"]["annual"]) ** (1 / periods_per_year) - 1
    if audit["risk_free"]["dated"]:
        rates = pd.read_parquet(directory / "context.parquet").set_index("date")["risk_free"]
        rate = rates.reindex(pd.to_datetime(table["date"], format="ISO8601")).to_numpy()
    runs = table.assign(excess=table["return"] - rate).groupby(["agent", "seed"], dropna=False)
    mean, sd = runs["excess"].mean(), runs["excess"].std()
    # Cash that earns nothing has constant returns, although its excess returns vary.
    sd = sd.where(runs["return"].std() > NO_VARIATION, 0)
    ratios = periods_per_year**0.5 * mean / sd.where(sd > NO_VARIATION)
    return {name: seeds.to_numpy() for name, seeds in ratios.fillna(0).groupby("agent")}


def check_seed_statistics(name: str, sharpe: dict[str, np.ndarray], audit: dict) -> Iterator[Row]:
    section, baseline = audit["rliable"], audit["settings"]["baseline"]
    reps, confidence = section["reps"], section["confidence"]
    reported = section["agents"].get(name)
    if reported is None:
        yield Row("scores", False, "missing")
        return
    baseline_mean = sharpe[baseline].mean()
    scores = sharpe[name] - baseline_mean
    x, y = np.array(reported["scores"]), np.array(section["baseline_scores"])
    listed = [run["sharpe"] or 0.0 for run in audit["agents"][name]["runs"]]
    pairs = ((x, scores), (y, sharpe[baseline] - baseline_mean), (listed, sharpe[name]))
    same = all(len(a) == len(b) and np.allclose(a, b, 0, peer.ROUNDING) for a, b in pairs)
    yield Row(f"scores ({len(scores)} seeds)", same)
    if not same:
        return
    for key, reference in peer.estimate_aggregates(
        scores[:, None], section["gamma"], REPS, confidence
    ).items():
        yield check_estimate(key, reported[key], reference, reps)
    # These two turn on exact ties, so they take the audit's own digits of the scores just checked.
    reference = peer.estimate_improvement(x[:, None], y[:, None], REPS, confidence)
    yield check_estimate("improvement", reported["improvement"], reference, reps)
    profile = peer.estimate_profile(x[:, None], reported["profile"]["thresholds"], REPS, confidence)
    yield check_pointwise("profile", reported["profile"]["shares"], profile, reps)


def check_learning_curve(name: str, directory: Path, audit: dict) -> Iterator[Row]:
    reported = audit["learning"].get(name, {})
    if reported.get("iqm"):
        table = read_runs(directory / "curves.csv")
        wide = table[table["agent"] == name].pivot(
            index="seed", columns="step", values="validation_sharpe"
        )
        # As in the audit, a diverged seed keeps its last finite score.
        wide = wide.where(np.isfinite(wide)).ffill(axis=1).fillna(0)
        curve = peer.estimate_iqm_curve(
            wide[reported["steps"]].to_numpy(), REPS, audit["rliable"]["confidence"]
        )
        yield check_pointwise("learning curve", reported["iqm"], curve, CURVE_REPS)


def matches_reference(reported: dict, reference: peer.BootstrapResult, reps: int) -> bool:
    bootstrap = reported["bootstrap_interval"]
    shown_is_checked = (
        reported["method"] != "percentile bootstrap" or reported["interval"] == bootstrap
    )
    return shown_is_checked and reference.agrees(reported["estimate"], bootstrap, reps)


def check_estimate(
    statistic: str, reported: dict, reference: peer.BootstrapResult, reps: int
) -> Row:
    return Row(
        statistic,
        matches_reference(reported, reference, reps),
        peer.format_estimate(reported["estimate"], reported["bootstrap_interval"]),
        peer.format_estimate(reference.estimate, reference.interval),
    )


def check_pointwise(
    statistic: str, reported: Sequence[dict], reference: list[peer.BootstrapResult], reps: int
) -> Row:
    same = all(matches_reference(*pair, reps) for pair in zip(reported, reference, strict=True))
    return Row(f"{statistic} ({len(reported)} points)", same)


def check_audit(directory: Path) -> bool:
    """Print each agent's IQM and whatever disagrees; return whether everything agrees."""
    audit = json.loads((directory / "audit.json").read_bytes())
    sharpe = compute_sharpe_ratios(directory, audit)
    seeded = {name for name, runs in sharpe.items() if len(runs) > 1}
    compared_agents = (seeded - {audit["settings"]["baseline"]}) | audit["rliable"]["agents"].keys()
    rows = []
    for name in sorted(seeded | compared_agents):
        rows += (
            [(name, row) for row in check_seed_statistics(name, sharpe, audit)]
            if name in compared_agents
            else []
        )
        rows += [(name, row) for row in check_learning_curve(name, directory, audit)]
    if not rows:
        print("No agent has several seeds, so there was nothing for rliable to check.")
        return True
    table = [
        (name, row.statistic, row.audit, row.rliable, "agree" if row.agrees else "DISAGREE")
        for name, row in rows
        if row.statistic == "iqm" or not row.agrees
    ]
    columns = ["agent", "statistic", "audit's bootstrap", "rliable", ""]
    print(pd.DataFrame(table, columns=columns).to_string(index=False))
    passed = sum(row.agrees for _, row in rows)
    print(f"{passed} of {len(rows)} checks agree with rliable within resampling noise.")
    return passed == len(rows)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument(
        "directory", type=Path, help="a result directory with audit.json and returns.csv"
    )
    directory = parser.parse_args().directory
    try:
        return 0 if check_audit(directory) else 1
    except (OSError, ValueError, KeyError) as error:
        parser.error(
            f"cannot read {directory} as a result directory: {type(error).__name__}: {error}"
        )


if __name__ == "__main__":
    sys.exit(main())
