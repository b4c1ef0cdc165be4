"""Reading the detectors' columns and thresholds."""

from numbers import Real

import numpy as np

from coincide import CoincideError, Column


def texts(column: Column) -> np.ndarray:
    """Return each row's text. Whole numbers, such as postcodes, are read as their digits."""
    if column.kind == "number" and (np.isfinite(column.values) & (column.values % 1 == 0)).all():
        return np.array([str(int(value)) for value in column.native().tolist()], object)
    if column.kind != "category":
        raise CoincideError(f"{column.name!r} holds {column.kind}s, and this term compares text.")
    return np.array(list(map(str, column.native().tolist())), object)


def similarity(threshold: object, least: int) -> float:
    number = isinstance(threshold, Real) and not isinstance(threshold, bool)
    if not (number and least <= float(threshold) <= 1):  # type: ignore[arg-type]
        raise CoincideError(f"The threshold must be between {least} and 1, not {threshold!r}.")
    return float(threshold)  # type: ignore[arg-type]
