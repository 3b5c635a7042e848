"""Synthetic evidence with known effects, for the tests of audits and reports."""

import numpy as np
import pandas as pd

from seedproof.auditing import AuditSettings, Evidence, build_audit

BASELINE = "equal_weight"
SPECIAL_CHARACTER_NAMES = [
    "<script>alert(1)</script>",
    "a_b & 100% $x$",
    r"\input{x}",
    "=1+1",
    "[é中]*\x1b[2J~^#",
]


def generate_returns(periods=300, seed=0, **agents):
    """Generate returns `[seeds, periods]` by agent, each given as (seed count, excess return)."""
    rng = np.random.default_rng(seed)
    market = rng.normal(0.0004, 0.01, periods)
    result = {
        name: market + edge + rng.normal(0, 0.002, periods) + rng.normal(0, 0.001, (seeds, periods))
        for name, (seeds, edge) in agents.items()
    }
    return result | {BASELINE: market[None]}


def build_returns_table(
    matrices, validation=0, deterministic=(BASELINE, "rule"), freq="B", tz=None
):
    """Build the long table, with the first `validation` periods in that split."""
    periods = next(iter(matrices.values())).shape[1]
    dates = pd.date_range("2020-09-01", periods=periods, freq=freq, tz=tz)
    split = np.where(np.arange(periods) < validation, "validation", "test")
    return pd.concat(
        pd.DataFrame(
            {
                "date": dates,
                "agent": name,
                "seed": pd.array([None if name in deterministic else seed] * periods, "Int64"),
                "split": split,
                "return": returns,
            }
        )
        for name, matrix in matrices.items()
        for seed, returns in enumerate(matrix)
    ).reset_index(drop=True)


def audit_returns(returns, evidence=None, **settings):
    result = Evidence(returns, 252, **(evidence or {}))
    return build_audit(result, AuditSettings(reps=200, **settings))


def build_full_evidence(learner="good", other="bad"):
    """Build evidence with every optional field, on 100 validation and 300 test periods."""
    matrices = generate_returns(400, **{learner: (10, 0.002), other: (10, -0.002), "rule": (1, 0)})
    returns = build_returns_table(matrices, validation=100)
    turnover = np.where(returns["agent"] == BASELINE, 0.01, 0.05)
    rng = np.random.default_rng(1)
    curves = pd.DataFrame(
        [(learner, seed, step, seed + step / 100) for seed in range(10) for step in (0, 50, 100)],
        columns=["agent", "seed", "step", "validation_sharpe"],
    )
    training = [{"seed": s, "chosen_step": 50 * (s > 0), "diverged": s == 3} for s in range(10)]
    manifest = {
        "format": 1,
        "command": f"seedproof run --agents '{learner}'",
        "market": {
            "name": "generated returns",
            "assets": 5,
            "periods_per_year": 252,
            "sha256": "ab" * 32,
            "notes": ["These returns are generated."],
        },
        "trading": {"cost": 0.001, "lag": 1, "cash": False},
        "agents": {
            "rule": {"kind": "rule", "summary": "A rule.", "settings": {}, "notes": []},
            learner: {"kind": "learner", "settings": {"width": 8}, "runs": training},
        },
    }
    dates = returns["date"].unique()
    return Evidence(
        returns=returns,
        periods_per_year=252,
        final_returns=build_returns_table(
            generate_returns(400, seed=2, **{learner: (10, 0)}), 100
        ).query("seed.notna()"),
        activity=returns.drop(columns="return").assign(turnover=turnover, cash=0.0, distance=0.2),
        curves=curves,
        factors=pd.DataFrame({"market": matrices[BASELINE][0], other: rng.normal(size=400)}, dates),
        manifest=manifest,
    )


def build_anomalous_returns():
    matrices = generate_returns(
        60, idle=(4, 0), ruined=(4, 0), copies=(4, 0), cash=(3, 0), rule=(1, 0)
    )
    matrices["idle"][1] = matrices["cash"][:] = 0
    matrices["ruined"][2, 40], matrices["ruined"][2, 41:] = -1, 0
    matrices["copies"][:] = matrices["copies"][0]
    matrices["rule"] = matrices[BASELINE]
    return build_returns_table(matrices, validation=30)


def _build_seeded_baseline():
    matrices = generate_returns(60, a=(3, 0), b=(4, 0))
    return build_returns_table({"a": matrices["a"], BASELINE: matrices["b"]}, 20, deterministic=())


def _build_flat_baseline():
    return build_returns_table(
        generate_returns(60, a=(3, 0)) | {BASELINE: np.zeros((1, 60))}, validation=20
    )


EDGE_CASES = {
    "baseline alone": lambda: build_returns_table(generate_returns(60), validation=30),
    "one seed": lambda: build_returns_table(generate_returns(60, a=(1, 0)), validation=30),
    "one period": lambda: build_returns_table(
        generate_returns(2, a=(3, 0), b=(2, 0)), validation=1
    ),
    "three periods": lambda: build_returns_table(
        generate_returns(5, a=(3, 0), b=(2, 0)), validation=2
    ),
    "short": lambda: build_returns_table(generate_returns(19, a=(3, 0), rule=(1, 0))),
    "intraday": lambda: build_returns_table(
        generate_returns(60, a=(2, 0)), 20, freq="5min", tz="America/New_York"
    ),
    "seeded baseline": _build_seeded_baseline,
    "flat baseline": _build_flat_baseline,
    "troubled": build_anomalous_returns,
}
