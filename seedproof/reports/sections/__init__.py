"""The sections of the report, each built from the typed models of audit.json."""
