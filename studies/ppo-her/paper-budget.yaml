# The same study at the paper's budgets, for a GPU. It has never been run.
#   seedproof study studies/ppo-her/paper-budget.yaml --out DIR

extends: params.yaml
set:
  device: cuda
  block: 10
  agents.*.steps: 1000000
  agents.*.checkpoints: 50
  # The paper gives DDPG the network of PPO-HER's critic, which is too slow for two cores.
  agents.ddpg.network: timesformer
  study.variants.long.set: {agents.ppo_her.steps: 4000000, agents.ppo.steps: 4000000}
  study.tuning.tuned.trials: 100
  study.tuning.tuned.trial_seeds: 3
  study.tuning.tuned.batch: 4
  study.control.seeds: 10
