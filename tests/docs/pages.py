"""Extract code blocks and shell commands from the manual."""

import re
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).parents[2]
PAGES = {
    path.relative_to(ROOT).as_posix(): path.read_text("utf-8")
    for path in [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
}
BLOCK_PATTERN = re.compile(
    r"(?:Save\s+this\s+as\s+`(\S+)`:\n\n)?^```(\w*)\n(.*?)^```$", re.DOTALL | re.MULTILINE
)

PARSE_ONLY_COMMANDS = {
    "python3 -m venv": "creates an environment from the network; CI runs the same commands",
    "uv pip install": "needs the network",
    "nox ": "creates an environment from the network",
    "python -m benchmarks.": "takes minutes; tests/benchmarks runs small cases",
    "python benchmarks/": "takes minutes; tests/benchmarks runs small cases",
    "PYTHONPATH=. python -m benchmarks.gpu": "needs a GPU",
    "seedproof data download": "needs Yahoo; tests/sources runs it against a mock",
    "seedproof study studies/": "needs data that cannot be redistributed",
    "(cd exports && psql": "needs a WRDS account; the test writes synthetic exports instead",
}
"""Prefixes of the commands that are parsed but not run, each with the reason."""
PARSE_ONLY_IMPORTS = {"dask_jobqueue": "needs a SLURM cluster"}


@dataclass(frozen=True)
class CodeBlock:
    file_name: str
    """The name in a preceding "Save this as `NAME`:", or an empty string."""
    language: str
    text: str

    def split_commands(self) -> list[str]:
        return self.text.replace("\\\n", "").splitlines() if self.language == "sh" else []


def extract_blocks(page: str) -> list[CodeBlock]:
    return [CodeBlock(*groups) for groups in BLOCK_PATTERN.findall(PAGES[page])]


def is_parse_only(block: CodeBlock) -> bool:
    """Return whether `block` is Python that imports one of `PARSE_ONLY_IMPORTS`."""
    return block.language == "python" and any(name in block.text for name in PARSE_ONLY_IMPORTS)


def is_runnable(block: CodeBlock) -> bool:
    if block.language == "python":
        return not is_parse_only(block)
    return any(not line.startswith(tuple(PARSE_ONLY_COMMANDS)) for line in block.split_commands())
