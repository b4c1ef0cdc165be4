"""`cosine(vector, 0.9)`: vectors coincide when they point nearly the same way."""

import math

import numpy as np

from coincide import CoincideError, Column, Comparison, Detector, coordinates
from coincide_text.reading import similarity

_MOST_AXES_FOR_A_TREE = 7  # in more dimensions, a matrix product beats searching by position
_ROUNDING = 1e-12
_NUMBERS_AT_ONCE = 1 << 18


def _scaled(columns: tuple[Column, ...]) -> np.ndarray:
    """Return the vectors at a size whose squares neither overflow nor vanish, without rounding."""
    if len(columns) == 1 and columns[0].kind != "vector":
        raise CoincideError(
            f"{columns[0].name!r} must hold a list of numbers in each row, all of one length. "
            "Or name several columns of numbers: cosine(a, b, c, 0.9)."
        )
    vectors = coordinates(*columns)
    largest = np.abs(vectors).max(axis=1, keepdims=True)
    vectors = np.ldexp(vectors, -np.frexp(largest)[1], order="C")
    # Vectors of zeros have no direction, so they get one of their own, square to all others.
    return np.column_stack([vectors, largest == 0])


def _cosine(*columns: Column, threshold: float = 0.9) -> Comparison:
    least, vectors = similarity(threshold, -1), _scaled(columns)
    squares, axes = (vectors * vectors).sum(axis=1), vectors.shape[1]
    least -= 4 * (axes + 4) * float(np.finfo(np.float64).eps)  # or v and 3v could fall short of 1
    directions = vectors / np.sqrt(squares)[:, None]

    def test(first: np.ndarray, second: np.ndarray) -> np.ndarray:
        products, step = np.empty(len(first)), max(1, _NUMBERS_AT_ONCE // axes)
        for start in range(0, len(first), step):
            some = slice(start, start + step)
            products[some] = (vectors[first[some]] * vectors[second[some]]).sum(axis=1)
        # One root of the product, so that equal vectors get exactly 1.
        return np.maximum(products / np.sqrt(squares[first] * squares[second]), -1) >= least

    if axes <= _MOST_AXES_FOR_A_TREE:
        chord = 2 - 2 * least  # squared
        sure = math.sqrt(chord - _ROUNDING) if chord > _ROUNDING else None
        reach = math.sqrt(chord + _ROUNDING)
        return Comparison(coordinates=directions, shape="ball", width=reach, sure=sure, test=test)

    rough = directions.astype(np.float32)
    doubt = (axes + 4) * float(np.finfo(np.float32).eps)  # bounds the error of a rough cosine

    def matrix(first: np.ndarray, second: np.ndarray) -> np.ndarray:
        cosines = (rough[first] @ rough[second].T).ravel()
        passed = cosines >= least - doubt
        close = np.flatnonzero(passed & (cosines <= least + doubt))
        passed[close] = test(first[close // len(second)], second[close % len(second)])
        return passed.reshape(len(first), len(second))

    return Comparison(test=test, matrix=matrix)


COSINE = Detector("cosine", _cosine, summary="The cosine similarity is at least `threshold`.")
