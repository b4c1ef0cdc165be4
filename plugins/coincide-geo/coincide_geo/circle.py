"""`cyclic(hour, period=24, within=1)`: values coincide when they are close around a circle."""

import math

import numpy as np

from coincide import NEAR, CoincideError, Column, Comparison, Detector, coordinates, width_along
from coincide_geo.arcs import within_angle


def _lengths(column: Column, period: object, within: object) -> tuple[float, float]:
    if column.kind == "vector":
        raise CoincideError(f"{column.name!r} must hold one number or date for each row.")
    if (length := width_along(column, period)) == 0:
        raise CoincideError("The period must be above 0.")
    return length, width_along(column, within)


def _cyclic(column: Column, *, period: object = 24, within: object = 1) -> Comparison:
    length, width = _lengths(column, period, within)
    coordinates(column)  # refuses text and infinities
    values, turn = column.values % length, 2 * math.pi / length

    def exact(first: np.ndarray, second: np.ndarray) -> np.ndarray:
        gap = np.abs(values[first] - values[second])
        return np.minimum(gap, length - gap) <= width

    directions = np.array([np.cos(values * turn), np.sin(values * turn)]).T
    return within_angle(directions, width * turn, exact)


def _arc_length(column: Column, *, period: object = 24, within: object = 1) -> float:
    length, _ = _lengths(column, period, within)
    assert NEAR.volume is not None
    return min(NEAR.volume(column, within=within), length)  # which knows of rounded values


CYCLIC = Detector(
    "cyclic", _cyclic, _arc_length, summary="At most `within` apart, around a `period`."
)
