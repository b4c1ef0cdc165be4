"""The Parzen schemes against their textbook formulas, written as plain loops."""

import math
from itertools import pairwise

import numpy as np
import pytest
from scipy import integrate

import coincide

KERNELS = {
    "gaussian": (lambda u: math.exp(-u * u / 2) / math.sqrt(2 * math.pi)),
    "epanechnikov": (lambda u: 0.75 * max(0, 1 - u * u)),
    "laplace": (lambda u: math.exp(-abs(u)) / 2),
    "box": (lambda u: 0.5 * (abs(u) <= 1)),
}


def density(at, rows, kernel, h):
    each = (math.prod(KERNELS[kernel](gap / h) / h for gap in at - row) for row in rows)
    return sum(each) / len(rows)


def from_densities(values, order):
    if order == 1:
        return -np.mean(np.log2(values))
    return math.log2(np.mean(np.power(values, order - 1.0))) / (1 - order)


def estimate(points, **options):
    table = {f"x{at}": axis for at, axis in enumerate(points.T)}
    return coincide.entropy("~ .", table, confidence=None, **options).estimate


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize("axes", [1, 4])
def test_resubstitution_and_leave_one_out(kernel, axes):
    points, orders = np.random.default_rng(axes).uniform(size=(50, axes)), [0.5, 1, 2, 3]
    everyone = [density(p, points, kernel, 0.6) for p in points]
    others = [density(p, np.delete(points, i, 0), kernel, 0.6) for i, p in enumerate(points)]
    schemes = {"resubstitution": everyone, "parzen": everyone, "leave_one_out": others}
    for name, values in schemes.items():
        found = estimate(
            points, estimator=name, order=orders, kernel=kernel, bandwidth=0.6, tolerance=0
        )
        assert found == pytest.approx([from_densities(values, q) for q in orders], abs=1e-9)


def test_split_reads_one_half_by_the_other():
    points, halves = np.random.default_rng(0).normal(size=(61, 2)), []

    def spy(sample):
        halves.extend(sample.folds(2)[0])
        return 0.0

    estimate(points, estimator=coincide.Estimator("spy", "entropy", spy))
    learnt, read = (points[half > 0] for half in halves)
    values = [density(point, learnt, "gaussian", 0.5) for point in read]
    found = estimate(points, estimator="split", order=[1, 2], bandwidth=0.5, tolerance=0)
    assert found == pytest.approx([from_densities(values, q) for q in (1, 2)], abs=1e-9)


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize("order", [0.5, 1, 2, 3])
def test_integral(kernel, order):
    points, h = np.array([[-1.0], [-0.9], [0.03], [0.31], [0.5], [2.6]]), 0.4

    def integrand(x):
        f = density(np.array([x]), points, kernel, h)
        return f**order if order != 1 else -f * math.log2(f) if f else 0

    corners = np.unique(np.r_[-40, 40, -8, 8, np.add(points, [-h, 0, h]).ravel()])
    total = sum(integrate.quad(integrand, a, b, epsabs=1e-13)[0] for a, b in pairwise(corners))
    expected = total if order == 1 else math.log2(total) / (1 - order)
    options = {"estimator": "integral", "order": order, "kernel": kernel, "bandwidth": h}
    assert estimate(points, tolerance=0, **options) == pytest.approx(expected, abs=1e-9)
    assert estimate(points, **options) == pytest.approx(expected, abs=1e-4)


def test_integral_in_two_dimensions_adds_up_over_a_product():
    x, y = np.array([0.0, 0.7, 1.1]), np.array([-1.0, 0.4])
    grid = np.array([(a, b) for a in x for b in y])
    options = {"estimator": "integral", "order": [1, 2], "bandwidth": 0.5, "tolerance": 0}
    parts = estimate(x[:, None], **options) + estimate(y[:, None], **options)
    assert estimate(grid, **options) == pytest.approx(parts, abs=1e-9)


@pytest.mark.parametrize("estimator", ["resubstitution", "leave_one_out", "split", "integral"])
@pytest.mark.parametrize(("axes", "tolerance"), [(1, 1e-4), (1, 1e-7), (2, 1e-3), (4, 1e-3)])
def test_error_is_held_to_the_tolerance(estimator, axes, tolerance):
    points = np.random.default_rng(1).standard_t(5, size=(3000, axes))
    order = 2 if estimator == "integral" and axes > 1 else [1, 2]
    options = {"estimator": estimator, "order": order, "bandwidth": 0.3 * axes}
    exact = estimate(points, tolerance=0, **options)
    assert estimate(points, tolerance=tolerance, **options) == pytest.approx(exact, abs=tolerance)


def test_a_kernel_of_ones_own():
    triangle = coincide.Kernel("triangle", lambda u: np.maximum(1 - u, 0), 1.0, lambda _: 1.0)
    points = np.random.default_rng(2).normal(size=(80, 1))
    values = np.maximum(1 - np.abs(points - points.T) / 0.5, 0).mean(axis=1) / 0.5
    found = estimate(points, estimator="parzen", kernel=triangle, bandwidth=0.5, tolerance=0)
    assert found == pytest.approx(from_densities(values, 1), abs=1e-9)


@pytest.mark.parametrize("kernel", KERNELS)
def test_a_chosen_bandwidth_survives_an_outlier(kernel):
    points = np.r_[np.random.default_rng(3).normal(size=2000), 1e6][:, None]
    assert estimate(points, estimator="leave_one_out", kernel=kernel) == pytest.approx(
        2.05, abs=0.1
    )
