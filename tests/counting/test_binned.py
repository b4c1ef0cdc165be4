"""The FFT route against a double loop."""

import numpy as np
import pytest

from coincide.counting.binned import binned_sums
from coincide.counting.rows import Rows
from coincide.detectors.soft import find_kernel


@pytest.mark.parametrize(
    ("kernel", "axes", "tolerance"),
    [("gaussian", 1, 1e-8), ("gaussian", 2, 1e-3), ("gaussian", 3, 0.05), ("laplace", 1, 0.01)],
)
def test_sums_by_class_within_cells(kernel, axes, tolerance):
    rng, size, found = np.random.default_rng(0), 4000, find_kernel(kernel)
    points, cells = rng.uniform(size=(axes, size)), rng.integers(2, size=size)
    points[0, 0] = 1e7
    rows = Rows(rng.integers(2, size=size), 2, rng.integers(3, size=size))
    sums = binned_sums(list(points), [0.4] * axes, found, tolerance, rows, cells)
    for row in range(50):
        degrees = found.profile(np.abs(points - points[:, [row]]) / 0.4).prod(axis=0)
        exact = np.bincount(rows.labels, degrees * rows.weights * (cells == cells[row]))
        assert sums[row] == pytest.approx(exact, rel=tolerance, abs=2 * tolerance)


def test_a_kernel_with_a_jump_is_left_to_the_pairs():
    rows = Rows(np.zeros(5000, int), 1, np.ones(5000, int))
    assert binned_sums([np.linspace(0, 1, 5000)], [0.1], find_kernel("box"), 1e-3, rows) is None
