"""Importers of undated scores and learning curves."""
