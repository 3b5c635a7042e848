"""Replaying a result directory: its checksums, each market, and their aggregate."""

import math
import re
from collections.abc import Collection, Iterator
from dataclasses import replace
from pathlib import Path

from seedproof.auditing import build_aggregate
from seedproof.auditing.evidence import read_imported_audit, read_run_metadata
from seedproof.errors import InputError
from seedproof.gating.decision import DEFAULT_MARGIN
from seedproof.pipeline.config.run_settings import load_settings
from seedproof.pipeline.config.serialization import RESOLVED_PARAMS_FILE
from seedproof.pipeline.main_job import get_market_directory
from seedproof.replays.audits import compare_audits, replay_imported_audit
from seedproof.replays.external_agents import isolate_imports
from seedproof.replays.rerun import ReplayOptions, recompute_results
from seedproof.replays.results import ReplayCheck, ReplayResult
from seedproof.reports.audit_file import load_audit
from seedproof.reports.formatting import format_count, format_list
from seedproof.storage.checksums import (
    CHECKSUMS_FILE,
    REPORT_DIRECTORIES,
    hash_file,
    list_aggregate_files,
    list_result_files,
    read_checksums,
    reject_study_directory,
)


@isolate_imports()
def replay(
    folder: str | Path,
    *,
    retrain: bool = False,
    data: str | Path | None = None,
    allow: Collection[str] = (),
    margin: float = DEFAULT_MARGIN,
    workers: int | None = None,
) -> ReplayResult:
    """Verify a result directory's hashes and compute its results again, without changing it.

    Parameters
    ----------
    folder : str or Path
        The result directory.
    retrain : bool, default=False
        Also train every seed again, instead of only evaluating the stored checkpoints.
    data : str or Path, optional
        The price file or the data directory, if it has moved.
    allow : collection of str
        The users' agents, as ``module:Name``, whose code retraining may run.
    margin : float, default=0.2
        The change in mean Sharpe ratio that retraining on another setup may cause.
    workers : int, optional
        The number of worker processes. The default is one per core.

    Returns
    -------
    ReplayResult
    """
    if not 0 < margin < math.inf:
        raise InputError(f"margin must be a change in Sharpe ratio above zero; it is {margin}")
    allowed = {allow} if isinstance(allow, str) else set(allow)
    options = ReplayOptions(retrain, Path(data) if data else None, allowed, margin, workers)
    directory = Path(folder)
    if read_imported_audit(directory):
        return ReplayResult(tuple(replay_imported_audit(directory)))
    reject_study_directory(directory, "Replay")
    pattern = re.compile(rf"markets/([^/]+)/{CHECKSUMS_FILE}")
    markets = [match[1] for match in map(pattern.fullmatch, read_checksums(directory)) if match]
    findings = (
        _replay_markets(directory, markets, options)
        if markets
        else _replay_single_market(directory, options)
    )
    checks: list[ReplayCheck] = []
    differences: dict[str, None] = {}
    try:
        for item in findings:
            if isinstance(item, ReplayCheck):
                checks.append(item)
            else:
                differences[item] = None
    except InputError as error:
        # An earlier mismatch is the likely cause, so it is reported instead of the error.
        if all(check.verdict != "mismatch" for check in checks):
            raise
        checks.append(ReplayCheck("stopped", "mismatch", str(error)))
    return ReplayResult(tuple(checks), tuple(differences))


def _replay_single_market(directory: Path, options: ReplayOptions) -> Iterator[ReplayCheck | str]:
    try:
        manifest = read_run_metadata(directory)["manifest"]
    except InputError:
        yield _verify_checksums(directory, [])  # Distinguishes damage from a newer format.
        raise
    if "agents" not in manifest:
        raise InputError(f"{directory / 'manifest.json'}: it lists no agents")
    yield _verify_checksums(directory, list_result_files(directory, manifest["agents"]))
    yield from recompute_results(directory, manifest, options)


def _replay_markets(
    directory: Path, markets: list[str], options: ReplayOptions
) -> Iterator[ReplayCheck | str]:
    yield _verify_checksums(directory, list_aggregate_files(directory, markets))
    directories, same_setup = (
        {name: get_market_directory(directory, name) for name in markets},
        True,
    )
    for name, market_directory in directories.items():
        for item in _replay_single_market(market_directory, options):
            same_setup &= isinstance(item, ReplayCheck)
            yield (
                replace(item, name=f"{name}: {item.name}")
                if isinstance(item, ReplayCheck)
                else item
            )
    settings = load_settings(directories[markets[0]] / RESOLVED_PARAMS_FILE).audit
    audits = {name: load_audit(path).to_dict() for name, path in directories.items()}
    aggregate = build_aggregate(audits, settings)
    for check in compare_audits(directory, aggregate, same_setup):
        yield replace(check, name=check.name.replace("audit", "aggregate", 1))


def _verify_checksums(directory: Path, expected: list[str]) -> ReplayCheck:
    listed = read_checksums(directory)
    present = [name for name in listed if (directory / name).is_file()]
    # Users keep figures and tables of their own beside the report's, and no result reads them.
    expected = [name for name in expected if Path(name).parent.as_posix() not in REPORT_DIRECTORIES]
    problems = {
        "changed": [name for name in present if hash_file(directory / name) != listed[name]],
        "missing": sorted(listed.keys() - set(present)),
        f"not in {CHECKSUMS_FILE}": [name for name in expected if name not in listed],
    }
    if text := "; ".join(
        f"{problem}: {format_list(names)}" for problem, names in problems.items() if names
    ):
        return ReplayCheck("files", "mismatch", text)
    return ReplayCheck(
        "files", "identical", f"{format_count(len(listed), 'file')} as {CHECKSUMS_FILE} lists them"
    )
