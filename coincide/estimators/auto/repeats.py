"""Two views that let a row's repeats vote: those in its cell, and its nearest neighbours."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from itertools import product

import numpy as np
from scipy.spatial import KDTree

from coincide.estimators.auto.cells import cell_keys
from coincide.estimators.auto.crossfit import Fold, Stage
from coincide.estimators.auto.encoding import Inputs
from coincide.estimators.auto.kernel import axes_metric, principal
from coincide.estimators.auto.scores import to_scores, to_shares
from coincide.estimators.auto.trees import relevance

NEIGHBOURS, MOST_DIRECTIONS, TRIAL_ROWS = 8, 12, 500


class Cells:
    """The cells that some rows occupy. `sums` has a last row of zeros, for every other cell."""

    def __init__(self, keys: np.ndarray) -> None:
        self.keys, self.cell = np.unique(keys, return_inverse=True)

    def sums(self, values: np.ndarray) -> np.ndarray:
        return np.column_stack([np.bincount(self.cell, v, len(self.keys) + 1) for v in values.T])

    def find(self, keys: np.ndarray) -> np.ndarray:
        place = np.minimum(np.searchsorted(self.keys, keys), len(self.keys) - 1)
        return np.where(self.keys[place] == keys, place, len(self.keys))


def in_cells(fold: Fold) -> Iterator[Stage]:
    """Correct the linear view by each cell's ratio of observed to expected class counts."""
    linear = fold.fitted["linear"]
    cells = Cells(cell_keys(fold.train.codes, fold.resolution))
    expected = cells.sums(to_shares(linear.predict(fold.train)))
    observed = cells.sums(np.eye(expected.shape[1])[fold.labels])
    prior = to_shares(fold.base[None])

    def predict(effects: np.ndarray, inputs: Inputs) -> np.ndarray:
        cell = cells.find(cell_keys(inputs.codes, fold.resolution))
        return linear.predict(inputs) + effects[cell]

    held_out = cells.find(cell_keys(fold.held_out.codes, fold.resolution))
    for strength in 64 / 2.0 ** np.arange(10):
        effects = to_scores((observed + strength * prior) / (expected + strength * prior))
        yield Stage(partial(predict, effects), linear.held_out + effects[held_out])


def among_neighbours(fold: Fold) -> Iterator[Stage]:
    """Gaussian votes of the nearest rows, in the metric under which nearest rows agree most."""
    x = fold.train.coordinates
    metrics = [fold.fitted["kernel"].directions, axes_metric(fold, relevance(fold) ** 0.2)]
    if fold.resolution.any():
        metrics.append(axes_metric(fold, 1.0 * (fold.resolution > 0)))
    some = x[:: -(-len(x) // 2000)]
    narrowed = [
        principal(some - some.mean(0), m)[:, -MOST_DIRECTIONS:] for m in metrics if m is not None
    ]
    _, spacing, metric, tree, order = max((_trial(fold, m) for m in narrowed), key=lambda t: t[0])
    prior = to_shares(fold.base[None])
    count = min(NEIGHBOURS, len(x))

    def nearest(inputs: Inputs) -> tuple[np.ndarray, np.ndarray]:
        distance, row = tree.query(inputs.coordinates @ metric, range(1, count + 1), eps=1.0)
        return order[row], distance

    def vote(width: float, strength: float, rows: np.ndarray, distance: np.ndarray) -> np.ndarray:
        weight = np.exp(-0.5 * np.minimum(distance / (width * spacing), 8) ** 2)
        slot = np.arange(len(rows))[:, None] * prior.size + fold.labels[rows]
        counts = np.bincount(slot.ravel(), weight.ravel(), len(rows) * prior.size)
        return to_scores(counts.reshape(len(rows), -1) + strength * prior)

    def predict(width: float, strength: float, inputs: Inputs) -> np.ndarray:
        return vote(width, strength, *nearest(inputs))

    rows, distance = nearest(fold.held_out)
    for width, strength in product((4.0, 1.5, 0.5), (2.0, 0.4)):
        yield Stage(partial(predict, width, strength), vote(width, strength, rows, distance))


def _trial(fold: Fold, metric: np.ndarray) -> tuple[float, float, np.ndarray, KDTree, np.ndarray]:
    """How often nearest training rows agree under a metric, and how far apart they are."""
    rng = fold.rng()
    order = rng.permutation(len(fold.labels))
    points = (fold.train.coordinates @ metric)[order].astype(float)
    points += rng.normal(size=points.shape) * (1e-6 * points.std() + 1e-12)  # ties slow the tree
    tree = KDTree(points, leafsize=24, balanced_tree=False, compact_nodes=False)
    distance, row = tree.query(points[:TRIAL_ROWS], [min(2, len(points))], eps=1.0)
    labels = fold.labels[order]
    agreement = (labels[row[:, 0]] == labels[:TRIAL_ROWS]).mean()
    spacing = max(np.median(distance), 1e-4 * points.std(), 1e-9)
    return agreement, spacing, metric, tree, order
