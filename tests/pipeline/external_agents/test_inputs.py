"""Cached seed blocks are reused only while they, and the files that an agent read, are intact."""

import io
import json
import pickle
import sys
from contextlib import chdir
from pathlib import Path
from textwrap import dedent

import pandas as pd
import pytest
from safetensors.numpy import save

from seedproof import InputError, load_task, study
from seedproof.harness.snapshot import read_market, serialize_market
from seedproof.pipeline import block_store
from seedproof.pipeline.blocks import read_block
from seedproof.pipeline.config.run_settings import load_settings
from seedproof.pipeline.external_agents.inputs import refresh_input_index
from seedproof.pipeline.training import train_agents

AGENT = """
import functools, glob, os, sys
from pathlib import Path
import numpy as np
import pyarrow.parquet as pq
import torch
HERE = Path(__file__).parent
{preamble}

class Agent:
    rebalance = "year"
    def fit(self, task, seed):
        with open("fits.log", "a") as log:
            log.write("x")
        self.index = int({expression})
    def weights(self, past):
        return np.eye(len(past.member))[self.index]
"""
APPEND = "sys.path.append(str(HERE / 'lib'))"
READERS = {
    "fit": ("", "(HERE / 'index.txt').read_text()"),
    "import": ("INDEX = open('index.txt').read()", "INDEX"),
    "memoized": ("read = functools.cache(lambda: open('index.txt').read())", "read()"),
    "native": ("", "pq.read_table(str(HERE / 'table' / '0.parquet'))['index'][0].as_py()"),
    "native directory": ("", "pq.read_table('table')['index'][0].as_py()"),
    "existence": ("", "os.path.exists('1.flag')"),
    "listing": ("", "glob.glob('*.flag')[0][0]"),
    "helper": (f"{APPEND}\nimport index_helper", "index_helper.INDEX"),
    "lazy helper": (APPEND, "__import__('index_helper').INDEX"),
}


def write_inputs(write_file, index):
    write_file("index.txt", str(index))
    write_file("lib/index_helper.py", f"INDEX = {index}" + "\n" * index)
    Path("table").mkdir(exist_ok=True)
    pd.DataFrame({"index": [index]}).to_parquet("table/0.parquet")
    Path(f"{1 - index}.flag").unlink(missing_ok=True)
    write_file(f"{index}.flag", "")


@pytest.fixture
def params(write_file, prices):
    prices.to_csv("prices.csv")
    write_file("fits.log", "")
    write_inputs(write_file, 0)
    write_file("reader.py", AGENT.format(preamble="", expression=READERS["fit"][1]))
    return load_settings({"data": {"prices": "prices.csv"}, "seeds": 2, "agents": ["reader:Agent"]})


def train_agent(params, workers=1):
    """Return each seed's asset index and the number of fits."""
    Path("fits.log").write_text("")
    train_agents(
        params.make_training_plan().select_agents(["Agent"]),
        load_task(params),
        Path("out"),
        workers,
    )
    blocks = map(read_block, sorted(Path("out/checkpoints/Agent").glob("*.safetensors")))
    indices = [int(block.best["weights"][0, 0].argmax()) for block in blocks]
    return indices, len(Path("fits.log").read_text())


@pytest.mark.parametrize(("preamble", "expression"), READERS.values(), ids=READERS)
def test_changed_input_invalidates_every_seed(params, write_file, preamble, expression):
    write_file("reader.py", AGENT.format(preamble=preamble, expression=expression))
    original_path = list(sys.path)
    assert train_agent(params) == ([0, 0], 2)
    assert train_agent(params) == ([0, 0], 0)
    write_inputs(write_file, 1)
    assert train_agent(params) == ([1, 1], 2)
    assert sys.path == original_path


def test_module_imported_earlier_is_traced(params, write_file, monkeypatch):
    preamble, expression = READERS["import"]
    write_file("reader.py", AGENT.format(preamble=preamble, expression=expression))
    monkeypatch.syspath_prepend(Path.cwd())
    monkeypatch.delitem(sys.modules, "reader", raising=False)
    __import__("reader")
    train_agent(params)
    inputs = json.loads(Path("out/checkpoints/Agent/inputs.json").read_text())
    assert list(inputs["sha256"]) == ["index.txt"]


