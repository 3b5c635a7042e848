"""PPO-HER's parameters. Each of the paper's ablations changes one of them."""

from typing import Annotated, Literal, Self

from pydantic import Field, PositiveFloat, PositiveInt, model_validator

from seedproof.agents.allocation import AllocationAgent
from seedproof.agents.networks.encoders import EncoderSettings
from seedproof.agents.on_policy import OnPolicyAgent
from seedproof.agents.ppo_her.changepoint import ChangepointSettings
from seedproof.agents.ppo_her.hindsight import MIN_SHARPE_STEPS
from seedproof.agents.ppo_her.liquidity import LiquiditySettings

SharpeGoal = Annotated[float, Field(ge=-100, le=100)]
RewardWeight = Annotated[float, Field(ge=0, le=1e6)]


class PPOHERSettings(EncoderSettings, OnPolicyAgent, AllocationAgent):
    steps: PositiveInt = 120_000
    episodes: PositiveInt = 2
    episode_length: int = Field(32, ge=MIN_SHARPE_STEPS)
    epochs: PositiveInt = 1
    minibatch: PositiveInt = 32
    action_scale: PositiveFloat = Field(4.0, le=20)
    concentration: PositiveFloat = 1.0
    """The Dirichlet's average alpha. Higher explores less."""
    goals: tuple[SharpeGoal, SharpeGoal] = (0.5, 2.0)
    """Each trajectory's target Sharpe ratio is drawn uniformly from this range."""
    evaluation_goal: SharpeGoal = 1.25
    """The target Sharpe ratio in validation and test."""
    hindsight: Literal["relabel", "duplicate", "none"] = "relabel"
    """relabel: add copies with achieved goals. duplicate: add unchanged copies. none: add none."""
    priority_exponent: float = Field(1.5, ge=0, le=4)
    """Trajectories are copied in proportion to |reward - its moving average| to this power."""
    reward: Literal["penalised", "printed", "sparse"] = "penalised"
    """penalised: return - risk + bonus. printed: the paper's Eq. 5 for copies. sparse: bonus."""
    bonus: RewardWeight = 0.5
    """Reward, in percent, for a goal that is achieved at a changepoint or at the last step."""
    risk_penalty: tuple[RewardWeight, RewardWeight] = (0.1, 0.5)
    """beta, the weight of variance in the reward, at the lowest and highest training volatility."""
    changepoint: ChangepointSettings | None = ChangepointSettings()
    """The detector of regime changes, or null for none."""
    liquidity: LiquiditySettings | None = LiquiditySettings()
    """The limit on trades where the data has volumes, or null for none."""

    @model_validator(mode="after")
    def _validate_reward(self) -> Self:
        if self.reward == "printed" and self.hindsight != "relabel":
            raise ValueError(
                "reward: printed is defined for relabelled goals, so it needs hindsight: relabel, "
                f"not {self.hindsight}. Set hindsight: relabel or reward: penalised."
            )
        return self
