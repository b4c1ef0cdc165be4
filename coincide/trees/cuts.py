"""The best cut of an ordered column, found exactly without trying every one.

For most criteria a node's cost (weight times impurity) never falls when a row joins it. Then no
cut between positions a and b costs less than the rows before a plus the rows after b, and the
search halves only those stretches whose bound beats the best cut so far.
"""

import numpy as np

from coincide.trees.judge import Judge, cost, packed, packed_cost, score, unpack
from coincide.trees.kernel import ONE, ZERO, few, inlined, inner
from coincide.trees.table import Search, Table


@inlined
def first_above(values: np.ndarray, rows: np.ndarray, low: int, high: int, value: float) -> int:
    """The first position in [low, high) whose value is above `value` or missing, else `high`."""
    while low < high:
        middle = (low + high) >> 1
        if values[rows[middle]] <= value:
            low = middle + 1
        else:
            high = middle
    return low


@inlined
def count_present(table: Table, column: int, rows: np.ndarray) -> int:
    """How many of a column's rows come before the missing values."""
    if not table.gaps[column]:
        return len(rows)
    return first_above(table.values[column], rows, ZERO, len(rows), np.inf)


@inner
def add_rows(table: Table, rows: np.ndarray, counts: np.ndarray) -> None:
    """Add each row's weight to its class."""
    labels, weights, bits = table.labels, table.weights, 63 // len(counts)
    if table.weighted or len(rows) >> bits:
        for i in range(few(len(rows))):
            counts[labels[rows[i]]] += weights[rows[i]]
        return
    key = 0  # all the counts in one register, so that no row waits for the last one's store
    for i in range(len(rows)):
        key += 1 << labels[rows[np.uint64(i)]] * bits
    for k in range(len(counts)):
        counts[k] += key >> k * bits & (1 << bits) - 1


@inlined
def complete(search: Search) -> bool:
    """Give the trial's second child the rest of the node. Returns whether both are big enough."""
    left = right = 0.0
    for k in range(few(search.total.shape[1])):
        rest = search.total[0, k] - search.trial[0, k]
        # Fractional weights leave a residue where a class has run out.
        search.trial[1, k] = rest if rest > 1e-12 * search.total[0, k] else 0.0
        left += search.trial[0, k]
        right += search.trial[1, k]
    return min(left, right) >= search.min_leaf


@inlined
def keep_trial(search: Search) -> None:
    for k in range(few(search.total.shape[1])):
        search.children[0, k] = search.trial[0, k]
        search.children[1, k] = search.trial[1, k]


@inlined
def _fill_checkpoints(table: Table, rows: np.ndarray, present: int, search: Search) -> None:
    """Class counts of the first 0, 1, 2... strides, and in the last row, of the missing values."""
    marks = search.checkpoints
    running = search.trial[0]
    for k in range(few(len(running))):
        running[k] = marks[0, k] = marks[-1, k] = 0.0
    step = 1 << search.stride
    for mark in range(present >> search.stride):
        add_rows(table, rows[mark * step : mark * step + step], running)
        for k in range(few(len(running))):
            marks[mark + 1, k] = running[k]
    add_rows(table, rows[present:], marks[-1])


@inlined
def _count_trial(table: Table, rows: np.ndarray, at: int, side: int, search: Search) -> None:
    """Try the rows before `at` as the first child, with the missing values if `side` is 1."""
    mark = at >> search.stride
    for k in range(few(search.trial.shape[1])):
        search.trial[0, k] = search.checkpoints[mark, k] + side * search.checkpoints[-1, k]
    add_rows(table, rows[mark << search.stride : at], search.trial[0])
    complete(search)


@inlined
def _fill_keys(table: Table, rows: np.ndarray, bits: int, keys: np.ndarray) -> None:
    """The packed class counts of the first 0, 1, 2... rows."""
    labels, weights, weighted = table.labels, table.weights, table.weighted
    key = keys[0] = 0
    for i in range(few(len(rows))):
        row = rows[np.uint64(i)]
        key += (np.int64(weights[row]) if weighted else 1) << labels[row] * bits
        keys[np.uint64(i + 1)] = key


