# Jiahui Zhang and Jinyu Xie, 2025, https://doi.org/10.70731/6xd2xq47 (CC BY 4.0). Every figure is
# as the paper prints it; the claims are paraphrased. `agents`, `rerun` and `questions` are added:
# they name the runs and agents of params.yaml.
title: Adaptive Portfolio Optimization via PPO-HER
periods_per_year: 252  # as in its Sharpe formula, although its bars are minutes or shorter
history: [2015, 2023]  # of the equities; no dates are printed for the other two data sets
split: {shares: [70, 15, 15]}

tables:
  Table 1, bull:
    window: [2017, 2019]
    methods:
      DDPG: {sharpe: 1.45}
      SAC: {sharpe: 1.51}
      PPO: {sharpe: 1.58}
      EWMA-CRP: {sharpe: 1.32}
      GARCH-DRL: {sharpe: 1.49}
      PPO-HER: {sharpe: 1.72}
    rerun:
      - &equities {title: equities, run: bull, method: PPO-HER, also: {Equal weight: equal_weight}}
      # The regimes are those of the paper's equities, so its claims are tested on them alone.
      - &commodities {<<: *equities, title: commodities, run: commodities-bull, judges: false}
  Table 1, bear:
    window: [2020, 2021]
    methods:
      DDPG: {sharpe: 0.71}
      SAC: {sharpe: 0.75}
      PPO: {sharpe: 0.82}
      EWMA-CRP: {sharpe: 0.63}
      GARCH-DRL: {sharpe: 0.78}
      PPO-HER: {sharpe: 0.89}
    rerun:
      - {<<: *equities, run: bear}
      - &coins {<<: *commodities, title: coins, run: crypto-bear}
      - {<<: *commodities, run: commodities-bear}
  Table 1, volatile:
    window: [2022, 2023]
    methods:
      DDPG: {sharpe: 0.98}
      SAC: {sharpe: 1.02}
      PPO: {sharpe: 1.15}
      EWMA-CRP: {sharpe: 0.87}
      GARCH-DRL: {sharpe: 1.09}
      PPO-HER: {sharpe: 1.31}
    rerun:
      - {<<: *equities, run: volatile}
      - {<<: *coins, run: crypto-volatile}
      - {<<: *commodities, run: commodities-volatile}
      # The test parts of the 70/15/15 splits lie inside these years.
      - {<<: *coins, title: equities split 70/15/15, run: equities}
      - {<<: *coins, title: equities split 70/15/15 and tuned, run: tuned}
      - {<<: *coins, title: coins split 70/15/15, run: crypto}
      - {<<: *coins, title: commodities split 70/15/15, run: commodities}
  Table 2:
    split: test
    methods:
      w/o HER: {sharpe: 1.12}
      w/o TimeSformer: {sharpe: 1.29}
      w/o Changepoint-LSTM: {sharpe: 1.41}
      PPO-HER: {sharpe: 1.72}
    rerun:
      method: PPO-HER
      metrics: [sortino, turnover, cost]
      also:
        Copies not relabelled: duplicated/ppo_her
        w/o liquidity limit: no-liquidity/ppo_her
        Eq. 5 as printed: printed-reward/ppo_her
        8x8 patches: patches-8x8/ppo_her
        Equal weight: equal_weight
  Sample efficiency:
    split: train
    methods:
      PPO: {other: {episodes: 39.5k}}
      PPO-HER: {other: {episodes: 12.3k}}

