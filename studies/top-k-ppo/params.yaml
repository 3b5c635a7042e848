# Top-K PPO (Restrepo) on the S&P 500 with point-in-time members: see docs/method/top-k-ppo.md.
#   seedproof run --params studies/top-k-ppo/params.yaml --out DIR    the headline alone
#   seedproof study studies/top-k-ppo/params.yaml --out DIR           with every variant

# The files are not part of the project. They are read from shared/data, beside the checkout;
# add --set data.root=DIR if yours are elsewhere. For WRDS exports, replace this section with
# the one that `seedproof data wrds-import` writes, and give it a root.
data:
  root: ../../../shared/data
  prices: sp500_daily.parquet
  membership: sp500_membership.csv
  sectors: [sp500_sector_history.parquet, sp500_securities.csv]
  # The history starts in 2012. Earlier training bars take later sectors, which is look-ahead.
  backfill_sectors: true
  # These cover survivors only, so they are withheld from every run but the covered ones.
  fundamentals: sp500_fundamentals_quarterly.parquet
  benchmark: {file: benchmarks_daily.parquet, column: spy_adj_close}

split:
  train: [1998, 2015]
  validation: [2016, 2019]
  test: [2020, 2024]

# As in the paper: trades are made on the close that they observe, and Eq. 3 charges for the change
# from the last trade's weights. It states neither the cost nor a risk-free rate.
trading: {lag: 0, turnover: undrifted, cost: 0.001}

seeds: 30
block: 10

agents:
  topk_ppo:
    # The paper's values.
    k: 60
    hidden: 32
    rebalance: quarter
    # Values that the paper does not state.
    steps: 51200  # the smallest budget tried at which every policy passes the control
    learning_rate: 0.001
    clip: 0.2
    entropy_weight: 0.01
    gamma: 0.5
  equal_weight: {rebalance: quarter}
  random_topk: {k: 60}
  index: {}

audit:
  claims: claims.yaml
  regimes:
    first quarter of 2020: {start: "2020-01-01", end: "2020-03-31"}
    without it: {start: "2020-04-01", end: "2024-12-31"}

study:
  seeds: 10
  agents: [topk_ppo]

  variants:
    covered:
      about: All features, on the names that have fundamentals. Baselines hold the same names.
      set: {data.survivor_fields: covered}
      agents: [topk_ppo, random_topk, index]
    no-surprise:
      about: The covered names, without the three earnings-surprise features.
      base: covered
      set: {agents.topk_ppo.earnings_surprise: false}
      agents: [topk_ppo]

    predecessor:
      about: Softmax weights over all members, plain returns as the reward, and no sectors.
      set: &predecessor
        agents.topk_ppo.policy: softmax
        agents.topk_ppo.reward: simple
        agents.topk_ppo.normalise: universe
    predecessor-one-hot:
      about: The predecessor with one-hot sectors.
      base: predecessor
      set: {agents.topk_ppo.one_hot_sectors: true}
    covered-predecessor:
      about: The predecessor with all features, on the covered names.
      base: covered
      set: *predecessor
      agents: [topk_ppo]
    one-hot:
      about: One-hot sectors as well as normalisation within sectors.
      set: {agents.topk_ppo.one_hot_sectors: true}
    universe-one-hot:
      about: One-hot sectors in place of normalisation within sectors.
      set: {agents.topk_ppo.one_hot_sectors: true, agents.topk_ppo.normalise: universe}

    # The paper's future work.
    monthly:
      about: Monthly decisions, for the baselines too.
      set:
        agents.topk_ppo.rebalance: month
        agents.random_topk.rebalance: month
        agents.equal_weight.rebalance: month
      agents: [topk_ppo, random_topk]
    sector-cap:
      about: At most a fifth of the portfolio in one sector.
      set: {agents.topk_ppo.sector_cap: 0.2}
    ensemble:
      about: Each seed is an ensemble of five networks of its own.
      set: {agents.topk_ppo.ensemble: 5}
    variable:
      about: A variable number of positions, with continuous weights.
      set: {agents.topk_ppo.policy: variable}
    variable-capped:
      about: The same, with at most 3% in one stock and a fifth in one sector.
      base: variable
      set: {agents.topk_ppo.position_cap: 0.03, agents.topk_ppo.sector_cap: 0.2}

  sweeps:
    k:
      about: The number of stocks held.
      vary: {agents.topk_ppo.k: [10, 20, 40, 100]}
    temperature:
      about: Conviction weighting, by a softmax of the picks' scores.
      vary: {agents.topk_ppo.temperature: [0.5, 1.0, 2.0]}
    hyper:
      about: One hyperparameter at a time.
      vary:
        agents.topk_ppo.learning_rate: [0.0003, 0.003]
        agents.topk_ppo.clip: [0.1, 0.3]
        agents.topk_ppo.entropy_weight: [0.0, 0.1]
        agents.topk_ppo.gamma: [0.0, 0.99]
        agents.topk_ppo.hidden: [16, 64]

  # The synthetic market has few assets and no sectors.
  control:
    set:
      agents.topk_ppo.k: 3
      agents.topk_ppo.one_hot_sectors: false
      agents.topk_ppo.sector_cap: null
      agents.topk_ppo.position_cap: null
