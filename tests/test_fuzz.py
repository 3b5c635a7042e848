"""Damaged tables, parameters and results give a result or a clear message, never a traceback."""

import copy
import io
import json
import os
import random
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from ruamel.yaml import YAML

import seedproof
from seedproof.cli import app
from seedproof.errors import InputError
from seedproof.gating.baseline import read_baseline
from seedproof.harness.prices.loading import DataSettings, load_market
from seedproof.harness.snapshot import read_market, serialize_market
from seedproof.papers.claims.paper import load_paper
from seedproof.parsing.table_files import read_table
from seedproof.parsing.yaml_input import parse_yaml, read_yaml
from seedproof.pipeline.blocks import read_block
from seedproof.pipeline.config.run_settings import load_settings
from seedproof.pipeline.config.serialization import format_settings
from seedproof.storage.checksums import TABLE_FILES
from seedproof.studies.plan import StudyPlan

CELLS = [
    *("", " ", "NaN", "inf", "-inf", "-1", "0", "1e999", "1e-999", "9" * 400, "0x1F", "1,5", "5%"),
    *("2020-02-30", "0001-01-01", "9999-12-31", "2000-01-05 25:00", "2000-01-05T10:00+02:00"),
    *(
        "13/13/13",
        "20000105",
        "date",
        "ticker",
        "close",
        "seed",
        "True",
        '"',
        "=1+1",
        "\u0663",
        "\0",
    ),
]
BYTE_FRAGMENTS = [
    *(text.encode() for text in CELLS),
    *(b",", b";", b"\t", b"\n", b"\r", b"\xff", b"\xef\xbb\xbf", b": ", b"- ", b"[", b"{", b"? "),
    *(b"&a ", b"*a", b"<<: ", b"---\n", b"!!binary ", b"!!set ", b"!!int ", b"!!bool ", b"!!omap "),
    *(b"!!timestamp ", b"!!float ", b"%YAML 1.3\n---\n", b'"\\ud800"', b'"\\UFFFFFFFF"'),
]
VALUES = [
    *(
        None,
        True,
        0,
        -1,
        1,
        3,
        10**9,
        2**70,
        0.0,
        1e-300,
        0.5,
        float("nan"),
        float("inf"),
        1e308,
        b"\xff",
        "x" * 5000,
    ),
    *([], {}, [None], [[1]], [2, 1], {1: 2}, {None: None}, {"a": {"b": []}}, ["2000", "1999"]),
    *("*", "a.b", "a:b", "..", ".", "month", *CELLS),
]
STUDY = {
    "variants": {
        "dear": {"set": {"trading.cost": 0.01}, "agents": ["topk_ppo"], "about": "Costly."}
    },
    "sweeps": {"k": {"vary": {"agents.topk_ppo.k": [2, 3]}, "base": "dear"}},
    "grids": {"both": {"vary": {"seeds": [2], "agents.*.gamma": [0.1, 0.2]}}},
}


@pytest.fixture(
    params=[range(25), pytest.param(range(25, 300), marks=pytest.mark.slow)],
    ids=str,
)
def fuzz(request):
    def run(attempt):
        rejected_count = 0
        for seed in request.param:
            try:
                attempt(random.Random(seed))
            except InputError as error:
                assert str(error).strip()
                rejected_count += 1
            except Exception as error:
                error.add_note(f"with seed {seed}")
                raise
        assert 0 < rejected_count < len(request.param), (
            "the damage must be neither harmless nor total"
        )

    return run


def corrupt_bytes(rng, content):
    for _ in range(rng.randint(1, 2)):
        offset = rng.randrange(min(len(content), rng.choice([60, 10**6])) + 1)
        fragment = rng.choice(
            [rng.choice(BYTE_FRAGMENTS), rng.randbytes(1), content[offset : offset + 40], b""]
        )
        content = (
            content[:offset] + fragment + content[offset + rng.choice([0, 0, 1, 1, 9, 10**6]) :]
        )
    return content


