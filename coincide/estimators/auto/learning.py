"""Learn what coincidence means for a table: fit every view on every fold, and blend them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from coincide.estimators.auto import polynomials, trees
from coincide.estimators.auto.blend import Blend, fit_blend
from coincide.estimators.auto.cell_search import Grid, search
from coincide.estimators.auto.cells import Correction, corrected, fit_correction, in_cells
from coincide.estimators.auto.crossfit import Fold, Stage, View, crossfit
from coincide.estimators.auto.encoding import Categories, Encoding, Inputs
from coincide.estimators.auto.kernel import soft_coincidence
from coincide.estimators.auto.neighbours import among_neighbours
from coincide.estimators.auto.network import network
from coincide.estimators.auto.scores import modelled, to_scores, to_shares
from coincide.estimators.auto.table import Table
from coincide.estimators.auto.votes import Counter, Votes, count_levels
from coincide.runtime.blas import one_blas_thread
from coincide.runtime.workers import Workers, spans

ADDITIVE = View("additive", polynomials.additive, patience=2)
# In order: each view may start from those before it.
ALL_VIEWS = (
    View("linear", polynomials.linear, patience=2),
    ADDITIVE,
    View("cells", in_cells),
    View("trees", trees.bushy, patience=2),
    View("quadratic", polynomials.quadratic, patience=2),
    View("pruned trees", trees.focused, patience=2),
    View("network", network, patience=3),
    View("kernel", soft_coincidence),
    View("neighbours", among_neighbours, patience=6),
)
QUICK_VIEWS = ALL_VIEWS[:6]
CONVINCING = 14.0  # nats: more than the best of a few thousand sets of columns saves in noise
BLOCK_VALUES = 2_000_000


@dataclass(frozen=True)
class Splits:
    """Each row's fold, and the rows that each fold's classifier may learn from.

    With `dependent` rows (groups, or a lag), only rows of different folds are independent,
    and `cluster` rows tell as much as one independent row.
    """

    fold: np.ndarray
    train: tuple[np.ndarray, ...]
    dependent: bool = False
    cluster: float = 1.0

    @staticmethod
    def of(fold: np.ndarray) -> Splits:
        return Splits(fold, tuple(np.flatnonzero(fold != f) for f in range(fold.max() + 1)))

    def held_out(self, index: int) -> np.ndarray:
        return np.flatnonzero(self.fold == index)

    def learning_from(self, allowed: np.ndarray) -> Splits:
        """Hold out the same rows, but train only on those under a mask."""
        return replace(self, train=tuple(rows[allowed[rows]] for rows in self.train))


@dataclass(frozen=True)
class Classifier:
    """One fold's fitted views, their blend, and its correction inside cells."""

    encoding: Encoding
    votes: Votes
    resolution: np.ndarray
    base: np.ndarray
    views: dict[str, Stage]
    blend: Blend
    correction: Correction | None

    def shares(self, table: Table) -> np.ndarray:
        """Class shares for any rows, under the class sizes of the training rows."""
        width = 400 + len(table.columns)
        blocks = spans(len(table), max(BLOCK_VALUES // width, 500))
        votes = self.votes(table)
        shares = np.empty((len(table), table.classes))
        for rows in blocks:
            block = table.take(rows)
            inputs = self.encoding(block.columns, len(block)).beside(votes.take(rows))
            shares[rows] = self.blend(self.scores(inputs))
            if self.correction:
                shares[rows] = corrected(shares[rows], self.correction(inputs))
        return shares

    def scores(self, inputs: Inputs) -> np.ndarray:
        scores = np.zeros((len(self.views), len(inputs), len(self.base)), np.float32)
        for layer, stage, weight in zip(
            scores, self.views.values(), self.blend.weights, strict=True
        ):
            if weight:
                layer[:] = stage.predict(inputs) - self.base
        return scores


@dataclass(frozen=True)
class Model:
    """One classifier per fold, with the class shares that they give the table's rows.

    Attributes:
        held_out: From the classifier that saw neither the row nor its fold.
        seen: From a classifier that was trained on the row.
        scores: Each view's held-out scores, one layer per view.
    """

    table: Table
    splits: Splits
    inputs: Inputs
    classifiers: tuple[Classifier, ...]
    held_out: np.ndarray
    seen: np.ndarray
    scores: np.ndarray


def learn(
    table: Table,
    splits: Splits,
    seed: int = 0,
    workers: Workers | None = None,
    views: Sequence[View] = ALL_VIEWS,
) -> Model:
    """Cross-fit `views`: `ALL_VIEWS`, or any of its beginnings such as `QUICK_VIEWS`.

    For some of the terms pass `table.only(terms)`, and for fewer rows
    `splits.learning_from(mask)`. The held-out rows stay the same, so results pair row by row.
    """
    workers = workers or Workers()
    quiet, indices = replace(workers, progress=False), range(len(splits.train))
    encoding = Encoding(table.columns)
    inputs = encoding(table.columns, len(table))
    grid = Grid.of(inputs)
    held_out, seen = np.empty((2, len(table), table.classes))

    def finish(index: int) -> Classifier:
        """Blend by the other folds' held-out scores, then correct what is left in cells."""
        fold, own = folds[index], splits.held_out(index)
        others = scores[:, splits.train[index]]
        blend = fit_blend(others, fold.labels, fold.base)
        shares, correction = blend(others), None
        held_out[own] = blend(scores[:, own])
        if (resolution := search(grid, fold, shares)).any():
            found = fit_correction(fold, resolution, shares)
            correction = found if found.evidence > CONVINCING * splits.cluster**2 else None
        if correction:
            held_out[own] = corrected(held_out[own], correction(fold.held_out))
        fitted = Classifier(
            encoding, votes[index], fold.resolution, fold.base, fold.fitted, blend, correction
        )
        following = splits.held_out((index + 1) % len(folds))
        seen[following] = fitted.shares(table.take(following))
        return fitted

    with one_blas_thread():
        start = partial(_start_fold, table, inputs, splits, _counters(table, encoding), seed)
        folds, votes = zip(*quiet.map(start, indices), strict=True)
        scores = _fit_views(views if table.terms else (), folds, table, splits, grid, workers)
        classifiers = tuple(quiet.map(finish, indices))
    return Model(table, splits, inputs, classifiers, held_out, seen, scores)


def _fit_views(
    views: Sequence[View],
    folds: Sequence[Fold],
    table: Table,
    splits: Splits,
    grid: Grid,
    workers: Workers,
) -> np.ndarray:
    """Add each view to the folds, and return view × row × score: the held-out scores."""
    quiet = replace(workers, progress=False)
    held_out = [splits.held_out(index) for index in range(len(folds))]
    answers, leader = [table.labels[rows] for rows in held_out], np.full(len(folds), np.inf)
    scores = np.empty((len(views), len(table), len(folds[0].base)), np.float32)

    def find_cells(fold: Fold) -> None:
        shares = to_shares(fold.fitted[ADDITIVE.name].predict(fold.train))
        fold.resolution[:] = search(grid, fold, shares)

    with workers.bar("Learning", len(views)) as advance:
        for view, layer in zip(views, scores, strict=True):
            stages = crossfit(view, folds, answers, leader, quiet)
            for fold, stage, rows in zip(folds, stages, held_out, strict=True):
                fold.fitted[view.name], layer[rows] = stage, stage.held_out - fold.base
            if view is ADDITIVE:
                list(quiet.map(find_cells, folds))
            advance()
    return scores


def _counters(table: Table, encoding: Encoding) -> list[Counter]:
    """Votes come from categories with many levels, and from written detectors."""
    counters: list[Counter] = [
        partial(count_levels, index)
        for index, encoder in enumerate(encoding.encoders)
        if isinstance(encoder, Categories) and encoder.crowded
    ]
    if table.count is not None and table.written:
        categories = tuple(column.term for column in table.columns if not column.ordered)
        sets: list[tuple[str, ...]] = [(term,) for term in table.written]
        sets += [table.written, categories + table.written, table.terms]
        counters += [partial(table.count, terms) for terms in dict.fromkeys(sets)]
    return counters


def _start_fold(
    table: Table, inputs: Inputs, splits: Splits, counters: list[Counter], seed: int, index: int
) -> tuple[Fold, Votes]:
    train, held_out = splits.train[index], splits.held_out(index)
    known = table.take(train)
    votes = Votes(counters, known, splits.fold[train])
    encoded = inputs.take(train).beside(votes.train)
    fold = Fold(
        train=encoded,
        labels=known.labels,
        targets=np.ascontiguousarray(modelled(known.indicators())),
        base=to_scores(known.class_shares()).astype(np.float32),
        held_out=inputs.take(held_out).beside(votes(table.take(held_out))),
        seed=(seed, index),
        blocks=splits.fold[train] if splits.dependent else None,
        resolution=np.zeros(len(encoded.ordered), np.int64),
    )
    return fold, votes
