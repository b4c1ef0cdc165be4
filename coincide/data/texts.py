"""Columns of text as categories.

A hash table of integers is several times as quick as one of strings. So rows are numbered by an
integer that stands for their text, and the text of just one row is kept for each number.
"""

from dataclasses import replace
from itertools import count

import numpy as np

from coincide.data.codes import distinct_values, examples, factorize
from coincide.data.column import Column, categories
from coincide.runtime.workers import spans

FEW_ROWS = 2_000  # for which the shortcuts do not pay
_BLOCK_ROWS = 8_192  # that stay in the processor's cache


def text_column(
    name: str, codes: np.ndarray, levels: np.ndarray, order: np.ndarray | None = None
) -> Column:
    """Make a column of text that was not declared to be categories. `order` sorts the levels."""
    if order is None:
        order = np.array(sorted(range(len(levels)), key=levels.tolist().__getitem__), int)
    return replace(categories(name, codes, levels, order), plain_text=True)


def factorize_objects(items: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return a code for each row, with -1 for missing, and the distinct objects."""
    if len(items) <= FEW_ROWS or not _are_shared(items[:FEW_ROWS]):
        return distinct_values(items, with_missing=False)
    shared, bound = factorize(_addresses(items))
    codes, distinct = distinct_values(items[examples(shared, bound)], with_missing=False)
    return (shared if len(distinct) == bound else codes[shared]), distinct


def _are_shared(items: np.ndarray) -> bool:
    """Whether equal rows are one object, as `read_csv` and `take` leave them."""
    objects = factorize(_addresses(items))[1]
    return objects - len(set(items.tolist())) < (len(items) - objects) / 2


def _addresses(items: np.ndarray) -> np.ndarray:
    return np.frombuffer(items.tobytes(), np.intp)


def fixed_width_column(name: str, texts: np.ndarray) -> Column:
    """Make a column of one of numpy's own arrays of text, with no Python object for each row."""
    letters = np.ascontiguousarray(texts)[:, None].view(np.uint32)
    blocks = spans(len(letters), _BLOCK_ROWS)
    hashes = np.empty(len(letters), np.uint64)
    for seed in count():  # until no two texts share a hash
        factors = np.random.default_rng(seed).integers(0, 2**64, letters.shape[1], np.uint64)
        for block in blocks:
            np.einsum("ij,j->i", letters[block], factors, out=hashes[block])
        codes, bound = factorize(hashes)
        rows = examples(codes, bound)
        known = letters[rows]
        if all(np.array_equal(known.take(codes[some], axis=0), letters[some]) for some in blocks):
            break
    return text_column(name, codes, texts[rows].astype(object), np.argsort(texts[rows]))
