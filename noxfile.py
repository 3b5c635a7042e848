# /// script
# dependencies = ["nox[uv]>=2026.12"]
# ///
"""Every job installs what it needs into .nox/, so Python and nox are all that a machine needs."""

import os
import shutil
import sys
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from urllib.request import urlopen

import nox

nox.options.default_venv_backend = "uv"
nox.options.error_on_missing_interpreters = True
nox.options.reuse_existing_virtualenvs = True
nox.options.sessions = ["lint", "tests"]

ROOT = Path(__file__).parent.absolute()
PYTHON_VERSION = (ROOT / ".python-version").read_text().strip()
# uv installs no bytecode, so with this variable every process would compile torch again.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
TORCH_INDEX_URL = "https://download.pytorch.org/whl/cpu/torch/"


@cache
def select_torch_backend() -> dict[str, str]:
    """Return the variables with which uv installs the torch build that matches the hardware.

    PyPI's Linux build always includes CUDA. It is used only where PyTorch's index is unreachable.
    """
    if "UV_TORCH_BACKEND" in os.environ or sys.platform == "darwin":
        return {}
    try:
        urlopen(TORCH_INDEX_URL, timeout=5).close()
    except OSError:
        return {}
    return {"UV_TORCH_BACKEND": "auto"}


def install_project(session: nox.Session, extras: str = "", *packages: str) -> None:
    project = f".[{extras}]" if extras else "."
    session.install("-c", "constraints.txt", "-e", project, *packages, env=select_torch_backend())


def create_environment(session: nox.Session, directory: Path, *requirements: str) -> str:
    """Create a second virtual environment with `requirements`, and return its interpreter."""
    python = str(directory / ("Scripts/python.exe" if os.name == "nt" else "bin/python"))
    session.run("uv", "venv", "-q", "--allow-existing", "-p", PYTHON_VERSION, str(directory))
    # rliable needs arch 7, which has no wheel for this Python: build it without a C compiler.
    variables = {"ARCH_NO_BINARY": "1"} | select_torch_backend()
    session.run("uv", "pip", "install", "-q", "-p", python, *requirements, env=variables)
    return python


def install_peer(session: nox.Session, peer: str) -> str:
    """rliable needs older pandas and arch than seedproof, and cvxportfolio another cvxpy."""
    requirements_path = f"benchmarks/{peer}-requirements.txt"
    return create_environment(session, ROOT / ".nox" / peer, "-r", requirements_path)


@nox.session(python=PYTHON_VERSION)
def audit(session: nox.Session) -> None:
    """Train every agent, write the report, and have the real rliable check its intervals."""
    install_project(session, "dvc")
    peer_python = install_peer(session, "rliable")
    if not Path(".git").exists():
        session.run("dvc", "config", "--local", "core.no_scm", "true")
    session.run("dvc", "repro", *session.posargs)
    session.run(peer_python, "benchmarks/rliable_check.py", "results", external=True)
    session.run("seedproof", "verdicts", "results")


@nox.session(python=PYTHON_VERSION)
def tests(session: nox.Session) -> None:
    """The quick tests."""
    install_project(session, "dvc,test")
    session.run("pytest", "-n", "auto", *session.posargs)


@nox.session(python=PYTHON_VERSION)
def lint(session: nox.Session) -> None:
    """Style, types, and which package may import which."""
    install_project(session, "dask,lint,tuning")
    session.run("ruff", "check")
    session.run("ruff", "format", "--check")
    session.run("mypy")
    session.run("lint-imports", "--no-cache")


@nox.session(python=PYTHON_VERSION)
def docs(session: nox.Session) -> None:
    """Build the documentation site in build/docs. Any warning or broken link is an error."""
    install_project(session, "docs")
    options = ["--fail-on-warning", "--fresh-env", "--doctree-dir", "build/doctrees"]
    session.run("sphinx-build", *options, "docs", "build/docs", *session.posargs)


@nox.session(python=PYTHON_VERSION)
def full(session: nox.Session) -> None:
    """All tests, the slow ones too."""
    install_project(session, "dvc,test")
    variables = {"RLIABLE_PYTHON": install_peer(session, "rliable")}
    session.run("pytest", "-n", "auto", "-m", "", *session.posargs, env=variables)


@nox.session(python=PYTHON_VERSION, reuse_venv=False)
def newest(session: nox.Session) -> None:
    """The quick tests, with the newest release of every dependency instead of the pinned one."""
    session.install("-e", ".[dvc,test]", env=select_torch_backend())
    session.run("pytest", "-n", "auto", *session.posargs)


