"""A permutation test of independence between the two sides of a formula.

Its statistic is the information between coarse cells, at several resolutions at once. That is
quick to recompute, and the test is exact whichever estimator gave the estimate.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.special import xlogy

from coincide.data.codes import equal_codes, factorize, joint_codes
from coincide.estimators.entropy.distinct import distinct, is_dependent, of_kind, units
from coincide.estimators.entropy.ties import ties_of
from coincide.estimators.sample import Sample
from coincide.formula.feature import Feature

SHUFFLES = 199
_MOST_ROWS = 50_000
_MOST_SINGLES = 12
_LAGS_IN_A_BLOCK = 5


def independence_pvalue(sample: Sample) -> float:
    rng = np.random.default_rng(sample.seed)
    sides = sorted((sample.left, sample.features), key=lambda side: [f.name for f in side])
    sample = distinct(replace(sample, left=sides[0], features=sides[1]))
    if _has_copies(sample):
        sample = replace(sample, weights=np.ones(len(sample), np.int64))
    sample = units(sample, _MOST_ROWS, rng)
    if sample.groups is not None and not sample.lag:
        # Within a group, rows are sorted by value, which would survive the shuffle of groups.
        sample = sample.take(np.lexsort((rng.random(len(sample)), sample.groups)))
    (left_fine, left_coarse, *lefts), (right_fine, right_coarse, *rights) = (
        _codings(side, len(sample)) for side in (sample.left, sample.features)
    )
    pairs = [(left_fine, right_fine), (left_coarse, right_coarse)]
    pairs += [(one, right_coarse) for one in lefts] + [(left_coarse, other) for other in rights]
    if pairs[0][0] is pairs[1][0] and pairs[0][1] is pairs[1][1]:
        pairs = pairs[1:]
    blocks = _blocks(sample)
    scores = np.empty((SHUFFLES + 1, len(pairs)))
    for turn in range(SHUFFLES + 1):
        if blocks is None:
            rows = rng.permutation(len(sample))
        else:
            rows = np.argsort(rng.permutation(blocks[-1] + 1)[blocks], kind="stable")
        scores[turn] = [_agreement(one[rows] if turn else one, other) for one, other in pairs]
    spread = scores.std(axis=0)
    varied = spread > 1e-9 * (1 + np.abs(scores).max(axis=0))
    if not varied.any():
        return 1.0
    # The observed table is standardised as one of the shuffles, which keeps the test exact.
    best = ((scores - scores.mean(axis=0))[:, varied] / spread[varied]).max(axis=1)
    return float(np.mean(best >= best[0] - 1e-9))


def _has_copies(sample: Sample) -> bool:
    """Rows that are equal in an unrounded measurement are one draw, and count once."""
    if sample.weights.max() == 1:
        return False
    numbers = of_kind((*sample.left, *sample.features), "number")[:_MOST_SINGLES]
    ties = (ties_of(feature.column.values, sample.weights) for feature in numbers)
    return any(found.cells is None and not len(found.masses) for found in ties)


def _blocks(sample: Sample) -> np.ndarray | None:
    """Dependent rows move together."""
    if not is_dependent(sample):
        return None
    if sample.lag:
        return np.arange(len(sample)) // min(_LAGS_IN_A_BLOCK * sample.lag, len(sample) // 8 + 1)
    return np.unique(np.asarray(sample.groups), return_inverse=True)[1]


def _agreement(one: np.ndarray, other: np.ndarray) -> float:
    """Return the part of the G statistic that a shuffle can change."""
    width = int(other.max()) + 1
    joint = one * width + other
    dense = (int(one.max()) + 1) * width <= 8 * len(one)
    counts = np.bincount(joint) if dense else np.unique(joint, return_counts=True)[1]
    counts = counts[counts > 1]
    return float(xlogy(counts, counts).sum())


def _codings(features: Sequence[Feature], size: int) -> list[np.ndarray]:
    """Return fine cells, coarse cells, and if there are several columns, cells of each alone."""
    symbols, axes = [], []
    for column in (column for feature in features for column in feature.columns):
        if column.kind == "category":
            symbols.append(equal_codes(column))
        else:
            axes += list(column.values.reshape(size, -1).T)

    def cells(parts: list[tuple[np.ndarray, int]]) -> np.ndarray:
        return factorize(joint_codes(parts, size)[0])[0].astype(np.int64)

    def together(bins: float) -> np.ndarray:
        each = max(2, round(bins ** (1 / max(len(axes), 1))))
        return cells([*symbols, *(_binned(axis, each) for axis in axes)])

    fine = together(size**0.5)
    singles = [*symbols, *(_binned(axis, 4) for axis in axes)]
    singles = singles[:_MOST_SINGLES] if len(singles) > 1 else []
    return [fine, together(4) if axes else fine, *(cells([single]) for single in singles)]


def _binned(values: np.ndarray, bins: int) -> tuple[np.ndarray, int]:
    """Cut at quantiles. Missing values, and a value that fills a bin, get a bin of their own."""
    edges = np.sort(values)[len(values) * np.arange(1, bins) // bins]
    edges, repeats = np.unique(edges[~np.isnan(edges)], return_counts=True)
    heavy = (repeats > 1) | np.array(
        [np.mean(values == edge) > 0.25 / bins for edge in edges], bool
    )
    edges = np.sort(np.r_[edges, np.nextafter(edges[heavy], np.inf)])
    codes = np.where(np.isnan(values), len(edges) + 1, np.searchsorted(edges, values, "right"))
    return codes, len(edges) + 2
