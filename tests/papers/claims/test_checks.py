"""Each check accepts correct values and reports incorrect ones."""

import numpy as np
import pandas as pd
import pytest

from seedproof import stats
from seedproof.papers.claims import claims
from seedproof.papers.claims.printed import PrintedNumber
from seedproof.papers.claims.seeds import compute_min_sd
from seedproof.papers.claims.significance import compute_jobson_korkie_variance

SPLIT = {"train": [2000, 2014], "validation": [2015, 2019], "test": [2020, 2029]}


def build_paper(methods, claim=None, window=(2020, 2024), **rest):
    table = {"window": window, "split": "test", "methods": methods}
    stated = {"c": {"text": "A claim", "method": "A", **claim}} if claim else {}
    return {"title": "T", "split": SPLIT, "tables": {"T1": table}, "claims": stated, **rest}


def list_problems(review):
    return [f["check"] for f in review["findings"] if f["status"] in ("conflict", "doubtful")]


def generate_correct_paper(rng):
    """Generate a paper whose values are computed from fat-tailed returns, then rounded."""
    periods, years = int(rng.choice([4, 12, 52, 252])), int(rng.integers(2, 9))
    seeds, digits, ddof = int(rng.integers(2, 9)), int(rng.integers(1, 4)), int(rng.integers(2))
    rate = float(rng.choice([0, 0.02]))
    noise = rng.standard_t(6, (seeds + 2, periods * years)) * rng.uniform(0.03, 0.25)
    returns = (rng.uniform(-0.1, 0.3) / periods + noise / periods**0.5).clip(-0.8)
    metrics = {
        "sharpe": stats.sharpe(returns, periods_per_year=periods, risk_free=rate),
        "total_return": stats.total_return(returns),
        "cagr": stats.cagr(returns, periods_per_year=periods),
        "volatility": stats.volatility(returns, periods_per_year=periods),
        "max_drawdown": stats.max_drawdown(returns),
        "worst_return": returns.min(-1),
    }

    def format_value(metric, value):
        return f"{value:.{digits}f}" if metric == "sharpe" else f"{value:.{digits - 1}%}"

    agent = {
        m: f"{format_value(m, v[:seeds].mean())} ± {format_value(m, v[:seeds].std(ddof=ddof))}"
        for m, v in metrics.items()
    }
    runs = {
        m: [format_value(m, x) for x in v[: rng.integers(1, seeds + 1)]] for m, v in metrics.items()
    }
    methods = {
        "A": agent | {"seeds": seeds, "runs": runs},
        "B": {m: format_value(m, v[-1]) for m, v in metrics.items()},
        "C": {m: format_value(m, v[-2]) for m, v in metrics.items() if m != "volatility"},
    }
    a, b = metrics["sharpe"][:seeds].mean(), metrics["sharpe"][-1]
    kind = str(rng.choice(["gain", "gain_at_least", "ratio", "beats" if a > b else "matches"]))
    value = f"{a / b:.{digits}f}x" if kind == "ratio" else f"{(a - b) / abs(b):.{digits - 1}%}"
    claim = {"kind": kind, "value": value, "against": "B"}
    window = (2020, 2019 + years)
    return build_paper(methods, claim, window, periods_per_year=periods, risk_free=f"{rate:.0%}")


def test_correct_table_has_no_problems():
    rng, passed = np.random.default_rng(0), set()
    for _ in range(300):
        review = claims(content := generate_correct_paper(rng))
        assert list_problems(review) == [], content
        passed |= {f["check"] for f in review["findings"] if f["status"] == "consistent"}
    assert passed >= {"mean", "sd", "bound", "volatility", "compounding", "drawdown", "gain"}


RUNS = {"seeds": 3, "runs": {"sharpe": ["1.00", "1.10", "1.20"]}}


@pytest.mark.parametrize(
    ("row", "claim", "check"),
    [
        ({"sharpe": "1.12", **RUNS}, None, "mean"),
        ({"sharpe": "1.10 ± 0.06", **RUNS}, None, "sd"),
        ({"sharpe": "1.10 +/- 0.20", **RUNS}, None, "sd"),
        ({"sharpe": "1.50 ± 0.10", "seeds": 5, "runs": {"sharpe": "1.00"}}, None, "bound"),
        ({"sharpe": "-0.20", "total_return": "40%"}, None, "volatility"),
        ({"sharpe": "0.20", "total_return": "150%"}, None, "volatility"),
        ({"sharpe": "2.00", "cagr": "10%", "volatility": "20%"}, None, "volatility"),
        ({"total_return": "100%", "cagr": "20%"}, None, "compounding"),
        ({"max_drawdown": "10%", "worst_return": "-15%"}, None, "drawdown"),
        ({"max_drawdown": "-10%", "total_return": "-15%"}, None, "drawdown"),
        ({"sharpe": "0.70"}, {"kind": "beats"}, "order"),
        ({"sharpe": "0.88"}, {"kind": "gain", "value": "12%"}, "gain"),
        ({"sharpe": "0.88"}, {"kind": "ratio", "value": "1.3x"}, "ratio"),
        ({"sharpe": "0.88 ± 0.30", "seeds": 5}, {"kind": "steadier"}, "spread"),
        ({"sharpe": "0.88"}, {"window": ["2019-12", "2020-01"]}, "window"),
    ],
)
def test_injected_error_is_reported(row, claim, check):
    review = claims(build_paper({"A": row, "B": {"sharpe": "0.80 ± 0.10", "seeds": 5}}, claim))
    assert list_problems(review) == [check]
    assert next(f["question"] for f in review["findings"]).endswith("?")


