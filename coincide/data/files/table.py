"""A table in one or more files: opening it, and reading some of its columns."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, Unpack

import polars as pl

from coincide.data.files.columns import Settled, settle
from coincide.data.files.contents import Content, Location, format_of, locate, reading, unpacked
from coincide.data.files.delimited import open_delimited
from coincide.data.files.options import Given, ReadOptions, checked, type_option
from coincide.data.files.part import ROW, Part
from coincide.data.files.typed import open_typed
from coincide.errors import CoincideError, counted, suggest

# Up to this size, the pass that types text keeps its values, which saves reading it twice.
_HELD_BYTES = 64 * 2**20
_MOST_NOTES = 6
_LARGEST_EXACT = 2**53


class Scanned(NamedTuple):
    """Some columns, as lazy parts with one schema whose rows follow each other."""

    parts: list[pl.LazyFrame]
    notes: tuple[str, ...] = ()


@dataclass(frozen=True)
class Files:
    """A table on disk, from `open_files`. Any verb takes one as its data."""

    title: str
    names: tuple[str, ...]
    _parts: tuple[Part, ...] = field(repr=False)
    _options: ReadOptions = field(repr=False)

    def scan(self, columns: Sequence[str]) -> Scanned:
        """Return these columns, in this order. Large files are checked, but not loaded."""
        return self._scan(columns, hold=sum(part.size for part in self._parts) <= _HELD_BYTES)

    def load(self, columns: Sequence[str]) -> tuple[pl.DataFrame, tuple[str, ...]]:
        """Return these columns and their notes, in one pass less than collecting a scan takes."""
        parts, notes = self._scan(columns, hold=True)
        with reading(self.title):
            return pl.concat(parts).collect(), notes

    def _scan(self, columns: Sequence[str], hold: bool) -> Scanned:
        names, parts = list(dict.fromkeys(columns)), self._parts
        _require(names, self.names)
        untyped = [name for name in names if any(name in part.head for part in parts)]
        settled = settle(parts, untyped, self._options, hold)
        with reading(self.title):
            frames = [_values(at, part, names, settled) for at, part in enumerate(parts)]
            schemas = [frame.collect_schema() for frame in frames]
            dtypes = {name: _common_type(name, parts, frames, schemas) for name in names}
        joined = [
            frame.select(
                (
                    pl.col(part.fields[name])
                    if name in part.fields
                    else pl.when(pl.col(ROW) < 0).then(None)
                )
                .cast(dtype)
                .alias(name)
                for name, dtype in dtypes.items()
            )
            for part, frame in zip(parts, frames, strict=True)
        ]
        notes = [note for part in parts for note in part.notes]
        if len(parts) > 1 and len(notes) > _MOST_NOTES:
            notes[_MOST_NOTES:] = [f"There are {len(notes) - _MOST_NOTES:,} more such notes."]
        notes += [note for column in settled.values() for note in column.notes]
        return Scanned(joined, (*notes, *_absences(names, parts)))


def open_files(path: Location, **options: Unpack[Given]) -> Files:
    """Open a table without loading it, so that a verb reads only the columns that it uses.

    The arguments are those of `read`.
    """
    settings = checked(options)
    with reading(repr(path)):
        title, contents = locate(path)
    parts = tuple(_open(content, settings, several=content.title != title) for content in contents)
    names = tuple(dict.fromkeys(name for part in parts for name in part.fields))
    _require(list(settings.types), names)
    return Files(title, names, parts, settings)


def read(path: Location, **options: Unpack[Given]) -> pl.DataFrame:
    """Read a table as every verb would. What a verb would note is a warning here.

    Args:
        path: A file, a glob, an open file, or "-" for standard input. It may be CSV, TSV, a
            workbook, Parquet, Arrow, JSON Lines or JSON, and may be compressed.
        format: "csv", "excel", "parquet", "arrow", "jsonl" or "json".
        sheet: A sheet's name, or its number from 1.
        encoding: Needed for text that is neither Unicode nor Windows-1252.
        separator: The character between cells.
        quote: The character around cells, or "" where quotes are plain text.
        header: The number of the row that names the columns, or 0 for none.
        skip: How many rows to leave out below the header, such as one of units.
        footer: How many rows to leave out at the end, not counting empty ones.
        decimal: The decimal mark, "." or ",".
        date_order: "dmy", "mdy" or "ymd".
        na: More spellings of a missing value, such as "-999".
        types: "text", "number" or "date", for any column.
    """
    files = open_files(path, **options)
    frame, notes = files.load(files.names)
    for note in notes:
        warnings.warn(note, stacklevel=2)
    return frame


def _require(names: Sequence[str], known: Sequence[str]) -> None:
    for name in sorted(set(names) - set(known), key=str):
        raise CoincideError(f"There is no column {name!r}. {suggest(name, known)}")


def _open(content: Content, options: ReadOptions, several: bool) -> Part:
    with reading(content.title):
        content = unpacked(content)
        kind = format_of(content, options)
        if kind == "excel":
            from coincide.data.files.workbooks import open_workbook

            return open_workbook(content, options)
        if kind == "csv":
            return open_delimited(content, options)
        return open_typed(content, kind, options, several)


def _values(at: int, part: Part, names: list[str], settled: dict[str, Settled]) -> pl.LazyFrame:
    """Return one part with the text of these columns typed."""
    typed = {part.fields[name]: settled[name] for name in names if name in part.head}
    if len(typed) == len(names) and typed and all(at in c.tally.held for c in typed.values()):
        return pl.LazyFrame({key: pl.concat(c.tally.held[at]) for key, c in typed.items()})
    return part.frame.with_columns(
        c.guess.value(pl.col(key)).alias(key) for key, c in typed.items()
    )


def _common_type(
    name: str, parts: Sequence[Part], frames: list[pl.LazyFrame], schemas: list[pl.Schema]
) -> pl.DataType:
    """Return the type that holds the column's values in every file."""
    columns = (
        [
            (part.title, frame.select(value=part.fields[name]), schema[part.fields[name]])
            for part, frame, schema in zip(parts, frames, schemas, strict=True)
            if name in part.fields
        ]
        if len(parts) > 1
        else []
    )
    if not columns:
        return schemas[0][parts[0].fields[name]]
    if len({dtype for _, _, dtype in columns}) > 1:
        # A writer picks any type for a column without values.
        columns = [c for c in columns if c[1].drop_nulls().head(1).collect().height] or columns[:1]
    titles = {dtype: title for title, _, dtype in reversed(columns)}
    if len(titles) == 1:
        return columns[0][2]
    if all(dtype in (pl.String, pl.Categorical, pl.Enum) for dtype in titles):
        return pl.String()
    alike = all(dtype.is_numeric() for dtype in titles) or (
        all(dtype in (pl.Date, pl.Datetime) for dtype in titles)
        and len({getattr(dtype, "time_zone", None) for dtype in titles}) == 1
    )
    if alike:
        empty = [pl.DataFrame(schema={"value": dtype}) for dtype in titles]
        common = pl.concat(empty, how="vertical_relaxed").dtypes[0]
        huge = (pl.col("value").cast(pl.Float64).abs() >= _LARGEST_EXACT).any()
        rounded = (frame for _, frame, dtype in columns if dtype.is_integer() and common.is_float())
        if not any(frame.select(huge).collect().item() for frame in rounded):
            return common
    kinds = " but ".join(f"{dtype} in {title}" for dtype, title in list(titles.items())[:2])
    raise CoincideError(
        f"{name!r} is {kinds}. Give it one type, as in {type_option(name, 'text')}."
    )


def _absences(names: list[str], parts: Sequence[Part]) -> list[str]:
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
