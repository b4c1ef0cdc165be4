"""Cost-complexity pruning: a split stays if it saves more errors than its price."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from coincide.trees.kernel import entry, few
from coincide.trees.nodes import Shape, trimmed

# A set of levels has more ways to fit noise than a cut: each level costs this much of a leaf.
_LEVEL_SIZE = 0.15
# A tree e times larger must lower the error by a standard error, or by this much if that is less.
_MOST_ERROR_FOR_SIZE = 0.01


@entry
def _prune(
    nodes: np.ndarray,
    sizes: np.ndarray,
    as_leaf: np.ndarray,
    prices: np.ndarray,
    best: np.ndarray,
    scores: np.ndarray,
) -> None:
    """Find the cheapest subtree below each node, at each price.

    A row of `best` holds training errors plus prices, held-out errors (as does `as_leaf`), and
    leaves. `scores` gets the last two of the root, and `best` stays as it was at the last price.
    """
    for step in range(len(prices)):
        for at in range(len(nodes) - 1, -1, -1):
            node = nodes[at]
            cost, errors, leaves = prices[step] * sizes[at], 0.0, 0.0
            for child in range(node.child, node.child + few(node.branches)):
                cost += best[child, 0]
                errors += best[child, 1]
                leaves += best[child, 2]
            if node.branches == 0 or as_leaf[at, 0] <= cost + 1e-9:
                cost, errors, leaves = as_leaf[at, 0], as_leaf[at, 1], 1.0
            best[at, 0], best[at, 1], best[at, 2] = cost, errors, leaves
        scores[step, 0], scores[step, 1] = best[0, 1], best[0, 2]


class Pruner:
    """The subtrees of a grown tree, by the price of a leaf. Counts are scaled by the priors."""

    def __init__(self, shape: Shape, counts: np.ndarray, *, by_levels: bool) -> None:
        self.shape, self.winners = shape, counts.argmax(axis=1)
        self.errors = counts.sum(axis=1) - counts.max(axis=1)
        levels = (shape.nodes["end_route"] - shape.nodes["first_route"]) * by_levels
        self.sizes = np.maximum(shape.nodes["branches"] - 1, 1 + _LEVEL_SIZE * (levels - 2).clip(0))

    def subtree(self, price: float) -> Shape:
        return trimmed(self.shape, self._pruned([price], self.errors)[0][:, 2] == 1)

    def scores(self, prices: Sequence[float], held_out: np.ndarray) -> np.ndarray:
        """The errors on held-out counts, and the number of leaves, at each price."""
        errors = held_out.sum(axis=1) - held_out[np.arange(len(held_out)), self.winners]
        return self._pruned(prices, errors)[1]

    def price_for(self, most_leaves: int, price: float) -> float:
        """The least price, from `price` up, that leaves no more than this many leaves."""
        low, high = price, max(price, float(self.errors[0])) + 1
        if self._leaves(low) <= most_leaves:
            return low
        for _ in range(60):
            middle = (low + high) / 2
            small = self._leaves(middle) <= most_leaves
            low, high = (low, middle) if small else (middle, high)
        return high

    def _leaves(self, price: float) -> float:
        return self._pruned([price], self.errors)[1][0, 1]

    def _pruned(self, prices: Sequence[float], held_out: np.ndarray) -> tuple[np.ndarray, ...]:
        as_leaf = np.column_stack([self.errors, held_out])
        best, scores = np.empty((len(as_leaf), 3)), np.empty((len(prices), 2))
        _prune(self.shape.nodes, self.sizes, as_leaf, np.array(prices, float), best, scores)
        return best, scores


def prices_up_to(errors: float) -> list[float]:
    """From a price that keeps nearly every split to one that keeps none."""
    steps = np.ceil(np.log(max(errors, 1) / 0.7) / np.log(1.25)) + 1
    return (0.7 * 1.25 ** np.arange(steps)).tolist()


@dataclass(frozen=True)
class Curve:
    """The held-out error rate and the mean number of leaves at each price."""

    errors: np.ndarray
    leaves: np.ndarray
    rows: float

    @property
    def standard_error(self) -> float:
        least = max(self.errors.min(), 1 / (self.rows + 2))
        return float(np.sqrt(least * (1 - least) / self.rows))

    def objective(self, standard_error: float) -> np.ndarray:
        """Error plus a charge for size, smoothed over nearby prices so that luck counts less."""
        rough = self.errors + min(standard_error, _MOST_ERROR_FOR_SIZE) * np.log(self.leaves)
        bell = np.exp(-(np.arange(-3, 4) ** 2) / 2)
        return np.convolve(np.pad(rough, 3, "edge"), bell / bell.sum(), "valid").round(12)
