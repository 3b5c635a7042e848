import numpy as np
import pandas as pd
import pytest

from seedproof import InputError
from tests.auditing.importers.samples import (
    DATES,
    MARKET,
    STRATEGY,
    assert_returns,
    compute_levels,
    read_pair,
    read_returns,
    write_table,
)

SCHEDULE = pd.Series(1.0 * (np.arange(len(DATES)) % 20 == 10), DATES)


def simulate_account(flows, returns=STRATEGY, at_open=False, initial_value=1e5):
    values = [initial_value]
    for period_return, flow in zip(returns.iloc[1:], flows.iloc[1:], strict=True):
        values.append(values[-1] * (1 + period_return) + flow * (1 + at_open * period_return))
    return pd.Series(values, DATES)


@pytest.mark.parametrize(
    ("header", "amount", "sign"),
    [
        *((name, 50, 1) for name in ("deposit", "Contributions", "cash_flow", "Net Flows ($)")),
        *((name, -50, sign) for name in ("withdrawal", "Cash Out") for sign in (1, -1)),
        *(("cashflow", amount, sign) for amount in (4000, -4000) for sign in (1, -1)),
        ("Deposits/Withdrawals", -4000, 1),
        ("net_deposits", -50, 1),
        ("deposit", 50, -1),
    ],
)
def test_cash_flow_is_not_a_return(header, amount, sign):
    flows = amount * SCHEDULE
    columns = {"equity": simulate_account(flows), header: (sign * flows).replace(0, np.nan)}
    assert_returns(read_pair(columns)["mine"], STRATEGY)


DEPOSITS, WITHDRAWALS = 9000 * SCHEDULE, 5000 * SCHEDULE.shift(3, fill_value=0)
ACCOUNT = simulate_account(DEPOSITS)
LAYOUTS = {
    "both directions and their net": {
        "balance": simulate_account(DEPOSITS - WITHDRAWALS),
        "deposits": DEPOSITS,
        "withdrawals": WITHDRAWALS,
        "net_flow": DEPOSITS - WITHDRAWALS,
    },
    "running total": {"nav": ACCOUNT, "total_deposits": 1e5 + DEPOSITS.cumsum()},
    "amount and running total": {
        "nav": ACCOUNT,
        "deposit": DEPOSITS,
        "cum_deposit": DEPOSITS.cumsum(),
    },
    "every period": {"nav": simulate_account(0 * SCHEDULE + 100), "deposit": 100},
    "starting capital only": {"nav": compute_levels(STRATEGY, 1e5), "net deposits": 1e5},
    "at the open": {"nav": simulate_account(200 * DEPOSITS, at_open=True), "flow": 200 * DEPOSITS},
    "after the value": {"nav": ACCOUNT, "deposit": DEPOSITS.shift(-1)},
    "unit value": {"nav": compute_levels(STRATEGY, 1e5), "subscriptions": DEPOSITS},
    "contaminated return": {"return": ACCOUNT.pct_change(), "value": ACCOUNT, "deposit": DEPOSITS},
    "statement": {
        "balance": ACCOUNT,
        "type": np.where(DEPOSITS, "Deposit", "Trade"),
        "amount": DEPOSITS.replace(0, 12.5),
    },
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_cash_flow_layout(layout):
    assert_returns(read_pair(LAYOUTS[layout])["mine"], STRATEGY)


@pytest.mark.parametrize("market", [compute_levels(MARKET), simulate_account(DEPOSITS, MARKET)])
def test_baseline_column_is_adjusted_only_if_it_has_the_flows(market):
    actual = read_returns(
        write_table("a.csv", {"mine": ACCOUNT, "spy": market, "deposit": DEPOSITS})
    )
    assert_returns(actual["mine"], STRATEGY)
    assert_returns(actual["spy"], MARKET)


@pytest.mark.parametrize(
    ("header", "amounts"),
    [
        ("Einzahlung", DEPOSITS),
        *((name, 1e5 + DEPOSITS.cumsum()) for name in ("invested", "cost_basis")),
    ],
)
def test_unknown_flow_column_is_refused_until_named(header, amounts):
    with pytest.raises(InputError, match=rf"amounts in '{header}'.*--deposit-column"):
        read_pair({"nav": ACCOUNT, header: amounts})
    actual = read_pair({"nav": ACCOUNT, header: amounts}, deposit_column=header)
    assert_returns(actual["mine"], STRATEGY)


MONTH_STARTS = pd.Series(DATES.month, DATES).diff().fillna(0) != 0


@pytest.mark.parametrize(
    ("flows", "message"),
    [
        (2000 * MONTH_STARTS, "2018-02-01 .* every month"),
        (-2000 * MONTH_STARTS, "2018-02-01 .* every month"),
        (pd.Series(1000 * (DATES.day_of_week == 2), DATES), "every week"),
        (pd.Series(3e4 * (DATES == "2018-07-30"), DATES), "2018-07-30 .* like a deposit"),
    ],
)
def test_flows_without_a_column_are_refused_until_accepted(flows, message):
    account = simulate_account(flows)
    with pytest.raises(InputError, match=f"{message}.*--accept-move mine=2018"):
        read_pair({"equity": account})
    actual = read_pair({"equity": account}, accept_move="mine=2018")
    assert_returns(actual["mine"], account.pct_change())


def test_flow_that_the_values_exclude_is_refused():
    returns = MARKET + (STRATEGY - 0.8 * MARKET) / 4
    with pytest.raises(InputError, match="do not seem to include"):
        read_pair({"equity": compute_levels(returns, 1e5), "inflow": 300 * MONTH_STARTS})


def test_monthly_rebalancing_cost_is_not_a_withdrawal():
    returns = MARKET - 0.004 * MONTH_STARTS
    assert_returns(read_pair({"equity": compute_levels(returns)})["mine"], returns)


def test_unknown_sign_is_refused_until_stated():
    columns = {"nav": simulate_account(50 * SCHEDULE), "cash_flow": -50 * SCHEDULE}
    with pytest.raises(InputError, match="--withdrawal-column cash_flow or --deposit-column"):
        read_pair(columns)
    assert_returns(read_pair(columns, deposit_column="cash_flow")["mine"], STRATEGY)


@pytest.mark.parametrize("other", [{"return": STRATEGY}, {"pnl": ACCOUNT.diff() - DEPOSITS}])
def test_unlisted_flows_are_refused(other):
    with pytest.raises(InputError, match=r"row 12, column 'equity'.* deposit or withdrawal"):
        read_pair({"equity": ACCOUNT} | other)
