"""The ranges of an unstated risk-free rate and of a price index's dividend yield.

A difference is linear in both, and its standard error is the norm of a linear function of them, so
a test is weakest at a corner of the ranges. Only the corners are tested.
"""

from collections.abc import Iterator, Sequence
from itertools import product
from typing import Literal, NamedTuple

from seedproof.stats.metrics import Floats, RiskFree

UnknownRate = Literal["risk_free", "dividends"]

# Simple annual rates, as yields are quoted: one period earns the rate over `periods_per_year`.
MAX_RISK_FREE = 0.06
MAX_DIVIDEND_YIELD = 0.06

_ASSUMPTIONS: dict[UnknownRate, tuple[str, str]] = {
    "risk_free": (
        "at a risk-free rate of zero",
        f"no rate is stated, and it does not hold for every rate from 0 to {MAX_RISK_FREE:.0%}",
    ),
    "dividends": (
        "without the dividends that a price index omits",
        f"it does not hold for every dividend yield from 0 to {MAX_DIVIDEND_YIELD:.0%}",
    ),
}


class Scenario(NamedTuple):
    """One corner of the ranges."""

    returns: list[Floats]  # each side's `[seeds, periods]`, with the income that it would add
    risk_free: RiskFree
    unknowns: tuple[UnknownRate, ...]  # those that are at their maximum


def generate_scenarios(
    returns: Sequence[Floats],
    price_index: Sequence[bool],
    uncredited_cash: Sequence[Floats | None],
    *,
    periods_per_year: float,
    risk_free: RiskFree,
) -> Iterator[Scenario]:
    """Yield every corner except the one where all unknowns are zero.

    The sequences have one entry per side, as in `compare`. Where a scenario raises an unstated
    `risk_free`, the `uncredited_cash` weights `[seeds, periods]` earn that rate too.
    """
    rates = [0.0, MAX_RISK_FREE / periods_per_year] if risk_free is None else [0.0]
    yields = ([0.0, MAX_DIVIDEND_YIELD / periods_per_year][: 1 + flag] for flag in price_index)
    for rate, *dividends in product(rates, *yields):
        is_at_maximum: dict[UnknownRate, bool] = {
            "risk_free": rate > 0,
            "dividends": any(dividends),
        }
        if unknowns := tuple(name for name in is_at_maximum if is_at_maximum[name]):
            sides = zip(returns, dividends, uncredited_cash, strict=True)
            yield Scenario(
                [
                    runs + dividend + (0 if cash is None else rate * cash)
                    for runs, dividend, cash in sides
                ],
                (1 + rate) ** periods_per_year - 1 if rate else risk_free,
                unknowns,
            )


def describe_dependence(finding: str, unknowns: Sequence[UnknownRate]) -> str:
    """Return the sentence that says why `finding`, such as "better", is withheld."""
    assumptions, causes = zip(*(_ASSUMPTIONS[name] for name in unknowns), strict=True)
    return f'The verdict would be "{finding}" {" and ".join(assumptions)}, but {"; ".join(causes)}.'
