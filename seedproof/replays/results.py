"""The result of a replay, and its terminal output."""

from dataclasses import dataclass
from typing import Any, Literal

from seedproof.reports.formatting import replace_control_characters

ReplayVerdict = Literal["mismatch", "cannot tell", "corrected", "agrees", "identical"]
VERDICT_OUTCOMES: dict[ReplayVerdict, tuple[int, str]] = {
    "mismatch": (1, "Not reproduced."),
    "cannot tell": (3, "Cannot tell: the setup differs, and there are too few seeds to compare."),
    "corrected": (0, "The returns are reproduced. This version corrects the verdicts above."),
    "agrees": (
        0,
        "Reproduced within tolerance. The setup differs, so some values are not identical.",
    ),
    "identical": (0, "Reproduced, bit-identical."),
}
"""The exit status and summary line of each verdict, ordered by decreasing severity."""


@dataclass(frozen=True)
class Divergence:
    """The first value that differs. A field that does not apply to the file is None."""

    file: str
    column: str
    stored: Any
    replayed: Any
    agent: str | None = None
    seed: int | None = None
    date: str | None = None

    def __str__(self) -> str:
        labels = {"agent": self.agent, "seed": self.seed, "date": self.date}
        location = [f"{label} {value}" for label, value in labels.items() if value is not None]
        return (
            f"first divergence in {', '.join([self.file, *location, self.column])}: "
            f"stored {self.stored}, replayed {self.replayed}"
        )


@dataclass(frozen=True)
class ReplayCheck:
    """The outcome of one comparison."""

    name: str
    verdict: ReplayVerdict
    detail: str
    divergence: Divergence | None = None

    @classmethod
    def from_divergence(
        cls, name: str, divergence: Divergence | None, identical_detail: str
    ) -> "ReplayCheck":
        if divergence:
            return cls(name, "mismatch", str(divergence), divergence)
        return cls(name, "identical", identical_detail)


@dataclass(frozen=True)
class ReplayResult:
    """The result of `replay`. It is true only if the directory was reproduced."""

    checks: tuple[ReplayCheck, ...]
    """With several markets, each name starts with the market's."""
    differences: tuple[str, ...] = ()
    """How this machine, its libraries and the code differ from those of the stored run."""

    @property
    def verdict(self) -> ReplayVerdict:
        """The most severe verdict of any check."""
        verdicts = {check.verdict for check in self.checks}
        return next(verdict for verdict in VERDICT_OUTCOMES if verdict in verdicts)

    @property
    def exit_status(self) -> int:
        return VERDICT_OUTCOMES[self.verdict][0]

    @property
    def divergence(self) -> Divergence | None:
        return next((check.divergence for check in self.checks if check.divergence), None)

    def __bool__(self) -> bool:
        """True only if it was reproduced, so that `assert replay(folder)` can fail."""
        return self.exit_status == 0

    def __str__(self) -> str:
        width = max(len(check.name) for check in self.checks)
        lines = [f"Setup differs: {difference}" for difference in self.differences]
        lines += [f"{c.name:<{width}}  {c.verdict:<11}  {c.detail}" for c in self.checks]
        return "\n".join(
            map(replace_control_characters, [*lines, "", VERDICT_OUTCOMES[self.verdict][1]])
        )
