# 15 coins, seven days a week. They were chosen with hindsight: none collapsed.
# Point data.root at your copy of the file.

data:
  root: ../../data
  prices: crypto_daily.parquet
  columns: {value_traded: volume}

split:
  train: [2018, 2021]
  validation: [2022, "2022-09"]
  test: ["2022-10", 2024]

agents: [ppo_her, ppo, ddpg, sac, garch_drl, ewma_crp, equal_weight, buy_and_hold]
