"""`jaccard(text, 0.8)`: texts coincide when they share most of their tokens."""

from itertools import chain
from typing import Any
from unicodedata import normalize

import numpy as np

from coincide import CoincideError, Column, Comparison, Detector
from coincide_text.reading import similarity, texts

_WORD = r"[\p{L}\p{N}_][\p{L}\p{N}\p{M}_]*"  # many scripts write vowels as marks
_NO_TOKEN = object()  # so that two empty sets are alike, and unlike any other


def _token_sets(column: Column, tokens: str) -> list[dict[Any, None]]:
    import regex  # type: ignore[import-untyped]

    if not isinstance(tokens, str) or tokens not in ("words", "whitespace"):
        raise CoincideError(f"tokens must be 'words' or 'whitespace', not {tokens!r}.")
    words, listed = regex.compile(_WORD).findall, column.kind in ("category", "vector")

    def split(text: str) -> list[str]:
        text = normalize("NFD", text)
        return words(text.casefold()) if tokens == "words" else text.split()

    values = (column.native() if listed else texts(column)).tolist()
    found = (value if isinstance(value, tuple | list) else split(str(value)) for value in values)
    return [dict.fromkeys(row) or {_NO_TOKEN: None} for row in found]


def _incidence(sets: list[dict[Any, None]]) -> Any:
    """Return a sparse row × token matrix of ones, with the rarest tokens first."""
    from scipy.sparse import csr_array

    every = list(chain.from_iterable(sets))
    place = {token: at for at, token in enumerate(dict.fromkeys(every))}
    codes = np.fromiter(map(place.__getitem__, every), np.int64, len(every))
    ranks = np.argsort(np.argsort(np.bincount(codes), kind="stable"))
    starts = np.r_[0, np.cumsum(list(map(len, sets)))]
    matrix = csr_array((np.ones(len(codes), np.int32), ranks[codes], starts))
    matrix.sort_indices()
    return matrix


def _jaccard(column: Column, *, threshold: float = 0.8, tokens: str = "words") -> Comparison:
    least = similarity(threshold, 0)
    has = _incidence(_token_sets(column, tokens))
    if least == 0:
        return Comparison(key=np.zeros(len(column), np.int64))
    sizes = np.diff(has.indptr)

    def test(first: np.ndarray, second: np.ndarray) -> np.ndarray:
        a, b = sizes[first], sizes[second]
        passed = first == second
        open_ = np.flatnonzero(~passed & (np.minimum(a, b) / np.maximum(a, b) >= least))
        shared = np.diff(has[first[open_]].multiply(has[second[open_]]).indptr)
        passed[open_] = shared / (a[open_] + b[open_] - shared) >= least
        return passed

    def matrix(first: np.ndarray, second: np.ndarray) -> np.ndarray:
        shared = (has[first] @ has[second].T).toarray()
        return shared / (sizes[first, None] + sizes[second] - shared) >= least

    # The rarest token that two rows share is followed, in each row, by all the others that they
    # share. So only a token with enough after it can be that one, and only those are keys.
    owners = np.repeat(np.arange(len(sizes)), sizes)
    early = (has.indptr[1:][owners] - np.arange(has.nnz)) / sizes[owners] >= least
    return Comparison(test=test, candidates=(owners[early], has.indices[early]), matrix=matrix)


JACCARD = Detector(
    "jaccard", _jaccard, summary="Shared tokens are at least `threshold` of the tokens of both."
)
