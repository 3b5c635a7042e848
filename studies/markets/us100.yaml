# The 100 most traded members of 2014, with the 14 whose prices end early.
# Point data.root at your copy of the files.

data:
  root: ../../data
  prices: us100_ohlcv_daily.parquet
  sectors: sp500_sector_history.parquet
  benchmark: {file: benchmarks_daily.parquet, column: spy_adj_close}
  risk_free: {file: benchmarks_daily.parquet, column: tbill_13w_pct}

split:
  # The assets were selected on 2014 volumes, so that year only warms up the features.
  train: [2015, 2019]
  validation: [2020, 2021]
  test: [2022, 2024]

agents: [topk_ppo, ppo, ewma_crp, equal_weight, buy_and_hold, random_topk, index]
