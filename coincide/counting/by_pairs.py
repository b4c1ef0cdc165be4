"""The route for detectors that propose their own pairs, by candidate keys or by matrix blocks."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from coincide.counting.pair_tests import PAIRS_AT_ONCE, check_symmetry, degrees_by
from coincide.counting.plan import Block, Plan, axis_degrees, block_rows, factorize_key
from coincide.counting.rows import Rows
from coincide.data.codes import joint_codes
from coincide.formula.feature import Feature
from coincide.registry import Comparison
from coincide.runtime.blas import one_blas_thread
from coincide.runtime.jit import kernel
from coincide.runtime.workers import Workers, spans, stop_if_cancelled

Pairs = tuple[np.ndarray, np.ndarray, np.ndarray]  # places among the queries, rows, degrees

_QUERIES, _MATRIX_COLUMNS = 512, 2048
_CELLS_PER_PAIR = 30  # about this many cells of a matrix cost as much as one listed pair
_PROBES = 4096


class _Keys(NamedTuple):
    """Each row's keys and each key's rows, as lists that lie end to end."""

    key_starts: np.ndarray
    keys: np.ndarray
    row_starts: np.ndarray
    rows: np.ndarray

    def pairs(self) -> float:
        return float(np.square(np.diff(self.row_starts), dtype=float).sum())


def proposes_pairs(plan: Plan) -> bool:
    """Whether a detector offers its pairs, and other terms' windows would not find them sooner."""
    if any(c.candidates is not None for _, c in plan.tests):
        return True
    if all(c.matrix is None for _, c in plan.tests):
        return False
    first, second = np.random.default_rng(0).integers(len(plan.cells[0]), size=(2, _PROBES))
    return int(np.count_nonzero(axis_degrees(plan, first, second))) * _CELLS_PER_PAIR > _PROBES


