"""Finding the table among a title, a header, empty rows, totals and footnotes."""

import math
import re
from collections.abc import Sequence
from itertools import pairwise

import polars as pl

from coincide.data.files.numbers import MARKS, Spelt
from coincide.data.files.options import ReadOptions, option
from coincide.data.files.part import ROW
from coincide.data.files.spellings import is_missing, tidied, tidy
from coincide.errors import CoincideError, counted, listing

Rows = Sequence[Sequence[str]]

_FIGURE = re.compile(r"[-+(]?[$€£]?\d[\d.,:/ T-]*([eE][-+]?\d+)?[%)]?")
_YEAR = re.compile(r"(1[89]|20)\d\d([-/].*)?")
_TOTAL = re.compile(r"(?i)(grand )?(totals?|totale|totaal|sum|summe|gesamt|somme|suma):?")
_REMARK = re.compile(r"(?i)```|#\s|\*+\s?\w|(source|note)s?\s?:|\(\d+ rows?( affected)?\)")


def header_row(top: Rows) -> int:
    """Return the number of the row that names the columns."""
    rows = {at: [cell.strip() for cell in row] for at, row in enumerate(top, 1)}
    rows = {at: row for at, row in rows.items() if any(row)}
    if not rows:
        return 1
    margin = min(next(at for at, cell in enumerate(row) if cell) for row in rows.values())
    # pandas leaves the first heading empty, above its index.
    filled = {
        at: len(row) - row.count("") + (not row[margin] and all(row[margin + 1 : margin + 2]))
        for at, row in rows.items()
    }
    usual = max(list(filled.values())[len(rows) // 2 :])

    def is_remark(at: int) -> bool:
        first = rows[at][margin]
        return first.startswith(("#", "```", "sep=")) and (filled[at] < usual or first[-1] == "=")

    numbers = [at for at in rows if not is_remark(at)] or list(rows)
    header = next((at for at in numbers if filled[at] > usual / 2), numbers[0])
    for at, following in pairwise(number for number in numbers if number > header):
        if _has_figures(rows[at]):
            if filled[at] >= usual:
                break
        elif filled[at] >= filled[header] + (at - 1 in rows) and _heads(rows[at], rows[following]):
            header = at
        elif filled[at] >= usual:
            break
    return header


def _has_figures(row: Sequence[str]) -> bool:
    return any(map(_FIGURE.fullmatch, row))


def _heads(row: Sequence[str], following: Sequence[str]) -> bool:
    """Whether words stand above figures, as names do."""
    pairs = zip(row, following, strict=False)
    return any(_FIGURE.fullmatch(cell) and not is_missing(name) for name, cell in pairs)


def refuse_data_as_header(top: Rows, header: int, title: str) -> None:
    """A file without a header would lose its first row."""
    names = [cell.strip() for cell in top[header - 1]]
    figures = [name for name in names if _FIGURE.fullmatch(name)]
    if not figures or (all(map(_YEAR.fullmatch, figures)) and len(figures) > 1):
        return
    if any(_heads([n if n not in figures else "" for n in names], row) for row in top[header:]):
        return
    counting = [[str(start + at) for at in range(len(figures))] for start in (0, 1)]
    if (len(figures) > 2 and figures in counting) or (names == counting[0]):
        return
    raise CoincideError(
        f"Row {header} of {title} looks like data, not names: {listing(names, 4)}. If the file has "
        f"no header, use {option('header', 0)}. If this is it, use {option('header', header)}."
    )


def skipped(above: Rows, gaps: int, title: str) -> list[str]:
    notes = [f"Skipped {counted(gaps, 'empty row')} in {title}."] if gaps else []
    if remarks := [first for row in above if (first := _first(row)) and first[:4] != "sep="]:
        notes.append(
            f"The header of {title} is row {len(above) + 1}, below {listing(remarks, 2)}. "
            f"To choose another row, use {option('header', 1)}."
        )
    return notes


def _first(row: Sequence[str]) -> str:
    return next(filter(None, map(tidy, row)), "")


def last_row(
    cells: pl.LazyFrame, tail: dict[int, list[str]], header: int, title: str, options: ReadOptions
) -> tuple[int, list[str]]:
    """Return the number of the last row of data, and a note on what is left out below it."""
    rows = [at for at, row in tail.items() if at > header and (any(row) or row == [""])]
    if options.footer is not None:
        return ([header, *rows][: max(len(rows) - options.footer, 0) + 1][-1]), []
    end = len(rows)
    while end > 1 and _is_alone(tail[rows[end - 1]]):
        end -= 1
    wide = end and not _is_alone(tail[rows[end - 1]])
    # A row with one value is data, unless it stands apart or reads like a remark.
    while end < len(rows):
        first = _first(tail[rows[end]])
        apart = wide and rows[end] - 1 not in rows and " " in first
        if apart or _REMARK.match(first):
            break
        end += 1
    if end > 2 and _is_labelled_total([tail[at] for at in rows[:end]]):
        if not _sums(
            cells.filter(pl.col(ROW).is_between(header + 1, rows[end - 1])), tail[rows[end - 1]]
        ):
            raise CoincideError(
                f"Row {rows[end - 1]:,} of {title} is labelled {_first(tail[rows[end - 1]])!r}, "
                "but holds no column's sum. "
                f"Leave it out with {option('footer', len(rows) - end + 1)}, "
                f"or keep it with {option('footer', len(rows) - end)}."
            )
        end -= 1
    left_out = [_first(tail[at]) for at in rows[end:]]
    note = (
        f"Left out {counted(len(left_out), 'row')} below the table in {title}: "
        f"{listing(left_out, 2)}. To keep every row, use {option('footer', 0)}."
    )
    return rows[end - 1] if rows else header, [note] * bool(left_out)


def _is_alone(row: Sequence[str]) -> bool:
    return len(row) - row.count("") <= 1


def _is_labelled_total(rows: Rows) -> bool:
    """Whether the last row, unlike those above it, says "Total" and otherwise holds figures."""
    label, *rest = [cell for cell in rows[-1] if cell] or [""]
    if not _TOTAL.fullmatch(label) or any(label in row for row in rows[:-1]):
        return False
    return all(_FIGURE.search(cell) or is_missing(cell) for cell in rest)


def _sums(cells: pl.LazyFrame, totals: Sequence[str]) -> bool:
    """Whether, in some column, the last cell is the sum of the others."""
    values = [
        Spelt(mark).value(tidied(pl.col(f"c{at}")).str.strip_chars("$€£ "))
        for at, cell in enumerate(totals)
        for mark in MARKS
        if _FIGURE.search(cell)
    ]
    pairs = [pl.struct(all=v.sum(), last=v.last()).alias(str(at)) for at, v in enumerate(values)]
    found = cells.select(pairs).collect(engine="streaming").row(0) if pairs else ()
    return not pairs or any(
        sums["last"] and math.isclose(sums["all"], 2 * sums["last"], rel_tol=1e-3) for sums in found
    )


def column_names(
    frame: pl.LazyFrame, written: dict[str, str], title: str
) -> tuple[dict[str, str], list[str]]:
    """Give each field its own name. A column with neither a name nor a value is no column."""
    unnamed = [field for field, name in written.items() if not name]
    used = {}
    if unnamed:
        holds = (pl.col(unnamed).str.strip_chars() != "").any()
        used = frame.select(holds).collect(engine="streaming").row(0, named=True)
    fields: dict[str, str] = {}
    invented: list[str] = []
    repeated: list[str] = []
    taken = set(written.values())
    for at, (field, name) in enumerate(written.items(), 1):
        if not name and not used[field]:
            continue
        if not name or name in fields:
            changed = repeated if name else invented
            name = f"{name or 'column'}_{at}"
            while name in taken:
                name += "_"
            taken.add(name)
            changed.append(name)
        fields[name] = field
    causes = {"without a name": invented, "that repeat a name": repeated}
    return fields, [
        f"Columns of {title} {cause} are called {listing(names)}, by their position."
        for cause, names in causes.items()
        if names
    ]
