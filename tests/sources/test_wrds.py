"""The WRDS import from the printed queries to a loaded market, and its output directory."""

import gzip
import json
import re
import sqlite3
import subprocess
from contextlib import closing
from datetime import date

import numpy as np
import pandas as pd
import pytest

from seedproof.pipeline import main_job
from seedproof.pipeline.config.run_settings import load_market_settings
from seedproof.sources.queries import build_wrds_queries

STOCKS = "permno,mthcaldt,mthret,mthprc  1,2020-01-31,0,10  1,2020-02-28,0.123456,11"


@pytest.fixture
def run_queries(database):
    """Run each printed query on the synthetic database."""

    def execute_queries(legacy=False, monthly=False):
        script = build_wrds_queries(date(2018, 1, 1), legacy=legacy, monthly=monthly)
        queries = re.findall(r"^(SELECT.*?)\\g (\S+)\.csv", script, re.MULTILINE | re.DOTALL)
        with closing(sqlite3.connect(":memory:")) as db:
            for _, name in queries:
                database[name].to_sql(name.split(".")[1], db, index=False)
            return {n: pd.read_sql(re.sub(r"FROM\s+\w+\.", "FROM ", sql), db) for sql, n in queries}

    return execute_queries


@pytest.mark.parametrize("monthly", [False, True])
@pytest.mark.parametrize("legacy", [False, True])
def test_query_results_give_true_returns(
    import_tables, run_queries, database, load_directory, tmp_path, legacy, monthly
):
    report = import_tables(**run_queries(legacy, monthly))["report"]
    market = load_directory(tmp_path / "out")
    expected = database["truth"].drop(columns=10006).fillna(0)
    if monthly:
        expected = (1 + expected).resample("BME").prod() - 1
    elif legacy:  # which has no bar after the last trade
        expected.loc["2020-06-15":"2020-06-16", 10005] = [
            (1 + expected.loc["2020-06-15", 10005]) * 0.3 - 1,
            0,
        ]
    assert market.assets == tuple(map(str, expected.columns))
    assert market.periods_per_year == (12 if monthly else 252)
    np.testing.assert_allclose(market.returns[1:], expected[1:], atol=1e-12)
    assert market.member[-1].tolist() == [True] * 4 + [False]
    assert market.caps[0, 0] == pytest.approx(1e8 * (1 + expected.iloc[0, 0]))
    assert market.index is not None
    assert re.search(r"2018 +5 +100.0% +100.0% +0.0% +100.0%", report)
    assert re.search(r"2019 +5( +100.0%){5}", report)


def test_index_check_detects_missing_member(import_tables, run_queries):
    tables = run_queries()
    assert "by 0.0 bp at most" in import_tables(**tables)["report"]
    report = import_tables(**{"crsp.dsf_v2": tables["crsp.dsf_v2"].query("permno != 10002")})[
        "report"
    ]
    assert float(re.search(r"by (\S+) bp on an average", report)[1]) > 5
    assert re.search(r"2019 +5 +80.0%", report)


def test_output_is_independent_of_case_order_and_file_format(
    run_data_command, write_exports, run_queries, tmp_path
):
    tables = run_queries(legacy=True)
    assert run_data_command("wrds-import", write_exports(**tables), "--out", "one")[0] == 0
    (other := tmp_path / "other").mkdir()
    for number, table in enumerate(tables.values()):
        table = table.sample(frac=1, random_state=0).rename(columns=str.upper)
        table[::2].to_parquet(other / f"{number}.parquet", index=False)
        table[1::2].to_csv(other / f"{number}.csv", index=False, sep=";", decimal=",")
    assert run_data_command("wrds-import", other, "--out", "two")[0] == 0
    first, second = (
        json.loads((tmp_path / n / "snapshot.json").read_text()) for n in ("one", "two")
    )
    assert first["files"] == second["files"]


def test_rows_are_excluded_from_git_and_coverage_report(run_data_command, write_exports, tmp_path):
    status, output, _ = run_data_command(
        "wrds-import", write_exports(msf=STOCKS), "--out", "repo/market"
    )
    assert status == 0
    assert "delisting policy osap" in output
    assert "1234" not in output
    git = ["git", "-C", tmp_path / "repo"]
    subprocess.run([*git, "init", "-q"], check=True)
    assert subprocess.check_output([*git, "status", "--porcelain"]) == b""


def test_import_never_overwrites_user_files(run_data_command, write_exports, tmp_path):
    command = ("wrds-import", write_exports(msf=STOCKS), "--out")
    assert "not empty" in run_data_command(*command, ".")[2]
    assert not (tmp_path / ".gitignore").exists()
    run_data_command(*command, "out")
    assert run_data_command(*command, "out", "--delisting", "tidy")[0] == 0
    assert "policy tidy" in (tmp_path / "out/params.yaml").read_text()
    (tmp_path / "out/params.yaml").write_text("seeds: 3")
    for _ in range(2):
        assert "params.new.yaml" in run_data_command(*command, "out")[1]
    assert (tmp_path / "out/params.yaml").read_text() == "seeds: 3"
    (tmp_path / "out/crsp.parquet").write_text("mine")
    assert run_data_command(*command, "out")[0] == 2
    assert (tmp_path / "out/crsp.parquet").read_text() == "mine"


def test_verify_names_changed_file(run_data_command, write_exports, tmp_path):
    run_data_command("wrds-import", write_exports(msf=STOCKS), "--out", "out")
    assert run_data_command("verify", "out")[0] == 0
    (tmp_path / "out/crsp.parquet").write_text("changed")
    assert run_data_command("verify", "out")[:2] == (1, "Changed or missing: crsp.parquet\n")
    (tmp_path / "out/snapshot.json").write_text("[]")
    assert run_data_command("verify", "out")[0] == 2


@pytest.mark.parametrize("policy", ["osap", "tidy"])
def test_check_reports_import_delisting_policy(
    run_data_command, import_tables, run_queries, policy
):
    tables = run_queries(legacy=True)
    tables["crsp.dsedelist"]["dlret"] = np.nan
    import_tables(policy, **tables)
    check = ("check", "--params", "out/params.yaml")
    status, output, _ = run_data_command(*check)
    assert status == 0
    assert f"0 given, and 1 unknown and filled on import (policy {policy})" in output
    assert "shumway" not in output
    status, _, error = run_data_command(*check, "--set", "data.delisting_policy=total_loss")
    assert status == 2
    assert "again with --delisting" in error


def test_import_with_index_runs_to_report(import_tables, run_queries, tmp_path):
    import_tables(**run_queries())
    markets = load_market_settings(tmp_path / "out/params.yaml", only=["index"])
    main_job.run_markets(markets, tmp_path / "results", 1)
    report = (tmp_path / "results/report.html").read_text()
    assert "1 given, and 0 unknown and filled on import (policy osap)" in report


def test_compressed_exports_accept_advised_encoding(run_data_command, tmp_path):
    (tmp_path / "exports").mkdir()
    text = "\n".join(f"{row},é" for row in STOCKS.split())
    (tmp_path / "exports/msf.csv.gz").write_bytes(gzip.compress(text.encode("cp1252")))
    command = ("wrds-import", "exports", "--out", "out")
    assert "--encoding" in run_data_command(*command)[2]
    assert run_data_command(*command, "--encoding", "cp1252")[0] == 0
    assert pd.read_parquet(tmp_path / "out/crsp.parquet")["return"].tolist() == [0, 0.123456]
