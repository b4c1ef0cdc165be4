"""Keys of which two texts share at least one, whenever they are within k edits.

Short texts give all that is left of them after up to k deletions: deleting the edited letters
from both leaves the same rest. Long texts would give too many of those, so they are cut into
k + 1 pieces, of which one must turn up unedited, and hardly moved, in the other text.

A key is a hash. Two that collide only cost a test.
"""

import math
from collections.abc import Iterator
from itertools import combinations

import numpy as np

_MOST_EDITS = 6  # past this, nearly every pair shares a key
_MOST_DELETIONS = 110  # keys for one text
_LONGEST_FOR_DELETIONS = 100


def edit_keys(
    words: np.ndarray, lengths: np.ndarray, edits: int
) -> tuple[np.ndarray, np.ndarray] | None:
    """Return row numbers with one key each, or None if keys would save nothing."""
    if edits > _MOST_EDITS:
        return None
    short = _longest_short(edits)
    rng = np.random.default_rng(0)
    factors = rng.integers(2**64, size=lengths.max() + 1, dtype=np.uint64) | np.uint64(1)
    order = np.argsort(lengths, kind="stable")
    owners, keys = [], []
    for rows in np.split(order, np.flatnonzero(np.diff(lengths[order])) + 1):
        length = int(lengths[rows[0]])
        joined = "".join(words[rows]).encode("utf-32-le", "surrogatepass")
        letters = np.frombuffer(joined, np.uint32).reshape(len(rows), length) + np.uint64(1)
        found = list(_pieces(letters, edits, short, factors))
        if length <= short:
            found.append(letters @ _deletions(length, edits, factors))
        table = np.column_stack(found)
        owners.append(np.repeat(rows, table.shape[1]))
        keys.append(table.ravel())
    return np.concatenate(owners), np.concatenate(keys)


def _longest_short(edits: int) -> int:
    return max(
        length
        for length in range(_LONGEST_FOR_DELETIONS + 1)
        if sum(math.comb(length, gone) for gone in range(edits + 1)) <= _MOST_DELETIONS
    )


def _deletions(length: int, edits: int, factors: np.ndarray) -> np.ndarray:
    """Return letter × variant: the factor for the letter's place in that variant, or 0."""
    variants = [gone for size in range(edits + 1) for gone in combinations(range(length), size)]
    kept = np.ones((len(variants), length), bool)
    for row, gone in zip(kept, variants, strict=True):
        row[list(gone)] = False
    return (factors[kept.cumsum(axis=1)] * kept).T


def _pieces(
    letters: np.ndarray, edits: int, short: int, factors: np.ndarray
) -> Iterator[np.ndarray]:
    """Yield keys for the places where a piece of a long text, no shorter than these, may lie."""
    length = letters.shape[1]
    for longer in range(max(length, short + 1), length + edits + 1):
        cuts = [longer * piece // (edits + 1) for piece in range(edits + 2)]
        for piece in range(edits + 1):
            size, after = cuts[piece + 1] - cuts[piece], edits - piece
            label = np.uint64(longer * (edits + 1) + piece)
            # Some whole piece has at most `piece` edits before it, and at most the rest after it.
            for shift in range(-piece, piece + 1):
                start = cuts[piece] + shift
                if abs(shift + longer - length) <= after and 0 <= start <= length - size:
                    yield letters[:, start : start + size] @ factors[1 : size + 1] + label
