"""The gate's output files. It replaces only files that it wrote, recognized by their content."""

import os
import re
from pathlib import Path

from seedproof.errors import InputError
from seedproof.storage.atomic import set_error_filename, write_atomically
from seedproof.storage.json_files import parse_json

MAX_FILE_BYTES = 50_000_000
MARKDOWN_PATTERN = re.compile(
    r"### seedproof gate: (pass|regression|cannot tell|incomparable)\n\n"
    r"(Pass|Regression|Cannot tell|Incomparable).*\n(\n(\|.*\n)+)?(\n(- .*\n)+)?"
)
JUNIT_PATTERN = re.compile(
    r'<testsuites>\n  <testsuite name="seedproof gate"(?s:(?!<testsuite).)*</testsuites>\n'
)


def check_output(path: Path, option: str) -> None:
    """Raise InputError if writing the output of `option` to `path` would replace other content."""
    if path.is_dir():
        raise InputError(f"{path}: this is a directory, and {option} takes a file.")
    if _is_stream(path) or not path.exists() or not (byte_count := path.stat().st_size):
        return
    if byte_count > MAX_FILE_BYTES or not _is_gate_output(
        path.read_text("utf-8", "replace"), option
    ):
        raise InputError(
            f"{path} would be overwritten, and its content is not what `seedproof gate {option}` "
            f"writes. Move it away, or give {option} another file."
        )


def write_output(path: Path, text: str, option: str) -> None:
    """Write `text` to `path` if `check_output` allows it. A stream is appended to."""
    check_output(path, option)
    if _is_stream(path) or (path.is_file() and not path.stat().st_size):
        # In place: the process that created the file may hold it open or have mounted it.
        with set_error_filename(path), path.open("a", encoding="utf-8") as file:
            file.write(text)
    else:
        write_atomically(path.resolve() if path.is_symlink() else path, text)


def _is_stream(path: Path) -> bool:
    """A device, a pipe, a redirected file descriptor, or GitHub's job summary."""
    return (
        (path.exists() and not path.is_file())
        or path.as_posix().startswith(("/dev/std", "/dev/fd/", "/proc/self/fd/"))
        or path == Path(os.environ.get("GITHUB_STEP_SUMMARY", os.devnull))
    )


def _is_gate_output(text: str, option: str) -> bool:
    if option != "--save":
        return bool(
            {"--markdown": MARKDOWN_PATTERN, "--junit": JUNIT_PATTERN}[option].fullmatch(text)
        )
    try:
        content = parse_json(text)
    except InputError:
        return False
    return isinstance(content, dict) and {"gate_format", "validation", "agents"} <= content.keys()
