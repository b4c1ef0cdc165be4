"""A limit on the angle between points, as a ball that the counting engine can search."""

import math
from collections.abc import Callable

import numpy as np

from coincide import Comparison

IndexTest = Callable[[np.ndarray, np.ndarray], np.ndarray]

_ROUNDING = 1e-13  # far more than a chord between unit vectors can be off by


def within_angle(directions: np.ndarray, angle: float, exact: IndexTest) -> Comparison:
    """Compare unit vectors by their chord, and leave to `exact` the pairs too close to call."""
    chord = 2 * math.sin(min(angle, math.pi) / 2)
    sure, reach = chord - _ROUNDING, chord + _ROUNDING

    def test(first: np.ndarray, second: np.ndarray) -> np.ndarray:
        chords = np.linalg.norm(directions[first] - directions[second], axis=1)
        passed = chords <= sure
        close = np.flatnonzero(~passed & (chords <= reach))
        passed[close] = exact(first[close], second[close])
        return passed

    return Comparison(
        coordinates=directions,
        shape="ball",
        width=reach,
        test=test,
        sure=sure if sure > 0 else None,
    )
