"""The results of the checks, and their terminal output."""

from dataclasses import dataclass
from typing import Literal, NamedTuple


class AgentCheck(NamedTuple):
    """The outcome of one check."""

    status: Literal["pass", "note", "skip", "fail"]
    detail: str


@dataclass(frozen=True)
class AgentCheckResult:
    """The result of `check_agent`: each check by name. Print it, or read `passed`."""

    agent: str
    checks: dict[str, AgentCheck]

    @property
    def failed(self) -> list[str]:
        return [name for name, check in self.checks.items() if check.status == "fail"]

    @property
    def passed(self) -> bool:
        return not self.failed

    def __str__(self) -> str:
        lines = [
            f"{status.upper()}  {name}: {detail}".replace("\n", "\n      ")
            for name, (status, detail) in self.checks.items()
        ]
        verdict = "no check failed" if self.passed else f"failed {', '.join(self.failed)}"
        return "\n".join([*lines, "", f"{self.agent}: {verdict}."])