def corrupt_csv(rng, frame):
    rows = [line.split(",") for line in frame.to_csv(index=False).splitlines()]
    column, cell = rng.randrange(frame.shape[1]), rng.choice(CELLS)
    for row in rng.choice([[], rows[:1], rows[1:2], rows[1:], [rng.choice(rows)]]):
        row[column] = cell
    separator, row_limit = rng.choice(",;\t"), rng.choice([1, 2, 3, *[None] * 6])
    content = "\n".join(map(separator.join, rows[:row_limit])).encode()
    return corrupt_bytes(rng, content) if rng.random() < 0.5 else content


def corrupt_parquet(rng, frame):
    if rng.random() < 0.3:
        return corrupt_bytes(rng, frame.to_parquet())
    unusual_values = [
        [1.0],
        {"a": 1},
        b"\xff",
        True,
        None,
        Decimal(1),
        pd.Timedelta(1),
        pd.Period("2000-01"),
    ]
    value = rng.choice(
        [*unusual_values, pd.Timestamp(0, tz="UTC"), 2**62, np.inf, rng.choice(CELLS)]
    )
    frame = frame.assign(**{rng.choice([*frame, "other"]): [value] * len(frame)})
    return (frame.set_index(rng.choice(list(frame))) if rng.random() < 0.3 else frame).to_parquet()


def corrupt_table(rng, frame, directory):
    suffix, damage = rng.choice([("csv", corrupt_csv)] * 2 + [("parquet", corrupt_parquet)])
    (file := directory / f"damaged.{suffix}").write_bytes(damage(rng, frame))
    return file


def iter_entries(container):
    for key in container if isinstance(container, dict) else range(len(container)):
        yield container, key
        if isinstance(container[key], dict | list):
            yield from iter_entries(container[key])


def corrupt_yaml(rng, tree, file):
    """Most often with a value of the right type, which gets further than one of another."""
    tree, text = copy.deepcopy(tree), io.BytesIO()
    container, key = rng.choice(list(iter_entries(tree)))
    if changed := rng.random() < 0.8:
        same_type_values = [value for value in VALUES if type(value) is type(container[key])]
        container[key] = rng.choice(rng.choice([same_type_values, same_type_values, VALUES]))
    YAML(typ="safe", pure=True).dump(tree, text)
    file.write_bytes(text.getvalue() if changed else corrupt_bytes(rng, text.getvalue()))
    return file


@pytest.fixture
def wide(prices):
    return prices.iloc[:30, 1:4].round(2).reset_index()


def test_prices(fuzz, wide, tmp_path):
    long = wide.melt("date", var_name="ticker", value_name="close").assign(volume=5, member=1)

    def attempt(rng):
        file = corrupt_table(rng, rng.choice([wide, long]), tmp_path)
        assert np.isfinite(load_market(DataSettings(prices=file)).returns).all()

    fuzz(attempt)


def test_side_files(fuzz, wide, tmp_path):
    wide.to_csv(tmp_path / "prices.csv", index=False)
    names = pd.DataFrame({"ticker": wide.columns[1:]})
    tables = {
        "membership": names.assign(start="2000-01-03", end="2001-01-01"),
        "sectors": names.assign(sector=["a", "b", "a"]),
        "benchmark": wide.iloc[:, :2],
        "factors": wide[["date"]].assign(market=0.01, value=-0.002),
    }

    def attempt(rng):
        key = rng.choice(list(tables))
        data = {"prices": tmp_path / "prices.csv", key: corrupt_table(rng, tables[key], tmp_path)}
        load_market(DataSettings(**data))

    fuzz(attempt)


def test_results_made_elsewhere(fuzz, wide, tmp_path):
    long = wide.melt("date", var_name="agent", value_name="return").assign(seed=0)
    long["return"] = np.random.default_rng(0).normal(0, 0.01, len(long)).round(5)

    def attempt(rng):
        seedproof.audit(corrupt_table(rng, rng.choice([wide, long]), tmp_path), "G001", reps=200)

    fuzz(attempt)


