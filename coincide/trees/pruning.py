"""Cost-complexity pruning: a split stays if it saves more errors than its price."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from coincide.trees.kernel import entry
from coincide.trees.nodes import Shape, trimmed

# A set of levels has more ways to fit noise than a cut: each level costs this much of a leaf.
_LEVEL_SIZE = 0.15
# A tree e times larger must lower the error by a standard error, or by this much if that is less.
_MOST_ERROR_FOR_SIZE = 0.01


@entry
def _close_costly(
    nodes: np.ndarray, prices: np.ndarray, totals: np.ndarray, closed: np.ndarray
) -> None:
    """Turn each node's errors, in `totals`, into the least errors plus prices below it."""
    for at in range(len(nodes) - 1, -1, -1):
        node = nodes[at]
        below = prices[at]
        for child in range(node.child, node.child + node.branches):
            below += totals[child]
        closed[at] = node.branches == 0 or totals[at] <= below + 1e-9
        if not closed[at]:
            totals[at] = below


@entry
def _score_leaves(
    nodes: np.ndarray, closed: np.ndarray, errors: np.ndarray, reached: np.ndarray
) -> tuple[float, int]:
    total, leaves = 0.0, 0
    reached[0] = True
    for at in range(len(nodes)):
        if reached[at] and closed[at]:
            total, leaves = total + errors[at], leaves + 1
        elif reached[at]:
            for child in range(nodes[at].child, nodes[at].child + nodes[at].branches):
                reached[child] = True
    return total, leaves


class Pruner:
    """The subtrees of a grown tree, by the price of a leaf. Counts are scaled by the priors."""

    def __init__(self, shape: Shape, counts: np.ndarray, *, by_levels: bool) -> None:
        self.shape, self.winners = shape, counts.argmax(axis=1)
        self.errors = counts.sum(axis=1) - counts.max(axis=1)
        levels = (shape.nodes["end_route"] - shape.nodes["first_route"]) * by_levels
        self.sizes = np.maximum(shape.nodes["branches"] - 1, 1 + _LEVEL_SIZE * (levels - 2).clip(0))

    def subtree(self, price: float) -> Shape:
        return trimmed(self.shape, self._closed(price))

    def scores(self, prices: Sequence[float], held_out: np.ndarray) -> np.ndarray:
        """The errors on held-out counts, and the number of leaves, at each price."""
        errors = held_out.sum(axis=1) - held_out[np.arange(len(held_out)), self.winners]
        return np.array([self._score(price, errors) for price in prices])

    def price_for(self, most_leaves: int, price: float) -> float:
        """The least price, from `price` up, that leaves no more than this many leaves."""
        low, high = price, max(price, float(self.errors[0])) + 1
        if self._score(low, self.errors)[1] <= most_leaves:
            return low
        for _ in range(60):
            middle = (low + high) / 2
            small = self._score(middle, self.errors)[1] <= most_leaves
            low, high = (low, middle) if small else (middle, high)
        return high

    def _closed(self, price: float) -> np.ndarray:
        closed = np.empty(len(self.errors), bool)
        _close_costly(self.shape.nodes, price * self.sizes, self.errors.copy(), closed)
        return closed

    def _score(self, price: float, errors: np.ndarray) -> tuple[float, int]:
        reached = np.zeros(len(errors), bool)
        return _score_leaves(self.shape.nodes, self._closed(price), errors, reached)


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
