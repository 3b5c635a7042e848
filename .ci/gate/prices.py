"""Write the synthetic prices that params.yaml trains on, as a positive control."""

from pathlib import Path

import numpy as np
import pandas as pd

from seedproof.harness.synthetic import make_synthetic_market

market = make_synthetic_market(1, assets=8, days=1500, signal=0.004)
prices = pd.DataFrame(np.cumprod(1 + market.returns, 0), market.dates, list(market.assets))
output_directory = Path(__file__).parents[2] / "build" / "gate"
output_directory.mkdir(parents=True, exist_ok=True)
prices.to_csv(output_directory / "generated-prices.csv", index_label="date")
