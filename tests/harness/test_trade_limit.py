import numpy as np
import pytest
import torch

from seedproof.harness.ledger import Ledger, TradingSettings

LIMIT = [0.05, 0.5, 0.5]


@pytest.mark.parametrize("array", [np.array, torch.tensor])
@pytest.mark.parametrize(
    ("holdings", "target", "cash", "halted", "expected"),
    [
        pytest.param(
            [0.3, 0.3, 0.4], [0.5, 0.2, 0.3], False, None, [0.35, 0.275, 0.375], id="scaled"
        ),
        pytest.param([0.3, 0.3, 0.4], [0.3, 0.6, 0.1], False, None, [0.3, 0.6, 0.1], id="within"),
        pytest.param([0.0, 0, 0], [0.5, 0.2, 0.3], False, None, [0.5, 0.2, 0.3], id="opening"),
        pytest.param([0.0, 0, 0], [0.5, 0.2, 0.1], True, None, [0.5, 0.2, 0.1], id="opening, cash"),
        pytest.param(
            [0.1, 0.1, 0.1], [0.6, 0.1, 0.1], True, None, [0.15, 0.1, 0.1], id="from cash"
        ),
        pytest.param([0.4, 0.3, 0.3], [0.0, 0.5, 0.5], False, None, [0, 0.5, 0.5], id="leaver"),
        pytest.param(
            [0.4, 0.3, 0.3], [0.0, 0.3, 0.3], True, None, [0, 0.3, 0.3], id="leaver, cash"
        ),
        pytest.param(
            [0.3, 0.3, 0.4], [0.6, 0.1, 0.3], False, [0.0, 0, 1], [0.35, 0.25, 0.4], id="halt"
        ),
    ],
)
def test_trade_is_scaled_to_tightest_limit(array, holdings, target, cash, halted, expected):
    bar = Ledger(
        TradingSettings(cash=cash),
        array([0.0] * 3),
        halted and array(halted),
        trade_limit=array(LIMIT),
    )
    assert bar.execute_trades(array(holdings), array(target)).tolist() == pytest.approx(expected)