@inlined
def _edge_near(values: np.ndarray, rows: np.ndarray, low: int, middle: int, high: int) -> int:
    """A position in (low, high), near `middle`, where the value changes; or 0."""
    value = values[rows[middle]]
    if values[rows[middle - 1]] != value:
        return middle
    if values[rows[high - 1]] != value:
        return first_above(values, rows, middle, high, value)
    if values[rows[low]] != value:
        return first_above(values, rows, low, middle, np.nextafter(value, -np.inf))
    return 0


@inner
def best_cut(
    table: Table,
    column: int,
    rows: np.ndarray,
    judge: Judge,
    search: Search,
    parent_cost: float,
    floor: float,
    tie: float,
) -> tuple[float, int, bool]:
    """The gain of the best cut above `floor`, its position (0 if none), and whether missing
    values join the low side. Of cuts within `tie` of each other, the lowest wins."""
    values = table.values[column]
    present = count_present(table, column, rows)
    gaps = present < len(rows)
    best, best_at, best_side = floor, 0, 0
    # Reading a value misses the cache. Where few are equal, only a winning cut is checked.
    tied = table.tied[column]
    if present == 0 or (tied and values[rows[0]] == values[rows[-1]]):
        return best, 0, False
    total = packed(judge, search.total, ZERO) if table.whole else -1
    if total >= 0:
        _fill_keys(table, rows, judge.bits, search.keys)
    else:
        _fill_checkpoints(table, rows, present, search)
    trial, stack = search.trial, search.segments
    for side in range(1 + gaps):
        # With missing values on the high side, one more cut parts them from all the rest.
        stack[0, 0], stack[0, 1] = 0, present + (gaps and side == 0)
        stack[0, 2] = stack[0, 3] = 0.0
        size = 1
        while size:
            size -= 1
            low, high = int(stack[size, 0]), int(stack[size, 1])
            before, after = stack[size, 2], stack[size, 3]
            needed = best - tie if low < best_at and side == best_side else best + tie
            if high - low < 2 or (judge.monotone and parent_cost - before - after < needed):
                continue
            at = (low + high) >> 1
            if high - low > 2 << search.stride:
                at = at >> search.stride << search.stride
            if tied:
                at = present if high > present else _edge_near(values, rows, low, at, high)
                if at == 0:
                    continue
            key, left, right = 0, 0.0, 0.0
            if total >= 0:
                key = search.keys[at] + (total - search.keys[present] if side else 0)
                if judge.is_score:
                    unpack(judge, key, trial)
                    complete(search)
                else:
                    left, right = packed_cost(judge, key), packed_cost(judge, total - key)
            else:
                _count_trial(table, rows, at, side, search)
                if not judge.is_score:
                    left, right = cost(judge, trial, ZERO), cost(judge, trial, ONE)
            gain = score(judge, trial, np.intp(2)) if judge.is_score else parent_cost - left - right
            needed = best - tie if at < best_at and side == best_side else best + tie
            if gain > needed and values[rows[at - 1]] != values[rows[at]]:
                if total >= 0:
                    unpack(judge, key, trial)
                if complete(search):
                    best, best_at, best_side = gain, at, side
                    keep_trial(search)
            # The half with the better bound goes on top, to raise `best` early.
            lower = size + (before + right <= left + after)
            upper = 2 * size + 1 - lower
            stack[lower, 0], stack[lower, 1] = low, at
            stack[lower, 2], stack[lower, 3] = before, right
            stack[upper, 0], stack[upper, 1] = at, high
            stack[upper, 2], stack[upper, 3] = left, after
            size += 2
    return best, best_at, best_side == 1


@inner
def threshold_between(low: float, high: float) -> float:
    """A number with few digits near the middle of [low, high)."""
    if np.isnan(high):
        return np.inf
    if np.isinf(low):
        return np.nextafter(high, -np.inf) if abs(high) > 1e15 else np.floor(high) - 1
    middle = low / 2 + high / 2
    digits = -np.floor(np.log10((high - low) / 4))
    power = 10.0 ** abs(digits)
    short = np.rint(middle * power) / power if digits > 0 else np.rint(middle / power) * power
    if low <= short < high:
        return short
    return middle if low <= middle < high else low
