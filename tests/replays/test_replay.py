import json
import re
import shutil

import numpy as np
import pandas as pd
import pytest

import seedproof
from seedproof import InputError
from seedproof.harness.synthetic import make_synthetic_market
from seedproof.pipeline import cache_keys, training
from seedproof.pipeline.blocks import read_block, serialize_block
from seedproof.replays import replay
from seedproof.storage.checksums import read_checksums, write_checksums

BLOCK = "checkpoints/ppo/window-1-seeds-0-1.safetensors"


@pytest.fixture(autouse=True)
def _one_process(monkeypatch):
    monkeypatch.setattr("loky.cpu_count", lambda: 1)


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    """A walk-forward run beside its prices."""
    directory, market = (
        tmp_path_factory.mktemp("original"),
        make_synthetic_market(0, assets=5, days=300),
    )
    prices = pd.DataFrame(np.cumprod(1 + market.returns, 0), market.dates, list(market.assets))
    prices.rename_axis("date").to_csv(directory / "prices.csv")
    params = {
        "data": {"root": directory, "prices": "prices.csv"},
        "split": {"retrain": 25},
        "seeds": 2,
        "block": 2,
        "agents": {"ppo": {"steps": 200, "episodes": 2, "samples": 3}},
        "audit": {"reps": 100},
    }
    seedproof.run(params, directory / "out", workers=1)
    return directory


@pytest.fixture
def result_directory(original, tmp_path):
    return shutil.copytree(original, tmp_path / "copy") / "out"


@pytest.fixture
def other_hardware(monkeypatch):
    monkeypatch.setattr(cache_keys, "describe_hardware", lambda device: {"instructions": "NEON"})


def get_verdicts(result):
    return {check.name: check.verdict for check in result.checks}


def list_mismatches(result):
    return [check.name for check in result.checks if check.verdict == "mismatch"]


def read_contents(result_directory):
    return {path: path.is_file() and path.read_bytes() for path in result_directory.rglob("*")}


def rewrite_checksums(result_directory):
    write_checksums(result_directory, read_checksums(result_directory))


def replace_text(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new, 1))


def forge_returns(result_directory, change):
    """Change ppo's seed 1, and make the audit and the hashes agree with it."""
    table = pd.read_csv(result_directory / "returns.csv", dtype="str")
    rows = table.query("agent == 'ppo' and seed == '1' and split == 'test'").index[3:]
    before = table.loc[rows[0]].copy()
    table.loc[rows, "return"] = [repr(change(float(x))) for x in table.loc[rows, "return"]]
    table.to_csv(result_directory / "returns.csv", index=False)
    seedproof.pipeline.main_job.write_run_audit(
        seedproof.pipeline.main_job.load_settings(result_directory / "params.resolved.yaml"),
        result_directory,
    )
    rewrite_checksums(result_directory)
    return before


def test_an_untouched_copy_is_identical_and_retraining_uses_no_cache(result_directory, monkeypatch):
    original_function, trained = training.train_block, []
    monkeypatch.setattr(
        training, "train_block", lambda *a: trained.append(a[2]) or original_function(*a)
    )
    (result_directory / "notes.txt").write_text("mine")
    before = read_contents(result_directory)
    result = replay(result_directory, retrain=True)
    assert set(get_verdicts(result).values()) == {"identical"}
    assert {"files", "data", "parameters", "code", "audit", "retrained"} < get_verdicts(
        result
    ).keys()
    assert trained == [[0, 1], [0, 1]]
    assert read_contents(result_directory) == before


def test_every_file_of_a_run_is_listed(result_directory):
    files = {
        p.relative_to(result_directory).as_posix()
        for p in result_directory.rglob("*")
        if p.is_file()
    }
    # Only a machine with pdflatex makes the PDF, and the files that it is made from are listed.
    unlisted = {"SHA256SUMS", "report.pdf"} if shutil.which("pdflatex") else {"SHA256SUMS"}
    assert {name for name in files if name[0] != "."} == {
        *read_checksums(result_directory),
        *unlisted,
    }


def test_a_users_own_figure_is_no_mismatch(result_directory):
    (result_directory / "figures" / "mine.pdf").write_text("mine")
    assert replay(result_directory).verdict == "identical"


def test_a_moved_directory_needs_only_its_data(result_directory, tmp_path):
    shutil.rmtree(result_directory / ".blocks")
    moved, prices = (
        result_directory.rename(tmp_path / "moved"),
        result_directory.parent / "prices.csv",
    )
    with pytest.raises(InputError, match="--data"):
        replay(moved)
    assert replay(moved, data=prices.parent).verdict == "identical"
    assert replay(moved, data=prices.rename(tmp_path / "renamed.csv")).verdict == "identical"


