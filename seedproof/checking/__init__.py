"""Checks of a user's agent: valid weights, determinism, look-ahead and learning."""

from seedproof.checking.results import AgentCheck, AgentCheckResult
from seedproof.checking.suite import check_agent

__all__ = ["AgentCheck", "AgentCheckResult", "check_agent"]
