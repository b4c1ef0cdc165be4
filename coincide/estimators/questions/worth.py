"""What each term is worth: the rise in error without it, and the terms that stand in for it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from coincide.estimators.auto.encoding import BINS
from coincide.estimators.questions.refits import Fit, Refits, Rise, Unit, terms_of
from coincide.estimators.questions.smallest_set import pruned

ONE_BY_ONE = 16  # the less used terms are first left out all at once
COSTLY_ROWS = 8_000  # from here on, so are all that the core does without
MADE_UP = 0.6  # stand-ins make up for this share of the log loss that a term saves
MOST_MISSES = 2  # candidates that fail, before the search for stand-ins ends
PROBE = 4_000


@dataclass(frozen=True)
class StandIns:
    """Units that make up for one another, and the rise without them all."""

    units: tuple[Unit, ...]
    rise: Rise


def rises(refits: Refits, core: Sequence[Unit]) -> dict[Unit, Rise]:
    """The rise without each unit. A block that is not missed vouches for all its members."""
    ranked = list(dict.fromkeys([*core, *refits.ranked()]))
    found = dict.fromkeys(refits.units, Rise(0.0, 0.0, 0.0))  # constants and identifiers stay so
    singly = min(ONE_BY_ONE, len(core)) if len(refits.table) >= COSTLY_ROWS else ONE_BY_ONE
    blocks = [[unit] for unit in ranked[:singly]] + [ranked[singly:]]
    while blocks := [block for block in blocks if block]:
        fits = refits.each([refits.terms - terms_of(block) for block in blocks])
        halves = []
        for block, fit in zip(blocks, fits, strict=True):
            rise = refits.rise(refits.full, fit)
            if rise.value and not terms_of(block) & terms_of(core):
                # The core is still there, so a fit that does worse than it has only gone astray.
                rise = min(rise, refits.rise(refits.full, refits.of(core)), key=lambda r: r.value)
            if len(block) == 1:
                found[block[0]] = rise
            elif rise.felt:
                halves += [block[: len(block) // 2], block[len(block) // 2 :]]
            else:
                found |= dict.fromkeys(block, Rise(0.0, 0.0, rise.high))
        blocks = halves
    return found


def stand_ins(refits: Refits, core: Sequence[Unit], single: dict[Unit, Rise]) -> list[StandIns]:
    """Find who makes up for each unit that the core needs but the full set hardly misses."""
    whole, found = refits.of(core), []
    others = [unit for unit in refits.ranked() if not terms_of(core).intersection(unit)]
    for unit in core[:ONE_BY_ONE] if others else ():
        rest = [other for other in core if other != unit]
        needed = refits.rise(whole, refits.of(rest))
        if not needed.clear or single[unit].value > (1 - MADE_UP) * needed.value:
            continue
        if group := _making_up(refits, whole, rest, _most_alike(refits, unit, others)):
            (without,) = refits.each([refits.terms - terms_of([unit, *group])])
            together = refits.rise(refits.full, without)
            members = tuple(sorted([unit, *group], key=refits.units.index))
            # Yet other terms may make up for the group, and then only the core shows its worth.
            found.append(StandIns(members, together if together.clear else needed))
    return found


def _making_up(refits: Refits, whole: Fit, rest: list[Unit], candidates: list[Unit]) -> list[Unit]:
    """The candidates that each restore the core's log loss; or else a few that do so together."""
    enough = MADE_UP * refits.loss(whole) + (1 - MADE_UP) * refits.loss(refits.of(rest))

    def restores(units: list[Unit]) -> bool:
        return refits.loss(refits.of([*rest, *units])) <= enough

    group: list[Unit] = []
    for tried, candidate in enumerate(candidates):
        if tried - len(group) >= MOST_MISSES:
            break
        group += [candidate] * restores([candidate])
    if group or not restores(candidates):
        return group
    return pruned(candidates, restores)


def _most_alike(refits: Refits, unit: Unit, others: list[Unit]) -> list[Unit]:
    """Order units by how much more often their rows coincide where those of `unit` do."""
    model = refits.inquiry.study.model
    cells: dict[str, np.ndarray] = {}
    for column, ranks in zip(model.table.columns, model.inputs.ranks[:PROBE].T, strict=True):
        cells.setdefault(column.term, ranks.astype(np.int64) // (BINS * (1 + 3 * column.ordered)))

    def likeness(first: str, second: str) -> float:
        if first not in cells or second not in cells:  # a written detector hides its columns
            return np.inf if second not in cells else 0.0
        counts = np.bincount(cells[first] * (BINS + 1) + cells[second], None, (BINS + 1) ** 2)
        table = counts.reshape(BINS + 1, -1)
        table = table[table.any(1)][:, table.any(0)]
        expected = np.outer(table.sum(1), table.sum(0)) / table.sum()
        freedom = (len(table) - 1) * (table.shape[1] - 1)
        return float((np.square(table - expected) / expected).sum() - freedom)

    return sorted(others, key=lambda other: -max(likeness(a, b) for a in unit for b in other))
