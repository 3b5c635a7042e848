"""Import other tools' result files as evidence for an audit."""
