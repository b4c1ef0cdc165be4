"""Second looks at a column of numbers, where one reading for all its cells could lose something."""

from collections.abc import Sequence

import polars as pl

from coincide.data.cells.guesses import Typed
from coincide.data.cells.spellings import stripped
from coincide.data.column import LARGEST_EXACT
from coincide.data.files.options import type_option
from coincide.data.files.part import Part
from coincide.errors import CoincideError

_TEXT, _VALUE = pl.col("text"), pl.col("value")


def _cells(name: str, parts: Sequence[Part], guess: Typed) -> pl.LazyFrame:
    texts = (part.frame.select(text=stripped(pl.col(part.fields[name]))) for part in parts)
    return pl.concat(texts).with_columns(value=guess.value(_TEXT)).drop_nulls()


def refuse_other_mark(name: str, parts: Sequence[Part], own: Typed, shared: Typed) -> None:
    """Refuse if these files, read alone, give other numbers than they do among the rest."""
    cells = _cells(name, parts, shared).with_columns(own=own.value(_TEXT))
    for text, value, alone in cells.filter(pl.col("own") != _VALUE).head(1).collect().rows():
        raise CoincideError(
            f"In {name!r}, {text!r} is {alone} in files such as {parts[0].title}, but {value} by "
            "the decimal mark of the others. Read them apart, or save them all in one way."
        )


def merge_notes(name: str, parts: Sequence[Part], guess: Typed, largest: float) -> list[str]:
    """Refuse or point out cells that were kept apart on purpose, and would be one number."""
    as_text, notes = type_option(name, "text"), []

    def merged(cells: pl.LazyFrame) -> str | None:
        groups = cells.unique().group_by(_VALUE).agg(_TEXT.sort()).filter(_TEXT.list.len() > 1)
        for _, texts in groups.sort(_VALUE).head(1).collect(engine="streaming").rows():
            return (
                f"In {name!r}, {texts[0]!r} and {texts[1]!r} are one value as numbers. To keep "
                f"them apart, use {as_text}. For numbers, use {type_option(name, 'number')}."
            )
        return None

    if largest >= LARGEST_EXACT:
        huge = (
            _cells(name, parts, guess)
            .filter(_VALUE.abs() >= LARGEST_EXACT)
            .with_columns(_TEXT.str.replace_all(r"^\+|[.,]0{0,2}$", ""))
            .filter(_TEXT.str.contains(r"^-?\d+([ ,.']\d{3})*$"))
        )
        if message := merged(huge):
            raise CoincideError(message)
        notes += [
            f"In {name!r}, {text!r} was read as {value}. To keep every digit, use {as_text}."
            for text, value in huge.head(1).collect().rows()
        ]
    sheets = [part for part in parts if name in part.text_figures]
    if sheets and (message := merged(_cells(name, sheets, guess))):
        if not any(name in part.true_numbers for part in sheets):
            raise CoincideError(message)
        notes.append(message)
    return notes
