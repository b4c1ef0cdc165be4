"""For each row, the weight of each class that coincides with it; and the sums of that table.

A feature without a detector coincides by equality here. Choosing widths needs counts, so it
happens above this layer.
"""

from collections.abc import Callable, Iterator, Sequence

import numpy as np

from coincide.counting.by_cells import blocks_by_cells
from coincide.counting.plan import Block, Plan, plans
from coincide.counting.rows import Rows, collapse
from coincide.data.column import numbers
from coincide.detectors.windows import NEAR
from coincide.errors import CoincideError
from coincide.formula.feature import Feature
from coincide.runtime.workers import Workers

MOST_WEIGHT = 4_000_000_000  # so that the number of pairs fits in 64 bits
_CANCELLED = 1e-12  # what is left of a sum, when only rounding is left

Reduce = Callable[[np.ndarray, np.ndarray], np.ndarray]


def class_counts(features: Sequence[Feature], rows: Rows, workers: Workers) -> np.ndarray:
    """Count the coinciding pairs inside and between classes, leaving out dependent pairs.

    Returns a symmetric class × class array: int64, or float64 if rows coincide by degrees.
    With no features, every pair coincides.
    """
    if rows.weights.sum() > MOST_WEIGHT:
        raise CoincideError(
            f"The weights add up to {rows.weights.sum():,.0f} rows, and pairs can be counted "
            f"exactly for at most {MOST_WEIGHT:,}."
        )
    return _without_dependent(lambda terms: _all_pairs(terms, rows, workers), features, rows)


def row_counts(
    features: Sequence[Feature], rows: Rows, workers: Workers, reduce: Reduce | None = None
) -> np.ndarray:
    """Return row × class: the weight that coincides with one unit of each row, itself left out.

    With many classes, pass `reduce(table, labels)` to keep less: it maps each block of the table
    to one value or one row per row, and must be linear in the table.
    """

    def count(terms: Sequence[Feature]) -> np.ndarray:
        return _each_row(terms, rows, workers, reduce)

    return _without_dependent(count, features, rows)


def _without_dependent(
    count: Callable[[Sequence[Feature]], np.ndarray], features: Sequence[Feature], rows: Rows
) -> np.ndarray:
    """Dependent pairs are those that coincide in group, or in position: count and subtract them."""
    conditions = []
    if rows.groups is not None:
        conditions.append(Feature("groups", (numbers("groups", rows.groups),)))
    if rows.lag:
        conditions.append(
            Feature("lag", (numbers("lag", rows.order),)).using(NEAR, within=rows.lag)
        )

    def excluding(terms: Sequence[Feature], rest: Sequence[Feature]) -> np.ndarray:
        if not rest:
            return count(terms)
        everything = excluding(terms, rest[1:])
        left = everything - excluding([*terms, rest[0]], rest[1:])
        if left.dtype.kind == "f":
            left[np.abs(left) <= _CANCELLED * np.abs(everything)] = 0
        return left

    return excluding(features, conditions)


def _all_pairs(features: Sequence[Feature], rows: Rows, workers: Workers) -> np.ndarray:
    from coincide.counting.sums import add_by_class

    features, rows, _ = collapse(features, rows)
    whole = np.zeros((rows.classes, rows.classes), np.uint64)
    fractions, soft = np.zeros(whole.shape), False
    for plan, (at, table) in _blocks(features, rows, True, workers):
        labels, weights = rows.labels[at].astype(np.int64), rows.weights[at].astype(np.float64)
        add_by_class(np.asfortranarray(table).T, labels, weights, whole, fractions)
        soft |= plan.is_soft
    # Each pair was met twice, in either direction.
    if soft or fractions.any():
        met = whole + fractions
        return (met + met.T) / (2 + 2 * np.eye(rows.classes))
    counts = whole // 2 + whole.T // 2 + whole % 2
    np.fill_diagonal(counts, whole.diagonal() // 2)
    return counts.astype(np.int64)


def _each_row(
    features: Sequence[Feature], rows: Rows, workers: Workers, reduce: Reduce | None
) -> np.ndarray:
    features, rows, merged = collapse(features, rows)
    shape = np.zeros((0, rows.classes))
    shape = shape if reduce is None else reduce(shape, rows.labels[:0])
    counts = np.zeros((len(rows), *shape.shape[1:]))
    for _, (at, table) in _blocks(features, rows, False, workers):
        counts[at] = table if reduce is None else reduce(table, rows.labels[at])
    return counts if merged is None else counts[merged.places()]


def _blocks(
    features: Sequence[Feature], rows: Rows, half: bool, workers: Workers
) -> Iterator[tuple[Plan, Block]]:
    """Yield every row's table, block by block.

    With `half`, a route may meet a pair from one side only, at double weight, which keeps
    the table's sums.
    """
    if not len(rows):
        return
    for part, plan in plans(features, len(rows)):
        for at, table in _route(plan)(
            plan, rows if part is None else rows.take(part), half, workers
        ):
            yield plan, (at if part is None else part[at], table)


def _route(plan: Plan) -> Callable[[Plan, Rows, bool, Workers], Iterator[Block]]:
    if not plan.points and not plan.tests:
        return blocks_by_cells
    from coincide.counting.by_boxes import blocks_by_boxes
    from coincide.counting.by_pairs import blocks_by_pairs, proposes_pairs

    return blocks_by_pairs if proposes_pairs(plan) else blocks_by_boxes
