"""A table that is read chunk by chunk, on this machine or on a cluster."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from functools import cached_property, partial
from typing import Any, TypeVar

import numpy as np

from coincide.data.column import numbers
from coincide.data.tables import POSITION, Table, collapsed, concatenate, length
from coincide.runtime.workers import Workers

T = TypeVar("T")
Keep = Callable[[Table], np.ndarray]
Wrap = Callable[[Callable[..., Any]], Callable[..., Any]]  # readies work for another process

FAN_IN = 8  # outcomes that are merged at once


class Stream(ABC):
    """Some columns of a table. Every chunk that work receives has a POSITION column."""

    notes: tuple[str, ...] = ()
    workers: Workers  # those with which a chunk's work should count

    @abstractmethod
    def fold(self, work: Callable[[Table], T], merge: Callable[[list[T]], T]) -> T:
        """Apply `work` to each chunk, of which there is at least one, and merge in order."""

    @abstractmethod
    def shuffle(
        self,
        scatter: Callable[[Table], list[Table]],
        cells: int,
        meetings: Sequence[tuple[int, ...]],
        work: Callable[[tuple[int, ...], list[Table]], Any],
    ) -> Any:
        """Cut each chunk into a piece for each cell, and sum `work` over the meetings of cells."""

    @abstractmethod
    def where(self, keep: Keep) -> "Stream":
        """Return the rows under a mask, as a table of their own."""

    def total(self, work: Callable[[Table], Any]) -> Any:
        """Add up `work` over the chunks."""
        return self.fold(work, lambda parts: sum(parts))

    @cached_property
    def size(self) -> int:
        return self.total(length)

    def whole(self, most: float) -> Table | None:
        """Return all rows in order, or None if there are more than `most`."""
        return self.fold(without_position, concatenate) if self.size <= most else None

    def distinct(self, most: float) -> Table | None:
        """Return the table with equal rows collapsed, or None if over `most` rows remain."""
        merge = partial(_merge_distinct, most)
        return self.fold(lambda chunk: merge([collapsed(without_position(chunk))]), merge)


def _merge_distinct(most: float, tables: list[Table | None]) -> Table | None:
    merged = tables[0]
    for table in tables[1:]:
        if merged is None or table is None:
            return None
        merged = concatenate([merged, table])
        merged = collapsed(merged, always=length(merged) > most)
        merged = merged if length(merged) <= most else None
    if merged is not None and length(merged) > most:
        merged = collapsed(merged, always=True)
    return merged if merged is not None and length(merged) <= most else None


def with_position(chunk: Table, start: int) -> Table:
    return chunk | {POSITION: numbers(POSITION, np.arange(start, start + length(chunk)))}


def without_position(chunk: Table) -> Table:
    return {name: column for name, column in chunk.items() if name != POSITION}
