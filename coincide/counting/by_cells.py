"""The route for keys alone: a row coincides with the rest of its cell."""

from collections.abc import Iterator

import numpy as np

from coincide.counting.plan import Block, Plan, block_rows
from coincide.counting.rows import Rows
from coincide.runtime.workers import Workers, spans


def blocks_by_cells(plan: Plan, rows: Rows, half: bool, workers: Workers) -> Iterator[Block]:
    cells, size = plan.cells
    dense = size * rows.classes <= max(4 * len(rows), 1 << 20)
    if dense:
        places = cells.astype(np.int64) * rows.classes + rows.labels
        totals = np.bincount(places, rows.weights, size * rows.classes).reshape(size, -1)
    else:
        from scipy.sparse import csr_array

        totals = csr_array((rows.weights * 1.0, (cells, rows.labels)), (size, rows.classes))

    def count(span: slice) -> Block:
        table = totals[cells[span]] if dense else totals[cells[span]].toarray()  # type: ignore
        table[np.arange(len(table)), rows.labels[span]] -= rows.weights[span] > 0
        return np.arange(span.start, span.stop), table

    return workers.blocks(count, spans(len(rows), block_rows(rows.classes)))
