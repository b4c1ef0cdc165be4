"""Dask frames as streams. Each partition is a chunk, and Dask runs and retries the tasks."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import accumulate
from typing import Any

from dask import delayed

from coincide.data.stream import FAN_IN, Keep, Stream, T, Wrap, with_position
from coincide.data.tables import Table, concatenate, length, take
from coincide.runtime.cluster import compute
from coincide.runtime.workers import Workers, spans


@dataclass(frozen=True, eq=False)
class DaskStream(Stream):
    """`parts` are delayed frames, `load` makes a table of one, and `wrap` packs up work."""

    parts: Sequence[Any]
    load: Callable[[Any], Table]
    wrap: Wrap
    notes: tuple[str, ...] = ()
    keep: Keep | None = None
    workers: Workers = Workers(threads=1, progress=False)  # noqa: RUF009

    def _task(self, work: Callable[..., Any]) -> Any:
        return delayed(self.wrap(work), pure=False)

    @cached_property
    def _lengths(self) -> tuple[int, ...]:
        measure = len if self.keep is None else partial(_on_chunk, self.load, self.keep, length, 0)
        return compute(*map(self._task(measure), self.parts))

    @cached_property
    def size(self) -> int:
        return sum(self._lengths)

    def _each(self, work: Callable[[Table], Any]) -> list[Any]:
        task = self._task(partial(_on_chunk, self.load, self.keep, work))
        starts = accumulate(self._lengths, initial=0)
        return [task(start, part) for start, part in zip(starts, self.parts, strict=False)]

    def _merged(self, tasks: list[Any], merge: Callable[[list[Any]], Any]) -> Any:
        join = self._task(merge)
        while len(tasks) > FAN_IN:
            tasks = [join(tasks[some]) for some in spans(len(tasks), FAN_IN)]
        return compute(join(tasks))[0]

    def fold(self, work: Callable[[Table], T], merge: Callable[[list[T]], T]) -> T:
        return self._merged(self._each(work), merge)

    def shuffle(
        self,
        scatter: Callable[[Table], list[Table]],
        cells: int,
        meetings: Sequence[tuple[int, ...]],
        work: Callable[[tuple[int, ...], list[Table]], Any],
    ) -> Any:
        pieces, meet = self._each(scatter), self._task(work)
        gathered = [delayed(concatenate)([some[cell] for some in pieces]) for cell in range(cells)]
        return self._merged([meet(met, [gathered[cell] for cell in met]) for met in meetings], sum)

    def where(self, keep: Keep) -> Stream:
        return replace(self, keep=keep)


def _on_chunk(
    load: Callable[[Any], Table],
    keep: Keep | None,
    work: Callable[[Table], T],
    start: int,
    part: Any,
) -> T:
    chunk = load(part)
    return work(with_position(chunk if keep is None else take(chunk, keep(chunk)), start))
