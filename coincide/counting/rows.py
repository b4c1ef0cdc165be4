"""The rows to count, and their collapse to weighted distinct rows."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from coincide.data.codes import equal_codes, joint_codes
from coincide.formula.feature import Feature

_PROBE_ROWS = 4096
_WORTH_COLLAPSING = 0.25  # equal rows per row


@dataclass(frozen=True, eq=False)
class Rows:
    """What the engine knows of each row besides its features.

    Attributes:
        labels: Each row's class, from 0 to `classes` - 1.
        weights: How many independent rows each stands for. A row of weight 0 gets counts of
            its own, but adds to no other row's.
        groups: Rows with the same code are dependent.
        lag: Rows whose `positions` are at most this far apart are dependent.
    """

    labels: np.ndarray
    classes: int
    weights: np.ndarray
    groups: np.ndarray | None = None
    lag: int = 0
    positions: np.ndarray | None = None

    def __len__(self) -> int:
        return len(self.labels)

    @property
    def order(self) -> np.ndarray:
        """Each row's position in the table that it came from."""
        return np.arange(len(self)) if self.positions is None else self.positions

    def class_sizes(self) -> np.ndarray:
        return sum_by(self.labels, self.weights, self.classes)

    def take(self, rows: np.ndarray) -> "Rows":
        return Rows(
            self.labels[rows],
            self.classes,
            self.weights[rows],
            None if self.groups is None else self.groups[rows],
            self.lag,
            self.order[rows] if self.lag or self.positions is not None else None,
        )


def sum_by(codes: np.ndarray, weights: np.ndarray, size: int) -> np.ndarray:
    """Sum the weights of each code. `bincount` would first copy both arrays to its own types."""
    totals = np.zeros(size, weights.dtype)
    np.add.at(totals, codes, weights)
    return totals.astype(np.float64)


def collapse(
    features: Sequence[Feature], rows: Rows
) -> tuple[list[Feature], Rows, tuple[np.ndarray, np.ndarray] | None]:
    """Merge equal rows of one class, ignoring dependence.

    Also returns each row's code and each distinct row's code, or None if nothing was merged.
    """
    if not _repeats(features, rows):
        return list(features), rows, None
    codes, size = _row_codes(features, rows)
    totals = sum_by(codes, rows.weights, size)
    example = np.full(size, -1)
    # The commonest rows all occur early, which saves a pass over a long table.
    head = min(len(rows), 20 * size)
    example[codes[:head]] = np.arange(head)
    if (example[totals > 0] < 0).any() or not rows.weights.all():
        example[codes] = np.arange(len(rows))
    occurring = np.flatnonzero(example >= 0)
    kept = example[occurring]
    distinct = Rows(rows.labels[kept], rows.classes, totals[occurring])
    return [feature.take(kept) for feature in features], distinct, (codes, occurring)


def _row_codes(features: Sequence[Feature], rows: Rows) -> tuple[np.ndarray, int]:
    parts = [(rows.labels, rows.classes)]
    if not rows.weights.all():
        parts.append((rows.weights > 0, 2))
    columns = (equal_codes(column) for feature in features for column in feature.columns)
    return joint_codes((part for some in (parts, columns) for part in some), len(rows))


def _repeats(features: Sequence[Feature], rows: Rows) -> bool:
    """Judge from a sample whether collapsing would pay. The counts are the same either way."""
    if len(rows) <= 2 * _PROBE_ROWS:
        return True
    probe = np.unique(np.random.default_rng(0).integers(len(rows), size=_PROBE_ROWS))
    sampled = Rows(rows.labels[probe], rows.classes, rows.weights[probe])
    sizes = np.bincount(_row_codes([feature.take(probe) for feature in features], sampled)[0])
    return bool((sizes * (sizes - 1)).sum() / len(probe) ** 2 * len(rows) > _WORTH_COLLAPSING)
