"""The compiled loops that compare the leaves of `Boxes`.

A *strip* is one row against all the slots of a query leaf. Every inner loop runs along a strip,
has no branch, and is as long as a leaf, so that it compiles to vector instructions.
"""

from typing import NamedTuple

import numpy as np

from coincide.counting.boxes import DEPTH, LEAF, Boxes
from coincide.counting.plan import BALL, BELL, BOX, DOME, PEAK, Axes
from coincide.runtime.jit import kernel

Index = np.uint64  # unsigned, so that numba adds no check for negative positions

_NONE, _SOME, _ALL = range(3)

# Which strips go to pair tests: none; those with a pair in doubt; all; or all, to compiled tests.
UNTESTED, DOUBTFUL, TESTED, COMPILED = range(4)
_MOST_FILLED, _MOST_STRIPS = 1024, 1 << 15


class Tally(NamedTuple):
    """The counts of one block of query leaves, and the room that its loops work in."""

    table: np.ndarray  # leaf × class × slot
    first: int  # the leaf with which the table starts
    half: bool  # a leaf meets earlier leaves only, at double weight
    mode: int
    strips: np.ndarray  # degrees that pair tests must multiply before they are added
    sources: np.ndarray  # each strip's query leaf, its row's place, and its line in `strips`
    uniform: np.ndarray  # the one degree of a strip whose line is -1, which COMPILED allows
    stack: np.ndarray
    undecided: np.ndarray
    alive: np.ndarray
    degree: np.ndarray
    squares: np.ndarray
    exponent: np.ndarray


def new_tally(leaves: slice, classes: int, axes: Axes, half: bool, mode: int) -> Tally:
    return Tally(
        np.empty((leaves.stop - leaves.start, classes, LEAF)),
        leaves.start,
        half,
        mode,
        np.empty((_MOST_FILLED, LEAF)),
        np.empty((_MOST_STRIPS, 3), np.int64),
        np.empty(_MOST_STRIPS),
        np.empty((DEPTH, 3), np.int64),
        np.empty(len(axes.shape), np.int64),
        np.empty(LEAF + 1, np.int64),
        *np.empty((3, LEAF)),
    )


@kernel(inline="always")
def _relation(low: np.ndarray, high: np.ndarray, axes: Axes, one: int, other: int) -> int:
    """Say whether none, some or all of the pairs between two nodes coincide."""
    outcome, nearest, farthest, exponent = _ALL, 0.0, 0.0, 0.0
    for axis in range(low.shape[1]):
        gap = max(low[one, axis] - high[other, axis], low[other, axis] - high[one, axis], 0.0)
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
            if shape in (BELL, PEAK):
                exponent += 0.5 * (gap / width) ** 2 if shape == BELL else gap / width
    return _NONE if exponent > axes.cutoff * 1.000001 else outcome


@kernel(allocates=False)
def reachable(
    boxes: Boxes, axes: Axes, before: np.ndarray, block: Tally, start: int, found: np.ndarray
) -> tuple[int, int]:
    """List in `found` the pairs of leaves to compare, for query leaves from `start` on.

    A node that coincides wholly goes straight into the table, unless strips are to be tested;
    `before` holds the class weights before each leaf. Stops when `found` might overflow, and
    returns the next query leaf and the number of pairs.
    """
    table, first, half, stack = block.table, block.first, block.half, block.stack
    leaves, count = len(boxes.node), 0
    for leaf in range(start, first + len(table)):
        if count + leaves > len(found):
            return leaf, count
        for label in range(table.shape[1]):
            table[leaf - first, label, 0] = 0.0
        stack[0, 0], stack[0, 1], stack[0, 2], top = 0, 0, leaves, 1
        while top:
            top -= 1
            node, a, b = stack[top, 0], stack[top, 1], stack[top, 2]
            if half and a > leaf:
                continue
            # A row's own leaf is always compared, since a row does not coincide with itself.
            relation = _SOME
            if not a <= leaf < b:
                relation = _relation(boxes.low, boxes.high, axes, boxes.node[leaf], node)
            if relation == _NONE:
                continue
            if relation == _ALL and block.mode <= DOUBTFUL:
                for label in range(table.shape[1]):
                    table[leaf - first, label, 0] += before[b, label] - before[a, label]
            elif b - a == 1:
                found[count, 0], found[count, 1] = leaf, a
                count += 1
            else:
                middle = (a + b) // 2
                stack[top, 0], stack[top, 1], stack[top, 2] = node + 2 * (middle - a), middle, b
                stack[top + 1, 0], stack[top + 1, 1], stack[top + 1, 2] = node + 1, a, middle
                top += 2
        for label in range(table.shape[1]):
            whole = table[leaf - first, label, 0] * (2 if half else 1)
            for slot in range(LEAF):
                table[leaf - first, label, slot] = whole
    return first + len(table), count


