"""The trading simulation: market, splits, task, ledger, features and environment."""
