"""Consistency of one row's Sharpe ratio, return, volatility and drawdown."""

import math
from collections.abc import Iterator

from seedproof.harness.calendars import TRADING_DAYS_PER_YEAR
from seedproof.papers.claims.findings import (
    PROBLEM_STATUSES,
    Finding,
    FindingStatus,
    get_metric_label,
)
from seedproof.papers.claims.paper import Paper, PaperRow
from seedproof.papers.claims.printed import ValueRange
from seedproof.papers.claims.windows import get_table_dates
from seedproof.reports.formatting import format_percent, format_range

SKEW_ALLOWANCE = 1.5
"""Volatility drag is about half the variance. Skewness may multiply it by up to this factor."""
YEAR_LENGTH_TOLERANCE = 0.02
"""The maximum relative difference between a window's years counted in days and in bars."""


def compute_implied_volatility(
    sharpe: float, growth: float, periods_per_year: float, risk_free: float
) -> float | None:
    """Compute the minimum annual volatility at which `sharpe` gives the annual log `growth`.

    Returns are modelled as their mean plus or minus their SD s, so that two periods grow by
    (1 + mean)^2 - s^2, a quadratic in s.
    """
    k, base = sharpe / periods_per_year**0.5, (1 + risk_free) ** (1 / periods_per_year)
    a, b, c = k * k - 1, base * k, base**2 - math.exp(min(2 * growth / periods_per_year, 700))
    if b * b < a * c:
        return None
    # This form of the roots also holds where a is 0.
    roots = [-c / d for sign in (1, -1) if (d := b + sign * math.sqrt(b * b - a * c))]
    return min((s * periods_per_year**0.5 for s in roots if s > 0), default=None)


def check_metric_consistency(paper: Paper) -> Iterator[Finding]:
    for name, method, row in paper.iter_rows():
        subject, dates = f"{method} ({name})", get_table_dates(paper, paper.tables[name])
        yield from _check_drawdown(subject, row)
        total, annual = row.get_value("total_return"), row.get_value("cagr")
        growth_ranges = []
        if annual:
            growth_ranges += [(_compute_log_return(annual.low), _compute_log_return(annual.high))]
        if total and dates and dates.years:
            lengths = [dates.years * (1 + side * YEAR_LENGTH_TOLERANCE) for side in (-1, 1)]
            bounds = [
                _compute_log_return(bound) / years
                for bound in (total.low, total.high)
                for years in lengths
            ]
            growth_ranges.append((min(bounds), max(bounds)))
            growth = _compute_log_return(total.value) / dates.years
        elif annual:
            growth = _compute_log_return(annual.value)
        else:
            if total and row.sharpe:
                text = "The total return cannot be compared with the Sharpe ratio without dates."
                yield Finding("volatility", subject, "unchecked", text)
            continue
        # A mean of compounded returns is not the compounded mean, so averages are exempt.
        if len(growth_ranges) == 2 and not row.is_seed_average:
            is_consistent = max(low for low, _ in growth_ranges) <= min(
                high for _, high in growth_ranges
            )
            compound = format_percent(math.expm1(min(growth, 700)))
            text = f"A total return of {total} is {compound} a year; the paper prints {annual}."
            yield _build_finding(
                "compounding", subject, "consistent" if is_consistent else "doubtful", text
            )
        yield from _check_sharpe(paper, subject, row, growth, growth_ranges[-1])


def _compute_log_return(simple: float) -> float:
    return math.log(max(1 + simple, 1e-12))


def _build_finding(
    check: str, subject: str, status: FindingStatus, text: str, **values: object
) -> Finding:
    question = f"How is each figure for {subject} defined, and do all come from one return series?"
    return Finding(
        check, subject, status, text, question * (status != "consistent") or None, values
    )


def _check_drawdown(subject: str, row: PaperRow) -> Iterator[Finding]:
    if not (drawdown := row.get_value("max_drawdown")):
        return
    for metric in ("total_return", "worst_return"):
        if (loss := row.get_value(metric)) and loss.value < 0:
            is_consistent = drawdown.low <= loss.high
            text = (
                f"The maximum drawdown must be at least as deep as the {get_metric_label(metric)}, "
                f"{loss}. The printed {drawdown} is{'' if is_consistent else ' not'}."
            )
            yield _build_finding(
                "drawdown", subject, "consistent" if is_consistent else "conflict", text
            )


def _check_sharpe(
    paper: Paper, subject: str, row: PaperRow, growth: float, growth_range: ValueRange
) -> Iterator[Finding]:
    """Check `row.sharpe` against the annual log `growth`, whose bounds are `growth_range`."""
    if not (sharpe := row.get_value("sharpe")):
        return
    min_rate, max_rate = paper.risk_free_range
    implied = compute_implied_volatility(
        sharpe.value, growth, paper.periods_per_year or TRADING_DAYS_PER_YEAR, min_rate
    )
    rate_text = paper.risk_free or "0% (assumed)"
    text = f"At a risk-free rate of {rate_text}, the Sharpe ratio and the return "
    if implied:
        text += f"imply a volatility of about {format_percent(implied)}."
    else:
        text += "are not compatible with any volatility."
    # Both bounds on the excess return fall as the rate rises, so each takes one end of the range.
    min_excess = growth_range[0] - max(max_rate, _compute_log_return(max_rate))
    status: FindingStatus = "consistent"
    if row.is_seed_average:
        status = "consistent" if implied else "unchecked"
        text += " Both are means over seeds, so this is approximate."
    elif sharpe.high < 0 < min_excess:
        status = "conflict"
        text += " A return above the risk-free rate requires a positive Sharpe ratio."
    elif min_excess > SKEW_ALLOWANCE * sharpe.high**2 / 2:
        status = "doubtful"
        text += " Such a high return at this Sharpe ratio requires strongly skewed returns."
    elif volatility := row.get_value("volatility"):
        # The numerator may be the mean return or the compounded one.
        drag = SKEW_ALLOWANCE * volatility.high**2 / 2
        max_excess = math.expm1(min(growth_range[1], 700)) + drag - _compute_log_return(min_rate)
        products = [
            s * v for s in (sharpe.low, sharpe.high) for v in (volatility.low, volatility.high)
        ]
        status = (
            "consistent"
            if min(products) <= max_excess and min_excess <= max(products)
            else "doubtful"
        )
        product = format_percent(sharpe.value * volatility.value)
        text = (
            f"The Sharpe ratio times the volatility is an annual excess return of {product}; "
            f"the printed return implies {format_range((min_excess, max_excess), format_percent)}."
        )
    elif not implied:
        text = "The Sharpe ratio and the return agree within rounding and an allowance for skew."
    if not paper.risk_free and status in PROBLEM_STATUSES:
        text += f" The paper states no risk-free rate; this holds from 0 to {max_rate:.0%}."
    yield _build_finding("volatility", subject, status, text, implied_volatility=implied)
