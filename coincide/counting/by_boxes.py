"""The route for windows, kernels and plain pair tests: compare the leaves within reach."""

from collections.abc import Iterator

import numpy as np

from coincide.counting import sweep
from coincide.counting.boxes import LEAF, sort_into_boxes
from coincide.counting.pair_tests import strip_test
from coincide.counting.plan import BOX, Axes, Block, Plan, block_rows
from coincide.counting.rows import Rows
from coincide.registry import CompiledTest
from coincide.runtime.workers import Workers, spans, stop_if_cancelled

# Pairs of leaves in one call, which bounds both memory and the wait after Ctrl-C.
_FUSED_CHUNK, _COMPILED_CHUNK, _PYTHON_CHUNK = 4096, 64, 8
_FEWEST_TASKS = 16


def blocks_by_boxes(plan: Plan, rows: Rows, half: bool, workers: Workers) -> Iterator[Block]:
    points, axes = _with_cells(plan)
    boxes = sort_into_boxes(points, axes.width, len(rows), workers)
    leaves = len(boxes.rows)
    labels = boxes.spread(rows.labels, np.int32)
    weights = boxes.spread(rows.weights, np.float64, filler=0)
    before = sweep.weights_before(labels, weights, rows.classes)
    tests = [strip_test(feature, comparison, boxes) for feature, comparison in plan.tests]
    if not tests:
        chunk = max(1, _FUSED_CHUNK * 4 // max(len(points), 4))
    elif all(isinstance(comparison.test, CompiledTest) for _, comparison in plan.tests):
        chunk = _COMPILED_CHUNK
    else:
        chunk = _PYTHON_CHUNK

    def count(span: slice) -> Block:
        tally = sweep.new_tally(span, rows.classes, axes, half, chunk * LEAF if tests else 0)
        found, start = np.empty((leaves + 4 * _FUSED_CHUNK, 2), np.int32), span.start
        while start < span.stop:
            start, pairs = sweep.reachable(boxes, axes, before, tally, start, found)
            for some in spans(pairs, chunk):
                stop_if_cancelled()
                made = sweep.compare(boxes, axes, labels, weights, tally, found[some])
                for test in tests:
                    test(tally.strips[:made], tally.sources[:made])
                if tests:
                    sweep.deposit(tally, labels, made)
        real = min(span.stop * LEAF, len(rows)) - span.start * LEAF
        counts = tally.table.transpose(1, 0, 2).reshape(rows.classes, -1)
        return boxes.rows[span].reshape(-1)[:real], counts.T[:real]

    size = max(1, min(block_rows(rows.classes) // LEAF, max(8, leaves // _FEWEST_TASKS)))
    return workers.map(count, spans(leaves, size))


def _with_cells(plan: Plan) -> tuple[list[np.ndarray], Axes]:
    """Equal keys are one more window, of width 0, along which the boxes split first."""
    cells, size = plan.cells
    if size == 1:
        return plan.points, plan.axes
    shape, width, reach, limit, cutoff = plan.axes
    axes = Axes(np.r_[BOX, shape], np.r_[0.0, width], np.r_[0.0, reach], np.r_[-1.0, limit], cutoff)
    return [cells, *plan.points], axes
