"""PPO with hindsight experience replay, changepoint detection and liquidity limits."""
