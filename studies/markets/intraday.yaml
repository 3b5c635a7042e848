# Six weeks of five-minute bars: gold, the euro, oil and two coins. It shows that intraday data
# runs, and is too short to evaluate an agent. Point data.root at your copy of the file.

data:
  root: ../../data
  prices: intraday_5min_sample.parquet

agents: [ppo, sac, ewma_crp, equal_weight, buy_and_hold]
