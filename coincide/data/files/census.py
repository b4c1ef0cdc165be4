"""Counting the cells of every row of CSV.

polars pads short rows, and cuts long ones when it reads only some columns, both in silence.
"""

import codecs
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

import numpy as np

_QUOTE, _NEWLINE, _RETURN, _SPACE = b'"\n\r '
_LONGEST_ROW = 2**24


@dataclass
class Census:
    """Rows are numbered from 1, and a row may span lines.

    Attributes:
        widths: For each number of cells, how many rows below the header have it, and the first.
        empty: The rows that hold nothing.
        tail: The bytes of the last rows, from row `tail_row` on.
    """

    rows: int = 0
    widest: int = 0
    widths: dict[int, tuple[int, int]] = field(default_factory=dict)
    empty: list[int] = field(default_factory=list)
    tail: bytes = b""
    tail_row: int = 1


def take_census(blocks: Iterable[bytes], separator: str, header: int, tail: int) -> Census | None:
    """Return None for text that is not standard CSV, on which parsers differ."""
    census, mark = Census(), ord(separator)
    for block in _whole_rows(blocks):
        found = _rows(np.frombuffer(block, np.uint8), mark, b'"' in block, b"\r" in block)
        if found is None:
            return None
        starts, cells, filled = found
        numbers = np.arange(len(cells)) + census.rows + 1
        census.rows += len(cells)
        census.widest = max(census.widest, int(cells.max()))
        census.empty += numbers[~filled].tolist()
        counted = filled & (numbers > header)
        for width in np.flatnonzero(np.bincount(cells[counted])).tolist():
            rows = numbers[counted & (cells == width)]
            count, first = census.widths.get(width, (0, int(rows[0])))
            census.widths[width] = count + len(rows), first
        if len(last := np.flatnonzero(filled)[-tail:]):
            census.tail, census.tail_row = block[starts[last[0]] :], int(numbers[last[0]])
    return census


def _whole_rows(blocks: Iterable[bytes]) -> Iterator[bytes]:
    """Join blocks that end inside quotes, and the last two so that the tail is in one piece."""
    ready, pending, quotes = b"", b"", 0
    for at, block in enumerate(blocks):
        if ready and pending and (quotes % 2 == 0 or len(pending) > _LONGEST_ROW):
            yield ready
            ready = b""
        if not ready and (quotes % 2 == 0 or len(pending) > _LONGEST_ROW):
            ready, pending = pending, b""
        pending += block if at else block.removeprefix(codecs.BOM_UTF8)
        if b'"' in block:
            quotes += int(np.count_nonzero(np.frombuffer(block, np.uint8) == _QUOTE))
    if rest := ready + pending:
        yield rest if rest.endswith(b"\n") else rest + b"\n"


def _rows(
    data: np.ndarray, separator: int, quoted: bool, returns: bool
) -> tuple[np.ndarray, np.ndarray, np.ndarray] | None:
    """Return where each row starts, its number of cells, and whether it holds anything."""
    between, ending = data == separator, data == _NEWLINE
    lone_returns = (data[:-1] == _RETURN) & ~ending[1:] if returns else np.zeros(0, bool)
    if quoted:
        is_quote = data == _QUOTE
        quotes = np.flatnonzero(is_quote)
        edge = between | ending | is_quote | (data == _RETURN)
        if len(quotes) % 2 or not (edge[quotes[::2] - 1].all() and edge[quotes[1::2] + 1].all()):
            return None
        outside = ~np.logical_xor.accumulate(is_quote)
        between &= outside
        ending &= outside
        lone_returns &= outside[: len(lone_returns)]
    if lone_returns.any():
        return None
    starts = np.append(0, np.flatnonzero(ending)[:-1] + 1)
    cells = np.diff(np.searchsorted(np.flatnonzero(between), np.append(starts, len(data)))) + 1
    if ((data[starts] > _QUOTE) & ~between[starts]).all():
        return starts, cells, np.ones(len(starts), bool)
    content = (data > _SPACE) & ~between
    # A lone "" is how a table of one column writes a missing value.
    lone = (cells == 1) & (data[starts] == _QUOTE)
    return starts, cells, np.logical_or.reduceat(content & (data != _QUOTE), starts) | lone
