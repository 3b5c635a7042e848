"""Verdicts under an unstated risk-free rate and omitted dividends."""

import numpy as np
import pandas as pd
import pytest

from seedproof import stats

RANDOM = np.random.default_rng(5)
MARKET = RANDOM.normal(0.0004, 0.01, 2000)
NOISE = RANDOM.normal(0, 0.0004, (12, 2000))


def compare(a, b=MARKET, **options):
    return stats.compare(a, b, periods_per_year=252, **options)


def mix_with_bills(rate):
    return 0.5 * MARKET + 0.5 * rate / 252 + NOISE


@pytest.mark.parametrize("rate", [0.01, 0.04, 0.06])
def test_holding_bills_is_inconclusive_without_rate(rate):
    mix = mix_with_bills(rate)
    for a, b, at_zero in [(mix, MARKET, "better"), (MARKET, mix, "worse")]:
        unstated, stated = compare(a, b), compare(a, b, risk_free=0)
        assert stated.verdict == at_zero
        assert (unstated.verdict, unstated.depends_on) == ("inconclusive", ("risk_free",))
        assert f'"{at_zero}" at a risk-free rate of zero' in unstated.withheld
        for figure in ("estimate", "interval", "p_value", "p_adjusted"):
            assert getattr(unstated, figure) == getattr(stated, figure)


@pytest.mark.parametrize("margin", [None, 0.25])
@pytest.mark.parametrize("edge", np.linspace(-0.06, 0.1, 9))
@pytest.mark.parametrize("exposure", [0.5, 1, 2])
def test_verdict_matches_every_stated_rate(exposure, edge, margin):
    a = exposure * (MARKET + edge / 252) + 5 * NOISE
    rates = np.linspace(0, (1 + 0.06 / 252) ** 252 - 1, 7)
    verdicts = {compare(a, risk_free=rate, margin=margin).verdict for rate in rates}
    verdict = compare(a, margin=margin).verdict
    assert verdict == (verdicts.pop() if len(verdicts) == 1 else "inconclusive")


def test_adjust_preserves_rate_range():
    family = [compare(mix_with_bills(0.04)), compare(MARKET + 0.0005 + NOISE), compare(MARKET)]
    adjusted = stats.adjust(family)
    assert [c.verdict for c in adjusted] == ["inconclusive", "better", "inconclusive"]
    assert [c.depends_on for c in adjusted] == [("risk_free",), (), ()]


def test_adjust_corrects_largest_p_value_of_range():
    a = mix_with_bills(0.08)
    (scenario,) = compare(a).scenarios
    single = compare(a, alpha=1.5 * scenario.p_value)
    assert single.verdict == "better"
    assert stats.adjust([single, compare(MARKET)])[0].depends_on == ("risk_free",)


def test_uncredited_cash_earns_tested_rate():
    """Half of a better portfolio is still better, unless its cash is charged the 6% rate."""
    a, cash = 0.5 * (MARKET + 0.02 / 252) + NOISE, np.full(NOISE.shape, 0.5)
    assert compare(a).verdict == "inconclusive"
    assert compare(a, uncredited_cash=(cash, None)).verdict == "better"


def test_uncredited_cash_can_overturn_worse():
    """Half of twice-levered stocks has the market's volatility, and pays the rate on half."""
    a, cash = MARKET - 0.02 / 252 + NOISE, np.full(NOISE.shape, 0.5)
    assert compare(a).verdict == "worse"
    assert compare(a, uncredited_cash=(cash, None)).depends_on == ("risk_free",)


@pytest.mark.parametrize("statistic", ["sharpe", "mean"])
@pytest.mark.parametrize("risk_free", [None, 0.02])
def test_beating_price_index_requires_more_than_max_yield(statistic, risk_free):
    options = {"statistic": statistic, "risk_free": risk_free}
    fund = MARKET + 0.03 / 252 + NOISE
    assert compare(fund, **options).verdict == "better"
    assert compare(fund, price_index=(False, True), **options).depends_on == ("dividends",)
    assert compare(MARKET, fund, price_index=(True, False), **options).verdict == "inconclusive"
    for edge, expected in [(0.08, "better"), (-0.01, "worse")]:
        a = MARKET + edge / 252 + NOISE
        assert compare(a, price_index=(False, True), **options).verdict == expected


@pytest.mark.parametrize(
    ("name", "price_index", "expected"),
    [
        ("^GSPC", None, "inconclusive"),
        ("^GSPC", (False, False), "better"),
        ("^SP500TR", None, "better"),
        ("SPY", None, "better"),
    ],
)
def test_compare_infers_price_index_from_series_name(name, price_index, expected):
    rng = np.random.default_rng(0)
    index = pd.Series(rng.normal(0.0004, 0.01, 800), name=name)
    fund = index.to_numpy() + 0.02 / 252 + rng.normal(0, 0.0003, (10, 800))
    result = stats.compare(fund, index, periods_per_year=252, risk_free=0, price_index=price_index)
    assert result.verdict == expected
