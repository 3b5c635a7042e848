import sys
from dataclasses import replace
from types import ModuleType

import numpy as np
import pytest

from seedproof import InputError, PortfolioEnv
from seedproof.harness.ledger import TradingSettings
from seedproof.harness.splits import SplitSettings, make_walk_forward_splits
from seedproof.pipeline.external_agents.rollout import run_external_agent
from seedproof.pipeline.external_agents.settings import ExternalAgent

SPY = """
fits, pasts = [], []
class A:
    def fit(self, task, seed):
        fits.append(task)
    def weights(self, past):
        exposes_future = past.market.returns.base[len(past.returns):].any()
        pasts.append((past, exposes_future, past.observation()))
        return past.member / past.member.sum()
"""


@pytest.fixture
def make_runner(write_file, task):
    def run(expression, **trading):
        head = "import numpy as np, random, torch\nclass A:\n  def weights(self, past):\n"
        write_file(
            "custom.py",
            f"{head}    equal = past.member / past.member.sum()\n    return {expression}",
        )
        return lambda seed=0: run_external_agent(
            ExternalAgent(use="custom:A"), replace(task, trading=TradingSettings(**trading)), seed
        )

    return run


@pytest.fixture
def spy(write_file):
    def run(task, **settings):
        write_file("spy.py", SPY)
        targets = run_external_agent(ExternalAgent(use="spy:A", **settings), task, 0)
        return targets, sys.modules["spy"].fits, sys.modules["spy"].pasts

    return run


def add_walk_forward_windows(task):
    windows = make_walk_forward_splits(SplitSettings(retrain=25), task.splits, task.market.dates)
    return replace(task, window_splits=tuple(windows))


@pytest.mark.parametrize("rebalance", ["bar", "month"])
def test_equal_weights_match_the_baseline_across_windows(spy, task, tiny, rebalance):
    targets, *_ = spy(add_walk_forward_windows(task), rebalance=rebalance)
    for rows in (task.splits.validation, task.splits.test):
        expected = tiny("equal_weight", rebalance=rebalance).run_backtest(task, rows, [0]).returns
        np.testing.assert_allclose(targets.run_backtest(task, rows).returns, expected, atol=1e-15)


@pytest.mark.parametrize("lag", [0, 1])
def test_past_is_read_only_and_excludes_the_future(spy, task, lag):
    task = add_walk_forward_windows(replace(task, trading=TradingSettings(lag=lag)))
    targets, fits, pasts = spy(task)
    assert [len(fit.market.returns.base) for fit in fits] == [
        s.test.start for s in task.window_splits
    ]
    for row, (past, exposes_future, _) in zip(targets.rows, pasts, strict=True):
        np.testing.assert_array_equal(past.returns, task.market.returns[: row - lag])
        assert past.returns.index[-1] == task.market.dates[row - 1 - lag]
        assert not exposes_future
    arrays = (past.member, past.holdings, past.market.volume, fits[0].market.returns)
    assert not any(array.flags.writeable for array in arrays)


def test_past_observation_matches_the_environment(spy, task):
    _, _, pasts = spy(task)
    env = PortfolioEnv(task, "test", action_scale=None)
    expected, info = env.reset()
    for *_, observation in pasts[len(task.splits.validation) :]:
        np.testing.assert_allclose(observation, expected, atol=1e-7)
        expected, *_, info = env.step(info["member"])


@pytest.mark.parametrize(
    ("expression", "message"),
    [
        ("equal * np.nan", "G000 got nan"),
        ("{'G000': 1.5, 'G001': -0.5}", "G001 got -0.5, but portfolios are long only"),
        ("{'G002': 1}", "G002 got 1, but it is not investable"),
        ("{'AAPL': 1}", "no asset 'AAPL'"),
        ("equal * 1.01", "add up to 1.01"),
        ("equal / 2", "unless trading.cash"),
        ("equal[None]", r"shape \(1, 7\), for 7 assets"),
        ("'buy'", "not numbers"),
        ("None", "None keeps the holdings"),
    ],
)
def test_invalid_weights_raise_with_the_date(make_runner, expression, message):
    with pytest.raises(
        InputError, match=rf"custom:A, seed 0: decision for 2001-01-\d\d: .*{message}"
    ):
        make_runner(expression)()


def test_rounding_cash_and_no_trade_are_accepted(make_runner, task):
    assert make_runner("torch.tensor(equal).float()")().weights.sum(1) == pytest.approx(
        1, abs=1e-15
    )
    assert make_runner("{'G000': 0.25}", cash=True)().weights.sum(1) == pytest.approx(0.25)
    rows = make_runner("None if past.holdings.any() else equal")().rows
    assert list(rows) == [task.splits.validation.start, task.splits.test.start]


def test_global_generators_are_seeded_and_restored(make_runner):
    run = make_runner(
        "equal * random.random() * np.random.rand() * torch.rand(()).item()", cash=True
    )
    before = np.random.get_state()[1].copy()  # noqa: NPY002
    assert run(3).weights.tobytes() == run(3).weights.tobytes() != run(4).weights.tobytes()
    assert (np.random.get_state()[1] == before).all()  # noqa: NPY002


@pytest.mark.parametrize(
    ("expression", "error"), [("1 / 0", "ZeroDivisionError"), (")", "SyntaxError")]
)
def test_error_shows_only_the_users_frames(make_runner, expression, error):
    with pytest.raises(InputError, match=rf'(?s)custom.py", line 5.*{error}') as raised:
        make_runner(expression)()
    assert str(raised.value).count('File "') == 1


def test_agent_loads_with_a_module_proxy_in_sys_modules(make_runner, monkeypatch):
    class CffiLibrary:
        __slots__ = ()
        __class__ = ModuleType

    monkeypatch.setitem(sys.modules, "cffi_library", CffiLibrary())
    assert make_runner("equal")().rows.size
