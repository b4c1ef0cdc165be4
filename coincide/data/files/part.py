"""One file's table, before its text is typed."""

from dataclasses import dataclass, field

import polars as pl

ROW = "row"
HEAD_ROWS = 200


@dataclass(frozen=True)
class Part:
    """What every format is read into.

    Attributes:
        frame: The cells, and in `ROW` each row's number as a spreadsheet would show it.
        fields: Each column's name in `frame`, which is safe from polars' patterns.
        head: The first cells of each column that is text yet to be typed.
        size: In bytes, roughly.
        separator: Between cells. A semicolon suggests decimal commas.
        pointed: The columns whose decimal mark is known to be a point.
    """

    title: str
    frame: pl.LazyFrame
    fields: dict[str, str]
    head: dict[str, list[str]]
    size: int
    notes: tuple[str, ...] = ()
    separator: str = ""
    pointed: frozenset[str] = field(default_factory=frozenset)
