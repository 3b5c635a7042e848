# Point-in-time S&P 500 members, former ones included. Point data.root at your copy of the files.
# Stock-selection agents only: allocation agents are slow on 836 assets.

data:
  root: ../../data
  prices: sp500_daily.parquet
  membership: sp500_membership.csv
  sectors: sp500_sector_history.parquet
  # These cover survivors only, so they are withheld unless survivor_fields is `covered`.
  fundamentals: sp500_fundamentals_quarterly.parquet
  benchmark: {file: benchmarks_daily.parquet, column: spy_adj_close}
  risk_free: {file: benchmarks_daily.parquet, column: tbill_13w_pct}

split:
  train: [1998, 2015]
  validation: [2016, 2019]
  test: [2020, 2024]

agents:
  topk_ppo: {}
  equal_weight: {rebalance: quarter}
  random_topk: {}
  index: {}