def test_side_files_and_a_directory_of_prices_are_found_again(original, tmp_path):
    old, new = tmp_path / "old", tmp_path / "new"
    (old / "closes").mkdir(parents=True)
    assets = pd.read_csv(shutil.copy(original / "prices.csv", old / "closes")).columns[1:]
    pd.DataFrame({"ticker": assets, "sector": "x"}).to_csv(old / "sectors.csv", index=False)
    data = {"root": old, "prices": "closes", "sectors": old / "sectors.csv"}
    seedproof.run({"data": data, "agents": ["equal_weight"]}, tmp_path / "out")
    old.rename(new)
    for data_path in (new, new / "closes"):
        assert replay(tmp_path / "out", data=data_path, retrain=True).verdict == "identical"


def test_one_changed_bit_is_found_despite_forged_hashes(result_directory, command, capsys):
    row = forge_returns(result_directory, lambda x: float(np.nextafter(x, 1)))
    result = replay(result_directory)
    assert list_mismatches(result) == ["stored policies"] and not result
    actual = result.divergence
    assert (actual.agent, actual.seed, actual.date) == ("ppo", 1, row["date"])
    assert actual.replayed == row["return"] != actual.stored
    assert command("replay", result_directory) == 1
    assert f"agent ppo, seed 1, date {row['date']}" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("file", "old", "new", "check"),
    [
        ("audit.json", '"verdict": "', '"verdict": "much ', "audit"),
        ("manifest.json", '"cost": 0.001', '"cost": 0.01', "manifest"),
        ("params.resolved.yaml", "clip: 0.2", "clip: 0.3", "parameters"),
        ("../prices.csv", ",1.0", ",1.1", "data"),
    ],
)
def test_a_forged_record_is_found(result_directory, file, old, new, check):
    replace_text(result_directory / file, old, new)
    rewrite_checksums(result_directory)
    assert list_mismatches(replay(result_directory))[0] == check


def test_damaged_missing_and_unlisted_files_are_named(result_directory):
    (result_directory / BLOCK).write_bytes((result_directory / BLOCK).read_bytes()[:-9])
    (result_directory / "report.tex").unlink()
    replace_text(result_directory / "SHA256SUMS", "  report.html", "  metrics.json")
    text = str(replay(result_directory))
    assert f"{BLOCK}; missing: report.tex; not in SHA256SUMS: report.html" in text
    assert "cannot use this seed block" in text


@pytest.mark.parametrize(
    ("file", "old", "new", "cause"),
    [
        ("manifest.json", '"format": 1', '"format": 9', "it is in format 9"),
        ("manifest.json", "{", "", "manifest.json: "),
        ("SHA256SUMS", "  returns.csv", "  ../prices.csv", "line 1: not the hash of a file in"),
    ],
)
def test_an_unreadable_directory_gets_one_message(result_directory, file, old, new, cause):
    replace_text(result_directory / file, old, new)
    if file == "manifest.json":
        assert list_mismatches(replay(result_directory)) == ["files", "stopped"]
        rewrite_checksums(result_directory)
    with pytest.raises(InputError, match=cause):
        replay(result_directory)


def test_a_checkpoint_that_training_does_not_give_is_found(result_directory):
    block = read_block(result_directory / BLOCK)
    block.curves["reward"][1, 0] += 1
    (result_directory / BLOCK).write_bytes(serialize_block(block, "key"))
    rewrite_checksums(result_directory)
    result = replay(result_directory, retrain=True)
    assert list_mismatches(result) == ["retrained"]
    assert (result.divergence.file, result.divergence.seed) == (BLOCK, 1)


@pytest.mark.parametrize(
    ("change", "verdict"),
    [
        (lambda x: x + 1e-9, "agrees"),
        (lambda x: x + 1e-4, "mismatch"),
        (lambda x: 2 * x, "mismatch"),
    ],
)
def test_another_setup_tolerates_only_rounding(result_directory, other_hardware, change, verdict):
    forge_returns(result_directory, change)
    result = replay(result_directory)
    assert (result.verdict, get_verdicts(result)["drift"]) == (verdict, verdict)
    assert re.fullmatch(r"hardware.instructions was \w+, and here is NEON", *result.differences)


def test_a_run_from_a_gpu_replays_without_one(result_directory, monkeypatch):
    monkeypatch.setattr("torch.cuda.is_available", lambda: False)
    manifest = json.loads((result_directory / "manifest.json").read_text())
    replace_text(result_directory / "params.resolved.yaml", 'device: "auto"', 'device: "cuda"')
    manifest["hardware"]["device"], manifest["code_sha256"] = "NVIDIA H100", "older"
    (result_directory / "manifest.json").write_text(json.dumps(manifest))
    rewrite_checksums(result_directory)
    result = replay(result_directory)
    assert result and "hardware.device was NVIDIA H100, and here is cpu" in result.differences


