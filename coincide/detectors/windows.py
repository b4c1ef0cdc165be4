"""`near` and `ball`: rows coincide when they are close enough."""

import math

import numpy as np

from coincide.data.column import Column
from coincide.data.units import coordinates, grid_step, width_along, window_length
from coincide.errors import CoincideError
from coincide.registry import Comparison, Detector

_MOST_LATTICE_POINTS = 1_000_000


def width_for_all(columns: tuple[Column, ...], value: object) -> float:
    """Read one width that all these columns share."""
    if len({column.kind == "date" for column in columns}) > 1:
        raise CoincideError("Dates and numbers cannot share a width. Give each a term of its own.")
    return max(width_along(column, value) for column in columns)


def _near(*columns: Column, within: object) -> Comparison:
    return Comparison(coordinates=coordinates(*columns), width=width_for_all(columns, within))


def _near_volume(*columns: Column, within: object) -> float:
    width = width_for_all(columns, within)
    return math.prod(_covered_length(values, width) for values in coordinates(*columns).T)


def _covered_length(values: np.ndarray, width: float) -> float:
    step = grid_step(values)
    length = window_length(width, step)
    edge = round(width / step) if step else 0
    if edge == 0 or not math.isclose(edge * step, width, rel_tol=1e-9):
        return length
    # The edge lies on a grid point, so binary rounding lets some pairs in and leaves some out.
    distinct, counts = np.unique(values, return_counts=True)
    partner = np.searchsorted(distinct, distinct + width - step / 2).clip(max=len(distinct) - 1)
    gaps = distinct[partner] - distinct
    pairs = counts * counts[partner] * (np.abs(gaps - width) < step / 2)
    return length - 2 * step * (pairs[gaps > width].sum() / pairs.sum() if pairs.any() else 0)


def _ball(*columns: Column, radius: object) -> Comparison:
    points = coordinates(*columns)
    return Comparison(coordinates=points, width=width_for_all(columns, radius), shape="ball")


def _ball_volume(*columns: Column, radius: object) -> float:
    """Sum, over the grid points of the rounded columns, the ball left for the other columns."""
    limit = width_for_all(columns, radius)
    squares, cell, free = np.zeros(1), 1.0, 0
    for step in sorted(map(grid_step, coordinates(*columns).T), reverse=True):
        if step == 0 or len(squares) * (2 * limit / step + 1) > _MOST_LATTICE_POINTS:
            free += 1
            continue
        reach = math.floor(limit / step + 1e-9)
        squares = np.add.outer(squares, (step * np.arange(-reach, reach + 1)) ** 2).ravel()
        squares, cell = squares[squares <= limit**2 * (1 + 1e-9)], cell * step
    unit_ball = math.exp(free / 2 * math.log(math.pi) - math.lgamma(free / 2 + 1))
    volume = cell * unit_ball * (np.maximum(limit**2 - squares, 0) ** (free / 2)).sum()
    if not math.isfinite(volume):
        raise CoincideError("This ball has too many dimensions for its volume to be a number.")
    return float(volume)


NEAR = Detector("near", _near, _near_volume, summary="The values differ by at most `within`.")
"""The detector behind `near(x, within)`, for `feature.using(NEAR, within=...)`."""
BALL = Detector("ball", _ball, _ball_volume, summary="The Euclidean distance is at most `radius`.")
