"""Measuring the region that coincides with a row, by throwing points at it."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from coincide.counting.engine import row_counts
from coincide.counting.rows import Rows
from coincide.data.column import Column
from coincide.data.units import coordinates, grid_step
from coincide.formula.feature import Feature
from coincide.runtime.workers import Workers
from coincide.testing.pairs import degrees

_THROWS, _MOST_AXES = 200_000, 8
_SLACK, _ERRORS = 0.04, 4  # a share of the volume, and a number of standard errors
_FAINT = 1e-4


def volume_problems(
    feature: Feature, space: tuple[Sequence[Column], float] | None
) -> Iterator[str]:
    if space is not None:
        feature = replace(feature, columns=tuple(space[0]))
    stated = feature.volume()
    if not 0 < stated < math.inf:
        yield f"it is {stated!r}, and must be a finite number above 0."
    if space is not None:
        measured, error = _in_space(feature, space[1])
    elif all(column.kind != "category" and column.exact is None for column in feature.columns):
        measured, error = _around_rows(feature)
    else:
        return  # nobody can throw points among all possible texts
    if abs(stated - measured) > _SLACK * measured + _ERRORS * error:
        hint = " If its unit is not the columns' own, or it wraps around, pass space=."
        yield (
            f"it states {stated:.4g}, but the region that coincides with a row measures "
            f"{measured:.4g}.{hint if space is None else ''}"
        )


def _in_space(feature: Feature, size: float) -> tuple[float, float]:
    """The share of evenly spread rows that coincide with one is its share of the space."""
    rows = len(feature.column)
    plain = Rows(np.zeros(rows, np.int32), 1, np.ones(rows, np.int64))
    met = row_counts([feature], plain, Workers(progress=False)).sum() / 2
    pairs = rows * (rows - 1) / 2
    return size * met / pairs, size * math.sqrt(met + 1) / pairs


def _around_rows(feature: Feature) -> tuple[float, float]:
    """Throw points into a box around the rows, on the grid to which each column is rounded."""
    points = coordinates(*feature.columns)
    axes = points.shape[1]
    if axes > _MOST_AXES:
        return 0.0, math.inf  # no throw would hit
    steps = np.array([grid_step(values) for values in points.T])
    cells = np.where(steps > 0, steps, 1.0)
    extents = np.array([_extent(feature, points, axis, steps[axis]) for axis in range(axes)])
    rng = np.random.default_rng(0)
    for stretch in (1.25, 2.5, 5, 10):
        # A grid point stands for the cell around it.
        half = np.where(steps > 0, (np.ceil(extents * stretch / cells) + 1.5) * cells, 0.0)
        half = np.where(steps > 0, half, extents * stretch)
        shares = rng.uniform(-1, 1, (_THROWS, axes))
        offsets = np.where(steps > 0, np.rint(shares * half / cells) * cells, shares * half)
        hits = _hits(feature, points[rng.integers(len(points), size=_THROWS)], offsets, steps)
        if hits[np.abs(shares).max(axis=1) > 0.95].sum() <= 1e-3 * hits.sum():
            break  # the box holds the whole region
    box = float(np.prod(2 * half))
    return box * hits.mean(), box * math.sqrt(hits.sum() + 1) / _THROWS


def _extent(feature: Feature, points: np.ndarray, axis: int, step: float) -> float:
    """How far a point can move along one axis before it stops coinciding with where it was."""
    centre = points[np.argsort(points[:, axis])[len(points) // 2]]
    ladder = (step or 1e-9 * (np.ptp(points[:, axis]) or 1)) * 1.1 ** np.arange(360)
    offsets = np.zeros((len(ladder), points.shape[1]))
    offsets[:, axis] = np.rint(ladder / step) * step if step else ladder
    for start in range(0, len(ladder), 8):  # a little at a time, to stay among valid values
        some = offsets[start : start + 8]
        hits = _hits(feature, np.tile(centre, (len(some), 1)), some, np.zeros(1))
        if (hits < _FAINT).any():
            return float(some[np.argmax(hits < _FAINT), axis])
    return float(ladder[-1])


def _hits(
    feature: Feature, centres: np.ndarray, offsets: np.ndarray, steps: np.ndarray
) -> np.ndarray:
    thrown = centres + offsets
    for axis in np.flatnonzero(steps):  # as a file would hold them, for the sake of ties
        thrown[:, axis] = thrown[:, axis].round(9 - math.floor(math.log10(steps[axis])))
    both, columns = np.vstack([centres, thrown]), []
    for column in feature.columns:
        size = column.values[:1].size
        values, both = both[:, :size].reshape(-1, *column.values.shape[1:]), both[:, size:]
        columns.append(replace(column, values=np.ascontiguousarray(values)))
    first = np.arange(len(centres))
    return degrees(replace(feature, columns=tuple(columns)), first, first + len(first))
