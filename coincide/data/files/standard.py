"""The table in standard CSV, which polars scans where it lies."""

import csv
import io
from collections.abc import Iterator
from itertools import islice, takewhile, zip_longest

import polars as pl

from coincide.data.cells.spellings import tidied, tidy
from coincide.data.files import footers, layout
from coincide.data.files.census import Census, take_census
from coincide.data.files.contents import Content
from coincide.data.files.options import ReadOptions, option
from coincide.data.files.part import HEAD_ROWS, ROW, Part
from coincide.errors import CoincideError, counted

_TAIL_ROWS = 12
_LONGEST_CELL = 2**30

csv.field_size_limit(_LONGEST_CELL)


def open_standard(content: Content, separator: str, options: ReadOptions) -> Part | None:
    """Return None if the text is not standard CSV."""
    title, given = content.title, (options.header or 0) + (options.skip or 0)
    with content.text() as text:
        top = list(islice(csv.reader(text, delimiter=separator), given + HEAD_ROWS))
    header = layout.header_row(top) if options.header is None else options.header
    units = layout.units_row(top, header, title) if header and options.skip is None else []
    start = header + (options.skip or len(units))
    line, copies = _line(content, separator, header), []

    def blocks() -> Iterator[bytes]:
        for block in content.blocks():
            copies.append(block.count(line) if line else 0)
            yield block

    census = take_census(blocks(), separator, start, _TAIL_ROWS)
    if census is None:
        return None
    if len(census.empty) == census.rows:
        raise CoincideError(f"{title} is empty.")
    if start > census.rows:
        raise CoincideError(f"{title} has only {counted(census.rows, 'row')}, so no row {start}.")
    if options.header is None:
        layout.refuse_data_as_header(top, header, title)

    fields = [f"c{at}" for at in range(census.widest)]
    cells = pl.scan_csv(
        content.data,
        has_header=False,
        separator=separator,
        schema=dict.fromkeys(fields, pl.String),
        missing_columns="insert",
        row_index_name=ROW,
        row_index_offset=1,
        glob=False,
    )
    written = [tidy(cell) for cell in top[header - 1]] if header else [""] * census.widest
    repeats = []
    if sum(copies) > 1 and options.skip != 0 and layout.is_unlike_data(written, top[start:]):
        same = (
            tidied(pl.col(field)).str.strip_chars('"').fill_null("") == name
            for field, name in zip(fields, written, strict=False)
        )
        found = cells.filter(pl.col(ROW) > start, *same).select(ROW)
        repeats = found.collect(engine="streaming")[ROW].to_list()
    empty = {*census.empty, *repeats}
    tail = _tail(census, separator, start, empty)
    if options.footer is None and tail:
        end, footnotes = footers.last_row(cells.slice(start), tail, title)
    else:
        upwards = (row for row in range(census.rows, start, -1) if row not in empty)
        end, footnotes = next(islice(upwards, options.footer or 0, None), start), []
    gaps = [row for row in census.empty if start < row < end]
    frame = cells.slice(start, end - start)
    if gaps or repeats:
        frame = frame.filter(~pl.col(ROW).is_in(gaps + repeats))

    body = [
        row for number, row in enumerate(top[:end], 1) if number > start and number not in empty
    ]
    below = [len(row) for number, row in tail.items() if number > end]
    below += [len(written)] * len(repeats)
    widths = [width for width, (count, _) in census.widths.items() if count > below.count(width)]
    if widths == [len(written) + 1] and any(row[-1] for row in body):
        layout.require_row_names(body, separator in "\t " or line.startswith(b'"'), title)
        written.insert(0, "")
    uneven = _check_widths(frame, fields, len(written), census, below, title)
    index = fields[: len(list(takewhile(lambda name: not name, written)))] if any(written) else []
    named, renamed = layout.column_names(
        frame, dict(zip(fields, written, strict=False)), index, title
    )
    if not named:
        raise CoincideError(
            f"Row {header} of {title} is empty. "
            f"Name the header's row, as in {option('header', header + 1)}."
        )
    columns = dict(zip(fields, zip_longest(*body, fillvalue=""), strict=False))
    head = {name: list(columns.get(field, ())) for name, field in named.items()}
    above = layout.skipped(
        top[: max(header - 1, 0)] if options.header is None else [], len(gaps), title
    )
    again = [
        f"Left out {counted(len(repeats), 'row')} repeating the header of {title}, from row "
        f"{row:,}. To keep such rows, use {option('skip', 0)}."
        for row in repeats[:1]
    ]
    notes = (*above, *units, *again, *footnotes, *uneven, *(renamed if header else ()))
    rows = end - start - sum(start < row <= end for row in empty)
    part = Part(title, frame, named, head, content.size, rows, notes, separator)
    return part.without_index([name for name, field in named.items() if field in index], options)


def _line(content: Content, separator: str, row: int) -> bytes:
    """Return the first line of a row as it is written, or nothing for row 0."""
    if not row:
        return b""
    with content.text() as text:
        list(islice(csv.reader(text, delimiter=separator), row - 1))
        return next(text, "").rstrip("\r\n").encode()


def _tail(census: Census, separator: str, start: int, empty: set[int]) -> dict[int, list[str]]:
    rows = csv.reader(io.StringIO(census.tail.decode(), newline=""), delimiter=separator)
    return {
        number: [tidy(cell) for cell in row]
        for number, row in enumerate(rows, census.tail_row)
        if number > start and number not in empty
    }


def _check_widths(
    frame: pl.LazyFrame, fields: list[str], width: int, census: Census, below: list[int], title: str
) -> list[str]:
    """Refuse values beyond the header's last cell, and note rows of another length."""
    uneven = {
        cells: (count - below.count(cells), first)
        for cells, (count, first) in census.widths.items()
        if cells != width and count > below.count(cells)
    }
    if max(uneven, default=0) > width:
        extra = pl.coalesce(pl.col(fields[width:]).str.strip_chars().replace("", None))
        for row, value in frame.select(ROW, extra).drop_nulls().head(1).collect().rows():
            raise CoincideError(
                f"Row {row:,} of {title} has more cells than the {width:,} of its header: "
                f"{value!r} has no column. Put quotes around a cell that holds the separator. If "
                f"the header or the separator is another, use {option('header', 2)}, or "
                f"{option('separator', ';')}."
            )
    if not uneven or (len(census.widths) == 1 and max(uneven) > width):
        return []
    cells, (_, first) = min(uneven.items(), key=lambda item: item[1][1])
    return [
        f"In {title}, the header has {counted(width, 'cell')} and row {first:,} has {cells:,} "
        f"({counted(sum(count for count, _ in uneven.values()), 'such row')}). "
        "Cells that a row lacks at its end are missing values."
    ]
