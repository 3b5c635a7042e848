"""The requirement that installs this seedproof. Never its bare name: it is not on PyPI."""

from importlib.metadata import PackageNotFoundError, distribution
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import urlsplit
from urllib.request import url2pathname

from seedproof.storage.json_files import parse_json

PYPI_WARNING = (
    "# seedproof is not on PyPI: a package of that name there would be a third party's.\n"
)
VENDORING_ADVICE = (
    "copy a seedproof wheel into vendor/ and list it in requirements.txt as ./vendor/FILE.whl"
)


class InstallSource(NamedTuple):
    requirement: str = ""
    wheel: Path | None = None
    """A wheel to copy into the project's vendor/, so that other machines can install it."""
    advice: str = ""

    def format_requirements(self) -> str:
        advice = self.advice and f"# {self.advice}\n"
        return f"{PYPI_WARNING}{advice}{self.requirement}\ndvc>=3.68\n"


def find_install_source() -> InstallSource:
    """Find the source in direct_url.json, where installers record any that is not an index."""
    record = _read_direct_url()
    url = urlsplit(record.get("url", ""))
    file = Path(url2pathname(url.path))
    archive = "archive_info" in record
    if not url.scheme or (url.scheme == "file" and not file.exists()):
        return InstallSource(
            advice=f"seedproof's install source is unknown or deleted. For nox, {VENDORING_ADVICE}"
        )
    if url.scheme == "file" and archive and file.suffix == ".whl":
        return InstallSource(f"./vendor/{file.name}", file)
    address, fragments = record["url"], []
    if vcs := record.get("vcs_info"):
        address = f"{vcs['vcs']}+{address}@{vcs['commit_id']}"
    elif archive and (digest := record["archive_info"].get("hashes", {}).get("sha256")):
        fragments.append(f"sha256={digest}")
    if "subdirectory" in record:
        fragments.append(f"subdirectory={record['subdirectory']}")
    requirement = f"seedproof @ {address}#{'&'.join(fragments)}".removesuffix("#")
    if url.scheme != "file":
        return InstallSource(requirement)
    return InstallSource(
        requirement, advice=f"seedproof was installed from a local path. For CI, {VENDORING_ADVICE}"
    )


def _read_direct_url() -> dict[str, Any]:
    try:
        return parse_json(distribution("seedproof").read_text("direct_url.json") or "{}")
    except PackageNotFoundError:
        return {}