def test_files_that_the_agent_writes_are_not_inputs(params, write_file):
    preamble = dedent("""
        def save_and_load(seed):
            torch.save(torch.tensor(seed), "model.pt")
            Path("seed.txt").write_text(str(seed))
            return torch.load("model.pt") * int(Path("seed.txt").read_text())
    """)
    write_file("reader.py", AGENT.format(preamble=preamble, expression="save_and_load(seed)"))
    assert train_agent(params) == ([0, 1], 2)
    assert train_agent(params) == ([0, 1], 0)


def test_revision_changes_only_with_a_known_input(params, write_file):
    def get_revision():
        return refresh_input_index(params.agents["Agent"], Path("out/.blocks"))["revision"]

    first = get_revision()
    train_agent(params)
    assert get_revision() == first
    write_inputs(write_file, 1)
    second = get_revision()
    train_agent(params)
    assert get_revision() == second != first


def flip_last_bit(content):
    return content[:-1] + bytes([content[-1] ^ 1])


@pytest.mark.parametrize(
    "corrupt",
    [
        flip_last_bit,
        lambda content: content.replace(b'"F64"', b'"I64"'),
        lambda content: content.replace(b"sha256", b"sha257"),
        lambda content: content.replace(b"runs/seeded", b"runs/seedee"),
    ],
)
def test_corrupt_block_is_rejected_and_trained_again(params, corrupt):
    train_agent(params)
    path = next(Path("out/.blocks").glob("*.safetensors"))
    path.write_bytes(corrupt(path.read_bytes()))
    with pytest.raises(InputError, match="checksum"):
        read_block(path)
    assert train_agent(params) == ([0, 0], 1)


def test_block_without_checksum_opens_but_is_not_reused(params):
    train_agent(params)
    path = next(Path("out/.blocks").glob("*.safetensors"))
    arrays = {f"best/{name}": array for name, array in read_block(path).best.items()}
    header = json.dumps({"format": 1, "key": path.stem})
    path.write_bytes(save(arrays, metadata={"seedproof.block": header}))
    assert list(read_block(path).best) == ["rows", "weights"]
    assert train_agent(params) == ([0, 0], 1)


def test_corrupt_snapshot_is_rejected(params):
    Path("market").write_bytes(flip_last_bit(serialize_market(load_task(params).market)))
    with pytest.raises(InputError, match="checksum"):
        read_market(Path("market"))


@pytest.mark.slow
def test_study_counts_a_changed_input_as_a_new_configuration(params, write_file):
    settings = {"data": {"prices": "prices.csv"}, "seeds": 2, "agents": ["reader:Agent"]}
    returns = []
    for index in (0, 1):
        write_inputs(write_file, index)
        study(settings | {"audit": {"reps": 200}}, "study", workers=1)
        returns.append(Path("study/runs/headline/returns.csv").read_text())
    assert returns[0] != returns[1]
    assert len(json.loads(Path("study/configurations.json").read_text())["content"]) == 2


@pytest.fixture
def ship_jobs(monkeypatch, tmp_path_factory):
    """Run each job as a cluster worker does: unpickled in a directory of its own."""

    def run_jobs(jobs, workers, device, remote_pickler):
        for index, job in enumerate(jobs):
            remote_pickler(buffer := io.BytesIO()).dump(job.function)
            with chdir(tmp_path_factory.mktemp("worker")):
                trained = pickle.loads(buffer.getvalue())(lambda fraction: None)
            yield index, trained

    monkeypatch.setattr(block_store, "run_jobs", run_jobs)


@pytest.mark.parametrize("reader", ["import", "helper"])
def test_files_read_at_import_are_shipped(params, write_file, ship_jobs, reader):
    preamble, expression = READERS[reader]
    write_file("reader.py", AGENT.format(preamble=preamble, expression=expression))
    assert train_agent(params)[0] == [0, 0]
    write_inputs(write_file, 1)
    assert train_agent(params)[0] == [1, 1]


def test_optional_file_that_a_worker_lacks_is_reported(params, write_file, ship_jobs):
    write_file("reader.py", AGENT.format(preamble="", expression="os.path.exists('0.flag')"))
    with pytest.raises(InputError, match=r"0\.flag, which a worker lacks"):
        train_agent(params)
