import json

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

from seedproof.cli import app
from seedproof.harness.market import Market
from seedproof.harness.prices.quality import check_market
from seedproof.reports.schema.data_quality import DataQualityRecord
from seedproof.reports.sections.data_quality import build_data_quality_section

DAYS = pd.bdate_range("2022-01-03", periods=400, name="date")
WALKS = np.exp(np.random.default_rng(0).normal(0, 0.008, (400, 6)).cumsum(0))
CLEAN = pd.DataFrame(50 * WALKS, DAYS, list("ABCDEF"))


@pytest.fixture
def corrupt_closes():
    closes = CLEAN.copy()
    closes.iloc[10:20, 0] = closes.iloc[300:, 5] = np.nan
    closes.iloc[30:40, 1] = closes.iloc[29, 1]
    closes.iloc[50:, 2] /= 2
    closes.iloc[60, 3] *= 2
    closes.iloc[70:, 4] *= 1000
    return closes


def get_finding_examples(closes):
    findings = check_market(Market.from_prices(closes, periods_per_year=252))["findings"]
    return {finding["check"]: finding["examples"] for finding in findings if finding["count"]}


def test_clean_prices_report_only_survivorship():
    assert get_finding_examples(CLEAN) == {"survivors": []}


def test_each_defect_is_reported_once(corrupt_closes):
    assert get_finding_examples(corrupt_closes) == {
        "gaps": ["A on 2022-01-17"],
        "stale": ["B on 2022-02-14"],
        "splits": ["C on 2022-03-14"],
        "spikes": ["D on 2022-03-28"],
        "impossible": ["E on 2022-04-11"],
        "delistings": ["F"],
    }


def test_command_and_report_show_same_findings(corrupt_closes, tmp_path):
    corrupt_closes.to_csv(file := tmp_path / "prices.csv")
    text, data = (
        CliRunner().invoke(app, ["data", "check", str(file), *options]).stdout
        for options in ([], ["--json"])
    )
    quality = json.loads(data)
    assert quality["coverage"][0] == {"year": 2022, "members": 6, "priced": round(1550 / 1560, 4)}
    points = build_data_quality_section(DataQualityRecord.model_validate(quality)).blocks[1].items
    assert len(points) == 6
    assert all(point in text for point in points)
    assert not build_data_quality_section(None).blocks
