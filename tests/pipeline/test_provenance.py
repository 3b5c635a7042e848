"""Block keys and training stages depend on the code that changes training, and on no other."""

import shutil
from pathlib import Path

import grimp
import pytest

from seedproof.parsing.yaml_input import parse_yaml
from seedproof.pipeline import provenance
from seedproof.pipeline.cache_keys import compute_block_keys
from seedproof.pipeline.provenance import PACKAGE_DIRECTORY, TRAINING_CODE
from seedproof.pipeline.training import TrainingPlan
from seedproof.project_template.fingerprints import write_fingerprints
from seedproof.project_template.project import render_dvc_pipeline, render_study_pipeline

IMPORTS_WITHOUT_EFFECT = {
    "seedproof.errors",
    "seedproof.parsing.yaml_input",  # Validates settings, whose values are in the key.
    "seedproof.pipeline.execution.workers",  # Results do not depend on the executor.
    "seedproof.pipeline.execution.serialization",
    "seedproof.stats.comparison",  # Imported for a result type that training never builds.
    "seedproof.storage",
}
"""Modules that training imports, and that cannot change a trained block."""


def get_source_path(module):
    path = PACKAGE_DIRECTORY.parent.joinpath(*module.split("."))
    return path / "__init__.py" if path.is_dir() else path.with_suffix(".py")


def test_training_code_matches_the_import_graph():
    graph = grimp.build_graph("seedproof", exclude_type_checking_imports=True, cache_dir=None)
    for module in list(graph.modules):
        if any(f"{module}.".startswith(f"{name}.") for name in IMPORTS_WITHOUT_EFFECT):
            graph.remove_module(module)
    roots = {"seedproof.pipeline.training", "seedproof.agents"}
    modules = roots.union(*map(graph.find_upstream_modules, roots))
    imported = {get_source_path(module).relative_to(PACKAGE_DIRECTORY) for module in modules}
    unlisted = [file for file in imported if not any(map(file.is_relative_to, TRAINING_CODE))]
    unused = [path for path in TRAINING_CODE if not any(f.is_relative_to(path) for f in imported)]
    # The package's own __init__ has the version, and imports everything else lazily.
    assert (unlisted, unused) == ([], [])


@pytest.fixture
def package_copy(tmp_path, monkeypatch):
    """A copy of the package that the code hashes read instead of the imported one."""
    copy = tmp_path / "seedproof"
    shutil.copytree(PACKAGE_DIRECTORY, copy, ignore=shutil.ignore_patterns("__pycache__"))
    monkeypatch.setattr(provenance, "PACKAGE_DIRECTORY", copy)
    for name in ("hash_code", "hash_package"):
        monkeypatch.setattr(provenance, name, getattr(provenance, name).__wrapped__)
    return copy


RETRAINS = {"block key", "manifest", "checkout", "project", "study"}
EFFECTS_OF_AN_EDIT = {
    "agents/ppo.py": RETRAINS,
    "harness/ledger.py": RETRAINS,
    "harness/features/observations.py": RETRAINS,
    "parsing/table_files.py": {"manifest"},
    "harness/prices/loading.py": {"manifest"},
    "pipeline/evaluation.py": {"manifest"},
    "reports/verdicts.py": set(),
}


def test_only_edits_to_training_code_retrain(package_copy, tmp_path, task, tiny):
    plan = TrainingPlan({"ppo": tiny("ppo")}, range(1), 1, "cpu")
    stages = {
        "checkout": parse_yaml(render_dvc_pipeline(checkout=True))["stages"]["train"]["do"],
        "project": parse_yaml(render_dvc_pipeline())["stages"]["train"]["do"],
        "study": parse_yaml(render_study_pipeline([]))["stages"]["headline"],
    }

    def read_dependencies(stage):
        roots = [tmp_path / path for path in stage["deps"]]
        paths = (path for root in roots for path in (root, *sorted(root.rglob("*"))))
        return [path.read_bytes() for path in paths if path.is_file()]

    def compute_state():
        write_fingerprints(plan, None, tmp_path / "build/code", tmp_path / "store")
        return {name: read_dependencies(stage) for name, stage in stages.items()} | {
            "block key": compute_block_keys(plan.agents["ppo"], task, [[0]], "cpu"),
            "manifest": provenance.hash_result_code(),
            "other stages": Path(tmp_path, "build/code/seedproof.json").read_text(),
        }

    before = compute_state()
    for name, expected in EFFECTS_OF_AN_EDIT.items():
        path = package_copy / name
        path.write_text(path.read_text("utf-8") + "# edited\n", "utf-8")
        after = compute_state()
        changed = {key for key in after if after[key] != before[key]}
        assert (name, changed) == (name, expected | {"other stages"})
        before = after
