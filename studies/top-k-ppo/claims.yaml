# Andres Restrepo, Stanford University. Every figure is as the paper prints it; the claims are
# paraphrased. `tickers`, `agents`, `rerun` and `questions` are added: they name public series
# and the runs and agents of params.yaml.
title: Reproducible Top-K PPO for S&P 500 Portfolio Selection
periods_per_year: 4
split:
  train: [1998, 2015]
  validation: [2016, 2019]
  test: [2020, 2024]

tables:
  Table 1:
    window: [2020, 2024]
    split: test
    methods:
      Equal weight:
        sharpe: 0.81
        total_return: +101.6%
        max_drawdown: -23.0%
        tickers: [RSP]
      Cap weight:
        sharpe: 1.11
        total_return: +127.6%
        max_drawdown: -23.8%
        tickers: [SPY, SP500]
      PPO agent:
        seeds: 5
        sharpe: 1.19 ± 0.24
        total_return: +134.3% ± 22.3
        max_drawdown: -19.9%
        runs:  # section 5.1
          sharpe: [+1.38, +1.23, +1.22, +1.40, +0.73]
          max_drawdown: [-33%]
      Predecessor:  # section 5.1
        sharpe: -0.32 to +0.86
    rerun:
      - title: price features on all members
        method: PPO agent
        also: {Random picks: random_topk}
        metrics: [turnover]
      - title: all features on the covered names
        run: covered
        agents: {Predecessor: covered-predecessor/topk_ppo}
        method: PPO agent
        also: {Random picks: random_topk}
        judges: false
      - title: without the first quarter of 2020
        window: [2020-04, 2024]
        method: PPO agent
        also: {Random picks: random_topk}
        judges: false
      - {title: quarterly, marks: quarter, also: {Random picks: random_topk}}
      - title: quarterly without the first quarter of 2020
        window: [2020-04, 2024]
        marks: quarter
        also: {Random picks: random_topk}

claims:
  beats-equal-weight:
    text: The Sharpe ratio is a clear win over equal weight.
    kind: beats
    method: PPO agent
    against: Equal weight
  matches-cap-weight:
    text: The agent matches the cap-weighted index on risk-adjusted return.
    kind: matches
    method: PPO agent
    against: Cap weight
    rerun: {margin: 0.24}  # the paper's own criterion for a match: one SD of its seeds
  drawdown-edge:
    text: Beating both benchmarks on drawdown is the most consistent finding.
    kind: beats
    metric: max_drawdown
    method: PPO agent
    against: [Equal weight, Cap weight]
  steadier-seeds:
    text: Seed variance falls from a spread of +0.86 to -0.32 to an SD of 0.24.
    kind: steadier
    method: PPO agent
    against: Predecessor
  seeds-dominate:
    text: Seeds move the test Sharpe ratio more than any one hyperparameter.
    rerun:
      - kind: seeds_dominate
        among: [hyper-learning_rate-0.0003/topk_ppo, topk_ppo, hyper-learning_rate-0.003/topk_ppo]
      - kind: seeds_dominate
        among: [hyper-clip-0.1/topk_ppo, topk_ppo, hyper-clip-0.3/topk_ppo]
      - kind: seeds_dominate
        among: [hyper-entropy_weight-0.0/topk_ppo, topk_ppo, hyper-entropy_weight-0.1/topk_ppo]
      - kind: seeds_dominate
        among: [hyper-gamma-0.0/topk_ppo, topk_ppo, hyper-gamma-0.99/topk_ppo]
      - kind: seeds_dominate
        among: [hyper-hidden-16/topk_ppo, topk_ppo, hyper-hidden-64/topk_ppo]
  k-inversion:
    text: Validation favours a smaller K and test a larger one, because of a regime shift.
    rerun:
      kind: inversion
      among: [k-10/topk_ppo, k-20/topk_ppo, k-40/topk_ppo, topk_ppo, k-100/topk_ppo]
  earnings-surprise:
    text: Earnings-surprise features gave no clear edge over equal weight.
    rerun: {kind: matches, run: covered, method: Equal weight, against: PPO agent, margin: 0.24}
  one-hot-helped:
    text: One-hot sectors significantly improved the predecessor's test Sharpe ratio.
    rerun: {kind: beats, method: predecessor-one-hot/topk_ppo, against: Predecessor}
  one-hot-redundant:
    text: With normalisation within sectors, one-hot sectors bring no improvement.
    rerun: {kind: matches, method: PPO agent, against: one-hot/topk_ppo, margin: 0.24}
  conviction-no-better:
    text: At no temperature does conviction weighting beat equal weights.
    rerun:
      kind: matches
      method: PPO agent
      against: &temperatures
        [temperature-0.5/topk_ppo, temperature-1.0/topk_ppo, temperature-2.0/topk_ppo]
      margin: 0.24
  conviction-turnover:
    text: Conviction weighting increases turnover.
    rerun: {kind: beats, metric: turnover, method: PPO agent, against: *temperatures}

questions:
  beats-index:
    text: The agent has a higher Sharpe ratio than the index.
    rerun: {kind: beats, method: PPO agent, against: Cap weight}
  beats-random:
    text: The agent has a higher Sharpe ratio than random picks.
    rerun: {kind: beats, method: PPO agent, against: random_topk}
  covered-beats:
    text: With all features, the agent beats equal weight and random picks on the same names.
    rerun: {kind: beats, run: covered, method: PPO agent, against: [Equal weight, random_topk]}
  covered-drawdown:
    text: With all features, the agent's drawdown is shallower than equal weight's.
    rerun:
      {kind: beats, run: covered, metric: max_drawdown, method: PPO agent, against: Equal weight}
  covered-steadier:
    text: With all features, the agent is steadier over seeds than its predecessor.
    rerun: {kind: steadier, method: covered/topk_ppo, against: covered-predecessor/topk_ppo}
  surprise-helps:
    text: Earnings-surprise features raise the Sharpe ratio.
    rerun: {kind: beats, method: covered/topk_ppo, against: no-surprise/topk_ppo}
  sector-norm-helps:
    text: Normalising within sectors beats normalising over all members with one-hot sectors.
    rerun: {kind: beats, method: PPO agent, against: universe-one-hot/topk_ppo}
  ensembles-help:
    text: An ensemble has a higher Sharpe ratio than one network.
    rerun: {kind: beats, method: ensemble/topk_ppo, against: PPO agent}
  ensembles-steadier:
    text: Ensembles vary less than single networks.
    rerun: {kind: steadier, method: ensemble/topk_ppo, against: PPO agent}
  monthly-helps:
    text: Monthly decisions give a higher Sharpe ratio than quarterly ones.
    rerun: {kind: beats, method: monthly/topk_ppo, against: PPO agent}
  caps-help:
    text: A sector cap makes the drawdown shallower.
    rerun: {kind: beats, metric: max_drawdown, method: sector-cap/topk_ppo, against: PPO agent}
  variable-helps:
    text: A variable number of positions, with continuous weights, raises the Sharpe ratio.
    rerun: {kind: beats, method: variable/topk_ppo, against: PPO agent}

agents:
  PPO agent: topk_ppo
  Equal weight: equal_weight
  Cap weight: index
  Predecessor: predecessor/topk_ppo
