"""Validation of the weights that an external agent returns."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from seedproof.errors import InputError
from seedproof.pipeline.external_agents.past import Past

WEIGHT_TOLERANCE = 1e-4
"""The error of a solver or of single precision. Smaller violations are corrected, larger fail."""


def validate_weights(output: Any, past: Past, cash: bool) -> np.ndarray | None:
    """Convert an array or a mapping by asset name to shape (n_assets,). None means no trade."""
    assets, allows_cash = past.market.assets, cash or not past.member.any()
    if output is None:
        if not (allows_cash or past.holdings.any()):
            raise InputError("None keeps the holdings, which are cash, and trading.cash is false")
        return None
    weights = _convert_to_array(output, assets)
    # An existing position may be kept after its asset stops being investable.
    upper_bounds = np.where(past.member, np.inf, past.holdings)
    for invalid, cause in (
        (~np.isfinite(weights), "a weight must be a finite number"),
        (weights < -WEIGHT_TOLERANCE, "portfolios are long only"),
        (weights > upper_bounds + WEIGHT_TOLERANCE, "it is not investable: see past.member"),
    ):
        if invalid.any():
            raise InputError(
                f"{assets[invalid.argmax()]} got {weights[invalid][0]:.4g}, but {cause}"
            )
    total = weights.sum()
    if total > 1 + WEIGHT_TOLERANCE or (total < 1 - WEIGHT_TOLERANCE and not allows_cash):
        rule = "exceed 1" if total > 1 else "fall short of 1 unless trading.cash is true"
        raise InputError(f"the weights add up to {total:.6g}, and may not {rule}")
    weights = weights.clip(0, upper_bounds)
    return weights / (max(weights.sum(), 1) if allows_cash else weights.sum())


def _convert_to_array(output: Any, assets: tuple[str, ...]) -> np.ndarray:
    if isinstance(output, Mapping | pd.Series):
        by_asset = dict(output.items())
        if unknown := by_asset.keys() - set(assets):
            raise InputError(f"the market has no asset {min(map(repr, unknown))}")
        if len(by_asset) < len(output):
            raise InputError("an asset is named twice")
        output = [by_asset.get(asset, 0.0) for asset in assets]
    try:
        weights = np.asarray(output).astype(float)
    except (TypeError, ValueError, RuntimeError) as error:
        raise InputError(f"the weights are not numbers: {error}") from None
    if weights.shape != (len(assets),):
        raise InputError(f"the weights have shape {weights.shape}, for {len(assets)} assets")
    return weights
