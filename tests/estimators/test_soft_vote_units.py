"""Scott's rule follows the column's units, however large or small."""

import numpy as np
import pytest

import coincide


@pytest.mark.parametrize("unit", [1e-200, 1e200])
def test_units_change_nothing(unit):
    y = np.arange(200) % 2
    x = np.random.default_rng(0).normal(2 * y)
    plain, scaled = (
        coincide.bayes_error("y ~ x", {"y": y, "x": values}, estimator="leave_one_out")
        for values in (x, x * unit)
    )
    assert scaled.estimate == pytest.approx(plain.estimate)
