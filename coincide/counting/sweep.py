"""The compiled loops that compare the leaves of `Boxes`.

A *strip* is one row against all the slots of a query leaf. Every inner loop runs along a strip,
has no branch, and is as long as a leaf, so that it compiles to vector instructions.
"""

import numpy as np

from coincide.counting.boxes import DEPTH, LEAF, Boxes
from coincide.counting.plan import BALL, BELL, BOX, DOME, PEAK, Axes
from coincide.runtime.jit import kernel

_NONE, _SOME, _ALL = range(3)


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
                outcome = _SOME if farthest > axes.limit[axis] else outcome
                nearest, farthest = 0.0, 0.0
        elif shape != BOX or span > width:
            outcome = _SOME
            if shape in (BELL, PEAK):
                exponent += 0.5 * (gap / width) ** 2 if shape == BELL else gap / width
    return _NONE if exponent > axes.cutoff * 1.000001 else outcome


@kernel
def reachable(
    boxes: Boxes,
    axes: Axes,
    before: np.ndarray,
    may_take_whole: bool,
    half: bool,
    first: int,
    start: int,
    table: np.ndarray,
    found: np.ndarray,
) -> tuple[int, int]:
    """List in `found` the pairs of leaves to compare, for query leaves from `start` on.

    A node that coincides wholly goes straight into `table`, which is leaf × class × slot from
    the leaf `first`; `before` holds the class weights before each leaf. With `half`, a leaf
    meets earlier leaves only, at double weight. Stops when `found` might overflow, and returns
    the next query leaf and the number of pairs.
    """
    leaves, count = len(boxes.node), 0
    stack, whole = np.empty((DEPTH, 3), np.int64), np.empty(before.shape[1])
    for leaf in range(start, first + len(table)):
        if count + leaves > len(found):
            return leaf, count
        for label in range(len(whole)):
            whole[label] = 0.0
        stack[0, 0], stack[0, 1], stack[0, 2], top = 0, 0, leaves, 1
        while top:
            top -= 1
            node, a, b = stack[top, 0], stack[top, 1], stack[top, 2]
            if half and a > leaf:
                continue
            # A row's own leaf is always compared, since a row does not coincide with itself.
            own = a <= leaf < b
            relation = (
                _SOME if own else _relation(boxes.low, boxes.high, axes, boxes.node[leaf], node)
            )
            if relation == _NONE:
                continue
            if relation == _ALL and may_take_whole:
                for label in range(len(whole)):
                    whole[label] += before[b, label] - before[a, label]
            elif b - a == 1:
                found[count, 0], found[count, 1] = leaf, a
                count += 1
            else:
                middle = (a + b) // 2
                stack[top, 0], stack[top, 1], stack[top, 2] = node + 2 * (middle - a), middle, b
                stack[top + 1, 0], stack[top + 1, 1], stack[top + 1, 2] = node + 1, a, middle
                top += 2
        for label in range(len(whole)):
            for slot in range(LEAF):
                table[leaf - first, label, slot] = whole[label] * (2 if half else 1)
    return first + len(table), count


