"""Transactional updates of an output directory, under a lock, that preserve the user's files.

A command writes to a staging directory. On success that directory is renamed, which is the commit
point, and its files are moved to the output directory one by one. If the move is interrupted, the
next command that acquires the lock completes it.
"""

import os
import shutil
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from filelock import FileLock, Timeout

from seedproof.errors import InputError
from seedproof.storage.atomic import remove_partial_files, write_json
from seedproof.storage.checksums import (
    CHECKSUMS_FILE,
    PDF_CREATOR_PATTERN,
    PDF_FILE,
    hash_file,
    is_safe_relative_path,
    read_checksums,
)
from seedproof.storage.json_files import read_versioned_json
from seedproof.storage.overwrites import check_overwrite, is_replaceable

OUTPUT_RECORD_FORMAT = 1
STATE_DIRECTORY = Path(".seedproof")
LOCK_FILE, STAGING_DIRECTORY, COMMIT_DIRECTORY, OUTPUT_RECORD_FILE = (
    STATE_DIRECTORY / name for name in ("lock", "draft", "ready", "written.json")
)
COMPLETION_MARKERS = ("report.html", "audit.json", "manifest.json", CHECKSUMS_FILE)
"""Files that make a directory look complete. A commit deletes them first and moves them last."""


class OutputRecord(NamedTuple):
    command: str | None
    files: dict[str, str]
    """The SHA-256 of each file that the command wrote, by relative path."""


@contextmanager
def lock_directory(directory: Path) -> Iterator[None]:
    """Hold an exclusive lock, which the operating system releases if the process dies."""
    if directory.is_file():
        raise InputError(f"{directory}: this is a file, and the output must be a directory.")
    (directory / STATE_DIRECTORY).mkdir(parents=True, exist_ok=True)
    try:
        lock = FileLock(directory / LOCK_FILE).acquire(blocking=False)
    except Timeout:
        raise InputError(
            f"{directory}: another seedproof command is writing here. Wait for it to finish, or "
            "choose another output directory."
        ) from None
    with lock:
        _commit_files(directory)
        remove_partial_files(directory)
        yield


@contextmanager
def open_output_transaction(
    directory: Path,
    command: str,
    names: Iterable[str] = (),
    resume: bool = False,
    inputs: Collection[Path] = (),
) -> Iterator[Path]:
    """Yield a staging directory whose files replace the command's earlier ones on success.

    Parameters
    ----------
    directory : Path
        The output directory. It is unchanged if the `with` block raises.
    command : str
        The command's name. The results of another command are never replaced.
    names : iterable of str
        Files that the command will write, so that a conflict is reported before any work.
    resume : bool, default=False
        Continue in an interrupted staging directory, or else in a copy of the earlier files.
    inputs : collection of Path
        Files that the command has read. They are not replaced even if it wrote them earlier.
    """
    with lock_directory(directory):
        staging, previous = directory / STAGING_DIRECTORY / command, _read_record(directory)
        for path in (directory / name for name in previous.files):
            if any(_is_same_file(path, input_path) for input_path in inputs):
                raise InputError(
                    f"{path} would be overwritten, and it is an input of this command. Choose "
                    "another output directory."
                )
        # A study contains its headline run, so it may follow a run and reuse its seed blocks.
        if previous.command not in (None, command, "run" if command == "study" else None):
            raise InputError(
                f"{directory}: the results of `seedproof {previous.command}` would be overwritten. "
                "Choose another output directory."
            )
        _check_overwrites(directory, previous, [n for n in names if not (directory / n).is_dir()])
        if not (resume and staging.exists()):
            reusable = previous.files if resume and previous.command == command else {}
            copies = [name for name in reusable if _is_unmodified_output(directory, name, previous)]
            _create_staging_directory(staging, directory, copies)
        try:
            yield staging
            _prepare_commit(staging, directory, command, previous)
        finally:
            if not resume:
                shutil.rmtree(staging, ignore_errors=True)
        try:
            _commit_files(directory)
        except KeyboardInterrupt:
            _commit_files(directory)
            raise


def register_checksummed_files(directory: Path, command: str) -> None:
    """Record as outputs of `command` the checksummed files that DVC stages wrote directly."""
    with lock_directory(directory):
        if (directory / OUTPUT_RECORD_FILE).exists():
            return
        try:
            files = read_checksums(directory)
        except InputError:
            return
        if {"audit.json", "metrics.json", "report.tex"} <= files.keys():
            # Each market's directory has its own record.
            files = {name: sha for name, sha in files.items() if not name.startswith("markets/")}
            files[CHECKSUMS_FILE] = hash_file(directory / CHECKSUMS_FILE)
            _write_record(directory, OutputRecord(command, files))