claims:
  gain-over-baselines:
    text: PPO-HER outperforms all baselines by at least 18.6% in each regime.
    kind: gain_at_least
    value: 18.6%
    method: PPO-HER
    against: [DDPG, SAC, PPO, EWMA-CRP, GARCH-DRL]
  beats-ppo-and-tqc:
    text: PPO-HER is superior to plain PPO and to TQC.
    kind: beats
    method: PPO-HER
    against: [PPO, TQC]
  without-her:
    text: Removing HER changes the Sharpe ratio by -34.9%.
    kind: gain
    value: -34.9%
    method: w/o HER
    against: PPO-HER
  without-timesformer:
    text: Removing the TimeSformer changes the Sharpe ratio by -25.0%.
    kind: gain
    value: -25.0%
    method: w/o TimeSformer
    against: PPO-HER
  without-changepoint:
    text: Removing the Changepoint-LSTM changes the Sharpe ratio by -18.0%.
    kind: gain
    value: -18.0%
    method: w/o Changepoint-LSTM
    against: PPO-HER
  no-her-control:
    text: Plain PPO is the control without HER.
    kind: same
    method: w/o HER
    against: PPO
  sample-efficiency:
    text: PPO-HER needs 3.2 times fewer episodes than PPO to reach 80% of its best reward.
    kind: ratio
    value: 3.2x
    metric: episodes
    lower_is_better: true
    method: PPO-HER
    against: PPO
    rerun:
      kind: figure
      figure: learning.ppo_her.efficiency.speedup.ppo
      null_value: 1
      lower_is_better: false
  march-2020:
    text: In March 2020 it turned defensive 2.1 days before DDPG, avoiding 15.7% of drawdown.
    window: [2020-03, 2020-03]
  policy-entropy:
    text: The Dirichlet policy keeps an entropy of at least 0.41 nats.
    kind: dirichlet_entropy
    value: 0.41
    assets: 15  # the basket of cryptocurrencies
  relabelled-share:
    text: HER supplies 50% of each batch, and 68% of early updates.
    kind: equal
    values: [50%, 68%]
  diebold-mariano:
    text: Significance is tested by Diebold-Mariano with Newey-West errors.
  detection-latency:
    text: Regimes are detected with 37% less latency than by a hidden Markov model.
    value: 37%
    # Measured on breaks planted in the equities' training returns, at equal false-alarm rates.
    rerun: {kind: figure, figure: internals.ppo_her.delay_reduction}
  trading-costs:
    text: The liquidity limit lowers transaction costs by 27%.
    value: 27%
    rerun: {kind: gain, metric: cost, method: PPO-HER, against: no-liquidity/ppo_her}
  noise-robustness:
    text: Price noise lowers the Sharpe ratio by 8.7%, against 14.3% to 21.5% for the baselines.
    value: 8.7%
    rerun: {kind: gain_at_least, value: -8.7%, method: noise-20/ppo_her, against: PPO-HER}
  slippage-correlation:
    text: On coins, predicted and actual slippage have a correlation of 0.91.
    value: 0.91
    rerun: false  # daily bars give an estimate of cost, and no actual slippage
  sortino-without-timesformer:
    text: A CNN-GRU in place of the TimeSformer lowers the Sortino ratio by 22%.
    value: 22%
    rerun: {kind: gain, metric: sortino, value: -22%, method: w/o TimeSformer, against: PPO-HER}
  turnover-without-changepoint:
    text: Removing the Changepoint-LSTM raises turnover by 41%.
    value: 41%
    # Less turnover counts as a gain.
    rerun: {kind: gain, metric: turnover, value: -41%, method: w/o Changepoint-LSTM, against: PPO-HER}

questions:
  beats-equal-weight:
    text: On equities split 70/15/15, PPO-HER has a higher Sharpe ratio than equal weight.
    rerun: {kind: beats, method: PPO-HER, against: equal_weight}
  tuned-beats-tuned:
    text: With equal tuning, PPO-HER has a higher Sharpe ratio than every baseline.
    rerun: {kind: beats, run: tuned, method: PPO-HER, against: [DDPG, SAC, PPO, EWMA-CRP, GARCH-DRL]}
  relabelling-beats-copies:
    text: Relabelled copies give a higher Sharpe ratio than plain ones.
    rerun: {kind: beats, method: PPO-HER, against: duplicated/ppo_her}
  sample-efficiency-long:
    text: At four times the budget, PPO-HER needs 3.2 times fewer episodes than PPO.
    rerun:
      kind: figure
      run: long
      method: PPO-HER
      figure: learning.ppo_her.efficiency.speedup.ppo
      value: 3.2x
      null_value: 1
  trading-costs-long:
    text: At four times the budget, the liquidity limit lowers transaction costs by 27%.
    rerun: {kind: gain, metric: cost, value: 27%, method: long/ppo_her, against: long-no-liquidity/ppo_her}

agents:
  PPO-HER: ppo_her
  PPO: ppo
  DDPG: ddpg
  SAC: sac
  EWMA-CRP: ewma_crp
  GARCH-DRL: garch_drl
  w/o HER: no-her/ppo_her
  w/o TimeSformer: cnn-gru/ppo_her
  w/o Changepoint-LSTM: no-changepoint/ppo_her
