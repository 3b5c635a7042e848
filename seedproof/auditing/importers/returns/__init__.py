"""Importers of dated returns, account values and weights."""