@kernel
def compare(
    boxes: Boxes,
    axes: Axes,
    labels: np.ndarray,
    weights: np.ndarray,
    pairs: np.ndarray,
    half: bool,
    first: int,
    table: np.ndarray,
    strips: np.ndarray,
    sources: np.ndarray,
) -> int:
    """Add the weighted degrees between these pairs of leaves to `table`.

    If `strips` has room, they go there instead, for pair tests to multiply; `sources` then gets
    each strip's query leaf and its row's place. Returns the number of strips.
    """
    points, low, high = boxes.points, boxes.low, boxes.high
    undecided, alive = np.empty(points.shape[1] + 2, np.int64), np.empty(LEAF + 1, np.int64)
    degree, squares, exponent = np.empty(LEAF), np.empty(LEAF), np.empty(LEAF)
    count = 0
    for pair in range(len(pairs)):
        leaf, other = np.uint64(pairs[pair, 0]), np.uint64(pairs[pair, 1])
        node, other_node, place = boxes.node[leaf], boxes.node[other], leaf - np.uint64(first)
        for slot in range(LEAF):
            degree[slot] = weights[other, slot]
        active, only_boxes = 0, True
        for axis in range(points.shape[1]):
            least, most, reach = low[node, axis], high[node, axis], axes.reach[axis]
            span = max(most - low[other_node, axis], high[other_node, axis] - least)
            if axes.shape[axis] == BOX and span <= reach:
                continue
            undecided[active], active = axis, active + 1
            only_boxes &= axes.shape[axis] == BOX
            for slot in range(LEAF):
                value = points[other, axis, slot]
                inside = (value - most <= reach) & (least - value <= reach)
                degree[slot] = degree[slot] if inside else 0.0
        living = 0
        for slot in range(LEAF):
            alive[living] = slot
            living += degree[slot] > 0
        times = 2.0 if half and leaf != other else 1.0
        direct = only_boxes and active > 0 and len(strips) == 0
        for at in range(living):
            row = np.uint64(alive[at])
            weight, label = weights[other, row] * times, np.uint64(labels[other, row])
            if direct:
                _add_boxes(points, axes.width, undecided, active, leaf, other, row, weight, degree, table, place, label)  # fmt: skip
                if leaf == other:
                    table[place, label, row] -= 1.0
                continue
            for slot in range(LEAF):
                degree[slot] = weight
            if leaf == other:
                degree[row] = weight - 1.0
            _weigh(points, axes, undecided, active, leaf, other, row, degree, squares, exponent)
            if len(strips):
                for slot in range(LEAF):
                    strips[count, slot] = degree[slot]
                sources[count, 0], sources[count, 1] = leaf, other * np.uint64(LEAF) + row
                count += 1
            else:
                for slot in range(LEAF):
                    table[place, label, slot] += degree[slot]
    return count


@kernel(inline="always")
def _add_boxes(
    points, width, undecided, active, leaf, other, row, weight, degree, table, place, label
):  # type: ignore[no-untyped-def]
    """The commonest case, windows alone, in as few passes along the strip as possible."""
    a = np.uint64(undecided[0])
    x, wx = points[other, a, row], width[a]
    if active == 1:
        for slot in range(LEAF):
            table[place, label, slot] += weight if abs(points[leaf, a, slot] - x) <= wx else 0.0
        return
    b = np.uint64(undecided[1])
    y, wy = points[other, b, row], width[b]
    if active == 2:
        for slot in range(LEAF):
            inside = (abs(points[leaf, a, slot] - x) <= wx) & (abs(points[leaf, b, slot] - y) <= wy)
            table[place, label, slot] += weight if inside else 0.0
        return
    for slot in range(LEAF):
        inside = (abs(points[leaf, a, slot] - x) <= wx) & (abs(points[leaf, b, slot] - y) <= wy)
        degree[slot] = weight if inside else 0.0
    for at in range(2, active - 1):
        a = np.uint64(undecided[at])
        x, wx = points[other, a, row], width[a]
        for slot in range(LEAF):
            degree[slot] = degree[slot] * (abs(points[leaf, a, slot] - x) <= wx)
    a = np.uint64(undecided[active - 1])
    x, wx = points[other, a, row], width[a]
    for slot in range(LEAF):
        table[place, label, slot] += degree[slot] * (abs(points[leaf, a, slot] - x) <= wx)


@kernel(inline="always")
def _weigh(points, axes, undecided, active, leaf, other, row, degree, squares, exponent):  # type: ignore[no-untyped-def]
    """Multiply a strip by every undecided axis."""
    in_ball, decays = False, False
    for at in range(active):
        axis = np.uint64(undecided[at])
        x, width, shape = points[other, axis, row], axes.width[axis], axes.shape[axis]
        if shape == BOX:
            for slot in range(LEAF):
                degree[slot] = degree[slot] * (abs(points[leaf, axis, slot] - x) <= width)
        elif shape == BALL:
            limit = axes.limit[axis]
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
                    degree[slot] = degree[slot] * (square <= limit)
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


@kernel
def deposit(
    strips: np.ndarray, sources: np.ndarray, labels: np.ndarray, first: int, table: np.ndarray
) -> None:
    """Add tested strips to `table`."""
    for strip in range(len(strips)):
        place = np.uint64(sources[strip, 0] - first)
        label = np.uint64(labels[sources[strip, 1] // LEAF, sources[strip, 1] % LEAF])
        for slot in range(LEAF):
            table[place, label, slot] += strips[strip, slot]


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