@nox.session(python=PYTHON_VERSION)
@nox.parametrize("source", ["wheel", "git", "zip"])
def installs(session: nox.Session, source: str) -> None:
    """The main job as a new user gets it: from the last commit, in a new environment elsewhere."""
    with TemporaryDirectory() as name, session.chdir(name):
        directory = Path(name)
        archive = ["git", "-C", str(ROOT), "archive", "-o", f"{directory}/main.zip", "HEAD"]
        session.run(*archive, external=True)
        shutil.unpack_archive("main.zip", "source")
        if source == "zip":
            python = create_environment(session, directory / "environment", "nox")
            with session.chdir("source"):
                session.run(python, "-m", "nox", "-s", "audit", external=True)
            return
        package = f"git+{ROOT.as_uri()}"
        if source == "wheel":
            session.run("uv", "build", "-q", "--wheel", "--out-dir", ".", "source")
            package = str(next(directory.glob("*.whl")))
        python = create_environment(session, directory / "environment", package)
        command = str(Path(python).with_name("seedproof"))
        session.run(command, "run", "--seeds", "5", "--set", "agents.*.steps=5000", external=True)


@nox.session(python=PYTHON_VERSION)
def gate(session: nox.Session) -> None:
    """Fail if a learner got worse. After an intended change: nox -s gate -- --save."""
    install_project(session)
    result, baseline = "build/gate/run", ".ci/gate/baseline.json"
    session.run("python", ".ci/gate/prices.py")
    session.run("seedproof", "run", "--params", ".ci/gate/params.yaml", "--out", result)
    if "--save" in session.posargs:
        session.run("seedproof", "gate", result, "--save", baseline)
    else:
        session.run("seedproof", "gate", baseline, result, "--margin", "1")


@nox.session(python=PYTHON_VERSION)
def cuda(session: nox.Session) -> None:
    """The GPU check: every agent's CUDA tests, the main job twice, and a timing table."""
    install_project(session, "", "pytest", "pytest-xdist")
    session.run("python", "-m", "benchmarks.gpu", *session.posargs)


@nox.session(python="3.12")
def gpu_host(session: nox.Session) -> None:
    """The GPU check on a CPU, with a GPU host's software: Python 3.12, torch 2.11, no install."""
    requirements = nox.project.load_toml("pyproject.toml")["project"]["dependencies"]
    names = {requirement.partition(">=")[0] for requirement in requirements} - {"skfolio", "torch"}
    session.install(*names, "torch==2.11.*", "pytest", "pytest-xdist", env=select_torch_backend())
    command = ["python", "-m", "benchmarks.gpu", "--device", "cpu", "--tiny"]
    session.run(*command, env={"PYTHONPATH": str(ROOT)})


@nox.session(python=PYTHON_VERSION)
def controls(session: nox.Session) -> None:
    """Whether each learner finds a planted signal, and no edge where there is none."""
    install_project(session)
    session.run("python", "-m", "benchmarks.controls", *session.posargs)


@nox.session(python=PYTHON_VERSION)
def calibrate(session: nox.Session) -> None:
    """Measure the statistics' error rates, and write docs/method/calibration.md."""
    install_project(session)
    session.run("python", "-m", "benchmarks.calibration", *session.posargs)
    session.run("python", "-m", "benchmarks.gate_rates")


@nox.session(python=PYTHON_VERSION)
def bench(session: nox.Session) -> None:
    """Speed against peers, in about four minutes. Name rows to run only those: -- sac ledger."""
    install_project(session, "bench")
    peers = [f"--{peer}={install_peer(session, peer)}" for peer in ("cvxportfolio", "rliable")]
    session.run("python", "-m", "benchmarks.speed", *peers, *session.posargs)


@nox.session(python=False)
def pin(session: nox.Session) -> None:
    """Write the newest version of every dependency to constraints.txt."""
    uv = [sys.executable, "-m", "uv", "pip", "compile", "-q", "--python-version", PYTHON_VERSION]
    options = ["--all-extras", "--no-header", "--no-annotate", "pyproject.toml"]
    pins = str(session.run(*uv, *options, silent=True, stderr=None)).splitlines(keepends=True)
    # Each build of torch requires its own versions of these.
    cuda_prefixes = ("cuda-", "nvidia-", "triton=")
    header = "# The versions that the project is tested with. Written by `nox -s pin`.\n"
    lines = [line for line in pins if not line.startswith(cuda_prefixes)]
    (ROOT / "constraints.txt").write_text(header + "".join(lines))
