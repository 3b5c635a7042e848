import json
import os
import shutil
from itertools import count
from pathlib import Path

import pytest

from seedproof.errors import InputError
from seedproof.reports.audit_file import read_audit
from seedproof.storage.atomic import write_atomically
from seedproof.storage.transactions import (
    OUTPUT_RECORD_FILE,
    STATE_DIRECTORY,
    get_published_path,
    lock_directory,
    open_output_transaction,
)

OLD = {"audit.json": '{"format": 1}', "a.csv": "old", "weights/gone": "old", "plots/p": "old"}
NEW = {"audit.json": '{"format": 1} ', "a.csv": "new", "added/x": "new", "plots/p": "new"}
USER_FILES = {"notes.txt": "mine", "plots/mine": "mine"}


def write_files(directory, files):
    for name, text in files.items():
        write_atomically(directory / name, text)


def publish(directory, files, command="run", **options):
    with open_output_transaction(directory, command, **options) as staging:
        write_files(staging, files)


def read_visible_files(directory):
    files = (file.relative_to(directory) for file in directory.rglob("*") if file.is_file())
    return {
        f.as_posix(): (directory / f).read_text()
        for f in files
        if not f.is_relative_to(STATE_DIRECTORY)
    }


@pytest.fixture
def output_directory(tmp_path):
    write_files(tmp_path / "out", USER_FILES)
    publish(tmp_path / "out", OLD)
    return tmp_path / "out"


def test_commit_replaces_old_outputs_and_keeps_user_files(output_directory):
    (output_directory / "weights" / "gone").write_text("edited")
    publish(output_directory, NEW | {"weights/other": "new"})
    publish(output_directory, NEW)
    assert read_visible_files(output_directory) == NEW | USER_FILES | {"weights/gone": "edited"}
    publish(output_directory, {"a.csv": "last"})
    assert not (output_directory / "added").exists()


@pytest.mark.parametrize(("name", "cause"), [("a.csv", "has changed"), ("added/x", "no record")])
@pytest.mark.parametrize("announced", [False, True])
def test_commit_rejects_a_file_that_the_user_wrote_or_edited(
    output_directory, name, cause, announced
):
    write_files(output_directory, {name: "mine"})
    with (
        pytest.raises(InputError, match=f"would be overwritten.*{cause}"),
        open_output_transaction(output_directory, "run", [name] * announced) as staging,
    ):
        assert not announced, "no work may start"
        write_files(staging, NEW)
    assert read_visible_files(output_directory) == OLD | USER_FILES | {name: "mine"}


def test_pdf_compiled_from_the_report_is_removed_with_it(output_directory):
    publish(output_directory, {"report.tex": "old"})
    write_files(output_directory, {"report.pdf": "/Creator (seedproof)"})
    publish(output_directory, {"report.tex": "new"})
    assert not (output_directory / "report.pdf").exists()
    write_files(output_directory, {"report.pdf": "a paper"})
    publish(output_directory, {"report.tex": "newer"})
    assert (output_directory / "report.pdf").read_text() == "a paper"


def test_only_a_study_may_replace_another_commands_results(output_directory):
    with pytest.raises(InputError, match="`seedproof run` would be overwritten"):
        publish(output_directory, NEW, "audit")
    publish(output_directory, NEW, "study", resume=True)
    assert read_visible_files(output_directory) == NEW | USER_FILES
    with pytest.raises(InputError, match="`seedproof study` would be overwritten"):
        publish(output_directory, OLD)


def test_commit_never_replaces_an_input(output_directory):
    with pytest.raises(InputError, match=r"a\.csv would be overwritten, and it is an input"):
        publish(output_directory, NEW, inputs=[output_directory / "a.csv"])
    assert read_visible_files(output_directory) == OLD | USER_FILES


def test_second_writer_is_rejected(output_directory):
    with open_output_transaction(output_directory, "run") as staging:
        write_files(staging, NEW)
        with pytest.raises(InputError, match="another seedproof command is writing"):
            publish(output_directory, {"a.csv": "second"})
        assert read_visible_files(output_directory) == OLD | USER_FILES
        assert (
            get_published_path(staging / "runs" / "a")
            == output_directory / "runs" / "a"
            == get_published_path(output_directory / "runs/a")
        )
    assert read_visible_files(output_directory) == NEW | USER_FILES


