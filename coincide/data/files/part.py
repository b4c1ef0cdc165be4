"""One file's table, before its text is typed."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import polars as pl

from coincide.data.files.options import ReadOptions, type_option
from coincide.errors import listing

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
        rows: How many `frame` has, if that is known without a pass over it.
        separator: Between cells. A semicolon suggests decimal commas.
        pointed: The columns whose decimal mark is known to be a point.
        text_figures: The columns in which a workbook stores some figures as text.
        true_numbers: The columns in which a workbook stores some as numbers.
    """

    title: str
    frame: pl.LazyFrame
    fields: dict[str, str]
    head: dict[str, list[str]]
    size: int
    rows: int | None
    notes: tuple[str, ...] = ()
    separator: str = ""
    pointed: frozenset[str] = field(default_factory=frozenset)
    text_figures: frozenset[str] = field(default_factory=frozenset)
    true_numbers: frozenset[str] = field(default_factory=frozenset)

    def without_index(self, index: Sequence[str], options: ReadOptions) -> "Part":
        """Leave out row names, as a frame does. Those of a sorted table give its classes away."""
        left = [name for name in index if name not in options.types]
        if not left or len(left) == len(self.fields):
            return self
        note = (
            f"Left out the unnamed index of {self.title}, {listing(left)}. "
            f"To keep it, give it a type, as in {type_option(left[0], 'text')}."
        )
        return replace(
            self,
            fields={name: key for name, key in self.fields.items() if name not in left},
            head={name: cells for name, cells in self.head.items() if name not in left},
            notes=(*self.notes, note),
        )
