from textwrap import dedent

import pytest


@pytest.fixture
def write_file(tmp_path, monkeypatch):
    """Write a file in a new working directory."""
    monkeypatch.chdir(tmp_path)

    def write_text(name, text):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(dedent(text))
        return tmp_path / name

    return write_text
