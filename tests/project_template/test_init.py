import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from seedproof import InputError
from seedproof.pipeline import provenance
from seedproof.pipeline.config.run_settings import load_settings
from seedproof.project_template import init, origin
from seedproof.project_template.fingerprints import write_fingerprints

WHEEL = "seedproof-0.1.0-py3-none-any.whl"
URL = "https://example.org/seedproof"


def read_requirements(directory):
    lines = (directory / "requirements.txt").read_text().splitlines()
    return [line for line in lines if "seedproof" in line and not line.startswith("#")]


def test_init_overwrites_no_file(tmp_path):
    for name in ("params.yaml", ".gitignore"):
        (tmp_path / name).write_text("user content")
    first, second = init(tmp_path), init(tmp_path)
    assert first.kept == second.kept == ("params.yaml", ".gitignore")
    assert "dvc.yaml" in first.written and second.written == ()
    assert (tmp_path / "params.yaml").read_text() == "user content"
    private = ["data/prices.csv", "build/market.safetensors", "results/context.parquet"]
    ignored = subprocess.check_output(["git", "check-ignore", *private], cwd=tmp_path, text=True)
    assert ignored.split() == private


def test_init_rejects_a_file_at_a_directory_path(tmp_path):
    (tmp_path / "data").touch()
    with pytest.raises(InputError, match="data is a file"):
        init(tmp_path)
    assert list(tmp_path.iterdir()) == [tmp_path / "data"]


def test_init_without_git_sets_no_scm(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", "")
    init(tmp_path)
    assert "no_scm = true" in (tmp_path / ".dvc/config.local").read_text()


@pytest.mark.parametrize(
    ("record", "expected"),
    [
        ({}, None),
        ({"url": f"file:///gone/{WHEEL}", "archive_info": {}}, None),
        ({"url": URL, "archive_info": {"hashes": {"sha256": "ab"}}}, f"{URL}#sha256=ab"),
        ({"url": URL, "vcs_info": {"vcs": "git", "commit_id": "c0"}}, f"git+{URL}@c0"),
        ({"url": Path.cwd().as_uri(), "dir_info": {}}, Path.cwd().as_uri()),
    ],
)
def test_requirements_never_name_seedproof_without_a_source(
    tmp_path, monkeypatch, record, expected
):
    monkeypatch.setattr(origin, "_read_direct_url", lambda: record)
    project = init(tmp_path)
    assert read_requirements(tmp_path) == ([f"seedproof @ {expected}"] if expected else [])
    assert any("vendor/" in note for note in project.notes) == (record.get("url") != URL)


def test_local_wheel_is_vendored(tmp_path, monkeypatch):
    (tmp_path / WHEEL).write_text("wheel")
    record = {"url": (tmp_path / WHEEL).as_uri(), "archive_info": {}}
    monkeypatch.setattr(origin, "_read_direct_url", lambda: record)
    init(tmp_path / "study")
    assert (tmp_path / "study" / read_requirements(tmp_path / "study")[0]).read_text() == "wheel"


def test_fingerprints_track_the_agent_and_library_versions(tmp_path, monkeypatch):
    init(tmp_path)
    previous = {}

    def list_changed_fingerprints():
        plan = load_settings(tmp_path / "params.yaml").make_training_plan()
        write_fingerprints(plan, None, tmp_path / "code", tmp_path / "store")
        current = {file.stem: file.read_text() for file in (tmp_path / "code").rglob("*.json")}
        names = {name for name in current if current[name] != previous.get(name)}
        previous.update(current)
        return names

    assert list_changed_fingerprints() == {
        "training",
        "seedproof",
        "claims",
        "my_agent",
        "ppo",
        "equal_weight",
    }
    with (tmp_path / "my_agent.py").open("a") as file:
        file.write("# edited\n")
    assert list_changed_fingerprints() == {"my_agent"}
    monkeypatch.setattr(provenance, "version", lambda name: "99")
    assert list_changed_fingerprints() == {"training", "seedproof"}


@pytest.mark.skipif(not shutil.which("actionlint"), reason="actionlint is not installed")
def test_workflow_passes_actionlint(tmp_path):
    init(tmp_path)
    subprocess.run(["actionlint"], cwd=tmp_path, check=True)


@pytest.mark.slow
def test_project_reruns_only_the_edited_agent(tmp_path, monkeypatch):
    init(tmp_path)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    monkeypatch.setenv("SEEDPROOF_WORKERS", "1")
    monkeypatch.setenv("DVC_SITE_CACHE_DIR", str(tmp_path / "site"))
    text = Path("params.yaml").read_text().replace("ppo: {}", "ppo: {steps: 500}")
    Path("params.yaml").write_text(text.replace("seeds: 10", "seeds: 2"))

    def run_command(line):
        return subprocess.check_output(line.split(), text=True)

    def run_stages():
        return set(re.findall(r"^Running stage '(.+)'", run_command("dvc repro"), re.MULTILINE))

    run_stages()
    assert "my_agent" in run_command("seedproof verdicts results")
    lock = Path("dvc.lock").read_bytes()
    assert run_stages() == {"code"} and Path("dvc.lock").read_bytes() == lock
    with Path("my_agent.py").open("a") as file:
        file.write("# edited\n")
    assert run_stages() == {"code", "train@my_agent", "evaluate", "stats", "seal"}
    output = run_command("seedproof replay results --retrain --allow my_agent:Momentum")
    assert "bit-identical" in output
