"""What a detector says of pairs of rows, worked out plainly and without the engine's shortcuts."""

from dataclasses import replace

import numpy as np

from coincide.counting.pair_tests import degrees_by
from coincide.counting.plan import Plan, axes_of, axis_degrees, factorize_key, points_of
from coincide.formula.feature import Feature
from coincide.registry import Comparison


def every_pair(rows: int) -> tuple[np.ndarray, np.ndarray]:
    return np.divmod(np.arange(rows * rows), rows)


def by_key(comparison: Comparison, first: np.ndarray, second: np.ndarray) -> np.ndarray:
    if comparison.key is None:
        return np.ones(len(first), bool)
    codes = factorize_key(comparison.key)[0]
    return codes[first] == codes[second]


def by_shape(comparison: Comparison, first: np.ndarray, second: np.ndarray) -> np.ndarray:
    if comparison.coordinates is None:
        return np.ones(len(first))
    axes = list(points_of(comparison).T)
    return axis_degrees(Plan((first, 1), axes, axes_of([comparison]), []), first, second)


def by_sure(comparison: Comparison, first: np.ndarray, second: np.ndarray) -> np.ndarray:
    inner = replace(comparison, width=comparison.sure or 0.0, test=None, sure=None)
    return by_shape(inner, first, second) > 0


def by_candidates(comparison: Comparison, first: np.ndarray, second: np.ndarray) -> np.ndarray:
    from scipy.sparse import csr_array

    if comparison.candidates is None:
        return np.ones(len(first), bool)
    owners, keys = comparison.candidates
    if not len(owners):
        return first == second
    codes, bound = factorize_key(keys)
    has = csr_array((np.ones(len(codes)), (owners, codes)), (first.max() + 1, bound))
    return (first == second) | ((has @ has.T).toarray()[first, second] > 0)


def degrees(feature: Feature, first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Return the product of the parts of a comparison. No row may be missing."""
    comparison = feature.compare()
    found = by_key(comparison, first, second) * by_shape(comparison, first, second)
    if comparison.test is not None and len(live := np.flatnonzero(found)):
        found[live] *= degrees_by(feature, comparison.test, first[live], second[live])
    return found
