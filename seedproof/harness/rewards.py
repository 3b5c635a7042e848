"""Log returns and the training reward, for NumPy and torch."""

from array_api_compat import array_namespace

from seedproof.harness.weighting import Array, equal_weights

PERCENT = 100.0


def compute_log_return(simple_return: Array) -> Array:
    """Compute log(1 + return). Losses are clipped at 99.99% to keep the result finite."""
    return array_namespace(simple_return).log1p(simple_return.clip(-0.9999))


def compute_excess_reward(net: Array, returns: Array, member: Array, log: bool = True) -> Array:
    """Compute the reward: net log return minus the gross equal-weight log return, in percent.

    The second term does not depend on the action, so it reduces variance without changing the
    optimal policy. If `log` is false, both terms are simple returns.
    """
    baseline_return = (equal_weights(member) * returns).sum(-1)
    return PERCENT * (
        compute_log_return(net) - compute_log_return(baseline_return)
        if log
        else net - baseline_return
    )
