"""CSV and its dialects. polars scans standard CSV in place; anything else is rewritten as such."""

import csv
import io
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import islice
from typing import Any

import polars as pl

from coincide.data.files import layout
from coincide.data.files.census import Census, take_census
from coincide.data.files.contents import Content, as_utf8
from coincide.data.files.options import ReadOptions, option
from coincide.data.files.part import ROW, Part
from coincide.data.files.spellings import tidy
from coincide.errors import CoincideError, counted

_HEAD_ROWS = 200
_TAIL_ROWS = 12
_SNIFFED_LINES = 100
_SNIFFED_CHARACTERS = 40_000
_LONGEST_CELL = 2**30

Dialect = dict[str, Any]


def open_delimited(content: Content, options: ReadOptions) -> Part:
    csv.field_size_limit(_LONGEST_CELL)
    content, notes = as_utf8(content, options)
    dialect = _dialect(content, options)
    separator = dialect["delimiter"]
    standard = dialect["quotechar"] == '"' and not dialect["escapechar"] and separator != " "
    part = open_standard(content, separator, options) if standard else None
    if part is None:
        rewritten = content.holding(as_csv(_rows(content, dialect), separator))
        part = open_standard(rewritten, separator, options)
    assert part is not None
    return replace(part, notes=(*notes, *part.notes))


def as_csv(rows: Iterable[Sequence[str]], separator: str) -> bytes:
    text = io.StringIO()
    csv.writer(text, delimiter=separator).writerows(rows)
    return text.getvalue().encode()


def _text(content: Content) -> io.TextIOWrapper:
    return io.TextIOWrapper(content.open(), "utf-8-sig", newline="")


def _dialect(content: Content, options: ReadOptions) -> Dialect:
    from clevercsv import Detector

    with _text(content) as text:
        lines = text.readlines(_SNIFFED_CHARACTERS)[:_SNIFFED_LINES]
    sample = "".join(lines)[: 2 * _SNIFFED_CHARACTERS].replace("\0", "")
    if not sample.strip() and content.size < _SNIFFED_CHARACTERS:
        raise CoincideError(f"{content.title} is empty.")
    found = Detector().detect(sample, delimiters=list(options.separator or ",;\t|"))
    if found is None and options.separator is None:
        raise CoincideError(
            f"Cannot tell what separates the cells of {content.title}. "
            f"Name it, as in {option('separator', ';')}."
        )
    quote = (found and found.quotechar) or '"' if options.quote is None else options.quote
    return {
        "delimiter": options.separator or (found and found.delimiter) or ",",
        "quotechar": (quote if quote != "~" else '"') or None,
        "quoting": csv.QUOTE_MINIMAL if quote else csv.QUOTE_NONE,
        "escapechar": "\\" if found and found.escapechar == "\\" and '\\"' in sample else None,
        "skipinitialspace": True,
    }


def _rows(content: Content, dialect: Dialect) -> Iterator[list[str]]:
    """Parse leniently, but never let a stray quote swallow the rows below it."""
    lines: list[str] = []

    def remembered(text: Iterable[str]) -> Iterator[str]:
        for line in text:
            lines.append(line)
            yield line

    with _text(content) as text:
        for number, row in enumerate(csv.reader(remembered(text), **dialect), 1):
            if len(lines) > 1:
                try:
                    list(csv.reader(lines, strict=True, **dialect))
                except csv.Error:
                    raise CoincideError(
                        f"Row {number:,} of {content.title} opens a quote that does not close at "
                        f"the end of a cell. If quotes are plain text, use {option('quote', '')}."
                    ) from None
            lines.clear()
            yield row


def _tidy_rows(lines: Iterable[str], separator: str) -> Iterator[list[str]]:
    return ([tidy(cell) for cell in row] for row in csv.reader(lines, delimiter=separator))


def open_standard(content: Content, separator: str, options: ReadOptions) -> Part | None:
    """Find the table in standard CSV. Return None if the text is not that."""
    title = content.title
    with _text(content) as text:
        top = list(
            islice(csv.reader(text, delimiter=separator), (options.header or 0) + _HEAD_ROWS)
        )
    header = layout.header_row(top) if options.header is None else options.header
    census = take_census(content.blocks(), separator, header, _TAIL_ROWS + (options.footer or 0))
    if census is None:
        return None
    if len(census.empty) == census.rows:
        raise CoincideError(f"{title} is empty.")
    if header > census.rows:
        raise CoincideError(f"{title} has only {counted(census.rows, 'row')}, so no row {header}.")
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
    lines = io.StringIO(census.tail.decode(), newline="")
    tail = dict(enumerate(_tidy_rows(lines, separator), census.tail_row))
    end, footnotes = layout.last_row(cells, tail, header, title, options)
    gaps = [row for row in census.empty if header < row < end]
    frame = cells.slice(header, end - header)
    if gaps:
        frame = frame.filter(~pl.col(ROW).is_in(gaps))
    written = [tidy(cell) for cell in top[header - 1]] if header else [""] * census.widest
    if separator == "\t" and list(census.widths) == [len(written) + 1] and top[header][-1:] != [""]:
        written.insert(0, "")  # R writes no heading above its row names
    below = [len(row) for number, row in tail.items() if number > end and any(row)]
    notes = layout.skipped(top[: max(header - 1, 0)], len(gaps), title) + footnotes
    notes += _check_widths(frame, fields, len(written), census, below, title)
    named, renamings = layout.column_names(frame, dict(zip(fields, written, strict=False)), title)
    body = [row for row in top[header:end] if row]
    head = {
        name: [row[at] for row in body if at < len(row)]
        for name, at in ((name, int(field[1:])) for name, field in named.items())
    }
    notes += renamings if header else []
    return Part(title, frame, named, head, content.size, tuple(notes), separator)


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
