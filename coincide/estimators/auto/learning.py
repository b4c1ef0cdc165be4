"""Learn what coincidence means for a table: fit every view on every fold, and blend them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from coincide.estimators.auto import cells, kernel, logistic, network, repeats, trees
from coincide.estimators.auto.blend import Blend, fit_blend
from coincide.estimators.auto.crossfit import Fold, Stage, View, crossfit
from coincide.estimators.auto.encoding import Categories, Encoding, Inputs
from coincide.estimators.auto.scores import modelled, modelled_shares, to_scores
from coincide.estimators.auto.table import Table
from coincide.estimators.auto.votes import Counter, Votes, count_levels
from coincide.runtime.blas import one_blas_thread
from coincide.runtime.workers import Workers, spans

LINEAR = View("linear", logistic.linear, patience=2)
# In order: each view may start from those before it.
ALL_VIEWS = (
    LINEAR,
    View("trees", trees.bushy, patience=2),
    View("pruned trees", trees.focused, patience=2),
    View("cells", repeats.in_cells, patience=10),
    View("quadratic", logistic.quadratic, patience=2),
    View("network", network.network, patience=3),
    View("kernel", kernel.soft_coincidence),
    View("neighbours", repeats.among_neighbours, patience=6),
)
QUICK_VIEWS = ALL_VIEWS[:5]
BLOCK_VALUES = 2_000_000


@dataclass(frozen=True)
class Splits:
    """Each row's fold, and the rows that each fold's classifier may learn from.

    With `dependent` rows (groups, or a lag), only rows of different folds are independent.
    """

    fold: np.ndarray
    train: tuple[np.ndarray, ...]
    dependent: bool = False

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
    """One fold's fitted views and their blend."""

    encoding: Encoding
    votes: Votes
    resolution: np.ndarray
    base: np.ndarray
    views: dict[str, Stage]
    blend: Blend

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
    quiet = replace(workers, progress=False)
    indices = range(len(splits.train))
    answers = [table.labels[splits.held_out(index)] for index in indices]
    encoding = Encoding(table.columns)
    inputs = encoding(table.columns, len(table))
    counters = _counters(table, encoding)
    views = views if table.terms else ()

    with one_blas_thread():
        start = partial(_start_fold, table, inputs, splits, counters, seed)
        folds, votes = map(list, zip(*quiet.map(start, indices), strict=True))

        def fit(view: View) -> None:
            for fold, stage in zip(folds, crossfit(view, folds, answers, quiet), strict=True):
                fold.fitted[view.name] = stage
            if view is LINEAR and table.columns:
                search = partial(_search_cells, cells.Grid.of(inputs), splits, folds)
                folds[:] = quiet.map(search, indices)

        with workers.bar("Learning", len(views)) as advance:
            for view in views:
                fit(view)
                advance()

        scores = np.empty((len(views), len(table), len(folds[0].base)), np.float32)
        for index, fold in enumerate(folds):
            for layer, stage in zip(scores, fold.fitted.values(), strict=True):
                layer[splits.held_out(index)] = stage.held_out - fold.base

        held_out, seen = np.empty((2, len(table), table.classes))

        def finish(index: int) -> Classifier:
            fold, train, own = folds[index], splits.train[index], splits.held_out(index)
            blend = fit_blend(scores[:, train], fold.labels, fold.base)
            resolution = fold.resolution[: len(table.columns)]
            fitted = Classifier(encoding, votes[index], resolution, fold.base, fold.fitted, blend)
            following = splits.held_out((index + 1) % len(folds))
            held_out[own] = blend(scores[:, own])
            seen[following] = fitted.shares(table.take(following))
            return fitted

        classifiers = tuple(quiet.map(finish, indices))
    return Model(table, splits, inputs, classifiers, held_out, seen, scores)


def _counters(table: Table, encoding: Encoding) -> list[Counter]:
    """Votes come from categories with many levels, and from written detectors."""
    counters: list[Counter] = [
        partial(count_levels, index)
        for index, encoder in enumerate(encoding.encoders)
        if isinstance(encoder, Categories) and encoder.crowded
    ]
    if table.count is not None and table.written:
        categories = tuple(column.term for column in table.columns if not column.ordered)
        sets = [(term,) for term in table.written]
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
        resolution=np.zeros(len(encoded.ordered), np.int64),
    )
    return fold, votes


def _search_cells(grid: cells.Grid, splits: Splits, folds: list[Fold], index: int) -> Fold:
    fold = folds[index]
    residuals = fold.targets - modelled_shares(fold.fitted[LINEAR.name].predict(fold.train))
    blocks = splits.fold[splits.train[index]] if splits.dependent else None
    found = cells.search(grid, fold.train, residuals, blocks, fold.rng())
    return replace(fold, resolution=np.r_[found, fold.resolution[len(found) :]])
