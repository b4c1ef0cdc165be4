"""Giving the files of a glob the same columns, of the same types."""

from collections.abc import Sequence
from typing import NamedTuple

import polars as pl

from coincide.data.column import LARGEST_EXACT
from coincide.data.files.options import type_option
from coincide.data.files.part import ROW, Part
from coincide.errors import CoincideError, counted


class _InFile(NamedTuple):
    """A column as one file holds it."""

    title: str
    values: pl.LazyFrame
    dtype: pl.DataType


def aligned(
    names: Sequence[str], parts: Sequence[Part], frames: Sequence[pl.LazyFrame]
) -> list[pl.LazyFrame]:
    """Return each part's frame with just these columns, under their own names."""
    if len(parts) == 1:
        return [frames[0].select(pl.col(parts[0].fields[name]).alias(name) for name in names)]
    columns: dict[str, list[_InFile]] = {name: [] for name in names}
    for part, frame in zip(parts, frames, strict=True):
        schema = frame.collect_schema()
        for name in columns.keys() & part.fields.keys():
            key = part.fields[name]
            columns[name].append(_InFile(part.title, frame.select(value=key), schema[key]))
    dtypes = {name: _common_type(name, found) for name, found in columns.items()}
    return [
        frame.select(_field(part, name).cast(dtype).alias(name) for name, dtype in dtypes.items())
        for part, frame in zip(parts, frames, strict=True)
    ]


def _field(part: Part, name: str) -> pl.Expr:
    """A column that the file lacks is missing in each of its rows."""
    return pl.col(part.fields[name]) if name in part.fields else pl.when(pl.col(ROW) < 0).then(None)


def _common_type(name: str, columns: list[_InFile]) -> pl.DataType:
    """Return the type that holds the column's values in every file."""
    if len({column.dtype for column in columns}) > 1:
        # A writer picks any type for a column without values.
        filled = [one for one in columns if one.values.drop_nulls().head(1).collect().height]
        columns = filled or columns[:1]
    titles = {dtype: title for title, _, dtype in reversed(columns)}
    if len(titles) == 1:
        return columns[0].dtype
    if all(dtype in (pl.String, pl.Categorical, pl.Enum) for dtype in titles):
        return pl.String()
    alike = all(dtype.is_numeric() for dtype in titles) or (
        all(dtype in (pl.Date, pl.Datetime) for dtype in titles)
        and len({getattr(dtype, "time_zone", None) for dtype in titles}) == 1
    )
    if alike:
        empty = [pl.DataFrame(schema={"value": dtype}) for dtype in titles]
        common = pl.concat(empty, how="vertical_relaxed").dtypes[0]
        huge = (pl.col("value").cast(pl.Float64).abs() >= LARGEST_EXACT).any()
        rounded = (frame for _, frame, dtype in columns if dtype.is_integer() and common.is_float())
        if not any(frame.select(huge).collect().item() for frame in rounded):
            return common
    kinds = " but ".join(f"{dtype} in {title}" for dtype, title in list(titles.items())[:2])
    raise CoincideError(
        f"{name!r} is {kinds}. Give it one type, as in {type_option(name, 'text')}."
    )


def absences(names: list[str], parts: Sequence[Part]) -> list[str]:
    """Note the columns that some files lack, and refuse one that they spell otherwise."""
    notes = []
    for name in names:
        lacking = [part for part in parts if name not in part.fields]
        for part in lacking:
            for other in part.fields:
                if other.casefold() == name.casefold():
                    raise CoincideError(
                        f"The column {name!r} is spelt {other!r} in {part.title}. "
                        "Give it one name in every file."
                    )
        if lacking:
            notes.append(
                f"{name!r} is absent from {counted(len(lacking), 'file')}, such as "
                f"{lacking[0].title}, and has missing values there."
            )
    return notes
