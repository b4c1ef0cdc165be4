"""polars series as typed columns."""

import numpy as np
import polars as pl

from coincide.data.column import Column, booleans, categories, dates, numbers, objects

_PROBE_ROWS = 20_000


def column_from(name: str, series: pl.Series) -> Column:
    series, dtype = series.alias(""), series.dtype  # a name such as "*" would be a pattern
    missing = series.is_null().to_numpy() if series.null_count() else None
    if isinstance(dtype, pl.Enum):
        return categories(name, _physical(series), dtype.categories.to_numpy(), None)
    if dtype == pl.Categorical:
        # These codes are shared between columns, so they are neither dense nor sorted.
        levels = series.unique().drop_nulls()
        dense = np.full((levels.to_physical().max() or 0) + 2, -1, np.int32)  # type: ignore
        dense[levels.to_physical().to_numpy()] = np.arange(len(levels))
        return _text_categories(name, dense[_physical(series)], levels.cast(pl.String))
    if dtype == pl.String:
        return _from_text(name, series)
    if dtype == pl.Boolean:
        return booleans(name, series.fill_null(False).to_numpy(), missing)
    if dtype.is_integer() and dtype not in (pl.Int128, pl.UInt128):
        return numbers(name, series.fill_null(0).to_numpy(), missing)
    if dtype.is_float():
        return numbers(name, series.to_numpy())
    if isinstance(dtype, pl.Decimal) and dtype.scale > 0:
        return numbers(name, series.cast(pl.Float64).to_numpy())
    if dtype == pl.Time:
        return dates(name, series.cast(pl.Duration("ns")).to_numpy())
    if dtype in (pl.Date, pl.Datetime, pl.Duration):
        return dates(name, series.to_numpy(), getattr(dtype, "time_zone", None) or "")
    if isinstance(dtype, pl.List) and series.list.len().drop_nulls().n_unique() == 1:
        series = series.list.to_array(series.list.len().max())  # type: ignore
        dtype = series.dtype
    if isinstance(dtype, pl.Array) and dtype.inner.is_numeric() and dtype.size:
        matrix = series.cast(pl.Array(pl.Float64, dtype.size)).to_numpy()
        if not (dtype.inner.is_integer() and (np.abs(matrix) >= 2**53).any()):
            return numbers(name, matrix)

    from coincide.data import from_pandas

    return from_pandas.column_from(name, objects(series.to_list()))


def _physical(series: pl.Series) -> np.ndarray:
    return series.to_physical().cast(pl.Int32).fill_null(-1).to_numpy()


def _from_text(name: str, series: pl.Series) -> Column:
    """Look rows up among the levels of a sample, which is quicker than finding every level."""
    levels = series.gather_every(len(series) // _PROBE_ROWS + 1).drop_nulls().unique()
    codes = _physical(series.cast(pl.Enum(levels), strict=False))
    unknown = np.flatnonzero(codes < 0)
    if len(unknown) > series.null_count():
        rest = series.gather(unknown)
        more = rest.drop_nulls().unique()
        found = _physical(rest.cast(pl.Enum(more)))
        codes = codes.copy()
        codes[unknown] = np.where(found < 0, -1, found + len(levels))
        levels = pl.concat([levels, more])
    return _text_categories(name, codes, levels)


def _text_categories(name: str, codes: np.ndarray, levels: pl.Series) -> Column:
    return categories(name, codes, levels.to_numpy(), levels.arg_sort().to_numpy())
