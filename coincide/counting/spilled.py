"""Exact counts for a table whose distinct rows do not fit in memory.

The rows are sorted into buckets of equal size: by a hash of their categories, then along the
narrowest window, then by lot, so that no heavy key can swell a bucket. The engine counts inside
each bucket, and between two buckets on the rows within reach of their border.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import combinations
from typing import NamedTuple

import numpy as np

from coincide.counting.engine import class_counts, less
from coincide.counting.plan import axes_of, points_of
from coincide.counting.rows import Rows
from coincide.data.codes import lots, observed, value_hashes
from coincide.data.column import numbers
from coincide.data.stream import Stream, without_position
from coincide.data.tables import Table, collapsed, concatenate, length, take
from coincide.errors import CoincideError
from coincide.formula.feature import Feature
from coincide.runtime.workers import Workers

_KEY, _ALONG = "\0key", "\0along"
_MISSING_AT = 1e300
_PROBE_ROWS = 200_000


class Counted(NamedTuple):
    """What to count in a table: `kept` holds the table's rows that `features` and `rows` cover."""

    features: Sequence[Feature]
    rows: Rows
    kept: np.ndarray


class _Axis(NamedTuple):
    feature: int
    coordinate: int
    reach: float


@dataclass(frozen=True, eq=False)
class _Layout:
    build: Callable[[Table], Counted]
    ordered: bool  # rows need their positions, and so cannot collapse
    axis: _Axis | None
    borders: np.ndarray  # key, place along the axis and lot × the first row of each later bucket

    def within_reach(self, gap: np.ndarray, border: float) -> np.ndarray:
        reach = self.axis.reach if self.axis else 0.0
        return gap <= reach * (1 + 1e-9) + 4 * np.spacing(abs(border))


def spilled_counts(
    stream: Stream,
    build: Callable[[Table], Counted],
    sample: Table,
    bucket_rows: int,
    ordered: bool,
) -> np.ndarray:
    """Return `class_counts` over a whole stream. Its random `sample` places the borders."""
    probe = take(sample, slice(None, None, length(sample) // _PROBE_ROWS + 1))
    size = length(probe)
    probe = probe if ordered else collapsed(probe, always=True)
    buckets = int(stream.size * length(probe) / size // bucket_rows) + 1
    counted = build(probe)
    axis = _narrowest_axis(counted.features, probe)
    places = _places(counted, axis)
    quantiles = np.arange(1, buckets if len(counted.kept) else 0) * len(counted.kept) // buckets
    layout = _Layout(build, ordered, axis, places[:, np.lexsort(places[::-1])[quantiles]])
    buckets = len(quantiles) + 1
    keys, along, _ = layout.borders
    meetings: list[tuple[int, ...]] = [(bucket,) for bucket in range(buckets)]
    meetings += [
        (a, b)
        for a, b in combinations(range(buckets), 2)
        if keys[a] == keys[b - 1] and layout.within_reach(along[b - 1] - along[a], along[a])
    ]
    count = partial(_count, layout, stream.workers)
    return np.asarray(stream.shuffle(partial(_scatter, layout), buckets, sorted(meetings), count))


def _narrowest_axis(features: Sequence[Feature], table: Table) -> _Axis | None:
    """Return the coordinate along which the fewest pairs are within reach."""
    shares = {}
    for at, feature in enumerate(features):
        if feature.detector is None or feature.missing.all() or _shifts(feature, table):
            continue
        comparison = feature.take(~feature.missing).compare()
        if comparison.coordinates is not None:
            points = points_of(comparison)
            for coordinate, reach in enumerate(axes_of([comparison]).reach):
                values = np.sort(points[:, coordinate])
                ahead = np.searchsorted(values, values + reach, "right") - np.arange(len(values))
                shares[_Axis(at, coordinate, reach)] = ahead.mean() / len(values)
    return min(shares, key=shares.__getitem__, default=None)


def _shifts(feature: Feature, table: Table) -> bool:
    """Huge integers are measured from the least at hand, which differs from chunk to chunk."""
    names = feature.term.columns if feature.term else ()
    return any(table[name].exact is not None for name in names)


def _places(counted: Counted, axis: _Axis | None) -> np.ndarray:
    """Return each row's key, its place along the axis, and its lot."""
    size = len(counted.kept)
    equal = [feature.column for feature in counted.features if feature.detector is None]
    along = np.zeros(size)
    if axis is not None:
        feature = counted.features[axis.feature]
        present = ~feature.missing
        along[~present] = _MISSING_AT
        if present.any():
            along[present] = points_of(feature.take(present).compare())[:, axis.coordinate]
    return np.array([value_hashes(equal, size) >> np.uint64(12), along, lots(np.arange(size), 0)])


def _scatter(layout: _Layout, chunk: Table) -> list[Table]:
    if not layout.ordered:
        chunk = collapsed(without_position(chunk))
    counted = layout.build(chunk)
    if layout.axis and _shifts(feature := counted.features[layout.axis.feature], chunk):
        raise CoincideError(
            f"{feature.name} holds a few values that are too fine or too large for a float. "
            "Round them, or remove their rows."
        )
    places = _places(counted, layout.axis)
    bucket_of = _buckets(places, layout.borders)
    order = np.argsort(bucket_of, kind="stable")
    sizes = np.bincount(bucket_of, minlength=layout.borders.shape[1] + 1)
    pieces = []
    for rows in np.split(order, np.cumsum(sizes)[:-1]):
        piece = take(chunk, counted.kept[rows])
        piece = {
            n: observed(c) if c.kind == "category" and not c.ordered else c
            for n, c in piece.items()
        }
        pieces.append(
            piece | {_KEY: numbers(_KEY, places[0, rows]), _ALONG: numbers(_ALONG, places[1, rows])}
        )
    return pieces


def _buckets(places: np.ndarray, borders: np.ndarray) -> np.ndarray:
    """Count the borders at or before each place, in lexical order."""

    def rank(points: np.ndarray) -> np.ndarray:
        joint = np.zeros(points.shape[1], np.int64)
        for values, marks in zip(points, np.sort(borders), strict=True):
            joint *= 2 * len(marks) + 1
            joint += np.searchsorted(marks, values) + np.searchsorted(marks, values, "right")
        return joint

    buckets = np.searchsorted(rank(borders), rank(places), "right")
    return buckets.astype(np.min_scalar_type(borders.shape[1]))  # small types sort quickest


def _count(
    layout: _Layout, workers: Workers, meeting: tuple[int, ...], buckets: list[Table]
) -> np.ndarray:
    def inside(table: Table) -> np.ndarray:
        features, rows, _ = layout.build(table)
        return class_counts(features, rows, Workers(workers.threads, progress=False))

    if len(meeting) == 1:
        return inside(buckets[0])
    near_border = []
    # Each bucket's rows that can reach the other's nearest edge.
    for bucket, border in zip(buckets, (meeting[1] - 1, meeting[0]), strict=True):
        key, along, _ = layout.borders[:, border]
        reaching = layout.within_reach(np.abs(bucket[_ALONG].values - along), along)
        near_border.append(take(bucket, reaching & (bucket[_KEY].values == key)))
    return less(inside(concatenate(near_border)), inside(near_border[0]) + inside(near_border[1]))