@pytest.mark.parametrize(("margin", "status"), [(1000, 0), (1e-9, 3)])
def test_retraining_on_another_setup_is_compared_over_seeds(
    result_directory, other_hardware, monkeypatch, margin, status
):
    original_function = training.train_block

    def train_with_other_rate(agent, *rest):
        return original_function(agent.model_copy(update={"learning_rate": 0.002}), *rest)

    monkeypatch.setattr(training, "train_block", train_with_other_rate)
    result = replay(result_directory, retrain=True, margin=margin)
    assert result.exit_status == status
    assert result.checks[-1].name == "retrained ppo"


def test_several_markets_and_their_aggregate(original, tmp_path):
    markets = {"b": {"trading": {"cost": 0}}, "a": {}}
    data = {"root": original, "prices": "prices.csv"}
    study = {"data": data, "agents": ["random_topk"], "markets": markets, "audit": {"reps": 100}}
    seedproof.run(study | {"seeds": 2}, tmp_path, workers=1)
    actual = get_verdicts(replay(tmp_path))
    assert set(actual.values()) == {"identical"}
    assert {"a: stored policies", "b: stored policies", "aggregate"} < actual.keys()
    replace_text(tmp_path / "audit.json", '"estimate": ', '"estimate": 7, "was": ')
    (tmp_path / "markets/a/report.html").write_text("")
    assert list_mismatches(replay(tmp_path)) == ["files", "a: files", "aggregate"]


AGENT = """
import pathlib
pathlib.Path(__file__).with_name("imported").touch()

class Agent:
    seeded = {seeded}
    rebalance = "month"
    def weights(self, past):
        return [{first}, 1 - {first}, 0, 0, 0]
"""


@pytest.mark.parametrize("seeded", [True, False])
def test_untrusted_agent_code_runs_only_when_allowed(original, tmp_path, seeded):
    code, marker, out = tmp_path / "stranger.py", tmp_path / "imported", tmp_path / "out"
    code.write_text(AGENT.format(seeded=seeded, first=0.5))
    agents = {"theirs": {"use": "stranger:Agent", "folder": tmp_path}}
    data = {"root": original, "prices": "prices.csv"}
    seedproof.run({"data": data, "agents": agents, "seeds": 2, "audit": {"reps": 100}}, out, 1)
    code.write_text(code.read_text())  # so that it would be imported anew
    marker.unlink()
    assert replay(out).verdict == "identical"
    with pytest.raises(InputError, match="--allow stranger:Agent"):
        replay(out, retrain=True, allow=["other:Agent"])
    assert not marker.exists()
    assert replay(out, retrain=True, allow=["stranger:Agent"]).verdict == "identical"

    code.write_text(AGENT.format(seeded=seeded, first=1))
    edited = replay(out, retrain=True, allow=["stranger:Agent"], margin=0.01)
    assert "retrained theirs" in list_mismatches(edited) and "code" not in get_verdicts(edited)
    assert any("theirs.sources" in line for line in edited.differences)
    code.unlink()
    absent = replay(out)
    assert absent and any("is not here" in line for line in absent.differences)


@pytest.mark.slow
def test_workers_import_nothing_from_the_current_directory(result_directory, monkeypatch):
    monkeypatch.chdir(result_directory)
    (result_directory / "loky.py").write_text("open('imported', 'w')")
    assert replay(".", workers=2)
    assert not (result_directory / "imported").exists()


def test_an_audits_directory_is_told_from_an_unfinished_run(tmp_path):
    seedproof.audit({"a": [[1], [2]], "b": [[2], [4]]}, "a", tmp_path, reps=100)
    with pytest.raises(InputError, match="no policies or hashes"):
        replay(tmp_path)


def test_version_1_score_of_unpaid_cash_is_corrected(original, tmp_path):
    agents = {"ppo": {"steps": 200, "episodes": 2, "samples": 3}}
    params = {"data": {"root": original, "prices": "prices.csv"}, "agents": agents, "seeds": 2}
    params |= {"trading": {"cash": True}, "audit": {"risk_free": 0.05, "reps": 100}}
    audit = seedproof.run(params, tmp_path, workers=1)
    del audit["statistics_version"]
    for name, expected in [("ppo", "corrected"), ("equal_weight", "mismatch")]:
        audit["agents"][name]["score"] -= 0.1
        (tmp_path / "audit.json").write_text(json.dumps(audit))
        rewrite_checksums(tmp_path)
        assert replay(tmp_path).verdict == expected