def get_published_path(path: Path) -> Path:
    """Map a path in a staging directory to its destination. Other paths are unchanged."""
    for staging in (path, *path.parents):
        if staging.parent.match(str(STAGING_DIRECTORY)):
            return staging.parents[len(STAGING_DIRECTORY.parts)] / path.relative_to(staging)
    return path


def require_complete_output(directory: Path) -> None:
    """Raise InputError if a commit to `directory` was interrupted."""
    if (directory / COMMIT_DIRECTORY / OUTPUT_RECORD_FILE).exists():
        raise InputError(
            f"{directory}: a command was stopped while it moved its results into this directory. "
            "They are not lost: run it again."
        )


def _create_staging_directory(staging: Path, directory: Path, names: Iterable[str]) -> None:
    """Copy `names` as hard links, which is safe because files are replaced, never modified."""
    # A temporary name, so that an incomplete copy is never resumed.
    temporary = staging.with_suffix(".new")
    for stale in (staging, temporary):
        shutil.rmtree(stale, ignore_errors=True)
    temporary.mkdir(parents=True)
    for name in names:
        (temporary / name).parent.mkdir(parents=True, exist_ok=True)
        try:
            os.link(directory / name, temporary / name)
        except OSError:
            shutil.copy2(directory / name, temporary / name)
    temporary.rename(staging)


def _prepare_commit(staging: Path, directory: Path, command: str, previous: OutputRecord) -> None:
    """Do every step that can fail or needs disk space, then rename the staging directory."""
    remove_partial_files(staging, "**")
    paths = sorted(staging.rglob("*"))
    files = {
        path.relative_to(staging).as_posix(): hash_file(path)
        for path in paths
        if path.is_file() and path != staging / OUTPUT_RECORD_FILE
    }
    _check_overwrites(directory, previous, files)
    for subdirectory in filter(Path.is_dir, paths):
        (directory / subdirectory.relative_to(staging)).mkdir(exist_ok=True)
    _write_record(staging, OutputRecord(command, files))
    staging.rename(directory / COMMIT_DIRECTORY)


def _commit_files(directory: Path) -> None:
    """Delete all old files before moving any new one, so that two runs are never mixed."""
    source = directory / COMMIT_DIRECTORY
    if (source / OUTPUT_RECORD_FILE).exists():
        old, new = _read_record(directory), _read_record(source)
        pending = {name for name in new.files if (source / name).exists()}
        _check_overwrites(directory, old, sorted(pending))
        for name in sorted({*old.files, *pending, PDF_FILE}, key=_get_commit_order, reverse=True):
            if (
                (name in pending or name not in new.files)
                and _is_unmodified_output(directory, name, old)
                and not _is_same_file(directory / name, source / name)
            ):
                (directory / name).unlink()
        for name in sorted(pending, key=_get_commit_order):
            if not (directory / name).exists():
                shutil.move(source / name, directory / name)
        for name in old.files.keys() - new.files.keys():
            for parent in Path(name).parents[:-1]:
                with suppress(OSError):
                    if not (source / parent).is_dir():
                        (directory / parent).rmdir()
        (source / OUTPUT_RECORD_FILE).replace(directory / OUTPUT_RECORD_FILE)
    shutil.rmtree(source, ignore_errors=True)


def _get_commit_order(name: str) -> tuple[bool, str]:
    return name in COMPLETION_MARKERS, name


def _is_same_file(first: Path, second: Path) -> bool:
    return first.exists() and second.exists() and first.samefile(second)


def _check_overwrites(directory: Path, record: OutputRecord, names: Iterable[str]) -> None:
    for name in names:
        check_overwrite(directory / name, _get_recorded_digest(directory, name, record))


def _is_unmodified_output(directory: Path, name: str, record: OutputRecord) -> bool:
    path = directory / name
    return path.exists() and is_replaceable(path, _get_recorded_digest(directory, name, record))


def _get_recorded_digest(directory: Path, name: str, record: OutputRecord) -> str | None:
    """A PDF that the user compiled from a recorded report.tex counts as recorded."""
    path = directory / name
    if path.name == PDF_FILE and path.is_file() and PDF_CREATOR_PATTERN.search(path.read_bytes()):
        has_source = Path(name).with_suffix(".tex").as_posix() in record.files
        return hash_file(path) if has_source else None
    return record.files.get(name)


def _write_record(directory: Path, record: OutputRecord) -> None:
    write_json(directory / OUTPUT_RECORD_FILE, {"format": OUTPUT_RECORD_FORMAT} | record._asdict())


def _read_record(directory: Path) -> OutputRecord:
    path = directory / OUTPUT_RECORD_FILE
    if not path.exists():
        return OutputRecord(None, {})
    content = read_versioned_json(path, OUTPUT_RECORD_FORMAT)
    files = content.get("files")
    if not (isinstance(files, dict) and all(map(is_safe_relative_path, files))):
        raise InputError(f"{path}: the file is damaged. Choose another output directory.")
    return OutputRecord(content.get("command"), files)
