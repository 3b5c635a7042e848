"""Seed-batched layers and the networks built from them."""
