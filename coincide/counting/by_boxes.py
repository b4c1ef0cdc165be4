"""The route for windows, kernels and plain pair tests: compare the leaves within reach."""

from collections.abc import Iterator

import numpy as np

from coincide.counting import sweep
from coincide.counting.boxes import LEAF, sort_into_boxes
from coincide.counting.pair_tests import check_symmetry, strip_tests
from coincide.counting.plan import Axes, Block, Plan, axes_of, block_rows
from coincide.counting.rows import Rows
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
    before = sweep.weights_before(labels, weights, rows.classes)
    check_symmetry(plan, boxes.rows.reshape(-1), np.r_[np.arange(leaves) * LEAF, len(rows)])
    mode, settle = strip_tests(plan.tests, boxes, labels)
    chunk = max(1, _CHUNK * 4 // max(len(points), 4))

    def count(span: slice) -> Block:
        tally = sweep.new_tally(span, rows.classes, axes, half, mode)
        found, start = np.empty((leaves + 4 * _CHUNK, 2), np.int32), span.start
        while start < span.stop:
            start, pairs = sweep.reachable(boxes, axes, before, tally, start, found)
            left = found[:pairs]
            while len(left):
                stop_if_cancelled()
                done, strips = sweep.compare(boxes, axes, labels, weights, tally, left[:chunk])
                left = left[done:]
                if strips:
                    settle(tally, strips)
        real = min(span.stop * LEAF, len(rows)) - span.start * LEAF
        counts = tally.table.transpose(1, 0, 2).reshape(rows.classes, -1)
        return boxes.rows[span].reshape(-1)[:real], counts.T[:real]

    size = max(1, min(block_rows(rows.classes) // LEAF, max(8, leaves // _FEWEST_TASKS)))
    return workers.blocks(count, spans(leaves, size))


def _with_cells(plan: Plan) -> tuple[list[np.ndarray], Axes]:
    """Equal keys are one more window, of width 0, along which the boxes split first."""
    cells, size = plan.cells
    if size == 1:
        return plan.points, plan.axes
    window = axes_of([Comparison(coordinates=cells)])
    joined = [np.r_[first, rest] for first, rest in zip(window[:-1], plan.axes[:-1], strict=True)]
    return [cells, *plan.points], Axes._make([*joined, plan.axes.cutoff])
