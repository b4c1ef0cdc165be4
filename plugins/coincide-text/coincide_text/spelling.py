"""`edit(name, 1)`: texts coincide when a few insertions, deletions or replacements join them."""

from functools import partial
from numbers import Real
from typing import Any

import numpy as np

from coincide import CoincideError, Column, Comparison, Detector
from coincide_text.edit_keys import edit_keys
from coincide_text.reading import texts


def _edit(column: Column, *, edits: Any = 1) -> Comparison:
    from rapidfuzz import process
    from rapidfuzz.distance import Levenshtein

    if isinstance(edits, bool) or not isinstance(edits, Real) or edits < 0 or edits % 1 != 0:
        raise CoincideError(f"The number of edits must be whole and not negative, not {edits!r}.")
    words = texts(column)
    lengths = np.fromiter(map(len, words), np.int64, len(words))
    most = int(min(float(edits), float(lengths.max())))

    def within(compare: Any, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        left, right = words[first].tolist(), words[second].tolist()
        return compare(left, right, scorer=Levenshtein.distance, score_cutoff=most) <= most

    def test(first: np.ndarray, second: np.ndarray) -> np.ndarray:
        passed = first == second
        open_ = np.flatnonzero(~passed & (np.abs(lengths[first] - lengths[second]) <= most))
        passed[open_] = within(process.cpdist, first[open_], second[open_])
        return passed

    return Comparison(
        test=test, candidates=edit_keys(words, lengths, most), matrix=partial(within, process.cdist)
    )


EDIT = Detector("edit", _edit, summary="The Levenshtein distance is at most `edits`.")
