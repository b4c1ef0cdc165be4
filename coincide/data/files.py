"""Reading tables from files."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import polars as pl

from coincide.errors import CoincideError

_MISSING = ["", "NA", "N/A", "NaN", "nan", "NULL", "null"]


def scan(path: str | os.PathLike[str]) -> pl.LazyFrame:
    """Open a CSV or Parquet file without loading it."""
    file = Path(path).expanduser()
    if not file.is_file():
        raise CoincideError(f"There is no file {str(path)!r}.")
    if file.suffix.lower() in (".parquet", ".pq"):
        return pl.scan_parquet(file, glob=False)
    return pl.scan_csv(
        file, glob=False, infer_schema_length=None, null_values=_MISSING, try_parse_dates=True
    )


def read(path: str | os.PathLike[str]) -> pl.DataFrame:
    """Read a CSV or Parquet file as every verb would."""
    with reading(repr(str(path))):
        return scan(path).collect()


@contextmanager
def reading(what: str) -> Iterator[None]:
    """Report a failure to read as bad input."""
    try:
        yield
    except (pl.exceptions.PolarsError, OSError) as error:
        cause = str(error).strip().split("\n")[0]
        raise CoincideError(f"Cannot read {what}: {cause}") from error
