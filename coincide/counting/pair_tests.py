"""Running a detector's own pair test, on pairs of rows or on strips."""

from collections.abc import Callable
from functools import lru_cache
from typing import Any

import numba
import numpy as np

from coincide.counting.boxes import LEAF, Boxes
from coincide.errors import CoincideError
from coincide.formula.feature import Feature
from coincide.registry import Comparison, CompiledTest, blame

StripTest = Callable[[np.ndarray, np.ndarray], None]


def degrees_by(feature: Feature, test: Any, first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Call a test or a matrix on row numbers, and check that it keeps to [0, 1]."""
    assert feature.detector is not None
    with blame(feature.detector):
        if isinstance(test, CompiledTest):
            degrees = _pair_loop(test.function)(test.values, test.parameters, first, second)
        else:
            degrees = np.asarray(test(first, second))
        if len(degrees) != len(first):
            raise ValueError(f"it gave {len(degrees)} degrees for {len(first)} rows")
        if degrees.dtype != bool and degrees.size and not 0 <= degrees.min() <= degrees.max() <= 1:
            raise _out_of_range(feature)
    return degrees


def _out_of_range(feature: Feature) -> CoincideError:
    name = feature.detector.name if feature.detector else ""
    return feature.error(f"The detector {name!r} gave a degree that is not between 0 and 1.")


def strip_test(feature: Feature, comparison: Comparison, boxes: Boxes) -> StripTest:
    """Return a function that multiplies strips by the test, in place."""
    test, rows = comparison.test, boxes.rows.reshape(-1)

    def pair_by_pair(strips: np.ndarray, sources: np.ndarray) -> None:
        strip, slot = np.nonzero(strips)
        if len(strip):
            first, second = boxes.rows[sources[strip, 0], slot], rows[sources[strip, 1]]
            strips[strip, slot] *= degrees_by(feature, test, first, second)

    if not isinstance(test, CompiledTest):
        return pair_by_pair
    loop, values = _strip_loop(test.function), test.values[rows]

    def compiled(strips: np.ndarray, sources: np.ndarray) -> None:
        assert feature.detector is not None
        with blame(feature.detector):
            if not loop(values, test.parameters, strips, sources):
                raise _out_of_range(feature)

    return compiled


# These loops are compiled once for each test, so that it is inlined and vectorised.
@lru_cache(maxsize=64)
def _pair_loop(test: Any) -> Any:
    @numba.njit(nogil=True)
    def loop(values: Any, parameters: Any, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        degrees = np.empty(len(first))
        for pair in range(len(first)):
            degrees[pair] = test(values[first[pair]], values[second[pair]], *parameters)
        return degrees

    return loop


@lru_cache(maxsize=64)
def _strip_loop(test: Any) -> Any:
    @numba.njit(nogil=True)
    def loop(values: Any, parameters: Any, strips: np.ndarray, sources: np.ndarray) -> bool:
        valid = True
        for strip in range(len(strips)):
            start, other = np.uint64(sources[strip, 0] * LEAF), values[sources[strip, 1]]
            for slot in range(LEAF):
                # A test of two numbers is cheaper to run than to skip.
                if values.ndim == 1 or strips[strip, slot] != 0:
                    degree = test(values[start + np.uint64(slot)], other, *parameters)
                    valid &= (degree >= 0) & (degree <= 1)
                    strips[strip, slot] *= degree
        return valid

    return loop
