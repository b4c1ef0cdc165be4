"""How far below the learnt error the minimum lies.

A row's true class shares scatter around the learnt ones. Part of the held-out squared error is
that scatter, which more rows would remove, and the rest is noise in the labels. The *unexplained
share* is the first part. Drawing the true shares from a Dirichlet distribution with that spread
turns it into an error rate.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy.optimize import brentq

from coincide.estimators.auto.cell_search import cell_keys
from coincide.estimators.auto.cells import Cells
from coincide.estimators.auto.learning import Model

DRAWS, RIVALS = 20_000, 6
IDEAL = 0.9
CHANCE = 3.0  # standard errors


@dataclass(frozen=True)
class Unexplained:
    """`gain` is the error that knowing the true class shares would remove."""

    share: float
    gain: float
    cells_agree: bool


def unexplained(model: Model, costs: np.ndarray) -> Unexplained:
    """`costs` weigh a row of each class."""
    cluster = model.splits.cluster
    truth = model.table.indicators()
    misses = np.square(truth - model.held_out).sum(1)
    # A classifier sees a group's rows together, so it moves that much further towards each.
    by_gap = _from_gap(misses.mean(), np.square(truth - model.seen).sum(1).mean()) / cluster
    by_cells = _from_cells(model, misses)
    # Cells measure it more exactly, unless they account for only a part of it, or for far more
    # than the blend could use, which means that the rows in them are unlike the others.
    share = by_gap
    if by_cells > 0.8 * by_gap:
        share = min(max(by_cells, (by_cells + by_gap) / 2), 1.25 * by_gap)

    gain = _gain(model.held_out, costs, share)
    # Labels that follow no column stay noise, and the scatter is then all in the other part.
    noise = np.array([c.blend.noise for c in model.classifiers])[model.splits.fold, None]
    clean = np.maximum(model.held_out - noise / len(costs), 1e-12) / (1 - noise)
    room = np.mean((1 - noise[:, 0]) ** 2 * (1 - np.square(clean).sum(1)))
    if noise.mean() > 0.01 and room > 0 and not by_cells:
        clean_gain = _gain(clean, costs, share * misses.mean() / room)
        gain = max(gain, (1 - noise.mean()) * clean_gain)
    return Unexplained(share, float(gain), by_cells > 0)


def _from_gap(held_out: float, seen: float) -> float:
    """Seeing a label moves an ideal learner towards it by exactly the unexplained share.

    Real learners move a little further than is ideal.
    """
    moved = max(1 - np.sqrt(seen / max(held_out, 1e-12)), 0.0)
    return float(IDEAL * moved)


def _from_cells(model: Model, misses: np.ndarray) -> float:
    """Two rows of one cell disagree by noise alone; the classifier's excess is unexplained.

    Each fold's cells were chosen without the held-out row of the pair. A row with m partners in
    training keeps the share 1 / (strength + m + 1), so rows without any keep the most.
    """
    labels, cluster = model.table.labels, model.splits.cluster
    known = np.c_[model.table.indicators(), misses]
    partners, paired_miss, disagreement = np.zeros((3, len(labels)))
    for index, classifier in enumerate(model.classifiers):
        if classifier.resolution.any():
            train, own = model.splits.train[index], model.splits.held_out(index)
            keys = cell_keys(model.inputs.codes, classifier.resolution)
            cells = Cells(keys[train])
            sums = cells.sums(known[train])[cells.find(keys[own])]
            partners[own] = sums[:, :-1].sum(1)
            sums = sums / np.maximum(partners[own], 1)[:, None]
            paired_miss[own] = (misses[own] + sums[:, -1]) / 2
            disagreement[own] = 1 - sums[np.arange(len(own)), labels[own]]
    paired = partners > 0
    excess = (paired_miss - disagreement)[paired]
    if (
        len(excess) < 20
        or excess.mean() <= CHANCE * excess.std() * np.sqrt(2 / len(excess)) * cluster
    ):
        return 0.0

    def surplus(strength: float) -> float:
        return float((paired_miss[paired] / (strength + partners[paired] + 1) - excess).sum())

    strength = brentq(surplus, 0, 1e12) if surplus(0) > 0 > surplus(1e12) else 0.0
    return float((misses / (strength + partners + 1)).sum() / misses.sum())


def _gain(shares: np.ndarray, costs: np.ndarray, share: float) -> float:
    """The mean gain from naming the best class of the true shares, not of the learnt ones."""
    if share < 1e-5:
        return 0.0
    rng = np.random.default_rng(0)
    shares = shares[np.linspace(0, len(shares) - 1, DRAWS).round().astype(int)]
    strength = 1 / min(share, 0.95) - 1
    rivals = np.argsort(-shares * costs, axis=1, kind="stable")[:, :RIVALS]
    top = np.take_along_axis(shares, rivals, axis=1)
    # Gamma variables divided by their total are a Dirichlet draw.
    draws = rng.standard_gamma(strength * top)
    total = draws.sum(1) + rng.standard_gamma(strength * np.maximum(1 - top.sum(1), 0))
    worth = draws * costs[rivals]
    return float(np.mean((worth.max(1) - worth[:, 0]) / np.maximum(total, 1e-300)))
