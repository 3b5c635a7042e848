"""Parameter files: loading, overrides, validation and serialization."""