def test_resumed_transaction_starts_from_previous_files_and_survives_a_failure(output_directory):
    with (
        pytest.raises(ZeroDivisionError),
        open_output_transaction(output_directory, "run", resume=True) as staging,
    ):
        write_files(staging, {"a.csv": "new"})
        raise ZeroDivisionError
    assert read_visible_files(output_directory) == OLD | USER_FILES
    publish(output_directory, {"added/x": "new"}, resume=True)
    assert read_visible_files(output_directory) == OLD | USER_FILES | {
        "a.csv": "new",
        "added/x": "new",
    }


@pytest.mark.parametrize("resume", [False, True])
def test_kill_at_any_step_neither_loses_nor_mixes_files(output_directory, resume, monkeypatch):
    """A copy of the directory before each step is what a kill at that step leaves."""
    states, numbers = [], count()

    def copy_state_before(function):
        def step(*arguments, **options):
            states.append(
                shutil.copytree(
                    output_directory, output_directory.with_name(f"state-{next(numbers)}")
                )
            )
            return function(*arguments, **options)

        return step

    with monkeypatch.context() as patch:
        for name in ("rename", "replace", "unlink", "rmdir", "link", "fsync"):
            patch.setattr(os, name, copy_state_before(getattr(os, name)))
        publish(output_directory, NEW, resume=resume)
    final, partial_count = read_visible_files(output_directory), 0
    assert final == (OLD if resume else {}) | NEW | USER_FILES
    for state in states:
        if (files_found := read_visible_files(state)) not in (OLD | USER_FILES, final):
            partial_count += 1
            assert (
                files_found.items() <= (OLD | USER_FILES).items()
                or files_found.items() <= final.items()
            )
            assert "audit.json" not in files_found
            with pytest.raises(InputError, match="run it again"):
                read_audit(state)
        with lock_directory(state):
            assert read_visible_files(state) in (OLD | USER_FILES, final)
        publish(state, NEW, resume=resume)
        assert read_visible_files(state) == final
        assert {file.name for file in (state / STATE_DIRECTORY).rglob("*")} <= {
            "draft",
            "lock",
            OUTPUT_RECORD_FILE.name,
        }
    assert partial_count >= len(NEW)


def test_keyboard_interrupt_completes_the_commit(output_directory, monkeypatch):
    def raise_interrupt(*paths):
        monkeypatch.undo()
        raise KeyboardInterrupt

    monkeypatch.setattr(shutil, "move", raise_interrupt)
    with pytest.raises(KeyboardInterrupt):
        publish(output_directory, NEW)
    assert read_visible_files(output_directory) == NEW | USER_FILES


def test_record_with_a_path_outside_the_directory_is_rejected(output_directory):
    record = json.loads((output_directory / OUTPUT_RECORD_FILE).read_text())
    record["files"]["../a.csv"] = record["files"]["a.csv"]
    write_files(output_directory, {OUTPUT_RECORD_FILE: json.dumps(record), Path("../a.csv"): "old"})
    with pytest.raises(InputError, match="damaged"):
        publish(output_directory, NEW)
    assert (output_directory.parent / "a.csv").exists()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('{"format": 2}', "format 2, and this seedproof reads 1. Upgrade"),
        ('{"format": 1', "damaged"),
        ("[" * 100_000, "nested more than 64 levels"),
        ("[1]", "names no format"),
    ],
    ids=["newer", "truncated", "nested", "foreign"],
)
def test_newer_or_damaged_audit_raises_input_error(tmp_path, text, message):
    write_files(tmp_path, {"audit.json": text})
    with pytest.raises(InputError, match=f"audit.json: .*{message}"):
        read_audit(tmp_path)


def test_output_path_must_not_be_a_file(tmp_path):
    (tmp_path / "out").write_text("mine")
    with pytest.raises(InputError, match="this is a file"):
        publish(tmp_path / "out", NEW)
