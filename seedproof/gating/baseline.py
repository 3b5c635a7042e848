"""A gate baseline: a run's validation scores, and the metadata that identifies their data."""

import hashlib
import json
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from seedproof import stats
from seedproof.auditing.evidence import read_evidence, read_imported_audit
from seedproof.auditing.settings import read_stored_settings
from seedproof.auditing.split_returns import SplitReturns, build_split_returns
from seedproof.errors import InputError, prefix_errors
from seedproof.gating.output import MAX_FILE_BYTES, write_output
from seedproof.parsing.settings import Settings
from seedproof.parsing.yaml_input import validate_settings
from seedproof.reports.audit_file import load_audit
from seedproof.stats.scenarios import MAX_RISK_FREE
from seedproof.storage.checksums import reject_study_directory
from seedproof.storage.json_files import read_json

STORED_DECIMALS = 9


class ValidationMetadata(Settings):
    """The validation split, without any of its rows."""

    name: str | None
    start: str
    end: str
    periods: int
    periods_per_year: float
    dates_sha256: str
    market_sha256: str | None
    trading: dict[str, Any]
    reference: str | None
    """A deterministic agent whose returns identify the prices."""
    fingerprint: tuple[float, float, float] | None
    """Weighted sums of the reference's returns. Unlike a hash, they tolerate rounding errors."""
    risk_free: float | None = None
    """The annual rate stated for results made elsewhere, at which their runs are scored."""


class BaselineRun(Settings):
    seed: int | None
    sharpe: float
    flags: tuple[str, ...] = ()
    sharpe_at_max_rate: float | None = None
    """At `MAX_RISK_FREE`, for results made elsewhere with no stated rate."""


class GateBaseline(Settings):
    gate_format: Literal[1]
    validation: ValidationMetadata
    agents: dict[str, list[BaselineRun]] = Field(min_length=1)

    @model_validator(mode="after")
    def _validate_seeds(self) -> Self:
        for name, runs in self.agents.items():
            seeds = [run.seed for run in runs]
            if seeds != [None] and not (0 < len({*seeds} - {None}) == len(seeds)):
                raise ValueError(f"{name!r} must have distinct seeds, or one run without a seed")
        return self


def read_baseline(path: Path) -> GateBaseline:
    """Read a result directory, or a file that `save_baseline` wrote."""
    if path.is_dir():
        return _build_baseline(path)
    content = _read_json(path)
    if "gate_format" not in content:
        raise InputError(
            f"{path}: not a gate baseline. Pass a result directory, or a file written by "
            "`seedproof gate DIR --save FILE`."
        )
    with prefix_errors(path):
        return validate_settings(GateBaseline, content)


def save_baseline(folder: str | Path, file: str | Path) -> None:
    """Write a run's validation scores to a small JSON file that `gate` accepts as `old`.

    Parameters
    ----------
    folder : str or Path
        A result directory.
    file : str or Path
        The destination. An existing file is replaced only if it is empty or a baseline.
    """
    content = read_baseline(Path(folder)).model_dump(mode="json", exclude_defaults=True)
    write_output(Path(file), json.dumps(content, indent=1) + "\n", "--save")


def _read_json(path: Path) -> dict[str, Any]:
    content = read_json(path, MAX_FILE_BYTES)
    return content if isinstance(content, dict) else {}


def _build_baseline(directory: Path) -> GateBaseline:
    reject_study_directory(directory, "Gate")
    evidence = read_evidence(directory)
    manifest, returns_path = evidence.manifest, directory / "returns.csv"
    manifest_agents, market = manifest.get("agents", {}), manifest.get("market", {})
    validation = build_split_returns(evidence, source=returns_path).get("validation")
    if validation is None or len(validation.dates) < 2:
        raise InputError(
            f"{returns_path}: the gate needs two or more dates whose split is 'validation'. "
            "It does not use the test split, because repeated CI runs would overfit to it."
        )
    reference = _find_reference_agent(validation, directory)
    # In imported results cash may have earned interest, which a rate of zero counts as skill.
    audit = load_audit(directory) if read_imported_audit(directory) else None
    rate = read_stored_settings(audit.to_dict()).get("risk_free") if audit else None
    metadata = ValidationMetadata(
        risk_free=rate,
        name=market.get("name"),
        **validation.date_summary,
        periods_per_year=validation.periods_per_year,
        dates_sha256=hashlib.sha256(" ".join(validation.date_labels).encode()).hexdigest(),
        market_sha256=market.get("sha256"),
        trading=manifest.get("trading") or {},
        reference=reference,
        fingerprint=_compute_fingerprint(validation.excess_returns[reference][0])
        if reference
        else None,
    )
    at_max_rate = replace(validation, risk_free=MAX_RISK_FREE) if audit and rate is None else None
    if rate is not None:
        validation = replace(validation, risk_free=rate)
    agents = {
        name: _build_run_records(validation, name, manifest_agents.get(name, {}), at_max_rate)
        for name in validation.seeds
    }
    return GateBaseline(gate_format=1, validation=metadata, agents=agents)


def _find_reference_agent(validation: SplitReturns, directory: Path) -> str | None:
    """Return equal_weight if present, or else the audit's baseline if it is deterministic."""
    name, audit = "equal_weight", directory / "audit.json"
    if name not in validation.seeds and audit.exists():
        settings = _read_json(audit).get("settings")
        name = str(settings.get("baseline")) if isinstance(settings, dict) else name
    return name if validation.seeds.get(name) == [None] else None


def _compute_fingerprint(returns: np.ndarray) -> tuple[float, float, float]:
    """Summarise `[periods]` returns. The cosine weights make the result depend on their order."""
    cosine_weights = np.cos(np.outer(range(3), range(len(returns))))
    return tuple((cosine_weights @ returns).round(STORED_DECIMALS).tolist())


def _build_run_records(
    validation: SplitReturns,
    agent: str,
    manifest_entry: dict[str, Any],
    at_max_rate: SplitReturns | None,
) -> list[BaselineRun]:
    run_checks = stats.Runs.from_returns(validation.excess_returns[agent])
    seeds = validation.seeds[agent]
    diverged = {run["seed"] for run in manifest_entry.get("runs", []) if run.get("diverged")}
    flagged = {
        "diverged": {row for row, seed in enumerate(seeds) if seed in diverged},
        "idle": set(run_checks.idle),
        "ruined": set(run_checks.ruined),
        "duplicate": set(run_checks.copies),
    }
    return [
        BaselineRun(
            seed=seed,
            sharpe=round(float(score), STORED_DECIMALS),
            flags=tuple(flag for flag, rows in flagged.items() if row in rows),
            sharpe_at_max_rate=round(float(at_max_rate.sharpe_ratios[agent][row]), STORED_DECIMALS)
            if at_max_rate
            else None,
        )
        for row, (seed, score) in enumerate(
            zip(seeds, validation.sharpe_ratios[agent], strict=True)
        )
    ]
