"""A skfolio allocator as a seedproof agent. Any of its long-only optimisers fits here."""

import pandas as pd
from skfolio.moments import LedoitWolf
from skfolio.optimization import MeanRisk
from skfolio.prior import EmpiricalPrior


class MinimumVariance:
    rebalance = "quarter"
    seeks_return = False

    def __init__(self, bars=252):
        self.bars = bars

    def weights(self, past):
        recent = past.returns.iloc[-self.bars :]
        # A short price history underestimates an asset's variance.
        has_history = past.market.priced[-self.bars :].mean(axis=0) > 0.9
        returns = recent.loc[:, past.member & has_history]
        model = MeanRisk(prior_estimator=EmpiricalPrior(covariance_estimator=LedoitWolf()))
        return pd.Series(model.fit(returns).weights_, returns.columns)
