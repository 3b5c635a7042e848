"""A cache of completed studies, so that an interrupted calibration resumes."""

import hashlib
import json
import sys
from importlib.metadata import version
from pathlib import Path

from seedproof.storage.atomic import write_atomically


class ResultCache:
    """Results in `directory`, keyed by a hash of `sources` and the library versions."""

    def __init__(self, directory, sources):
        libraries = [version(name) for name in ("arch", "numpy", "scipy", "skfolio", "statsmodels")]
        code = b"".join(Path(source).read_bytes() for source in sources)
        self._directory = (
            directory / hashlib.sha256(code + repr(libraries).encode()).hexdigest()[:16]
        )

    def get_or_compute(self, name, compute):
        """Return the cached result of `compute()`, which must be JSON-serialisable."""
        path = self._directory / f"{name}.json"
        if not path.exists():
            print(f"Measuring: {name}", file=sys.stderr)
            write_atomically(path, json.dumps(compute()))
        return json.loads(path.read_text())
