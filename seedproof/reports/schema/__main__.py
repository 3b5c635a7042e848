"""Regenerate audit.schema.json from the models."""

import json
from pathlib import Path

from seedproof.reports.schema.parsing import build_json_schema

if __name__ == "__main__":
    text = json.dumps(build_json_schema(), indent=2) + "\n"
    Path(__file__).with_name("audit.schema.json").write_text(text, "utf-8", newline="\n")
