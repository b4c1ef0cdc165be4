"""One streaming pass over some columns, which tests a guess about each on every cell."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import cast

import polars as pl

from coincide.data.files.contents import reading
from coincide.data.files.guesses import Labels, Typed
from coincide.data.files.part import ROW, Part

_MOST_ODD_CELLS = 500


@dataclass
class Tally:
    """What a pass found in one column.

    Attributes:
        values: How many cells gave a value.
        odd: How often each of the first few odd cells occurs, in the order of the rows.
        unlisted: How many odd cells are beyond those.
        largest: The greatest size of a floating-point value.
        places: Where each odd cell first occurs.
        held: The values of each part, by its position, if they were asked for.
    """

    values: int = 0
    odd: Counter[str] = field(default_factory=Counter)
    unlisted: int = 0
    largest: float = 0.0
    places: dict[str, str] = field(default_factory=dict)
    held: dict[int, list[pl.Series]] = field(default_factory=dict)


def survey(
    parts: Sequence[Part], guesses: Mapping[str, Typed | Labels], hold: bool
) -> dict[str, Tally]:
    tallies = {name: Tally() for name in guesses}
    for position, part in enumerate(parts):
        fields = {name: part.fields[name] for name in guesses if name in part.head}
        if not fields:
            continue
        values, suspects = {}, {}
        for name, key in fields.items():
            text, guess = pl.col(key), guesses[name]
            values[f"{key} value"] = guess.value(text)
            suspects[f"{key} suspect"] = text.is_not_null() & guess.suspect(
                text, pl.col(f"{key} value")
            )
        query = (
            part.frame.select(ROW, *fields.values()).with_columns(**values).with_columns(**suspects)
        )
        with reading(part.title):
            for batch in query.collect_batches(engine="streaming"):
                for name, key in fields.items():
                    tally, value = tallies[name], batch[f"{key} value"]
                    tally.values += len(value) - value.null_count()
                    if value.dtype == pl.Float64:
                        ends = cast(list[float], [value.max() or 0.0, value.min() or 0.0])
                        tally.largest = max(tally.largest, *map(abs, ends))
                    if hold:
                        tally.held.setdefault(position, []).append(value)
                    if (suspect := batch[f"{key} suspect"]).any():
                        cells = pl.DataFrame({"text": batch[key], ROW: batch[ROW]}).filter(suspect)
                        _count(tally, cells.filter(guesses[name].odd(pl.col("text"))), part.title)
    return tallies


def _count(tally: Tally, cells: pl.DataFrame, title: str) -> None:
    counts = cells.group_by("text", maintain_order=True).agg(pl.len(), pl.col(ROW).first())
    tally.unlisted += len(cells)
    for text, count, row in counts.head(2 * _MOST_ODD_CELLS).iter_rows():
        if text in tally.odd or len(tally.odd) < _MOST_ODD_CELLS:
            tally.odd[text] += count
            tally.unlisted -= count
            tally.places.setdefault(text, f"row {row:,} of {title}")
