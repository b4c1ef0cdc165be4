"""Collapsing equal rows in polars, before any of them is converted."""

from collections.abc import Sequence

import polars as pl

from coincide.data.column import numbers
from coincide.data.distinct import PROBE_ROWS, pays_to_collapse, probe_rows

_FEW_GROUPS = 2_500  # in a probe; beyond that, coding each column is quicker
_TELLING_COLUMNS = 8


def few_groups(series: Sequence[pl.Series]) -> list[pl.Series] | None:
    """Return the distinct rows and their counts, if they are so few that polars finds them best."""
    if len(series[0]) <= PROBE_ROWS or any(one.dtype == pl.Object for one in series):
        return None
    for width in sorted({min(_TELLING_COLUMNS, len(series)), len(series)}):
        if _probe(frame := _by_position(series[:width])).n_unique() > _FEW_GROUPS:
            return None
    return grouped(frame.lazy()).get_columns()


def with_counts(series: Sequence[pl.Series], *, one_of_many: bool) -> pl.DataFrame:
    """Return a chunk's rows with a last column, "count".

    They are collapsed if few differ; or, to save memory in a long table, if many repeat.
    """
    frame = _by_position(series)
    if one_of_many and _repeats(frame):
        return grouped(frame.lazy())
    if (groups := few_groups(series)) is not None:
        return pl.DataFrame(groups)
    return frame.with_columns(count=pl.lit(1, pl.Int64))


def grouped(frame: pl.LazyFrame) -> pl.DataFrame:
    """As `with_counts`, but always collapsed."""
    keys = [pl.nth(at).alias(str(at)) for at in range(len(frame.collect_schema()))]
    return frame.group_by(keys).agg(count=pl.len().cast(pl.Int64)).collect(engine="streaming")


def compacted(frame: pl.DataFrame, most: float) -> pl.DataFrame | None:
    """Merge a counted frame's equal rows where that pays. Return None if over `most` differ."""
    keys = frame.drop("count")
    if frame.height > most:
        if keys.hash_rows().n_unique() > most:  # known far sooner than the groups themselves
            return None
    elif not _repeats(keys):
        return frame
    return frame.lazy().group_by(keys.columns).sum().collect(engine="streaming")


def _repeats(frame: pl.DataFrame) -> bool:
    if frame.height <= PROBE_ROWS or pl.Object in frame.dtypes:
        return False
    return pays_to_collapse([numbers("", _probe(frame).to_numpy())], frame.height)


def _probe(frame: pl.DataFrame) -> pl.Series:
    """Return the hashes of a few rows."""
    return frame[probe_rows(frame.height)].hash_rows()


def _by_position(series: Sequence[pl.Series]) -> pl.DataFrame:
    """Name columns by position, since polars reads names such as "*" and "^a$" as patterns."""
    return pl.DataFrame([one.alias(str(at)) for at, one in enumerate(series)])