def blocks_by_pairs(plan: Plan, rows: Rows, half: bool, workers: Workers) -> Iterator[Block]:
    """Use the candidate keys that propose the fewest pairs, unless a matrix is cheaper still."""
    sizes = np.bincount(plan.cells[0])
    order = np.argsort(plan.cells[0], kind="stable")
    offered = (_shared_keys(plan, *c.candidates) for _, c in plan.tests if c.candidates is not None)
    keys = min(offered, key=_Keys.pairs, default=None)
    matrix = next((test for test in plan.tests if test[1].matrix is not None), None)
    every_pair = np.square(sizes, dtype=float).sum()
    size = min(block_rows(rows.classes), _QUERIES)
    if keys and not (matrix and keys.pairs() * _CELLS_PER_PAIR > every_pair):
        check_symmetry(plan, keys.rows, keys.row_starts)
        size = min(block_rows(rows.classes), max(size, len(rows) // 64))
        count = partial(_Count(plan, rows, half, order).by_keys, keys)
        yield from workers.blocks(count, spans(len(rows), size))
        return
    assert matrix is not None
    check_symmetry(plan, order, np.r_[0, sizes.cumsum()])
    others = replace(plan, tests=[test for test in plan.tests if test is not matrix])
    count = partial(_Count(others, rows, half, order).by_matrix, *matrix, plan.cells[0][order])
    with one_blas_thread():  # our own threads share the work
        yield from workers.blocks(count, spans(len(rows), size))


@dataclass(frozen=True, eq=False)
class _Count:
    """Counts for a span of `order`, the rows sorted by cell. `plan` weighs the proposed pairs."""

    plan: Plan
    rows: Rows
    half: bool
    order: np.ndarray

    def by_keys(self, keys: _Keys, span: slice) -> Block:
        queries = self.order[span]
        table = np.zeros((len(queries), self.rows.classes))
        for pairs in _sharing_keys(keys, queries, len(self.rows), self.half):
            stop_if_cancelled()
            self._add(queries, pairs, table)
        return queries, table

    def by_matrix(
        self, feature: Feature, comparison: Comparison, cells: np.ndarray, span: slice
    ) -> Block:
        """`cells` are those of the rows in `order`."""
        rows, half, queries, own = self.rows, self.half, self.order[span], cells[span]
        table = np.zeros((len(queries), rows.classes))
        start = int(np.searchsorted(cells, own[0]))
        stop = span.stop if half else int(np.searchsorted(cells, own[-1], "right"))
        for first in range(start, stop, _MATRIX_COLUMNS):
            stop_if_cancelled()
            ranks = np.arange(first, min(first + _MATRIX_COLUMNS, stop))
            others = self.order[ranks]
            block = degrees_by(feature, comparison.matrix, queries, others, matrix=True)
            sparse = np.count_nonzero(block) * _CELLS_PER_PAIR < block.size
            if sparse or self.plan.tests or self.plan.points:
                places, at = np.divmod(np.flatnonzero(block), len(others))
                kept = own[places] == cells[ranks[at]]
                kept &= (ranks[at] <= span.start + places) | (not half)
                self._add(queries, (places[kept], others[at[kept]], block[places, at][kept]), table)
            else:
                block = np.ascontiguousarray(block, None if block.dtype == bool else np.float64)
                codes = (c.astype(np.int64) for c in (own, cells[ranks], rows.labels[others]))
                weights = rows.weights[others] * 1.0
                _add_matrix(block, *codes, weights, span.start - first, half, table)
        return queries, table

    def _add(self, queries: np.ndarray, pairs: Pairs, table: np.ndarray) -> None:
        places, second, degrees = pairs
        first = queries[places]
        own = first == second
        degrees = degrees * np.maximum(self.rows.weights[second] - own, 0)
        degrees = degrees * np.where(own | (not self.half), 1.0, 2.0)
        degrees *= axis_degrees(self.plan, first, second)
        for feature, comparison in self.plan.tests:
            if len(live := np.flatnonzero(degrees)):
                degrees[live] *= degrees_by(feature, comparison.test, first[live], second[live])
        slots = places * self.rows.classes + self.rows.labels[second]
        table += np.bincount(slots, degrees, table.size).reshape(table.shape)


@kernel
def _add_matrix(
    degrees: np.ndarray,
    query_cells: np.ndarray,
    cells: np.ndarray,
    labels: np.ndarray,
    weights: np.ndarray,
    offset: int,
    half: bool,
    table: np.ndarray,
) -> None:
    """Add a matrix in which many pairs coincide. Query 0 is its own column `offset`."""
    for place in range(len(degrees)):
        own = place + offset
        for at in range(min(len(cells), own + 1) if half else len(cells)):
            weight = max(weights[at] - 1, 0.0) if at == own else weights[at] * (1 + half)
            same = cells[at] == query_cells[place]
            table[place, labels[at]] += degrees[place, at] * same * weight


def _shared_keys(plan: Plan, owners: np.ndarray, keys: np.ndarray) -> _Keys:
    """Index the candidate keys that several rows of one cell have."""
    cells, size = plan.cells
    owners = np.asarray(owners, np.int64)
    codes, bound = factorize_key(keys) if len(owners) else (owners, 1)
    if size > 1:
        codes, bound = joint_codes([(codes, bound), (cells[owners], size)], len(owners))
    shared = np.flatnonzero((np.bincount(codes, minlength=bound) > 1)[codes])
    owners, codes = owners[shared], codes[shared].astype(np.int64)
    return _Keys(*_lists(owners, codes, len(cells)), *_lists(codes, owners, bound))


def _sharing_keys(keys: _Keys, queries: np.ndarray, rows: int, half: bool) -> Iterator[Pairs]:
    seen_by = np.zeros(rows, np.int32)
    pairs = np.empty((2, PAIRS_AT_ONCE + rows), np.int64)
    start = 0
    while start < len(queries):
        start, count = _share(queries, start, *keys, half, seen_by, pairs)
        for span in spans(count, PAIRS_AT_ONCE):
            yield pairs[0, span], pairs[1, span], np.ones(span.stop - span.start)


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
        if count >= PAIRS_AT_ONCE:
            return place, count
        query = queries[place]
        pairs[0, count], pairs[1, count], seen_by[query] = place, query, place + 1
        count += 1  # a row stands for its copies too, whatever its keys
        for key in keys[key_starts[query] : key_starts[query + 1]]:
            for at in range(row_starts[key], row_starts[key + 1]):
                row = rows[at]
                if seen_by[row] != place + 1 and (row <= query or not half):
                    seen_by[row] = place + 1
                    pairs[0, count], pairs[1, count] = place, row
                    count += 1
    return len(queries), count
