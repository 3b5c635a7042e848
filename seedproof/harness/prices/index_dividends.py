"""Whether the market's index includes dividends, as the assets' adjusted closes do."""

from seedproof.harness.prices.price_indices import is_price_index, is_total_return_name
from seedproof.harness.prices.settings import DataSettings


def has_total_return_index(data: DataSettings) -> bool:
    """Return whether the index's name shows total returns: such an index, a fund or a coin.

    A series of levels does not show its dividends, and most indices are quoted without them, so
    any other name counts as a price index.
    """
    names = [data.benchmark.column, data.benchmark.file.stem] if data.benchmark else [data.index]
    for name in filter(None, names):
        if is_total_return_name(name):
            return True
        if is_price_index(name):
            return False
    return False
