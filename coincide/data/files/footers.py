"""Finding the table's last row, above any totals and footnotes."""

import math
import re
from collections.abc import Sequence

import polars as pl

from coincide.data.files.layout import FIGURE, Rows, first_cell
from coincide.data.files.numbers import MARKS, Spelt
from coincide.data.files.options import option
from coincide.data.files.part import ROW
from coincide.data.files.spellings import is_missing, tidied
from coincide.errors import CoincideError, counted, listing

_TOTAL = re.compile(r"(?i)(grand )?(totals?|totale|totaal|sum|summe|gesamt|somme|suma):?")
_REMARK = re.compile(r"(?i)#\s|\*+\s?\w|(source|note)s?\s?:|\(\d+ rows?( affected)?\)")


def last_row(cells: pl.LazyFrame, tail: dict[int, list[str]], title: str) -> tuple[int, list[str]]:
    """Return the number of the last row of data, and a note on what is left out below it.

    `tail` holds the last few rows that are not empty, by their numbers.
    """
    numbers, rows = list(tail), list(tail.values())
    end = len(rows)
    while end > 1 and _is_alone(rows[end - 1]):
        end -= 1
    wide = not _is_alone(rows[end - 1])
    # A row with one value is data, unless it stands apart or reads like a remark.
    while end < len(rows):
        first = first_cell(rows[end])
        apart = numbers[end] - 1 not in tail and " " in first
        if first == "```" or (wide and (apart or _REMARK.match(first))):
            break
        end += 1
    if end > 2 and _is_labelled_total(rows[:end]):
        end -= 1
        if not _sums(cells.filter(pl.col(ROW) <= numbers[end]), rows[end]):
            raise CoincideError(
                f"Row {numbers[end]:,} of {title} is labelled {first_cell(rows[end])!r}, but holds "
                f"no column's sum. Leave it out with {option('footer', len(rows) - end)}, "
                f"or keep it with {option('footer', len(rows) - end - 1)}."
            )
    note = (
        f"Left out {counted(len(rows) - end, 'row')} below the table in {title}: "
        f"{listing(map(first_cell, rows[end:]), 2)}. To keep every row, use {option('footer', 0)}."
    )
    return numbers[end - 1], [note] * (end < len(rows))


def _is_alone(row: Sequence[str]) -> bool:
    return len(row) - row.count("") <= 1


def _is_labelled_total(rows: Rows) -> bool:
    """Whether the last row, unlike those above it, says "Total" and otherwise holds figures."""
    label, *rest = [cell for cell in rows[-1] if cell] or [""]
    if not _TOTAL.fullmatch(label) or any(label in row for row in rows[:-1]):
        return False
    return all(FIGURE.search(cell) or is_missing(cell) for cell in rest)


def _sums(cells: pl.LazyFrame, totals: Sequence[str]) -> bool:
    """Whether, in some column, the last cell is the sum of the others."""
    values = [
        Spelt(mark).value(tidied(pl.col(f"c{at}")).str.strip_chars("$€£ "))
        for at, cell in enumerate(totals)
        for mark in MARKS
        if FIGURE.search(cell)
    ]
    pairs = [pl.struct(all=v.sum(), last=v.last()).alias(str(at)) for at, v in enumerate(values)]
    found = cells.select(pairs).collect(engine="streaming").row(0) if pairs else ()
    return not pairs or any(
        sums["last"] and math.isclose(sums["all"], 2 * sums["last"], rel_tol=1e-3) for sums in found
    )
