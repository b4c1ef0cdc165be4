"""Running a detector's own pair test, on pairs of rows or on strips."""

from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any

import numba
import numpy as np

from coincide.counting import sweep
from coincide.counting.boxes import LEAF, Boxes
from coincide.counting.plan import Plan, axis_degrees, own_reach
from coincide.errors import CoincideError
from coincide.formula.feature import Feature
from coincide.registry import Comparison, CompiledTest, blame
from coincide.runtime.workers import spans, stop_if_cancelled

Settle = Callable[[sweep.Tally, int], None]

_PAIRS_AT_ONCE = 1 << 15
_SPOT_CHECKS = 128


def degrees_by(
    feature: Feature, test: Any, first: np.ndarray, second: np.ndarray, *, matrix: bool = False
) -> np.ndarray:
    """Call a test or a matrix on row numbers, and check that it keeps to [0, 1]."""
    assert feature.detector is not None
    with blame(feature.detector):
        if isinstance(test, CompiledTest) and len(first) <= _SPOT_CHECKS:  # not worth compiling for
            pairs = zip(test.values[first], test.values[second], strict=True)
            degrees = np.array([test.function(a, b, *test.parameters) for a, b in pairs], float)
        elif isinstance(test, CompiledTest):
            degrees = _pair_loop(test.function)(test.values, test.parameters, first, second)
        else:
            degrees = np.asarray(test(first, second))
        if degrees.shape != (shape := (len(first), len(second)) if matrix else (len(first),)):
            raise ValueError(f"it gave degrees of the shape {degrees.shape}, not {shape}")
        if degrees.dtype != bool and degrees.size and not 0 <= degrees.min() <= degrees.max() <= 1:
            raise _out_of_range(feature)
    return degrees


def _out_of_range(feature: Feature) -> CoincideError:
    name = feature.detector.name if feature.detector else ""
    return feature.error(
        f"The detector {name!r} gave a degree that is not between 0 and 1. For every pair, its "
        "test must return True, False or such a number."
    )


def check_symmetry(plan: Plan, rows: np.ndarray, starts: np.ndarray) -> None:
    """Try some pairs both ways, since the routes meet most pairs from one side only.

    `rows` lists runs of rows that are likely to coincide, and `starts` says where each begins.
    """
    if not plan.tests or not len(rows):
        return
    rng = np.random.default_rng(0)
    one = rng.integers(starts[-1], size=_SPOT_CHECKS)
    run = np.searchsorted(starts, one, side="right") - 1
    first, second = rows[one], rows[rng.integers(starts[run], starts[run + 1])]
    met = (plan.cells[0][first] == plan.cells[0][second]) & (axis_degrees(plan, first, second) > 0)
    for feature, comparison in plan.tests if met.any() else ():
        there, back = (
            degrees_by(feature, comparison.test, a[met], b[met]) * 1.0
            for a, b in ((first, second), (second, first))
        )
        if len(unlike := np.flatnonzero(np.abs(there - back) > 1e-9)):
            name, at = feature.detector.name if feature.detector else "", unlike[0]
            raise feature.error(
                f"The detector {name!r} is not symmetric: it gives {there[at]:g} for a pair, and "
                f"{back[at]:g} with the two rows swapped. Is an abs() missing?"
            )
        met[met] = there > 0  # later tests see only the pairs that are left, as in counting
        if not met.any():
            break


def strip_tests(
    tests: Sequence[tuple[Feature, Comparison]], boxes: Boxes, labels: np.ndarray
) -> tuple[int, Settle]:
    """Return which strips the tests need, and a function that tests strips and adds them up."""
    rows = boxes.rows.reshape(-1)

    def pair_by_pair(tally: sweep.Tally, count: int) -> None:
        strips, sources = tally.strips[:count], tally.sources
        for feature, comparison in tests:
            strip, slot = np.nonzero(strips)
            for some in spans(len(strip), _PAIRS_AT_ONCE):
                stop_if_cancelled()
                at = strip[some], slot[some]
                first, second = boxes.rows[sources[at[0], 0], at[1]], rows[sources[at[0], 1]]
                strips[at] *= degrees_by(feature, comparison.test, first, second)
        sweep.deposit(tally, labels, count)

    if all(comparison.sure is not None for _, comparison in tests):
        return sweep.DOUBTFUL if tests else sweep.UNTESTED, pair_by_pair
    compiled = [c.test for _, c in tests if isinstance(c.test, CompiledTest)]
    if len(compiled) < len(tests):
        return sweep.TESTED, pair_by_pair

    reaches = [own_reach(comparison) for _, comparison in tests]
    loop = _strip_loop(tuple(test.function for test in compiled))
    inputs: tuple[Any, ...] = ()
    for test, reach in reversed(list(zip(compiled, reaches, strict=True))):
        inputs = (test.values[rows], test.parameters, reach, inputs)

    def all_at_once(tally: sweep.Tally, count: int) -> None:
        try:
            if not loop(inputs, tally, labels.reshape(-1), count):
                raise _out_of_range(tests[0][0])
        except Exception:
            # Run the tests one by one, so that the one at fault fails under its own name.
            first, second = boxes.rows[tally.sources[:count, 0]], rows[tally.sources[:count, 1]]
            for feature, comparison in tests:
                degrees_by(feature, comparison.test, first.ravel(), second.repeat(LEAF))
            raise

    return sweep.COMPILED, all_at_once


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
def _strip_loop(tests: tuple[Any, ...]) -> Any:
    product = _product(tests)

    @numba.njit(nogil=True, _nrt=False)
    def loop(inputs: Any, tally: sweep.Tally, labels: np.ndarray, count: int) -> bool:
        table, strips, sources, valid = tally.table, tally.strips, tally.sources, True
        for strip in range(count):
            leaf, row, line = sources[strip, 0], np.uint64(sources[strip, 1]), sources[strip, 2]
            start, place = np.uint64(leaf * LEAF), np.uint64(leaf - tally.first)
            label, uniform = np.uint64(labels[row]), tally.uniform[strip]
            if line < 0:
                for slot in range(LEAF):
                    degree, fine = product(inputs, start + np.uint64(slot), row, uniform)
                    table[place, label, slot] += degree
                    valid &= fine
            else:
                for slot in range(LEAF):
                    weight = strips[np.uint64(line), slot]
                    degree, fine = product(inputs, start + np.uint64(slot), row, weight)
                    table[place, label, slot] += degree
                    valid &= fine
        return valid

    return loop


def _product(tests: tuple[Any, ...]) -> Any:
    """Compile a weight times some tests, and whether each kept to [0, 1]."""
    if not tests:
        return numba.njit(forceinline=True)(lambda inputs, one, other, weight: (weight, True))
    test, later = tests[0], _product(tests[1:])

    @numba.njit(forceinline=True)
    def within(a: Any, b: Any, reach: float | None) -> bool:
        return True if reach is None else abs(a - b) <= reach

    @numba.njit(forceinline=True, _nrt=False)
    def product(inputs: Any, one: int, other: int, weight: float) -> tuple[float, bool]:
        values, parameters, reach, rest = inputs
        if values.ndim > 1 and weight == 0:  # a test of two numbers is cheaper to run than to skip
            return 0.0, True
        a, b = values[one], values[other]
        degree = test(a, b, *parameters)
        if isinstance(degree, bool):
            return later(rest, one, other, weight if degree & within(a, b, reach) else 0.0)
        weight, fine = later(rest, one, other, weight * degree if within(a, b, reach) else 0.0)
        return weight, fine & (degree >= 0) & (degree <= 1)

    return product