@kernel(allocates=False)
def compare(
    boxes: Boxes,
    axes: Axes,
    labels: np.ndarray,
    weights: np.ndarray,
    block: Tally,
    pairs: np.ndarray,
) -> tuple[int, int]:
    """Add the weighted degrees between these pairs of leaves to the table, or to the strips.

    Stops when the strips might overflow, and returns the number of pairs done and of strips.
    """
    points, table, degree, strips = boxes.points, block.table, block.degree, block.strips
    count = filled = 0
    for pair in range(len(pairs)):
        if filled + LEAF > len(strips) or count + LEAF > len(block.sources):
            return pair, count
        leaf, other = np.uint64(pairs[pair, 0]), np.uint64(pairs[pair, 1])
        place = leaf - np.uint64(block.first)
        active, living, only_windows = _screen(boxes, axes, weights, block, leaf, other)
        times = 2.0 if block.half and leaf != other else 1.0
        for at in range(living):
            row = np.uint64(block.alive[at])
            weight, label = weights[other, row] * times, np.uint64(labels[other, row])
            if only_windows and block.mode <= DOUBTFUL:
                _add_windows(points, axes, block, active, leaf, other, row, weight, label)
                if leaf == other:
                    table[place, label, row] -= 1.0
                continue
            block.sources[count, 0] = leaf
            block.sources[count, 1] = other * np.uint64(LEAF) + row
            if block.mode == COMPILED and active == 0 and leaf != other:
                block.sources[count, 2], block.uniform[count] = -1, weight
                count += 1
                continue
            for slot in range(LEAF):
                degree[slot] = weight
            if leaf == other:
                degree[row] = weight - 1.0
            doubtful = _weigh(points, axes, block, active, leaf, other, row)
            if doubtful or block.mode > DOUBTFUL:
                for slot in range(LEAF):
                    strips[filled, slot] = degree[slot]
                block.sources[count, 2] = filled
                count, filled = count + 1, filled + 1
            else:
                for slot in range(LEAF):
                    table[place, label, slot] += degree[slot]
    return len(pairs), count


@kernel(inline="always")
def _screen(
    boxes: Boxes, axes: Axes, weights: np.ndarray, block: Tally, leaf: Index, other: Index
) -> tuple[int, int, bool]:
    """List the axes that leave some pair undecided, and the other leaf's rows within reach.

    Returns how many there are of each, and whether those axes are all windows.
    """
    node, other_node, kept = boxes.node[leaf], boxes.node[other], block.degree
    for slot in range(LEAF):
        kept[slot] = weights[other, slot]
    active, only_windows = 0, True
    for axis in range(len(axes.shape)):
        least, most, reach = boxes.low[node, axis], boxes.high[node, axis], axes.reach[axis]
        span = max(most - boxes.low[other_node, axis], boxes.high[other_node, axis] - least)
        if axes.shape[axis] == BOX and span <= reach:
            continue
        block.undecided[active] = axis
        active += not (block.mode == COMPILED and axes.tested[axis])
        only_windows &= axes.shape[axis] == BOX
        for slot in range(LEAF):
            value = boxes.points[other, axis, slot]
            kept[slot] *= 1.0 if (value - most <= reach) & (least - value <= reach) else 0.0
    living = 0
    for slot in range(LEAF):
        block.alive[np.uint64(living)] = slot
        living += kept[slot] > 0
    return active, living, only_windows and active > 0


@kernel(inline="always")
def _add_windows(
    points: np.ndarray,
    axes: Axes,
    block: Tally,
    active: int,
    leaf: Index,
    other: Index,
    row: Index,
    weight: float,
    label: Index,
) -> None:
    """The commonest case, windows alone, in as few passes along the strip as possible."""
    table, degree, place = block.table, block.degree, leaf - np.uint64(block.first)
    a, b = np.uint64(block.undecided[0]), np.uint64(block.undecided[active - 1])
    x, y = points[other, a, row], points[other, b, row]
    x_width, y_width = axes.width[a], axes.width[b]
    if active == 1:
        for slot in range(LEAF):
            table[place, label, slot] += weight if abs(points[leaf, a, slot] - x) <= x_width else 0
    elif active == 2:
        for slot in range(LEAF):
            in_x = abs(points[leaf, a, slot] - x) <= x_width
            in_y = abs(points[leaf, b, slot] - y) <= y_width
            table[place, label, slot] += weight if in_x & in_y else 0.0
    else:
        for slot in range(LEAF):
            in_x = abs(points[leaf, a, slot] - x) <= x_width
            in_y = abs(points[leaf, b, slot] - y) <= y_width
            degree[slot] = weight if in_x & in_y else 0.0
        for at in range(1, active - 1):
            a = np.uint64(block.undecided[at])
            x, x_width = points[other, a, row], axes.width[a]
            if at < active - 2:
                for slot in range(LEAF):
                    degree[slot] *= 1.0 if abs(points[leaf, a, slot] - x) <= x_width else 0.0
        for slot in range(LEAF):
            inside = 1.0 if abs(points[leaf, a, slot] - x) <= x_width else 0.0
            table[place, label, slot] += degree[slot] * inside


