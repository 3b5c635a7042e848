"""Parsing of users' tables, dates and YAML into validated values."""
