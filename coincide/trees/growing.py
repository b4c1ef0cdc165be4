"""Growing a tree. Subtrees hold different rows, so threads grow them side by side."""

from dataclasses import dataclass

import numpy as np

from coincide.runtime.workers import Workers, stop_if_cancelled
from coincide.trees.compiling import Compiled
from coincide.trees.judge import Judge
from coincide.trees.nodes import NODE, Shape
from coincide.trees.splitting import CELLS_PER_CALL, Limits, new_room, split_pending, with_space
from coincide.trees.table import Search, Table, most_levels, new_search

_LEAST_THREADED_CELLS = 100_000


@dataclass(frozen=True)
class Grower:
    """A criterion, and how splits are searched with it."""

    criterion: Compiled
    limits: Limits
    multiway: bool
    corrected: bool
    min_leaf: float

    def grow(self, table: Table, workers: Workers) -> Shape:
        """Grow until the limits stop it. This reorders `table.order`."""
        rows = table.order.shape[1]
        threaded = workers.count > 1 and table.order.size > _LEAST_THREADED_CELLS
        largest = rows // (4 * workers.count) if threaded else rows
        idle: list[tuple[Judge, Search]] = []

        def grow_below(task: np.ndarray) -> tuple[Shape, np.ndarray]:
            try:
                equipment = idle.pop()
            except IndexError:
                equipment = self._equipment(table)
            # A large node's children go back to be shared out.
            grown = self._subtree(table, *equipment, task, once=task[2] - task[1] > largest)
            idle.append(equipment)
            return grown

        parts: list[Shape] = []
        places: list[int] = []
        nodes = routes = 0
        tasks = [np.array([0, 0, rows, 0, 0])]  # as in `Room.pending`
        while tasks:
            tasks.sort(key=lambda task: task[1] - task[2])
            large = sum(task[2] - task[1] > largest for task in tasks)
            now, tasks = (tasks[:large], tasks[large:]) if large else (tasks, [])
            grown = workers.map(grow_below, now, "Growing the tree")
            for task, (part, pending) in zip(now, grown, strict=True):
                part.nodes["child"] += nodes
                part.nodes["first_route"] += routes
                part.nodes["end_route"] += routes
                pending[:, 0] += nodes
                tasks += list(pending)
                parts.append(part)
                places.append(task[0])
                nodes, routes = nodes + len(part.nodes), routes + len(part.routes)
        return _grafted(parts, places)

    def _subtree(
        self, table: Table, judge: Judge, search: Search, task: np.ndarray, once: bool
    ) -> tuple[Shape, np.ndarray]:
        """Grow below a pending node, or split it just `once`. Also returns the nodes left."""
        # A criterion in plain Python takes a hundred times as long to answer Ctrl-C.
        cells = CELLS_PER_CALL // (100 if self.criterion.slow_because else 1)
        shape = Shape(np.zeros(1, NODE), np.zeros((0, 2), np.int32))
        room = new_room(table, self.limits.candidates, task)
        while room.sizes[0]:
            stop_if_cancelled()
            shape = with_space(shape, room, len(search.level_ends))
            split_pending((table, judge, search, room), self.limits, shape, 1 if once else cells)
            self.criterion.check(judge)
            if once:
                break
        used = Shape(shape.nodes[: room.sizes[1]], shape.routes[: room.sizes[2]])
        return used, room.pending[: room.sizes[0]].copy()

    def _equipment(self, table: Table) -> tuple[Judge, Search]:
        classes = len(self.criterion.scale)
        slots = 1 << min(table.order.size.bit_length(), 14)  # more would spill from the cache
        judge = self.criterion.judge(most_levels(table) if self.multiway else 2, slots)
        search = new_search(
            table, classes, multiway=self.multiway, corrected=self.corrected, min_leaf=self.min_leaf
        )
        return judge, search


def _grafted(parts: list[Shape], places: list[int]) -> Shape:
    """Join subtrees, moving each one's root to its place in an earlier one."""
    if len(parts) == 1:
        return parts[0]
    nodes = np.concatenate([part.nodes for part in parts], dtype=NODE)
    roots = np.cumsum([0] + [len(part.nodes) for part in parts[:-1]])
    nodes[places[1:]] = nodes[roots[1:]]
    nodes[roots[1:]] = 0
    return Shape(nodes, np.concatenate([part.routes for part in parts]))