@kernel(inline="always")
def _weigh(
    points: np.ndarray, axes: Axes, block: Tally, active: int, leaf: Index, other: Index, row: Index
) -> bool:
    """Multiply a strip by every undecided axis, and say whether a test must settle some pair."""
    degree, squares, exponent = block.degree, block.squares, block.exponent
    in_ball, decays, doubtful = False, False, False
    for at in range(active):
        axis = np.uint64(block.undecided[at])
        x, width, shape = points[other, axis, row], axes.width[axis], axes.shape[axis]
        if shape == BOX:
            for slot in range(LEAF):
                degree[slot] *= 1.0 if abs(points[leaf, axis, slot] - x) <= width else 0.0
        elif shape == BALL:
            limit, sure = axes.limit[axis], axes.sure[axis]
            if not in_ball:
                for slot in range(LEAF):
                    squares[slot] = 0.0
            in_ball = limit < 0
            if in_ball:
                for slot in range(LEAF):
                    squares[slot] += (points[leaf, axis, slot] - x) ** 2
            else:
                for slot in range(LEAF):
                    square = squares[slot] + (points[leaf, axis, slot] - x) ** 2
                    degree[slot] *= 1.0 if square <= limit else 0.0
                if sure < limit:
                    doubts = 0
                    for slot in range(LEAF):
                        square = squares[slot] + (points[leaf, axis, slot] - x) ** 2
                        doubts += 1 if (square > sure) & (square <= limit) else 0
                    doubtful |= doubts > 0
        elif shape == DOME:
            for slot in range(LEAF):
                u = (points[leaf, axis, slot] - x) / width
                degree[slot] *= max(0.0, 1.0 - u * u)
        else:
            if not decays:
                for slot in range(LEAF):
                    exponent[slot] = 0.0
            decays = True
            if shape == BELL:
                scale = np.sqrt(0.5) / width
                for slot in range(LEAF):
                    exponent[slot] += ((points[leaf, axis, slot] - x) * scale) ** 2
            else:
                scale = 1.0 / width
                for slot in range(LEAF):
                    exponent[slot] += abs(points[leaf, axis, slot] - x) * scale
    if decays:
        cutoff = axes.cutoff
        for slot in range(LEAF):
            degree[slot] *= _exp_of_minus(exponent[slot], cutoff)
    return doubtful


@kernel(fastmath={"contract"}, forceinline=True)
def _exp_of_minus(x: float, cutoff: float) -> float:
    """exp(-x) to 13 digits, and 0 past `cutoff`. libm's exp does not vectorise."""
    shifted = x * -1.4426950408889634 + 6755399441055744.0  # rounds -x / ln 2 into the low bits
    r = (shifted - 6755399441055744.0) * -0.6931471805599453 - x
    r2 = r * r
    low = (1.0 + r) + r2 * (1 / 2 + r * (1 / 6))
    middle = (1 / 24 + r * (1 / 120)) + r2 * (1 / 720 + r * (1 / 5040))
    top = (1 / 40320 + r * (1 / 362880)) + r2 * (1 / 3628800)
    series = low + r2 * r2 * (middle + r2 * r2 * top)
    bits = np.float64(series).view(np.int64) + (np.float64(shifted).view(np.int64) << 52)
    return np.int64(bits).view(np.float64) if x <= cutoff else 0.0


@kernel(allocates=False)
def deposit(block: Tally, labels: np.ndarray, count: int) -> None:
    """Add the first `count` strips, now tested, to the table."""
    for strip in range(count):
        place, source = np.uint64(block.sources[strip, 0] - block.first), block.sources[strip, 1]
        label = np.uint64(labels[source // LEAF, source % LEAF])
        for slot in range(LEAF):
            block.table[place, label, slot] += block.strips[strip, slot]


@kernel
def weights_before(labels: np.ndarray, weights: np.ndarray, classes: int) -> np.ndarray:
    """Return each class's weight in the leaves before each leaf."""
    before = np.zeros((len(labels) + 1, classes))
    for leaf in range(len(labels)):
        for label in range(classes):
            before[leaf + 1, label] = before[leaf, label]
        for slot in range(LEAF):
            before[leaf + 1, labels[leaf, slot]] += weights[leaf, slot]
    return before
