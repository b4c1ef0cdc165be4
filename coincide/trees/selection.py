"""Which column splits a node, and which way each of its rows then goes."""

from typing import NamedTuple

import numpy as np

from coincide.trees.cuts import add_rows, best_cut
from coincide.trees.judge import Judge, cost, gain
from coincide.trees.kernel import few, inlined, inner
from coincide.trees.subsets import best_subset, branch_per_level, count_levels
from coincide.trees.table import Search, Table


class Split(NamedTuple):
    """The best split of one column. Its counts and level branches are in the `Search`."""

    merit: float  # the gain, less what chance would give; -inf if there is no split
    gain: float
    branches: int
    levels: int  # of a category; 0 for a cut
    position: int  # of a cut
    missing_low: bool


@inner
def open_node(table: Table, rows: np.ndarray, judge: Judge, search: Search) -> tuple[float, float]:
    """Count a node's classes. Returns its weight (0 if it is pure) and its cost."""
    total = search.total[0]
    for k in range(few(len(total))):
        total[k] = 0.0
    add_rows(table, rows, total)
    weight, present = 0.0, 0
    for k in range(few(len(total))):
        weight += total[k]
        present += total[k] > 0
    if present < 2:
        return 0.0, 0.0
    return weight, 0.0 if judge.is_score else cost(judge, search.total, np.intp(0))


@inlined
def _deviance(counts: np.ndarray, row: int, scale: np.ndarray) -> float:
    weight = terms = 0.0
    for k in range(few(len(scale))):
        count = counts[row, k] * scale[k]
        if count > 0:
            weight += count
            terms += count * np.log(count)
    return 2 * (weight * np.log(weight) - terms) if weight > 0 else 0.0


@inner
def evidence_for(search: Search, branches: int, scale: np.ndarray) -> float:
    """The deviance that the last split searched removes: its likelihood-ratio statistic."""
    evidence = _deviance(search.total, np.intp(0), scale)
    for branch in range(few(branches)):
        evidence -= _deviance(search.children, branch, scale)
    return evidence


@inlined
def _cut_odds(table: Table, column: int, rows: np.ndarray, position: int) -> float:
    """The log odds against a threshold, drawn at random, falling in a cut's gap.

    Of two cuts that part the rows equally well, this prefers the one with the wider margin.
    """
    values = table.values[column]
    odds = table.spread[column] / (values[rows[position]] - values[rows[position - 1]])
    return np.log(min(odds, 50.0 * table.distinct[column])) if odds > 1 else 0.0


@inlined
def _subset_odds(search: Search, branches: int, levels: int) -> float:
    """The log of the number of ways to part the levels in two; more if each has a branch."""
    odds = np.log(2.0) * (levels - 1) + np.log(1 - 0.5 ** (levels - 1))
    present = 0
    for k in range(few(search.total.shape[1])):
        present += search.total[0, k] > 0
    return odds * (present - 1) if branches > 2 else odds


@inner
def split_column(
    table: Table,
    column: int,
    rows: np.ndarray,
    judge: Judge,
    search: Search,
    weight: float,
    parent_cost: float,
    floor: float,
) -> Split:
    """The best split of an open node on one column. Gains up to `floor` may be overlooked."""
    tie = tolerance(weight, parent_cost)
    branches, levels, position, missing_low = few(2), 0, 0, False
    worth = -np.inf
    if not table.unordered[column]:
        best, position, missing_low = best_cut(
            table, column, rows, judge, search, parent_cost, floor, tie
        )
        if position:
            worth = best
    else:
        levels = count_levels(table, column, rows, search)
        if search.multiway:
            branches = branch_per_level(search, levels)
            if branches > 1:
                worth = gain(judge, search.children, branches, parent_cost)
        elif levels > 1:
            worth = best_subset(judge, search, levels, parent_cost, tie)
    merit = worth
    if search.corrected and worth > -np.inf:
        # The best of m splits of pure noise removes a deviance of about 2 log m.
        evidence = evidence_for(search, branches, judge.scale)
        if position:
            chance = 2 * _cut_odds(table, column, rows, position)
        else:
            chance = 2 * _subset_odds(search, branches, levels)
            # Levels with one row each fit any labels, and are evidence of nothing.
            chance += evidence * (levels - 2) / max(weight - 2, 1.0)
        merit -= chance * max(abs(worth), tie) / max(evidence, tie)
    return Split(merit, worth, branches, levels, position, missing_low)


