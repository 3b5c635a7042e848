import os
import subprocess
import sys
from dataclasses import fields, replace

import numpy as np
import pandas as pd
import pytest

from seedproof.errors import InputError
from seedproof.harness import snapshot
from seedproof.harness.market import Market
from seedproof.harness.snapshot import market_digest, read_market, serialize_market

MARKET = Market.from_prices(
    pd.DataFrame({"A": [1, 2, 3], "É": [4, np.nan, 5]}, pd.date_range("2024-01-01", periods=3)),
    periods_per_year=365,
    volume=np.array([[1.0, np.nan], [2, 3], [4, 5]]),
    caps=np.asfortranarray(np.arange(6.0).reshape(3, 2)),
    index=np.array([0, 0.1, -0.1]),
    **dict.fromkeys(("high", "low", "factors", "company_caps"), np.arange(6.0).reshape(3, 2)),
    **dict.fromkeys(("factor_names", "sector_names", "signal_names", "filing_names"), ("x", "y")),
    risk_free=np.arange(3.0),
    unquoted=np.eye(3, 2, dtype=bool),
    sectors=np.array([[0, 1], [0, 0], [-1, 0]], "int16"),
    signals=np.arange(12, dtype="float32").reshape(3, 2, 2),
    filings=np.arange(10.0).reshape(2, 5),
    unpriced_members=np.arange(3),
    withheld=("volume",),
    name="tiny",
    notes=("A note.",),
)


@pytest.fixture
def snapshot_path(tmp_path):
    path = tmp_path / "market.safetensors"
    path.write_bytes(serialize_market(MARKET))
    return path


@pytest.mark.parametrize("market", [MARKET, replace(MARKET, volume=None, caps=None, index=None)])
def test_snapshot_round_trips(market, snapshot_path):
    snapshot_path.write_bytes(serialize_market(market))
    restored = read_market(snapshot_path)
    for field in fields(Market):
        np.testing.assert_array_equal(getattr(restored, field.name), getattr(market, field.name))


def test_snapshot_bytes_are_equal_across_processes(snapshot_path):
    code = (
        "import sys; from seedproof.harness.snapshot import *;"
        "sys.stdout.buffer.write(serialize_market(read_market(Path(sys.argv[1]))))"
    )
    environment = os.environ | {"PYTHONHASHSEED": "7"}
    output = subprocess.check_output([sys.executable, "-c", code, snapshot_path], env=environment)
    assert output == snapshot_path.read_bytes()


@pytest.mark.parametrize(
    "name", [f.name for f in fields(Market) if f.name not in ("name", "notes", "withheld")]
)
def test_digest_depends_on_every_result_field(name):
    value = getattr(MARKET, name)
    special = {"periods_per_year": 252, "universe": ~MARKET.universe, "priced": ~MARKET.priced}
    changed = special[name] if name in special else value[::-1]
    assert market_digest(replace(MARKET, **{name: changed})) != market_digest(MARKET)


def test_digest_ignores_labels_and_representation():
    equivalent = replace(
        MARKET,
        name="other",
        notes=(),
        dates=MARKET.dates.as_unit("s"),
        periods_per_year=365.0,
        returns=np.asfortranarray(MARKET.returns),
        volume=np.where(np.isnan(MARKET.volume), -np.nan, MARKET.volume),
    )
    assert market_digest(equivalent) == market_digest(MARKET)


def test_read_market_rejects_other_formats_and_corrupt_files(snapshot_path, monkeypatch):
    monkeypatch.setattr(snapshot, "SNAPSHOT_FORMAT", 2)
    with pytest.raises(InputError, match="has format 1"):
        read_market(snapshot_path)
    snapshot_path.write_bytes(snapshot_path.read_bytes()[:-5])
    for path in (snapshot_path, snapshot_path.with_name("absent")):
        with pytest.raises(InputError, match="not a readable market snapshot"):
            read_market(path)
