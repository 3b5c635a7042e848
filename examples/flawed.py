"""Agents with deliberate defects that `seedproof check-agent` detects, and a correct one."""

import numpy as np
from skfolio.datasets import load_sp500_dataset


class Sound:
    """Tilts towards recent winners, measured in units of each asset's training volatility."""

    rebalance = "week"

    def fit(self, task, seed):
        self.scale = self.get_fit_returns(task).std(axis=0) + 1e-9
        self.bars = np.random.default_rng(seed).integers(40, 80)

    def get_fit_returns(self, task):
        return task.market.returns[task.splits.train]

    def weights(self, past):
        trend = past.market.returns[-self.bars :].mean(axis=0) / self.scale
        mass = np.exp(5 * trend.clip(-1, 1)) * past.member
        return mass / mass.sum()


class LeakyScaler(Sound):
    """Fits its scaler on all the rows it is given, the validation split's too."""

    def get_fit_returns(self, task):
        return task.market.returns


class LeakyFile(Sound):
    """Fits its scaler on the whole price file, including the test split."""

    def get_fit_returns(self, task):
        return load_sp500_dataset().pct_change().dropna().to_numpy()


class Unseeded(Sound):
    """Draws from a generator that ignores the seed."""

    def fit(self, task, seed):
        super().fit(task, seed)
        self.scale = self.scale * np.random.default_rng().uniform(0.9, 1.1, len(self.scale))


class Inert(Sound):
    """Has scores so small that its weights stay nearly equal."""

    def fit(self, task, seed):
        super().fit(task, seed)
        self.scale = self.scale * 1e4
