"""A headline configuration and its variants, trained, tested and audited together."""
