"""Columns of text that spell numbers or dates, read as a file's cells would be."""

import re
from dataclasses import replace
from typing import Literal, NamedTuple

from coincide.data.codes import observed
from coincide.data.column import LARGEST_EXACT, Column
from coincide.errors import CoincideError, listing

_SAMPLED_LEVELS = 200
_MOST_MISFITS = 500
_FEW_WORDS = 3
# A figure comes first, after any sign or currency; or a year comes after the name of a month.
_MEASUREMENT = re.compile(r"\W{0,4}\d|\s*[^\W\d]+\.? \d\d?,? \d{4}")


class Measured(NamedTuple):
    """A column's text as values. `doubt` says why they cannot be trusted, if they cannot."""

    column: Column
    doubt: str | None = None


def may_be_measured(column: Column) -> bool:
    """A quick test, which passes all text that spells numbers or dates, and little other."""
    if not column.plain_text:
        return False
    some = column.levels[:: len(column.levels) // 20 + 1].tolist()
    return any(map(_MEASUREMENT.match, some))


def measured(
    column: Column, kind: Literal["number", "date"] | None = None, spelling: str | None = None
) -> Measured | None:
    """Read a column of text, or return None if it holds labels or codes such as 007."""
    import polars as pl

    from coincide.data.cells.guesses import CellOptions, Guesser
    from coincide.data.from_polars import column_from

    name, text = column.name, pl.col("text")
    guesser = Guesser(CellOptions.spelt(spelling, {name: kind} if kind else {}))
    sample = dict.fromkeys(column.levels[:: len(column.levels) // _SAMPLED_LEVELS + 1].tolist())
    if (guess := guesser.typed(name, sample, insist=False)) is None:
        return None
    cells, tried = pl.DataFrame({"text": column.levels.tolist()}, {"text": pl.String}), set()
    # As in a file, the cells that do not fit join the sample, until the guess stays the same.
    while guess is not None and guess not in tried:
        tried.add(guess)
        last, misfits = guess, cells.filter(guess.odd(text))["text"].head(_MOST_MISFITS).to_list()
        sample |= dict.fromkeys(misfits)
        guess = guesser.typed(name, sample, insist=True) if misfits else last
    if guess is None or last.reading.noun == "boolean":
        return None
    words = guesser.values(misfits)
    values = cells.lazy().select(last.value(text)).collect().to_series()
    rounded = values.dtype == pl.Float64 and (values.abs() >= LARGEST_EXACT).any()
    if not kind and (len(words) > _FEW_WORDS or (rounded and values.is_duplicated().any())):
        return None
    doubt = last.doubt(guesser.values(sample))
    if words:
        doubt = f"beside {last.reading.noun}s it has {listing(words, _FEW_WORDS)}"
    by_row = values.extend_constant(None, 1).gather(column.values)  # the code -1 takes the last
    return Measured(replace(column_from(name, by_row), spelling=last.reading.convention), doubt)


def as_measured(
    column: Column, kind: Literal["number", "date"], spelling: str | None = None
) -> Column:
    """Read text that must spell numbers, or dates and times. Other columns stay as they are."""
    if not column.plain_text:
        return column
    found = measured(observed(column), kind, spelling)
    assert found is not None
    if found.doubt:
        raise CoincideError(f"{column.name!r} cannot be read as {kind}s: {found.doubt}.")
    return found.column
