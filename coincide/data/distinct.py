"""Collapsing equal rows to weighted distinct ones."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from coincide.data.codes import Codes, equal_codes, examples, joint_codes
from coincide.data.column import Column

PROBE_ROWS = 4096
_WORTH_COLLAPSING = 0.25  # equal rows per row


class Distinct(NamedTuple):
    rows: np.ndarray  # one example of each distinct row
    weights: np.ndarray
    codes: np.ndarray  # of every input row
    occurring: np.ndarray  # the code of each example

    def places(self) -> np.ndarray:
        """Return each input row's position among the distinct ones."""
        place = np.zeros(self.occurring.max(initial=0) + 1, np.int64)
        place[self.occurring] = np.arange(len(self.occurring))
        return place[self.codes]


def distinct_rows(columns: Sequence[Column], weights: np.ndarray | None = None) -> Distinct:
    codes, bound = _row_codes(columns)
    totals = sum_by(codes, weights, bound)
    sizes = totals if weights is None or weights.all() else sum_by(codes, None, bound)
    example = examples(codes, int(np.count_nonzero(sizes)), bound)
    occurring = np.flatnonzero(example >= 0)
    return Distinct(example[occurring], totals[occurring], codes, occurring)


def sum_by(codes: np.ndarray, weights: np.ndarray | None, bound: int) -> np.ndarray:
    """Sum the weights of each code. `bincount` would first copy both arrays to its own types."""
    totals = np.zeros(bound, np.int64 if weights is None else weights.dtype)
    np.add.at(totals, codes, 1 if weights is None else weights)
    return totals


def probe_rows(size: int) -> np.ndarray:
    """Return a few rows at random, always the same ones."""
    return np.unique(np.random.default_rng(0).integers(size, size=PROBE_ROWS))


def pays_to_collapse(sampled: Sequence[Column], size: int) -> bool:
    """Judge from the rows at `probe_rows(size)`. No count depends on the answer."""
    sizes = np.bincount(_row_codes(sampled)[0])
    return bool((sizes * (sizes - 1)).sum() / sizes.sum() ** 2 * size > _WORTH_COLLAPSING)


def _row_codes(columns: Sequence[Column]) -> Codes:
    return joint_codes(map(equal_codes, columns), len(columns[0]))
