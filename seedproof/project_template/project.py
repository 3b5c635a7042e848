"""The files of a new project, and the rendering of dvc.yaml."""

import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

from jinja2 import StrictUndefined, Template

from seedproof.errors import InputError
from seedproof.pipeline.provenance import TRAINING_CODE
from seedproof.project_template.origin import InstallSource, find_install_source
from seedproof.storage.checksums import CHECKSUMMED_PATHS, REPORT_FILES
from seedproof.storage.overwrites import create_file

TEMPLATE_DIRECTORY = Path(__file__).with_name("templates")
COPIED_FILES = {
    "params.yaml": "params.yaml",
    "my_agent.py": "my_agent.py.txt",
    "noxfile.py": "noxfile.py.txt",
    ".github/workflows/seedproof.yml": "workflow.yml",
}
INLINE_FILES = {
    ".dvc/config": "[core]\n    analytics = false\n    check_update = false\n",
    ".dvc/.gitignore": "/config.local\n/tmp\n/cache\n",
    ".dvcignore": "__pycache__\n",
    ".python-version": "3.14\n",
    ".gitignore": "__pycache__/\n.nox/\n.venv/\n",
    # In each directory, so that licensed prices stay out of Git under a user's own .gitignore too.
    "data/.gitignore": "*\n!.gitignore\n!*.dvc\n",
    "build/.gitignore": "*\n!.gitignore\n",
    "results/.gitignore": "*\n!.gitignore\n",
}


@dataclass(frozen=True)
class Project:
    """The result of `init`."""

    written: tuple[str, ...]
    kept: tuple[str, ...]
    """Files that already existed with other content, and were not modified."""
    notes: tuple[str, ...]


def init(folder: str | Path) -> Project:
    """Write a DVC project with an example agent, a noxfile and a CI workflow.

    No existing file is overwritten. A Git repository is created unless `folder` is inside one.

    Parameters
    ----------
    folder : str or Path
        The project directory. It is created if it does not exist.

    Returns
    -------
    Project
        The relative paths of the files that were `written`, those that were `kept` because they
        exist with other content, and `notes` on the remaining manual steps.

    Raises
    ------
    InputError
        If a file has the path of a directory that the project needs.
    """
    directory, origin = Path(folder), find_install_source()
    files = _build_project_files(origin)
    for name in files:
        for parent in (directory / name).parents:
            if parent.exists() and not parent.is_dir():
                raise InputError(f"{parent} is a file, and the project needs a directory there")
    directory.mkdir(parents=True, exist_ok=True)
    notes = [origin.advice] if origin.advice else []
    root = directory.resolve()
    repository = next((p for p in (root, *root.parents) if (p / ".git").exists()), None)
    if repository not in (None, root):
        notes.append(f"GitHub reads workflows only at the top of a repository, here {repository}")
    if not (repository or _init_git_repository(root)):
        files[".dvc/config.local"] = b"[core]\n    no_scm = true\n"
    written, kept = [], []
    for name, content in files.items():
        path = directory / name
        if create_file(path, content):
            written.append(name)
        elif not (path.is_file() and path.read_bytes() == content):
            kept.append(name)
    return Project(tuple(written), tuple(kept), tuple(notes))


def render_dvc_pipeline(checkout: bool = False) -> str:
    """Render dvc.yaml. In a `checkout` of seedproof, the stages depend on its source files."""
    published = [*CHECKSUMMED_PATHS, "checkpoints", "weights", "measurements"]
    return _render_template(
        "dvc.yaml.jinja", checkout=checkout, published=published, training_code=TRAINING_CODE
    )


def render_study_pipeline(kinds: list[str]) -> str:
    """Render the dvc.yaml of a study that has these `kinds` of entries, such as `sweeps`."""
    return _render_template("study.yaml.jinja", kinds=kinds)


def _render_template(name: str, **values: object) -> str:
    template = Template(
        (TEMPLATE_DIRECTORY / name).read_text("utf-8"),
        undefined=StrictUndefined,
        trim_blocks=True,
        keep_trailing_newline=True,
    )
    return template.render(values, reports=REPORT_FILES).lstrip()


def _build_project_files(origin: InstallSource) -> dict[str, bytes]:
    texts = {
        "dvc.yaml": render_dvc_pipeline(),
        "requirements.txt": origin.format_requirements(),
    } | INLINE_FILES
    sources = {name: TEMPLATE_DIRECTORY / template for name, template in COPIED_FILES.items()}
    sources |= {
        f".dvc/plots/{plot.name}": plot for plot in sorted(TEMPLATE_DIRECTORY.glob("plots/*"))
    }
    if origin.wheel:
        sources[f"vendor/{origin.wheel.name}"] = origin.wheel
    copies = {name: source.read_bytes() for name, source in sources.items()}
    return copies | {name: text.encode() for name, text in texts.items()}


def _init_git_repository(directory: Path) -> bool:
    """Run `git init` and return whether it succeeded. DVC needs a repository or `no_scm`."""
    git = shutil.which("git")
    return bool(git and subprocess.run([git, "init", "-q"], cwd=directory).returncode == 0)
