"""The CI gate: a non-inferiority test of two runs on the validation split."""

from seedproof.gating.baseline import save_baseline
from seedproof.gating.decision import AgentResult, GateResult, gate
from seedproof.gating.formats import as_junit, as_markdown, as_text

__all__ = [
    "AgentResult",
    "GateResult",
    "as_junit",
    "as_markdown",
    "as_text",
    "gate",
    "save_baseline",
]
