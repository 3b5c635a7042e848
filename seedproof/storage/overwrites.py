"""Overwrite protection: seedproof replaces only the unmodified files that it wrote."""

import os
from pathlib import Path

from seedproof.errors import InputError
from seedproof.storage.checksums import hash_file


def create_file(path: Path, content: bytes) -> bool:
    """Create `path` and its parents. If it exists, leave it unchanged and return False."""
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        with path.open("xb") as file:
            file.write(content)
    except FileExistsError:
        return False
    return True


def is_replaceable(path: Path, *digests: str | None) -> bool:
    """Check whether `path` is absent, or is a regular file whose SHA-256 is among `digests`."""
    if not os.path.lexists(path):
        return True
    return any(digests) and path.is_file() and not path.is_symlink() and hash_file(path) in digests


def check_overwrite(path: Path, recorded_digest: str | None, new_digest: str | None = None) -> None:
    """Raise InputError unless `path` is absent or has the recorded or the new content."""
    if not is_replaceable(path, recorded_digest, new_digest):
        cause = "it has changed since" if recorded_digest else "there is no record that"
        raise InputError(
            f"{path} would be overwritten, and {cause} seedproof wrote it. Move the file, or "
            "choose another output directory."
        )
