"""Verify a result directory by computing its results again."""

from seedproof.replays.directory import replay
from seedproof.replays.results import Divergence, ReplayCheck, ReplayResult

__all__ = ["Divergence", "ReplayCheck", "ReplayResult", "replay"]
