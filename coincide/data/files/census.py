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
        copies: How often the header's line occurs, wherever that is.
        tail: The bytes of the last rows, from row `tail_row` on.
    """

    rows: int = 0
    widest: int = 0
    widths: dict[int, tuple[int, int]] = field(default_factory=dict)
    empty: list[int] = field(default_factory=list)
    copies: int = 0
    tail: bytes = b""
    tail_row: int = 1


def take_census(
    blocks: Iterable[bytes], separator: str, header: int, tail: int, line: bytes = b""
) -> Census | None:
    """Return None for text that is not standard CSV, on which parsers differ."""
    census = Census()
    for block in _whole_rows(blocks):
        found = _rows(block, ord(separator))
        if found is None:
            return None
        starts, cells, filled = found
        numbers = np.arange(len(cells)) + census.rows + 1
        census.rows += len(cells)
        census.copies += block.count(line) if line else 0
        census.widest = max(census.widest, int(cells.max()))
        census.empty += numbers[~filled].tolist()
        counted = filled & (numbers > header)
        even = cells.min() == cells.max() and counted.all()
        for width in (cells[:1] if even else np.unique(cells[counted])).tolist():
            rows = numbers if even else numbers[counted & (cells == width)]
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


def _rows(block: bytes, separator: int) -> tuple[np.ndarray, np.ndarray, np.ndarray] | None:
    """Return where each row starts, its number of cells, and whether it holds anything.

    Each kind of byte is marked by a bit, so that one operation covers 64 bytes.
    """
    data = np.frombuffer(block.ljust(len(block) // 64 * 64 + 64), np.uint8)
    is_newline = data == _NEWLINE
    ends, newlines = np.flatnonzero(is_newline), _bits(is_newline)
    separators, quotes, returns = (
        _bits(data == byte) if byte in block else np.zeros_like(newlines)
        for byte in (separator, _QUOTE, _RETURN)
    )
    if quotes.any():
        inside, edges = _inside(quotes), separators | newlines | quotes | returns
        opened_late = quotes & inside & ~_following(edges, first=1)
        closed_early = _following(quotes & ~inside) & ~edges
        if inside[-1] >> 63 or opened_late.any() or closed_early.any():
            return None
        separators &= ~inside
        returns &= ~inside
        if (newlines & inside).any():
            ends = ends[_per_row(newlines & ~inside, ends + 1) > 0]
    if returns.any() and (_following(returns) & ~newlines).any():
        return None
    starts = np.append(0, ends[:-1] + 1)
    cells = _per_row(separators, ends) + 1
    first = data[starts]
    filled = (first > _QUOTE) & (first != separator)
    if not filled.all():
        content = _bits(data > _SPACE) & ~quotes & ~separators
        # A lone "" is how a table of one column writes a missing value.
        filled = (_per_row(content, ends) > 0) | ((cells == 1) & (first == _QUOTE))
    return starts, cells, filled


def _bits(mask: np.ndarray) -> np.ndarray:
    return np.packbits(mask, bitorder="little").view("<u8")


def _following(bits: np.ndarray, first: int = 0) -> np.ndarray:
    """Mark the byte after each marked one."""
    return bits << 1 | np.append(np.uint64(first), bits[:-1] >> 63)


def _inside(quotes: np.ndarray) -> np.ndarray:
    """Mark the bytes from each opening quote up to its closing one: a running XOR."""
    inside = quotes.copy()
    for shift in (1, 2, 4, 8, 16, 32):
        inside ^= inside << shift
    inside[1:] ^= -np.bitwise_xor.accumulate(inside[:-1] >> 63)
    return inside


def _per_row(bits: np.ndarray, ends: np.ndarray) -> np.ndarray:
    """Count the marks from each end up to the next."""
    words = ends >> 6
    beyond = np.bitwise_count(bits[words] >> (ends & 63).astype(np.uint64))
    return np.diff(np.bitwise_count(bits).cumsum(dtype=np.int64)[words] - beyond, prepend=0)
