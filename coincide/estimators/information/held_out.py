"""The probability that standard classifiers give each row's class, without having seen the row."""

import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from threadpoolctl import threadpool_limits

from coincide.estimators.sample import Sample
from coincide.runtime.blas import one_blas_thread

_FOLDS = 5
_MOST_LEVELS, _FEWEST_IN_A_LEVEL = 40, 10
_MOST_LEARNT = 30_000
_MOST_PAIRED = 8


def held_out_chances(
    sample: Sample, scores: np.ndarray, categories: Sequence[np.ndarray]
) -> list[np.ndarray]:
    """Return one array for each model: boosted trees, and linear and quadratic logistic fits."""
    codes = [_common_levels(column) for column in categories]
    dummies = [column[:, None] == np.arange(1, column.max() + 1) for column in codes]
    linear = np.column_stack([scores, *dummies, np.zeros(len(scores))])
    first, second = np.triu_indices(scores.shape[1])
    paired = (first == second) | (scores.shape[1] <= _MOST_PAIRED)
    curved = np.column_stack([linear, scores[:, first[paired]] * scores[:, second[paired]]])
    tables = [np.column_stack([scores, *codes]), linear, *([curved, scores] if scores.size else [])]
    shuffled = np.random.default_rng(sample.seed).permutation(len(sample))
    chances = [sample.priors[sample.labels] for _ in tables]

    def model(at: int, rows: int) -> Any:
        if at:  # the last fit has few parameters, and so can afford to be sure
            return LogisticRegression(C=30 if tables[at] is scores else 1, max_iter=100, tol=1e-3)
        return HistGradientBoostingClassifier(
            learning_rate=0.15,
            max_leaf_nodes=int(np.clip(rows**0.5 / 5, 4, 31)),
            l2_regularization=3.0,
            max_bins=63,
            categorical_features=np.arange(tables[0].shape[1]) >= scores.shape[1],
            early_stopping=rows >= 200,
            max_iter=100 if rows >= 200 else 15,
            n_iter_no_change=5,
            random_state=sample.seed,
        )

    def score(fold: tuple[np.ndarray, np.ndarray]) -> None:
        train, test = shuffled[fold[0][shuffled] > 0][:_MOST_LEARNT], np.flatnonzero(fold[1])
        # A class too rare to learn keeps its share, and the others divide the rest.
        learnable = np.bincount(sample.labels[train], minlength=len(sample.classes)) >= 10
        if learnable.sum() < 2 or (size := learnable[sample.labels[train]].sum()) < 30:
            return
        train, test = (rows[learnable[sample.labels[rows]]] for rows in (train, test))
        own = np.arange(len(test)), (np.cumsum(learnable) - 1)[sample.labels[test]]
        heft = sample.weights[train] / sample.weights[train].mean()
        for at, table in enumerate(tables if len(test) else ()):
            with threadpool_limits(1, "openmp"):
                fitted = model(at, size).fit(table[train], sample.labels[train], heft)
                predicted = fitted.predict_proba(table[test])
            chances[at][test] = predicted[own] * sample.priors[learnable].sum()

    with one_blas_thread(), warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        list(sample.workers.map(score, sample.folds(_FOLDS), "Learning the label"))
    return chances


def _common_levels(codes: np.ndarray) -> np.ndarray:
    """Number the commonest levels from 1, and give all the others 0."""
    _, first, place, counts = np.unique(codes, True, True, True)
    kept = np.lexsort((first, -counts))[:_MOST_LEVELS]
    kept = kept[counts[kept] >= _FEWEST_IN_A_LEVEL]
    numbers = np.zeros(len(counts), np.int64)
    numbers[kept] = np.arange(1, len(kept) + 1)
    return numbers[place]
