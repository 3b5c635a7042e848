# What `dvc repro` runs. `seedproof params` prints every parameter with its default and meaning.

data:
  root: data    # DVC watches this folder
  prices: null  # a file in it, such as prices.csv; null is the demonstration data

split:          # quote any full date, or DVC cannot read this file; {} splits 70/15/15
  train: [1998, 2015]
  validation: [2016, 2019]
  test: [2020, 2022]

trading:
  cost: 0.001   # of the value traded
  lag: 1        # a decision sees data up to the bar before the close it trades on
  cash: false

seeds: 10
first_seed: 0
block: 5        # seeds trained together in one process
device: auto

agents:         # {} takes an agent's defaults; to change some: ppo: {steps: 800000, gamma: 0.9}
  topk_ppo: {}
  ppo_her: {}
  ppo: {}
  ddpg: {}
  sac: {}
  garch_drl: {}
  ewma_crp: {}
  equal_weight: {}
  buy_and_hold: {}
  random_topk: {}
  cap_weight: {}  # this and index run where the data has them
  index: {}

audit:
  baseline: equal_weight
