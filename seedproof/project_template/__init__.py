"""The DVC project that `seedproof init` writes."""

from seedproof.project_template.project import Project, init

__all__ = ["Project", "init"]
