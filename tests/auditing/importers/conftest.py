from functools import partial

import pytest

from seedproof import auditing


@pytest.fixture(autouse=True)
def _use_empty_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def audit():
    return partial(auditing.audit, baseline="spy", reps=100)
