# What `dvc repro` runs. `seedproof params` prints every parameter with its default and meaning.

data:
  root: data    # DVC tracks this directory
  prices: null  # a file in it, such as prices.csv; null is the demonstration data

split: {}       # the default; or train: [2005, 2015], validation: [2016, 2019], test: [2020, 2024]

trading:
  cost: 0.001   # of the value traded

seeds: 10
first_seed: 0
block: 5        # seeds trained together in one process
device: auto

agents:         # {} takes an agent's defaults
  my_agent:
    use: my_agent:Momentum
    options: {holdings: 5}
  ppo: {}
  equal_weight: {}

audit:
  baseline: equal_weight
