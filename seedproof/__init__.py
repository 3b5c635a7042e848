"""Reproducibility audits and benchmarks for deep-RL portfolio agents."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from seedproof.errors import InputError

if TYPE_CHECKING:
    from seedproof import stats
    from seedproof.auditing import audit
    from seedproof.checking import check_agent
    from seedproof.gating import gate
    from seedproof.harness.environment import PortfolioEnv
    from seedproof.papers.claims import claims
    from seedproof.pipeline.main_job import load_task, run
    from seedproof.project_template import init
    from seedproof.replays import replay
    from seedproof.studies.running import study

__version__ = "0.1.0"
__all__ = [
    "InputError",
    "PortfolioEnv",
    "audit",
    "check_agent",
    "claims",
    "gate",
    "init",
    "load_task",
    "replay",
    "run",
    "stats",
    "study",
]

# Imported on first use, so that the statistics and --help never wait for torch.
_LAZY_IMPORTS = {
    "PortfolioEnv": "harness.environment",
    "audit": "auditing",
    "check_agent": "checking",
    "claims": "papers.claims",
    "gate": "gating",
    "init": "project_template",
    "load_task": "pipeline.main_job",
    "replay": "replays",
    "run": "pipeline.main_job",
    "study": "studies.running",
}


def __getattr__(name: str) -> Any:
    if name == "stats":
        return import_module("seedproof.stats")
    if name in _LAZY_IMPORTS:
        return getattr(import_module(f"seedproof.{_LAZY_IMPORTS[name]}"), name)
    raise AttributeError(f"module 'seedproof' has no attribute '{name}'")
