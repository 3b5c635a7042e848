"""External agents: naming, source discovery, loading, execution and checkpoints."""
