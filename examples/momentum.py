"""The smallest agent: a class with one method."""

import pandas as pd


class Momentum:
    """Equal weights in the assets that rose most over the last `bars`."""

    rebalance = "week"

    def __init__(self, bars=60, top=5):
        self.bars, self.top = bars, top

    def weights(self, past):
        growth = (1 + past.returns.iloc[-self.bars :]).prod()
        winners = growth[past.member].nlargest(self.top)
        return pd.Series(1 / len(winners), winners.index)
