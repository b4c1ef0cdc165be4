"""Building the frames that go back to the user."""

from collections.abc import Mapping, Sequence
from typing import Any

from coincide.data.source import Library


def build_frame(columns: Mapping[str, Any], library: Library, index: Any = None) -> Any:
    """Return a frame of these columns. Only pandas has a use for `index`."""
    if library == "pandas":
        import pandas as pd

        return pd.DataFrame(dict(columns), index=index)
    import polars as pl

    return pl.DataFrame(dict(columns), strict=False)


def frame_of_records(records: Sequence[Mapping[str, Any]], library: Library) -> Any:
    """Return a frame with one row per record. A field that a record lacks is missing."""
    names = dict.fromkeys(name for record in records for name in record)
    return build_frame({name: [record.get(name) for record in records] for name in names}, library)
