"""The built-in agents, keyed in `AGENTS` by the names that parameter files use."""

from seedproof.agents.base import Agent
from seedproof.agents.baselines import BuyAndHold, CapWeight, EqualWeight, Index, RandomTopK
from seedproof.agents.ddpg import DDPG
from seedproof.agents.ewma_crp import EwmaCRP
from seedproof.agents.garch_drl import GarchDRL
from seedproof.agents.ppo import PPO
from seedproof.agents.ppo_her.agent import PPOHER
from seedproof.agents.sac import SAC
from seedproof.agents.topk_ppo.agent import TopKPPO

__all__ = ["AGENTS", "Agent"]

AGENTS: dict[str, type[Agent]] = {
    "topk_ppo": TopKPPO,
    "ppo_her": PPOHER,
    "ppo": PPO,
    "ddpg": DDPG,
    "sac": SAC,
    "garch_drl": GarchDRL,
    "ewma_crp": EwmaCRP,
    "equal_weight": EqualWeight,
    "buy_and_hold": BuyAndHold,
    "random_topk": RandomTopK,
    "cap_weight": CapWeight,
    "index": Index,
}
