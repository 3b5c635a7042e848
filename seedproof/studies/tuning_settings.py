"""The settings of a hyperparameter search, and the default search spaces."""

from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, JsonValue, model_validator

from seedproof.parsing.settings import Settings
from seedproof.studies.variant import VariantSettings


class SearchDimension(Settings):
    """The values that one parameter may take: a range, or a list of choices."""

    low: float | None = None
    """The range's minimum."""
    high: float | None = None
    """The range's maximum."""
    log: bool = False
    """Whether to search the range on a logarithmic scale."""
    whole: bool = False
    """Whether the values are integers."""
    choices: tuple[JsonValue, ...] = ()
    """Values to choose among. A bare list means the same."""

    @model_validator(mode="after")
    def _validate_range(self) -> Self:
        if self.choices:
            if self.low is not None or self.high is not None or self.log or self.whole:
                raise ValueError("give either choices or a range, not both")
        elif self.low is None or self.high is None:
            raise ValueError("give low and high, or a list of choices")
        elif self.low >= self.high:
            raise ValueError(f"low ({self.low:g}) must be below high ({self.high:g})")
        elif self.log and self.low <= 0:
            raise ValueError("on a logarithmic scale, low must be above 0")
        elif self.whole and (self.low % 1 or self.high % 1):
            raise ValueError("with whole, low and high must be whole numbers")
        return self

    def list_test_values(self) -> list[Any]:
        """List values to validate an agent against before the search starts."""
        if self.low is None or self.high is None:
            return list(self.choices)
        if self.whole:
            return [int(self.low), int(self.high)]
        # The third is rarely an integer, so it detects a parameter that accepts only integers.
        return [self.low, self.high, self.low + (self.high - self.low) * 0.37]


def _expand_choice_lists(space: Any) -> Any:
    if not isinstance(space, dict):
        return space
    return {key: {"choices": v} if isinstance(v, list) else v for key, v in space.items()}


SearchSpace = dict[str, SearchDimension]


class TuningSettings(VariantSettings):
    """A Bayesian search on validation data. The winners are trained again, as one run."""

    trials: int = Field(20, ge=2, le=10_000)
    """The number of trials per agent. The first uses the agent's configured values."""
    trial_seeds: int = Field(3, ge=1, le=100)
    """The number of seeds per trial. They differ from the seeds of the winners' run."""
    batch: int = Field(4, ge=1, le=1000)
    """Trials of each agent that are proposed together, and can run in parallel."""
    seed: int = Field(0, ge=0, lt=2**32)
    """The seed of the sampler."""
    space: dict[str, Annotated[SearchSpace, BeforeValidator(_expand_choice_lists)]] = Field(
        default_factory=dict
    )
    """By agent, replacing its default: {KEY: {low, high, log, whole}} or {KEY: [CHOICES]}."""

    def get_search_space(self, agent: str) -> SearchSpace:
        """Return the search space of `agent`, which is empty if it is not tuned."""
        return self.space.get(agent, DEFAULT_SPACES.get(agent, {}))


def _make_log_range(low: float, high: float) -> SearchDimension:
    return SearchDimension(low=low, high=high, log=True)


_LEARNER_SPACE = {
    "learning_rate": _make_log_range(0.0001, 0.01),
    "gamma": SearchDimension(low=0, high=0.99),
}
_ALLOCATION_SPACE = _LEARNER_SPACE | {"action_scale": _make_log_range(1, 10)}

# For fairness, every learner has four dimensions: learning rate, discount, a limit on the distance
# from equal weights or from the previous policy, and exploration.
DEFAULT_SPACES: dict[str, SearchSpace] = {
    "topk_ppo": _LEARNER_SPACE
    | {"clip": _make_log_range(0.05, 0.5), "entropy_weight": _make_log_range(0.001, 0.1)},
    "ppo_her": _ALLOCATION_SPACE | {"concentration": _make_log_range(0.5, 50)},
    "ppo": _ALLOCATION_SPACE | {"noise": _make_log_range(0.05, 0.5)},
    "garch_drl": _ALLOCATION_SPACE | {"noise": _make_log_range(0.05, 0.5)},
    "ddpg": _ALLOCATION_SPACE | {"noise": _make_log_range(0.05, 0.5)},
    "sac": _ALLOCATION_SPACE | {"target_entropy": SearchDimension(low=-2.5, high=0)},
    "ewma_crp": {
        "decay": SearchDimension(low=0.9, high=0.995),
        "shrinkage": _make_log_range(0.01, 1),
        "rebalance": SearchDimension(choices=("week", "month", "quarter")),
    },
}
