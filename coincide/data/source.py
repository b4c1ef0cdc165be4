"""Whatever users pass as `data`, behind one interface: column names now, columns on demand."""

import os
import sys
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from coincide.data.column import Column
from coincide.errors import CoincideError, listing, suggest
from coincide.runtime.workers import Workers

Library = Literal["pandas", "polars"]
Table = dict[str, Column]

_THREADED_ROWS = 100_000


@dataclass(frozen=True)
class Source:
    """A table that is not loaded yet.

    Attributes:
        library: The one in which frames go back out.
        fetch: Returns the named columns as the input holds them.
        index: The row labels of a pandas input.
    """

    names: tuple[str, ...]
    library: Library
    fetch: Callable[[Sequence[str]], Sequence[Any]]
    index: Any = None

    def load(self, names: Sequence[str], workers: Workers | None = None) -> Table:
        """Load these columns, and no others."""
        names = list(dict.fromkeys(names))
        copies = Counter(self.names)
        for name in names:
            if name not in copies:
                raise CoincideError(f"There is no column {name!r}. {suggest(name, self.names)}")
            if copies[name] > 1:
                raise CoincideError(f"{copies[name]} columns are named {name!r}. Rename them.")
        raw = list(zip(names, self.fetch(names), strict=True))
        long = raw and hasattr(raw[0][1], "__len__") and len(raw[0][1]) > _THREADED_ROWS
        pool = (workers or Workers()) if long else Workers(threads=1, progress=False)
        columns = pool.map(lambda item: as_column(*item), raw, "Loading columns")
        table = dict(zip(names, columns, strict=True))
        lengths = {len(column): name for name, column in table.items()}
        if len(lengths) > 1:
            sizes = ", ".join(f"{name!r} has {length:,}" for length, name in lengths.items())
            raise CoincideError(f"The columns differ in their number of rows: {sizes}.")
        return table


def _is(value: object, library: str, kind: str) -> bool:
    """Check a type without importing its library."""
    return library in sys.modules and isinstance(value, getattr(sys.modules[library], kind, ()))


def as_column(name: str, values: Any) -> Column:
    """Type one series, array or list."""
    if _is(values, "polars", "Series"):
        from coincide.data import from_polars

        return from_polars.column_from(name, values)
    from coincide.data import from_pandas

    return from_pandas.column_from(name, values)


def open_source(data: Any) -> Source:
    if isinstance(data, str | os.PathLike):
        from coincide.data.files import open_files

        data = open_files(data)
    if _is(data, "coincide.data.files", "Files"):
        import polars as pl

        return _lazy_source(pl.concat(data.scan(data.names).parts), data.title)
    if _is(data, "polars", "LazyFrame"):
        return _lazy_source(data, "the LazyFrame")
    if _is(data, "polars", "DataFrame"):
        return Source(tuple(data.columns), "polars", lambda names: [data[n] for n in names])
    if _is(data, "pandas", "DataFrame"):
        place = {str(name): at for at, name in enumerate(data.columns)}
        return Source(
            tuple(map(str, data.columns)),
            "pandas",
            lambda names: [data.iloc[:, place[name]] for name in names],
            data.index,
        )
    if isinstance(data, Mapping):
        key = {str(name): name for name in data}
        return Source(tuple(map(str, data)), "pandas", lambda names: [data[key[n]] for n in names])
    kinds = ["pandas frame", "polars frame", "mapping of columns", "path"]
    raise CoincideError(f"data cannot be a {type(data).__name__}. Pass one of {listing(kinds)}.")


def _lazy_source(frame: Any, what: str) -> Source:
    import polars as pl

    from coincide.data.files import reading

    def fetch(names: Sequence[str]) -> list[Any]:
        # By position, since polars reads names such as "*" and "^a$" as patterns.
        with reading(what):
            return frame.select(pl.nth([place[name] for name in names])).collect().get_columns()

    with reading(what):
        place = {name: at for at, name in enumerate(frame.collect_schema().names())}
    return Source(tuple(place), "polars", fetch)