@inlined
def tolerance(weight: float, parent_cost: float) -> float:
    """Gains closer than this differ only by rounding."""
    return 1e-11 * (abs(parent_cost) if parent_cost else weight)


@inner
def rank_columns(
    table: Table,
    order: np.ndarray,
    start: int,
    stop: int,
    judge: Judge,
    search: Search,
    weight: float,
    parent_cost: float,
    floor: float,
    columns: np.ndarray,
    merits: np.ndarray,
) -> int:
    """Fill `columns` and `merits` with the best columns above `floor`. Returns how many."""
    tie = tolerance(weight, parent_cost)
    found = 0
    for column in range(few(len(order))):
        rows = order[column][start:stop]
        merit = split_column(table, column, rows, judge, search, weight, parent_cost, floor).merit
        if not merit > floor + tie:
            continue
        found = min(found + 1, len(columns))
        place = found - 1
        while place and merit > merits[place - 1] + tie:
            columns[place], merits[place] = columns[place - 1], merits[place - 1]
            place -= 1
        columns[place], merits[place] = column, merit
        if found == len(columns):
            floor = merits[found - 1]
    return found


@inner
def mark_branches(
    values: np.ndarray, rows: np.ndarray, split: Split, search: Search, branch_of: np.ndarray
) -> None:
    """Write down the branch of each row, for a split that was the last one searched."""
    start = 0
    for level in range(few(split.levels)):
        for i in range(start, search.level_ends[level]):
            branch_of[rows[i]] = search.level_branches[level]
        start = search.level_ends[level]
    if split.levels:
        return
    for i in range(len(rows)):
        branch_of[rows[i]] = i >= split.position
    i = len(rows) - 1
    while split.missing_low and np.isnan(values[rows[i]]):
        branch_of[rows[i]] = 0
        i -= 1


@inner
def _copy(source: np.ndarray, target: np.ndarray) -> None:
    for i in range(len(target)):
        target[i] = source[i]


@inner
def partition(
    source: np.ndarray,
    start: int,
    stop: int,
    target: np.ndarray,
    offset: int,
    branch_of: np.ndarray,
    branches: int,
    edges: np.ndarray,
    spare: np.ndarray,
) -> None:
    """Group a node's rows by branch in every column, in their order. `target` may be `source`.

    Branch b then lies in `target` between `edges[b]` and `edges[b + 1]`, from `offset` on.
    """
    for column in range(len(source)):
        rows, out = source[column][start:stop], target[column][offset : offset + stop - start]
        if branches == 2:
            low = high = np.uint64(0)
            for i in range(len(rows)):  # writes both ways, because a jump would be mispredicted
                row = rows[i]
                side = np.uint64(branch_of[row])
                out[low] = spare[high] = row
                low += np.uint64(1) - side
                high += side
            _copy(spare, out[low:])
            edges[0], edges[1], edges[2] = offset, offset + int(low), offset + len(rows)
            continue
        for branch in range(branches + 2):
            edges[branch] = 0
        for i in range(len(rows)):
            spare[i] = rows[i]
            edges[branch_of[rows[i]] + 2] += 1
        edges[0] = edges[1] = offset
        for branch in range(2, branches + 1):
            edges[branch] += edges[branch - 1]
        for i in range(len(rows)):
            slot = branch_of[spare[i]] + 1
            target[column, edges[slot]] = spare[i]
            edges[slot] += 1
