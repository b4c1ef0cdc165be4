"""Walking the k-d tree, to find the leaves that each query leaf must be compared with."""

from typing import NamedTuple

import numpy as np

from coincide.counting.boxes import DEPTH, Boxes, inner, outer
from coincide.counting.plan import BALL, BELL, BOX, PEAK, Axes

_NONE, _SOME, _ALL = range(3)
_SPARE_PAIRS = 1 << 14


class Walk(NamedTuple):
    """What the walks from one block of query leaves share."""

    first: int  # the block's first leaf
    half: bool  # a leaf meets earlier leaves only
    takes_whole: bool  # False if a test must see even the pairs that are wholly within reach
    before: np.ndarray  # leaf × class: the weight in the earlier leaves
    whole: np.ndarray  # query leaf × class: the weight of the nodes that coincide wholly
    found: np.ndarray  # pairs of leaves to compare
    stack: np.ndarray


def new_walk(leaves: slice, before: np.ndarray, half: bool, takes_whole: bool) -> Walk:
    whole = np.zeros((leaves.stop - leaves.start, before.shape[1]))
    found = np.empty((len(before) + _SPARE_PAIRS, 2), np.int32)
    stack = np.empty((DEPTH, 3), np.int64)
    return Walk(leaves.start, half, takes_whole, before, whole, found, stack)


@outer
def reachable(boxes: Boxes, axes: Axes, walk: Walk, start: int) -> tuple[int, int]:
    """List the pairs of leaves to compare, for query leaves from `start` on.

    Stops when the list might overflow, and returns the next query leaf and the number of pairs.
    """
    first, half, takes_whole, before, whole, found, stack = walk
    low, high, nodes = boxes.low, boxes.high, boxes.node
    leaves, count = len(nodes), 0
    for leaf in range(start, first + len(whole)):
        if count + leaves > len(found):
            return leaf, count
        stack[0, 0], stack[0, 1], stack[0, 2], top = 0, 0, leaves, 1
        while top:
            top -= 1
            node, a, b = stack[top, 0], stack[top, 1], stack[top, 2]
            if half and a > leaf:
                continue
            # A row's own leaf is always compared, since a row does not coincide with itself.
            relation = _SOME if a <= leaf < b else _relation(low, high, axes, nodes[leaf], node)
            if relation == _NONE:
                continue
            if relation == _ALL and takes_whole:
                for label in range(whole.shape[1]):
                    whole[leaf - first, label] += before[b, label] - before[a, label]
            elif b - a == 1:
                found[count, 0], found[count, 1] = leaf, a
                count += 1
            else:
                middle = (a + b) // 2
                stack[top, 0], stack[top, 1], stack[top, 2] = node + 2 * (middle - a), middle, b
                stack[top + 1, 0], stack[top + 1, 1], stack[top + 1, 2] = node + 1, a, middle
                top += 2
    return first + len(whole), count


@inner
def _relation(low: np.ndarray, high: np.ndarray, axes: Axes, one: int, other: int) -> int:
    """Say whether none, some or all of the pairs between two nodes coincide."""
    outcome, nearest, farthest, exponent = _ALL, 0.0, 0.0, 0.0
    for axis in range(low.shape[1]):
        gap = max(max(low[one, axis] - high[other, axis], low[other, axis] - high[one, axis]), 0.0)
        if gap > axes.reach[axis]:
            return _NONE
        span = max(high[one, axis] - low[other, axis], high[other, axis] - low[one, axis])
        shape, width = axes.shape[axis], axes.width[axis]
        if shape == BALL:
            nearest, farthest = nearest + gap * gap, farthest + span * span
            if axes.limit[axis] >= 0:
                if nearest > axes.limit[axis]:
                    return _NONE
                outcome = _SOME if farthest > axes.sure[axis] else outcome
                nearest, farthest = 0.0, 0.0
        elif shape != BOX or span > width:
            outcome = _SOME
            if shape == BELL or shape == PEAK:  # noqa: SIM109 (`in` is slow to compile)
                u = gap / width
                exponent += 0.5 * u * u if shape == BELL else u
    return _NONE if exponent > axes.cutoff * 1.000001 else outcome
