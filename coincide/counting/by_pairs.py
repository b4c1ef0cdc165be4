"""The route for detectors that propose their own pairs, by candidate keys or by matrix blocks."""

from collections.abc import Callable, Iterator

import numpy as np

from coincide.counting.pair_tests import degrees_by
from coincide.counting.plan import BALL, BELL, BOX, DOME, Block, Plan, block_rows, factorize_key
from coincide.counting.rows import Rows
from coincide.data.codes import joint_codes
from coincide.formula.feature import Feature
from coincide.registry import Comparison
from coincide.runtime.jit import kernel
from coincide.runtime.workers import Workers, spans, stop_if_cancelled

Pairs = tuple[np.ndarray, np.ndarray, np.ndarray]  # places among the queries, rows, degrees
Proposer = Callable[[np.ndarray], Iterator[Pairs]]

_PAIRS_AT_ONCE = 1 << 15
_QUERIES, _MATRIX_COLUMNS = 512, 4096


def proposes_pairs(plan: Plan) -> bool:
    return any(c.candidates is not None or c.matrix is not None for _, c in plan.tests)


def blocks_by_pairs(plan: Plan, rows: Rows, half: bool, workers: Workers) -> Iterator[Block]:
    order = np.argsort(plan.cells[0], kind="stable")
    tests = plan.tests
    if keyed := [c.candidates for _, c in tests if c.candidates is not None]:
        propose = _sharing_keys(plan, *keyed[0], half)
    else:
        feature, chosen = next(test for test in tests if test[1].matrix is not None)
        propose = _from_matrix(plan, feature, chosen, order, half)
        tests = [test for test in tests if test[1] is not chosen]

    def count(span: slice) -> Block:
        queries = order[span]
        table = np.zeros(len(queries) * rows.classes)
        for places, second, degrees in propose(queries):
            stop_if_cancelled()
            first = queries[places]
            own = first == second
            degrees = degrees * np.maximum(rows.weights[second] - own, 0)
            degrees = degrees * np.where(own | (not half), 1.0, 2.0)
            degrees *= _axis_degrees(plan, first, second)
            for feature, comparison in tests:
                if len(live := np.flatnonzero(degrees)):
                    degrees[live] *= degrees_by(feature, comparison.test, first[live], second[live])
            table += np.bincount(places * rows.classes + rows.labels[second], degrees, len(table))
        return queries, table.reshape(len(queries), -1)

    size = min(block_rows(rows.classes), max(_QUERIES, len(rows) // 256 if keyed else 0))
    return workers.map(count, spans(len(rows), size))


def _axis_degrees(plan: Plan, first: np.ndarray, second: np.ndarray) -> np.ndarray:
    degrees, squares = np.ones(len(first)), np.zeros(len(first))
    for values, shape, width, _, limit in zip(plan.points, *plan.axes[:4], strict=True):
        distance = np.abs(values[first] - values[second])
        if shape == BALL:
            squares += distance**2
            if limit >= 0:
                degrees *= squares <= limit
                squares[:] = 0
        elif shape == BOX:
            degrees *= distance <= width
        elif shape == DOME:
            degrees *= np.maximum(0, 1 - (distance / width) ** 2)
        else:
            degrees *= np.exp(
                -0.5 * (distance / width) ** 2 if shape == BELL else -distance / width
            )
    return degrees


def _from_matrix(
    plan: Plan, feature: Feature, comparison: Comparison, order: np.ndarray, half: bool
) -> Proposer:
    cells = plan.cells[0]
    sorted_cells, rank = cells[order], np.argsort(order)

    def propose(queries: np.ndarray) -> Iterator[Pairs]:
        start = np.searchsorted(sorted_cells, cells[queries[0]])
        stop = np.searchsorted(sorted_cells, cells[queries[-1]], side="right")
        others = order[start : rank[queries[-1]] + 1 if half else stop]
        for span in spans(len(others), _MATRIX_COLUMNS):
            matrix = degrees_by(feature, comparison.matrix, queries, others[span])
            places, at = np.divmod(np.flatnonzero(matrix), len(others[span]))
            first, second = queries[places], others[span][at]
            kept = (cells[first] == cells[second]) & ((rank[second] <= rank[first]) | (not half))
            yield places[kept], second[kept], matrix[places, at][kept]

    return propose


def _sharing_keys(plan: Plan, owners: np.ndarray, keys: np.ndarray, half: bool) -> Proposer:
    cells, size = plan.cells
    owners = np.asarray(owners, np.int64)
    found = factorize_key(keys) if len(owners) else (owners, 1)
    codes, bound = joint_codes([found, (cells[owners], size)], len(owners))
    keys_of = _lists(owners, codes.astype(np.int64), len(cells))
    rows_of = _lists(codes.astype(np.int64), owners, bound)

    def propose(queries: np.ndarray) -> Iterator[Pairs]:
        seen_by = np.zeros(len(cells), np.int32)
        pairs = np.empty((2, _PAIRS_AT_ONCE + len(cells)), np.int64)
        start = 0
        while start < len(queries):
            start, count = _share(queries, start, *keys_of, *rows_of, half, seen_by, pairs)
            for span in spans(count, _PAIRS_AT_ONCE):
                yield pairs[0, span], pairs[1, span], np.ones(span.stop - span.start)

    return propose


@kernel
def _lists(owners: np.ndarray, items: np.ndarray, size: int) -> tuple[np.ndarray, np.ndarray]:
    """Group items by owner: where each owner's list starts, and the lists end to end."""
    starts = np.zeros(size + 2, np.int64)
    for owner in owners:
        starts[owner + 2] += 1
    for owner in range(size):
        starts[owner + 2] += starts[owner + 1]
    grouped = np.empty(len(items), np.int64)
    for at, owner in enumerate(owners):
        grouped[starts[owner + 1]] = items[at]
        starts[owner + 1] += 1
    return starts, grouped


@kernel
def _share(
    queries: np.ndarray,
    start: int,
    key_starts: np.ndarray,
    keys: np.ndarray,
    row_starts: np.ndarray,
    rows: np.ndarray,
    half: bool,
    seen_by: np.ndarray,
    pairs: np.ndarray,
) -> tuple[int, int]:
    """List the rows that share a key with each query, once each, until `pairs` is nearly full."""
    count = 0
    for place in range(start, len(queries)):
        if count >= _PAIRS_AT_ONCE:
            return place, count
        query = queries[place]
        for key in keys[key_starts[query] : key_starts[query + 1]]:
            for at in range(row_starts[key], row_starts[key + 1]):
                row = rows[at]
                if seen_by[row] != place + 1 and (row <= query or not half):
                    seen_by[row] = place + 1
                    pairs[0, count], pairs[1, count] = place, row
                    count += 1
    return len(queries), count
