"""Information between symbols on the left and any columns on the right.

Each view estimates log(p(label | row) / p(label)) at every row. None can see more than there is,
so the one that sees the most is taken.
"""

from dataclasses import replace

import numpy as np
from scipy.special import digamma, ndtri

from coincide.counting.neighbours import nearest
from coincide.estimators.entropy.cloud import Cloud
from coincide.estimators.entropy.distinct import of_kind
from coincide.estimators.entropy.rarefaction import hypergeometric_mean
from coincide.estimators.entropy.renyi import Mean, mean_of


def along_line(cloud: Cloud, labels: np.ndarray, k: int | None = None) -> Mean:
    """One number: count all the rows between a row's neighbours of its own class (after Ross)."""
    size, weights = len(cloud), cloud.sample.weights
    order = np.argsort(cloud.points[:, 0])
    small = labels[order].astype(np.min_scalar_type(labels.max()))  # sorts in linear time
    ranks = np.argsort(small, kind="stable")  # class by class, each row's rank among all rows
    rows = order[ranks]
    sizes = np.bincount(labels)
    members = np.repeat(sizes, sizes)
    starts = np.repeat(np.cumsum(sizes) - sizes, sizes)
    at = np.arange(size)
    reach = k or np.repeat(np.maximum(np.rint(sizes ** (1 / 3) / 1.5), 1).astype(np.int64), sizes)
    reach = np.minimum(reach, np.maximum(np.minimum(at - starts, starts + members - 1 - at), 1))
    low, high = np.maximum(at - reach, starts), np.minimum(at + reach, starts + members - 1)
    own, spanned = np.maximum(high - low, 1), np.maximum(ranks[high] - ranks[low], 1)
    table = digamma(np.arange(1, max(own.max(), spanned.max()) + 1))
    gains = table[own - 1] - table[spanned - 1]
    surprise = digamma(size + 1) - digamma(sizes + 1)
    gains += np.repeat(surprise, sizes)
    gains *= (sizes @ np.log(size / np.maximum(sizes, 1))) / max(sizes @ surprise, 1e-300)
    if weights.max() > 1:
        of_class, of_all = (np.r_[0, np.cumsum(weights[by])] for by in (rows, order))
        heft = (of_class[high + 1] - of_class[low] - weights[rows]) / own
        around = (of_all[ranks[high] + 1] - of_all[ranks[low]] - weights[rows]) / spanned
        typical = np.repeat(np.bincount(labels, weights) / np.maximum(sizes, 1), sizes)
        gains += np.log(np.maximum(heft, 1) / np.maximum(around, 1) * weights.mean() / typical)
    by_row = np.empty(size)
    by_row[rows] = np.where(members > 1, gains, 0)
    return mean_of(by_row, weights)


def normal_scores(points: np.ndarray, rng: np.random.Generator | None = None) -> np.ndarray:
    """With `rng`, scores vary within their ranks, so that equal ranks do not make an exact line."""
    scores = np.empty(points.shape)
    within = 0.5 if rng is None else rng.uniform(0.01, 0.99, points.shape)
    levels = ndtri((np.arange(len(points))[:, None] + within) / len(points))
    np.put_along_axis(scores, np.argsort(points, axis=0), levels, axis=0)
    return scores


def categories_of(cloud: Cloud) -> list[np.ndarray]:
    return [feature.column.values for feature in of_kind(cloud.sample.features, "category")]


def among_neighbours(cloud: Cloud, labels: np.ndarray, k: int | None = None) -> Mean:
    """Count a row's own class among its nearest rows, against what chance would put there."""
    sample, sizes = cloud.sample, np.bincount(labels)
    count = k or int(np.clip(4 / ((sizes / len(labels)) ** 2).sum() + 4, 10, 48))
    scores = list(normal_scores(cloud.points).T / 4)  # so that unequal symbols are far apart
    ranks = np.random.default_rng(sample.seed).permutation(len(cloud))
    found, _ = nearest(
        scores, categories_of(cloud), sample.rows, count, sample.workers, ranks=ranks
    )
    own = ((labels[found] == labels[:, None]) & (found >= 0)).sum(axis=1)
    chance = hypergeometric_mean(
        lambda seen: digamma(seen + 1),
        len(labels) - 1,
        np.maximum(sizes - 1, 0)[:, None],
        np.minimum(np.arange(count + 1), len(labels) - 1),
    )
    return mean_of(digamma(own + 1) - chance[labels, (found >= 0).sum(axis=1)], sample.weights)


def by_classifiers(cloud: Cloud, labels: np.ndarray) -> list[Mean]:
    """Score held-out rows with boosted trees, a logistic fit, and their blend."""
    from coincide.estimators.information.held_out import held_out_chances

    weights = cloud.sample.weights
    labelled = replace(cloud.draws, labels=labels, classes=tuple(range(labels.max() + 1)))
    shares = labelled.priors[labels]
    chances = held_out_chances(labelled, normal_scores(cloud.points), categories_of(cloud))
    chances.append(np.mean(chances, axis=0))
    floor = 1 / len(labels)  # no single surprise may outweigh the rest
    return [mean_of(np.log((1 - floor) * p / shares + floor), weights) for p in chances]
