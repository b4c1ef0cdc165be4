"""A tree as flat arrays, and sending rows down it."""

from typing import Any, NamedTuple

import numpy as np

from coincide.trees.kernel import entry, inlined

NODE = np.dtype(
    [
        ("threshold", np.float64),  # values up to it take branch 0, those above it branch 1
        ("column", np.int32),
        ("child", np.int32),  # the first one; the others follow it, and all follow their parent
        ("branches", np.int32),  # 0 in a leaf
        ("missing", np.int32),  # the branch of a missing value
        ("other", np.int32),  # the branch of a level that `routes` does not list; -1 in a cut
        ("first_route", np.int32),
        ("end_route", np.int32),
    ],
    align=True,
)


class Shape(NamedTuple):
    """The splits of a tree. Node 0 is the root."""

    nodes: np.ndarray
    routes: np.ndarray  # pairs of a level's code and its branch, by rising code within a node


@inlined
def branch_taken(node: Any, routes: np.ndarray, value: float) -> int:
    if np.isnan(value):
        return node.missing
    if node.other < 0:
        return int(value > node.threshold)
    low, high = node.first_route, node.end_route
    while low < high:
        middle = (low + high) >> 1
        if routes[middle, 0] < value:
            low = middle + 1
        else:
            high = middle
    return routes[low, 1] if low < node.end_route and routes[low, 0] == value else node.other


@entry
def _descend(shape: Shape, values: np.ndarray, leaves: np.ndarray, walking: np.ndarray) -> None:
    """Move a batch of rows down one level at a time, so that their memory reads overlap."""
    for start in range(0, len(leaves), len(walking)):
        left = min(len(walking), len(leaves) - start) if shape.nodes[0].branches else 0
        for i in range(left):
            walking[i] = start + i
        while left:
            kept = np.uint64(0)
            for i in range(left):
                row = walking[i]
                node = shape.nodes[leaves[row]]
                value = values[np.uint32(node.column), row]
                child = np.uint32(node.child + branch_taken(node, shape.routes, value))
                leaves[row] = child
                walking[kept] = row
                kept += np.uint64(shape.nodes[child].branches > 0)
            left = int(kept)


def leaves_of(shape: Shape, values: np.ndarray) -> np.ndarray:
    """The leaf that each row reaches; `values` is columns × rows."""
    leaves = np.zeros(values.shape[1], np.uint32)
    _descend(shape, values, leaves, np.empty(256, np.uint32))
    return leaves


@entry
def _add_up(nodes: np.ndarray, counts: np.ndarray) -> None:
    for at in range(len(nodes) - 1, -1, -1):
        for child in range(nodes[at].child, nodes[at].child + nodes[at].branches):
            for k in range(counts.shape[1]):
                counts[at, k] += counts[child, k]


def class_counts(
    shape: Shape, leaves: np.ndarray, labels: np.ndarray, weights: np.ndarray, classes: int
) -> np.ndarray:
    """The weight of each class in each node, given each row's leaf."""
    cells = leaves.astype(np.intp) * classes + labels
    counts = np.bincount(cells, weights, len(shape.nodes) * classes).reshape(-1, classes)
    _add_up(shape.nodes, counts)
    return counts


def _ranges(starts: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    return np.repeat(starts - np.cumsum(sizes) + sizes, sizes) + np.arange(sizes.sum())


def trimmed(shape: Shape, closed: np.ndarray) -> Shape:
    """The tree with the `closed` nodes as leaves, renumbered level by level."""
    branches = np.where(closed, 0, shape.nodes["branches"])
    levels = [np.zeros(1, np.intp)]
    while len(levels[-1]):
        levels.append(_ranges(shape.nodes["child"][levels[-1]], branches[levels[-1]]))
    kept = np.concatenate(levels)
    nodes, branches = shape.nodes[kept], branches[kept]
    nodes[branches == 0] = 0
    nodes["child"] = 1 + np.cumsum(branches) - branches
    sizes = nodes["end_route"] - nodes["first_route"]
    routes = shape.routes[_ranges(nodes["first_route"], sizes)]
    nodes["end_route"] = np.cumsum(sizes)
    nodes["first_route"] = nodes["end_route"] - sizes
    return Shape(nodes, routes)
