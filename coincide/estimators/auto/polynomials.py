"""Three logistic views: straight lines, a curve for each column, and products of columns."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

import numpy as np

from coincide.estimators.auto.crossfit import Fold, Stage
from coincide.estimators.auto.encoding import Inputs
from coincide.estimators.auto.logistic import path
from coincide.estimators.auto.scores import modelled_shares
from coincide.estimators.auto.trees import relevance

MOST_LINEAR, MOST_CURVED, MOST_PAIRED = 600, 30, 20
PENALTIES = (300, 60, 12, 2.5, 0.5, 0.05, 0.005)
KNOTS = np.linspace(-2.4, 2.4, 9, dtype=np.float32)


def linear(fold: Fold) -> Iterator[Stage]:
    """A weighted sum of the coordinates."""
    return path(fold, partial(_selected, _strongest(fold)), PENALTIES)


def additive(fold: Fold) -> Iterator[Stage]:
    """The linear view, with a smooth curve for each number along which its residuals bend."""
    some = fold.train.take(slice(4000))
    residuals = fold.targets[:4000] - modelled_shares(fold.fitted["linear"].predict(some))
    residuals /= np.sqrt(np.square(residuals).sum(1).mean()) + 1e-6
    numbers = np.flatnonzero(some.ordered[some.owner])
    bend = np.empty(len(numbers))
    for place, number in enumerate(numbers):
        bumps = _bumps(some.coordinates.T[[number]])[0]
        bumps -= bumps.mean(1, keepdims=True)
        bend[place] = np.square(bumps @ residuals).sum() / (np.square(bumps).sum() + 1)
    # Chance alone gives a bend of about 1.
    ranked = np.argsort(-bend, kind="stable")[: min(np.count_nonzero(bend > 1.5), MOST_CURVED)]
    if not len(ranked):
        return iter([fold.fitted["linear"]])
    scale = ((bend[ranked] - 1) / (bend.max() + 3)).astype(np.float32) ** 0.35
    return path(fold, partial(_curves, _strongest(fold), numbers[ranked], scale), PENALTIES[1:])


def quadratic(fold: Fold) -> Iterator[Stage]:
    """The linear view, with squares and products of the coordinates that matter most."""
    weight = relevance(fold)[fold.train.owner]
    ranked = np.argsort(-weight * fold.train.spread, kind="stable")[: MOST_LINEAR // 3]
    paired = ranked[: min(MOST_PAIRED, int(len(fold.labels) ** 0.5))]
    scale = (weight[paired] ** 0.25).astype(np.float32)
    turn = scale[:, None] * fold.train.decorrelation(paired)
    return path(fold, partial(_products, ranked, paired, turn), PENALTIES[:-1])


def _strongest(fold: Fold) -> np.ndarray | slice:
    x = fold.train.coordinates
    if x.shape[1] <= MOST_LINEAR:
        return slice(None)
    pull = np.square(x.T @ (fold.targets - fold.targets.mean(0))).sum(1)
    return np.argsort(-pull / (fold.train.spread**2 + 0.01), kind="stable")[:MOST_LINEAR]


def _selected(kept: np.ndarray | slice, inputs: Inputs) -> np.ndarray:
    return inputs.coordinates[:, kept]


def _bumps(x: np.ndarray) -> np.ndarray:
    """Coordinate × knot × row, from coordinate × row."""
    exponent = np.square(x[:, None] - KNOTS[:, None])
    exponent *= np.float32(-1.4)
    return np.exp(np.maximum(exponent, -20, out=exponent), out=exponent)


def _curves(
    kept: np.ndarray | slice, curved: np.ndarray, scale: np.ndarray, inputs: Inputs
) -> np.ndarray:
    bumps = _bumps(inputs.coordinates.T[curved]) * scale[:, None, None]
    return np.vstack([_selected(kept, inputs).T, bumps.reshape(-1, len(inputs))]).T


def _products(
    ranked: np.ndarray, paired: np.ndarray, turn: np.ndarray, inputs: Inputs
) -> np.ndarray:
    x = turn @ inputs.coordinates.T[paired]
    products = [x[i] * x[i:] for i in range(len(x))]
    return np.vstack([4 * inputs.coordinates.T[ranked], *products]).T
