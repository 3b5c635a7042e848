"""Auditing a paper: from its printed numbers, or against a reproduction."""