def test_parameters(fuzz, prices, tmp_path):
    prices.to_csv(tmp_path / "prices.csv")
    given = {"data.prices": tmp_path / "prices.csv"}
    whole = parse_yaml(format_settings(load_settings(None, given), tmp_path))

    def attempt(rng):
        name = rng.choice(list(whole["agents"]))
        tree = whole | {"agents": {name: whole["agents"][name]}}
        seedproof.load_task(corrupt_yaml(rng, tree, tmp_path / "params.yaml"))

    fuzz(attempt)


def test_studies(fuzz, tmp_path):
    tree = {"agents": ["ppo", "topk_ppo"], "markets": {"a": {"seeds": 3}}, "study": STUDY}
    fuzz(lambda rng: StudyPlan(corrupt_yaml(rng, tree, tmp_path / "study.yaml")))


def test_claims(fuzz, repository, tmp_path):
    tree = read_yaml(
        repository / "seedproof" / "papers" / "claims" / "template.yaml", as_printed=True
    )
    fuzz(lambda rng: load_paper(corrupt_yaml(rng, tree, tmp_path / "claims.yaml")))


def aliases(levels, copies):
    lines = (f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * copies}]" for n in range(levels))
    return "\n".join(["a0: &a0 [1]", *lines])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("#" * 1_000_001, "1 MB at most"),
        ("[" * 900_000, "limit is 32 levels"),
        (aliases(31, 1), "limit is 32 levels"),
        (aliases(12, 10), "limit of 100,000 values"),
        ("a: &a {b: *a}", "line 1: a value contains itself"),
    ],
    ids=["size", "depth", "depth through aliases", "aliases", "cycle"],
)
def test_yaml_beyond_a_limit_is_refused(text, message, tmp_path):
    (tmp_path / "file.yaml").write_text(text)
    with pytest.raises(InputError, match=message):
        read_yaml(tmp_path / "file.yaml")


def test_yaml_at_the_limit_is_read():
    assert parse_yaml(aliases(30, 1))["a2"] == [[[1]]]


@pytest.mark.parametrize(
    ("text", "message"),
    [("1," * 100_000, "100,001 columns"), ("1" * 4_000_001, "characters")],
    ids=["columns", "line"],
)
def test_a_table_beyond_a_limit_is_refused(text, message, tmp_path):
    (tmp_path / "file.csv").write_text(text)
    with pytest.raises(InputError, match=message):
        read_table(tmp_path / "file.csv")


def test_stored_results(fuzz, prices, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", os.devnull)  # no pdflatex
    prices.iloc[:, 5:].to_csv("prices.csv")
    params = {"data": {"prices": "prices.csv"}, "seeds": 2, "agents": {"ppo": {"steps": 100}}}
    seedproof.run(params | {"audit": {"reps": 200}}, "out", workers=1)
    out = tmp_path / "out"
    (out / "market").write_bytes(serialize_market(seedproof.load_task(params).market))
    readers = {
        out / "audit.json": lambda _: app(["verdicts", "out"], standalone_mode=False),
        out / "market": read_market,
        next(out.glob(".blocks/*")): read_block,
    }
    readers |= {out / n: lambda _: read_baseline(out) for n in (*TABLE_FILES, "manifest.json")}

    def attempt(rng):
        whole = (file := rng.choice(list(readers))).read_bytes()
        if file.suffix == ".json" and rng.random() < 0.7:
            container, key = rng.choice(list(iter_entries(tree := json.loads(whole))))
            container[key] = rng.choice([None, "x", [], {}, -1])
            file.write_text(json.dumps(tree))
        else:
            file.write_bytes(corrupt_bytes(rng, whole))
        try:
            readers[file](file)
        finally:
            file.write_bytes(whole)

    fuzz(attempt)


@pytest.mark.parametrize("command", ["verdicts", "report"])
def test_an_audit_without_its_entries_gets_a_clear_message(command, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "audit.json").write_text('{"format": 1}')
    with pytest.raises(InputError, match=r"audit\.json: key 'settings' is missing"):
        app([command, "."], standalone_mode=False)
