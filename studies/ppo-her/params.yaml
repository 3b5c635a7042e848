# The PPO-HER paper (Zhang and Xie) on daily bars: see docs/method/ppo-her.md.
#   seedproof run --params studies/ppo-her/params.yaml --out DIR    the three markets alone
#   seedproof study studies/ppo-her/params.yaml --out DIR           with every variant
# paper-budget.yaml is the same study at the paper's budgets, for a GPU.

# The files are not part of the project. They are read from shared/data, beside the checkout;
# add --set data.root=DIR if yours are elsewhere.
data:
  root: ../../../shared/data

# Each is split 70/15/15, as in the paper. It gives dates only for equities: 2015 to 2023.
markets:
  equities:
    data:
      prices: us100_ohlcv_daily.parquet
      # The 16 companies in the S&P 500 that were traded most in 2014. AABA ends in 2017.
      assets: [AAPL, META, GOOGL, MSFT, BAC, AMZN, GILD, XOM, NFLX, VZ, C, BKNG, INTC, AABA, JPM, T]
    split: &paper_split
      train: [2015, "2021-04-20"]
      validation: ["2021-04-21", "2022-08-23"]
      test: ["2022-08-24", 2023]
    trading: {impact: 1.0, capital: 10000000}
  crypto:
    data:
      prices: crypto_daily.parquet
      columns: {value_traded: volume}
    split:
      train: [2018, "2022-03-14"]
      validation: ["2022-03-15", "2023-02-06"]
      test: ["2023-02-07", 2023]
    trading: {impact: 1.0, capital: 1000000}
  commodities:
    data:
      prices: commodities_fx_daily.parquet
      exclude:
        # A genuine negative close, for which a return is undefined.
        WTI: ["2020-04-20"]
        # Erroneous price spikes.
        EURUSD: ["2008-01-08", "2008-02-08", "2008-09-08", "2008-10-08", "2008-12-08"]
    split: *paper_split

# As in the paper: trades are made on the close that they observe, turnover is the change from the
# last trade's weights, and there is no risk-free rate. It does not state its fees.
trading: {lag: 0, turnover: undrifted, cost: 0.001}

seeds: 10
block: 5

# Every learner has the same steps, and the paper's discount. Its other stated values are defaults.
agents:
  # 8 episodes of 16 samples, and as many relabelled copies, are its batch of 256 trajectories.
  ppo_her: {steps: 122880, gamma: 0.99, checkpoints: 15, episodes: 8}
  ppo: &learner {steps: 122880, gamma: 0.99, checkpoints: 15}
  ddpg: *learner
  sac: *learner
  garch_drl: *learner
  ewma_crp: {}
  equal_weight: {}

audit:
  claims: claims.yaml

study:
  variants:
    # Table 1. The split above trains on the first two regimes, so here training walks forward:
    # each regime is the test split of agents that were trained and chosen before it began.
    bull:
      about: Equities, 2017 to 2019.
      set: {split: {train: [2014, 2015], validation: [2016, 2016], test: [2017, 2019]}}
    bear:
      about: Equities, 2020 and 2021.
      set: {split: {train: [2014, 2018], validation: [2019, 2019], test: [2020, 2021]}}
    volatile:
      about: Equities, 2022 and 2023.
      set: {split: {train: [2014, 2020], validation: [2021, 2021], test: [2022, 2023]}}

    # Table 2, on equities.
    no-her:
      about: Without hindsight relabelling.
      agents: [ppo_her]
      set: {agents.ppo_her.hindsight: none}
    duplicated:
      about: The same copies of trajectories, but not relabelled.
      agents: [ppo_her]
      set: {agents.ppo_her.hindsight: duplicate}
    cnn-gru:
      about: A CNN in place of the TimeSformer.
      agents: [ppo_her]
      set: {agents.ppo_her.encoder: cnn}
    no-changepoint:
      about: Without the Changepoint-LSTM.
      agents: [ppo_her]
      set: {agents.ppo_her.changepoint: null}
    no-liquidity:
      about: Without the liquidity limit.
      agents: [ppo_her]
      set: {agents.ppo_her.liquidity: null}
    printed-reward:
      about: Eq. 5 as printed, which rewards variance.
      agents: [ppo_her]
      set: {agents.ppo_her.reward: printed}
    patches-8x8:
      about: The paper's patches of 8 assets and 8 bars.
      agents: [ppo_her]
      set: {agents.ppo_her.patch_assets: 8}

    # These reuse the agents that were trained on equities.
    noise-20:
      about: The paper's noise, with an SD of 20% of each observed price.
      set: {trading.price_noise: 0.2}
    noise-2:
      about: Noise of 2%, which is about a day's move.
      set: {trading.price_noise: 0.02}

    # Table 1 on the other markets. All but two of the coins begin in November 2017 or later, which
    # leaves no data for the bull window.
    crypto-bear:
      about: Coins, 2020 and 2021.
      market: crypto
      set: {split: {train: [2018, "2019-06"], validation: ["2019-07", 2019], test: [2020, 2021]}}
    crypto-volatile:
      about: Coins, 2022 and 2023.
      market: crypto
      set: {split: {train: [2018, 2020], validation: [2021, 2021], test: [2022, 2023]}}
    commodities-bull:
      about: Gold, oil and the euro, 2017 to 2019.
      market: commodities
      set: {split: {train: [2004, 2015], validation: [2016, 2016], test: [2017, 2019]}}
    commodities-bear:
      about: Gold, oil and the euro, 2020 and 2021.
      market: commodities
      set: {split: {train: [2004, 2018], validation: [2019, 2019], test: [2020, 2021]}}
    commodities-volatile:
      about: Gold, oil and the euro, 2022 and 2023.
      market: commodities
      set: {split: {train: [2004, 2020], validation: [2021, 2021], test: [2022, 2023]}}

    five-minute:
      about: Six weeks of five-minute bars, which show that the agent runs, and nothing more.
      agents: [ppo_her]
      set:
        data.prices: intraday_5min_sample.parquet
        data.assets: []
        split: {shares: [70, 15, 15]}
        trading.impact: 0

    # Post hoc: added after the runs above were tested. At their budget the agent without a limit
    # fails the control and training rewards are still rising, so two claims are undecided.
    long:
      about: Four times the budget.
      agents: [ppo_her, ppo]
      set: {agents.ppo_her.steps: 491520, agents.ppo.steps: 491520}
    long-no-liquidity:
      about: Four times the budget, without the liquidity limit.
      base: long
      agents: [ppo_her]
      set: {agents.ppo_her.liquidity: null}

  tuning:
    tuned:
      about: Equities, with each agent's best trial.
      trials: 12
      trial_seeds: 2
      batch: 2

  control: {seeds: 5}
