"""Agents' input features. Each value depends only on its own date and earlier dates."""

from seedproof.harness.features.observations import View

__all__ = ["View"]
