"""The route for windows, kernels and plain pair tests: compare the leaves within reach."""

from collections.abc import Iterator

import numpy as np

from coincide.counting import sweep
from coincide.counting.boxes import LEAF, sort_into_boxes
from coincide.counting.pair_tests import check_symmetry
from coincide.counting.plan import BOX, Axes, Block, Plan, axes_of, block_rows
from coincide.counting.reach import new_walk, reachable
from coincide.counting.rows import Rows
from coincide.counting.strip_tests import strip_tests
from coincide.registry import Comparison
from coincide.runtime.workers import Workers, spans, stop_if_cancelled

_CHUNK = 4096  # pairs of leaves in one call, which bounds the wait after Ctrl-C
_FEWEST_TASKS = 16


def blocks_by_boxes(plan: Plan, rows: Rows, half: bool, workers: Workers) -> Iterator[Block]:
    points, axes = _with_cells(plan)
    boxes = sort_into_boxes(points, axes.width, len(rows), workers)
    leaves = len(boxes.rows)
    labels = boxes.spread(rows.labels, np.int32)
    weights = boxes.spread(rows.weights, np.float64, filler=0)
    before = _weights_before(labels, weights, rows.classes)
    check_symmetry(plan, boxes.rows.reshape(-1), np.r_[np.arange(leaves) * LEAF, len(rows)])
    mode, settle = strip_tests(plan.tests, boxes)
    windows_alone = not plan.tests and (axes.shape == BOX).all()
    chunk = max(1, _CHUNK * 4 // max(len(points), 4))

    def add(pairs: np.ndarray, tally: sweep.Tally, strips: sweep.Strips) -> int:
        """Add some of these pairs of leaves to the tally, and return how many."""
        if windows_alone:
            sweep.add_windows(boxes, axes, tally, pairs)
            return len(pairs)
        done, waiting = sweep.compare(boxes, axes, tally, strips, pairs)
        if waiting:
            settle(tally, strips, waiting)
        return int(done)

    def count(span: slice) -> Block:
        tally = sweep.new_tally(span, rows.classes, half, labels, weights, len(points))
        walk = new_walk(span, before, half, takes_whole=mode == sweep.DOUBTFUL)
        strips, start = sweep.new_strips(mode), span.start
        while start < span.stop:
            start, found = reachable(boxes, axes, walk, start)
            left = walk.found[:found]
            while len(left):
                stop_if_cancelled()
                left = left[add(left[:chunk], tally, strips) :]
        table = tally.table
        table += tally.times * walk.whole[:, :, None]
        real = min(span.stop * LEAF, len(rows)) - span.start * LEAF
        counts = table.transpose(1, 0, 2).reshape(rows.classes, -1)
        return boxes.rows[span].reshape(-1)[:real], counts.T[:real]

    size = max(1, min(block_rows(rows.classes) // LEAF, max(8, leaves // _FEWEST_TASKS)))
    return workers.blocks(count, spans(leaves, size))


def _weights_before(labels: np.ndarray, weights: np.ndarray, classes: int) -> np.ndarray:
    """Return each class's weight in the leaves before each leaf, and in all."""
    places = labels + np.arange(1, len(labels) + 1)[:, None] * classes
    totals = np.bincount(places.ravel(), weights.ravel(), (len(labels) + 1) * classes)
    return totals.reshape(-1, classes).cumsum(axis=0)


def _with_cells(plan: Plan) -> tuple[list[np.ndarray], Axes]:
    """Equal keys are one more window, of width 0, along which the boxes split first."""
    cells, size = plan.cells
    if size == 1:
        return plan.points, plan.axes
    window = axes_of([Comparison(coordinates=cells)])
    joined = [np.r_[first, rest] for first, rest in zip(window[:-1], plan.axes[:-1], strict=True)]
    return [cells, *plan.points], Axes._make([*joined, plan.axes.cutoff])
