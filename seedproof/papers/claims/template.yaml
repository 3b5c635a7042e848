# A paper's printed numbers, for `seedproof claims`. The ones below are invented: replace them.
# Type each as it is printed, trailing zeros included: 1.10 stands for 1.095 to 1.105.
# Only `title` and `tables` are needed. Delete what the paper does not say.
title: An invented example
periods_per_year: 252  # of the returns behind the figures: 252 daily, 12 monthly, 4 quarterly
risk_free: 0%          # annual, as in the Sharpe ratio. If omitted, any rate from 0 to 6% is accepted

split:
  train: [2005, 2016]  # a year, a month (2016-06) or a day
  validation: [2017, 2018]
  test: [2019, 2023]
# Or, where the paper gives shares of its data:
# history: [2005, 2023]
# split: {shares: [70, 15, 15]}

tables:                # one entry for each window
  Table 1:
    window: [2019, 2023]
    split: test        # if the paper says which split this is
    plus_minus: sd     # or se, for a standard error
    methods:
      Agent:
        seeds: 3
        sharpe: 1.10 ± 0.10  # or +/-; a range over seeds is written 1.00 to 1.20
        total_return: 110.0%
        max_drawdown: -21.0%
        # Also: cagr, volatility, worst_return, and anything else as other: {turnover: 0.31}
        runs:          # single seeds' results: all of them, or just those that are printed
          sharpe: [1.00, 1.10, 1.20]
      Index:
        sharpe: 0.80
        total_return: 85.0%
        max_drawdown: -30.0%
        tickers: [SPY]  # its series in the file given with --prices

claims:                # under names of your choice
  beats-index:
    text: The agent outperforms the index.
    kind: beats        # or matches, steadier, same
    method: Agent
    against: [Index]   # leave it out for every other method
    metric: sharpe     # add lower_is_better: true for a metric such as turnover
  sharpe-gain:
    text: The Sharpe ratio improves by 37.5%.
    kind: gain         # or gain_at_least; or ratio, with a value such as 3.2x
    method: Agent
    value: 37.5%
  costs:               # without a kind, a claim is listed as one that cannot be checked
    text: Trading costs fall by a quarter.
