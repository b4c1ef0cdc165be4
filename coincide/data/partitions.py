"""Values for each row of a Dask frame, computed lazily."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np


def per_partition(
    frame: Any,
    needed: Sequence[str],
    work: Callable[[Any], np.ndarray],
    empty: np.ndarray,
    name: Any,
) -> Any:
    """Return `work` on the needed columns of each partition, as a series or frame with its index.

    `empty` is what `work` gives for no rows, and `name` names its column or columns.
    """
    columns = frame[[column for column in frame.columns if str(column) in needed]]
    meta = _labelled(lambda _: empty, name, columns._meta)
    return columns.map_partitions(partial(_labelled, work, name), meta=meta)


def _labelled(work: Callable[[Any], np.ndarray], name: Any, part: Any) -> Any:
    import pandas as pd

    values = work(part)
    if values.ndim == 1:
        return pd.Series(values, part.index, values.dtype, name)
    return pd.DataFrame(values, part.index, name)
