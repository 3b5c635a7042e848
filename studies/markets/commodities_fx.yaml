# Gold and oil front futures, not adjusted for rolls, and the euro.
# Point data.root at your copy of the file.

data:
  root: ../../data
  prices: commodities_fx_daily.parquet
  exclude:
    # A genuine negative close, for which a return is undefined.
    WTI: ["2020-04-20"]
    # Erroneous price spikes.
    EURUSD: ["2008-01-08", "2008-02-08", "2008-09-08", "2008-10-08", "2008-12-08"]

split:
  train: [2004, 2017]
  validation: [2018, 2020]
  test: [2021, 2025]

agents: [ppo_her, ppo, ddpg, sac, garch_drl, ewma_crp, equal_weight, buy_and_hold]
