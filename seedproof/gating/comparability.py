"""Whether two runs were scored on the same task. Code, versions and agent settings may differ."""

import math
from collections.abc import Iterator

import numpy as np

from seedproof.gating.baseline import GateBaseline, ValidationMetadata
from seedproof.reports.formatting import format_list

FINGERPRINT_TOLERANCE = 1e-6
"""A hundredth of a basis point, summed over the whole split."""


def list_incompatibilities(old: GateBaseline, new: GateBaseline) -> Iterator[str]:
    """Yield one sentence for each reason why the runs cannot be compared."""
    yield from _list_task_differences(old.validation, new.validation)
    for name, runs in old.agents.items():
        if name not in new.agents:
            yield f"The new run lacks the agent {name!r}."
            continue
        old_value, new_value = ({run.seed for run in side} for side in (runs, new.agents[name]))
        if (None in old_value) != (None in new_value):
            yield f"{name!r} has seeds in one run and is deterministic in the other."
        elif missing_seeds := [run.seed for run in runs if run.seed not in new_value]:
            noun = "seeds" if len(missing_seeds) > 1 else "seed"
            yield f"The new run of {name!r} lacks {noun} {format_list(missing_seeds)}."


def has_same_prices(old: ValidationMetadata, new: ValidationMetadata) -> bool | None:
    """Return whether the validation prices match, or None without a hash or a fingerprint.

    Unequal hashes are not conclusive: they also cover the other splits and rounding errors.
    """
    if old.market_sha256 and old.market_sha256 == new.market_sha256:
        return True
    if old.fingerprint and new.fingerprint and old.reference == new.reference:
        return bool(np.allclose(old.fingerprint, new.fingerprint, 0, FINGERPRINT_TOLERANCE))
    return False if old.market_sha256 and new.market_sha256 else None


def _list_task_differences(old: ValidationMetadata, new: ValidationMetadata) -> Iterator[str]:
    trading_differences = [
        f"trading.{key} was {value} and is now {new.trading[key]}."
        for key, value in old.trading.items()
        if new.trading.get(key, value) != value
    ]
    yield from trading_differences
    if (old.risk_free or 0) != (new.risk_free or 0):
        yield f"The risk-free rate was {old.risk_free or 0:g} and is now {new.risk_free or 0:g}."
    if old.dates_sha256 != new.dates_sha256:
        old_value, new_value = (f"{d.periods:,} from {d.start} to {d.end}" for d in (old, new))
        yield f"The validation dates differ: the old run has {old_value}, the new one {new_value}."
    # An inferred periods_per_year changes slightly when the other splits grow.
    elif not math.isclose(old.periods_per_year, new.periods_per_year, rel_tol=0.005):
        yield f"A year had {old.periods_per_year:g} periods and now has {new.periods_per_year:g}."
    elif not trading_differences and has_same_prices(old, new) is False:
        evidence = (
            f"{old.reference!r} has different returns" if old.reference else "the hashes differ"
        )
        yield f"The validation data differs: the dates are the same, but {evidence}."
