"""Reading tables from files."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import polars as pl

from coincide.errors import CoincideError

_MISSING = ["", "NA", "N/A", "NaN", "nan", "NULL", "null"]


class Scanned(NamedTuple):
    """Some columns, as lazy parts with one schema whose rows follow each other."""

    parts: list[pl.LazyFrame]
    notes: tuple[str, ...] = ()


@dataclass(frozen=True)
class Files:
    """A table on disk. Any verb takes one as its data."""

    title: str
    names: tuple[str, ...]
    frame: pl.LazyFrame

    def scan(self, columns: Sequence[str]) -> Scanned:
        """Return these columns, in this order."""
        return Scanned([self.frame.select(pl.nth([self.names.index(name) for name in columns]))])


def open_files(path: str | os.PathLike[str]) -> Files:
    """Open a CSV or Parquet file without loading it."""
    file, title = Path(path).expanduser(), repr(os.fspath(path))
    if not file.is_file():
        raise CoincideError(f"There is no file {title}.")
    with reading(title):
        if file.suffix.lower() in (".parquet", ".pq"):
            frame = pl.scan_parquet(file, glob=False)
        else:
            frame = pl.scan_csv(
                file,
                glob=False,
                infer_schema_length=None,
                null_values=_MISSING,
                try_parse_dates=True,
            )
        return Files(title, tuple(frame.collect_schema().names()), frame)


def read(path: str | os.PathLike[str]) -> pl.DataFrame:
    """Read a CSV or Parquet file as every verb would."""
    files = open_files(path)
    with reading(files.title):
        return pl.concat(files.scan(files.names).parts).collect()


@contextmanager
def reading(what: str) -> Iterator[None]:
    """Report a failure to read as bad input."""
    try:
        yield
    except (pl.exceptions.PolarsError, OSError) as error:
        cause = str(error).strip().split("\n")[0]
        raise CoincideError(f"Cannot read {what}: {cause}") from error
