"""Atomic writes, checksums, bounded readers and output transactions."""
