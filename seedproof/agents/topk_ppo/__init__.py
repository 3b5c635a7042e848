"""PPO that selects the top K stocks by Plackett-Luce sampling."""
