"""Loading and checking market data."""

from seedproof.harness.prices.loading import load_market
from seedproof.harness.prices.settings import DataSettings

__all__ = ["DataSettings", "load_market"]
