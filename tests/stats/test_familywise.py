import numpy as np
import pytest
from statsmodels.stats.multitest import multipletests

from seedproof.stats import holm


@pytest.mark.parametrize("tests", [1, 2, 7, 30])
def test_holm_matches_statsmodels(tests):
    p = (np.random.default_rng(tests).random(tests) ** 3).round(2)
    np.testing.assert_allclose(holm(p), multipletests(p, method="holm")[1])


@pytest.mark.parametrize("p", [[0.1, np.nan], [1.2], [[0.1]]])
def test_holm_rejects_invalid_p_values(p):
    with pytest.raises(ValueError, match="from 0 to 1"):
        holm(p)
