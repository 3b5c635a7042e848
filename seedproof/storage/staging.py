"""DVC stages write to a work directory. Only a finished run is published to the results.

DVC deletes a stage's outputs before it runs the stage, so the results are never such outputs.
"""

import shutil
from pathlib import Path

from seedproof.storage.checksums import CHECKSUMS_FILE, PDF_FILE, RESULT_DIRECTORIES, read_checksums
from seedproof.storage.overwrites import create_file
from seedproof.storage.transactions import open_output_transaction, register_checksummed_files


def publish_run(work_directory: Path, output_directory: Path) -> None:
    """Replace the run in `output_directory` with a copy of the finished one in `work_directory`."""
    register_checksummed_files(output_directory, "run")
    with open_output_transaction(output_directory, "run") as staging:
        for name in RESULT_DIRECTORIES:  # DVC requires each output to exist, even if empty.
            (staging / name).mkdir()
        for name in (*read_checksums(work_directory), CHECKSUMS_FILE):
            (staging / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(work_directory / name, staging / name)
        if (work_directory / PDF_FILE).is_file():
            shutil.copyfile(work_directory / PDF_FILE, staging / PDF_FILE)


def ignore_in_git(directory: Path) -> None:
    """Ignore `directory`: DVC ignores only cached outputs, and uncached ones hold market data."""
    create_file(directory / ".gitignore", b"*\n")