@pytest.mark.parametrize(
    ("row", "rate"),
    [
        ({"sharpe": "-0.10", "cagr": "2.5%", "volatility": "15.0%"}, "5%"),
        ({"sharpe": "0.50", "cagr": "3.0%", "volatility": "2.0%"}, "2%"),
        ({"sharpe": "0.10", "cagr": "5.5%"}, "5%"),
    ],
)
def test_unstated_rate_accepts_row_that_is_consistent_within_range(row, rate):
    assert list_problems(claims(build_paper({"A": row}))) == []
    assert list_problems(claims(build_paper({"A": row}, risk_free=rate))) == []
    assert list_problems(claims(build_paper({"A": row}, risk_free="0%"))) == ["volatility"]


def test_unstated_rate_reports_conflict_that_holds_over_range():
    finding = claims(build_paper({"A": {"sharpe": "-0.10", "cagr": "6.5%"}}))["findings"][0]
    assert finding["status"] == "conflict"
    assert "holds from 0 to 6%" in finding["text"]


@pytest.mark.parametrize(
    ("true_rate", "stated", "expected"),
    [(0.04, {}, []), (0.04, {"risk_free": "0%"}, ["benchmark"]), (0.12, {}, ["benchmark"])],
)
def test_benchmark_sharpe_is_checked_over_rate_range(tmp_path, true_rate, stated, expected):
    days = pd.bdate_range("2019-12-31", "2024-12-31", name="date")
    returns = pd.Series(np.random.default_rng(1).normal(5e-4, 0.01, len(days)), days, name="IDX")
    (1 + returns).cumprod().to_csv(tmp_path / "prices.csv")
    sharpe = stats.sharpe(returns.to_numpy()[1:], periods_per_year=252, risk_free=true_rate)
    paper = build_paper({"Index": {"sharpe": f"{sharpe:.2f}", "tickers": "IDX"}}, **stated)
    assert list_problems(claims(paper, prices=tmp_path / "prices.csv")) == expected


def test_declared_standard_error_is_accepted():
    content = build_paper({"A": {"sharpe": "1.10 ± 0.06", **RUNS}})
    content["tables"]["T1"]["plus_minus"] = "se"
    assert list_problems(claims(content)) == []


def test_large_difference_is_significant_only_with_seed_count():
    def get_status(row):
        review = claims(build_paper({"A": row, "B": {"sharpe": "0.50"}}, {"kind": "beats"}))
        return review["claims"]["c"]["status"]

    assert get_status({"sharpe": "2.50 ± 0.10", "seeds": 10}) == "consistent"
    assert get_status({"sharpe": "2.50"}) == "inconclusive"


def test_min_sd_equals_attainable_minimum():
    mean, known = (
        PrintedNumber.parse("1.0"),
        [PrintedNumber.parse("0.2"), PrintedNumber.parse("1.3")],
    )
    assert compute_min_sd(mean, known, 4) == pytest.approx(np.std([0.2, 1.3, 1.25, 1.25], ddof=1))
    best = np.std([0.25, 1.25, 1.15, 1.15], ddof=1)
    assert compute_min_sd(mean, known, 4, rounded=True) == pytest.approx(best)


def test_jobson_korkie_variance_matches_simulation():
    draws = np.random.default_rng(0).multivariate_normal(
        [0.6, 0.4], [[1, 0.9], [0.9, 1]], (4000, 200)
    )
    a, b = (stats.sharpe(draws[..., n], periods_per_year=4) for n in (0, 1))
    assert np.var(a - b) == pytest.approx(
        compute_jobson_korkie_variance(1.2, 0.8, 0.9, 50, 4), rel=0.08
    )


@pytest.mark.parametrize(
    ("start", "ticker", "expected"),
    [
        ("2019-12-31", "idx", {"benchmark": "consistent"}),
        ("2020-03-31", "idx", {"benchmark": "doubtful", "nearby_window": "note"}),
        ("2019-12-31", "absent", {"benchmark": "unchecked"}),
    ],
)
def test_benchmark_status_on_generated_prices(tmp_path, start, ticker, expected):
    days = pd.bdate_range("2019-01-01", "2025-06-30", name="date")
    returns = pd.Series(np.random.default_rng(1).normal(5e-4, 0.01, len(days)), days)
    returns["2020-03-02"] = -0.3
    level = (1 + returns).cumprod()
    pd.DataFrame({"IDX_adj": level, "rate": -0.1}).to_csv(tmp_path / "prices.csv")
    path = level[start:"2024-12-31"]
    row = {
        "total_return": f"{path.iloc[-1] / path.iloc[0] - 1:.1%}",
        "max_drawdown": f"{(path / path.cummax() - 1).min():.1%}",
        "tickers": ticker,
    }
    review = claims(build_paper({"Index": row}), prices=tmp_path / "prices.csv")
    statuses = {f["check"]: f["status"] for f in review["findings"] if "Index" in f["subject"]}
    assert statuses == expected
