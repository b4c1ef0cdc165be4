"""The default estimator of mutual information, which picks its method by the sides' types."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from coincide.data.codes import as_category, factorize
from coincide.estimators.entropy.cloud import Axis, Cloud, axes_in, cloud_of
from coincide.estimators.entropy.continuous import UNRESOLVED, same_order
from coincide.estimators.entropy.distinct import (
    distinct,
    is_dependent,
    measured,
    of_kind,
    symbol_codes,
    units,
)
from coincide.estimators.entropy.nearby import FARTHER, blur, densities, extrapolated
from coincide.estimators.entropy.renyi import Mean, clipped, mean_of, with_interval
from coincide.estimators.entropy.tally import Tally, plug_in
from coincide.estimators.information import about_label, shared_symbols, thin
from coincide.estimators.sample import Sample
from coincide.formula.feature import Feature
from coincide.registry import Estimate

_FEW_VALUES, _OFTEN = 32, 5  # so few values, each seen so often, are symbols
_MOST_CLASSES = 20  # for neighbours' votes and for classifiers
_FEWEST_TO_LEARN, _MOST_TO_LEARN = 50, 100_000
_K = 6
_DOUBT = 10  # biases mostly cancel between the three densities, but their noise adds up
_THIN = 1.0  # nats


def information(sample: Sample, order: float, k: int | None = None) -> Estimate:
    """With `k`, only neighbours are used, and no classifier."""
    sample = distinct(_in_fixed_order(sample))
    every = (*sample.left, *sample.features)
    axes = axes_in(every, sample.weights)
    on_left = sum(a.column.values.size // len(sample) for a in measured(sample.left))
    for one in axes[:on_left]:
        for other in (other for other in axes[on_left:] if same_order(one, other)):
            return _endless(one, other, sample)
    left, left_axes = _side(sample.left, axes[:on_left])
    right, right_axes = _side(sample.features, axes[on_left:])
    if not left or not right:
        return Estimate(0.0, (0.0, 0.0) if sample.confidence else None)
    if (len(left_axes), len(left)) > (len(right_axes), len(right)):
        left, left_axes, right, right_axes = right, right_axes, left, left_axes
    sample = replace(sample, left=left, features=right)
    if order == 2:
        return shared_symbols.quadratic(sample)
    if of_kind(every, "detector"):
        return shared_symbols.shannon(sample)
    if not right_axes:
        return _between_symbols(sample, learn=k is None)
    cloud = cloud_of(sample, [*left_axes, *right_axes])
    if len(cloud) < 2 * cloud.points.shape[1] + 2:
        note = "There are too few rows to show any information."
        return Estimate(0.0, (0.0, math.inf) if sample.confidence else None, (note,))
    found = _by_densities(cloud, len(left_axes), k) if left_axes else _about_label(cloud, k)
    return replace(found, notes=(*found.notes, *cloud.notes))


def _in_fixed_order(sample: Sample) -> Sample:
    """Sort the terms and the sides by name, so that how they were written changes nothing."""
    sides = [tuple(sorted(s, key=lambda f: f.name)) for s in (sample.left, sample.features)]
    left, right = sorted(sides, key=lambda side: [feature.name for feature in side])
    return replace(sample, left=left, features=right)


def _endless(one: Axis, other: Axis, sample: Sample) -> Estimate:
    note = (
        f"{one.name} and {other.name} are continuous and determine each other, so their "
        "information is infinite. Write near(x, width) to measure it at a resolution."
    )
    return Estimate(math.inf, (math.inf, math.inf) if sample.confidence else None, (note,))


def _side(features: Sequence[Feature], axes: list[Axis]) -> tuple[tuple[Feature, ...], list[Axis]]:
    """Drop constants, and take numbers with few values as symbols."""
    kept, numeric = [], []
    for feature in features:
        own = [axis for axis in axes if axis.feature is feature]
        if len(own) == 1:
            counts = own[0].ties.counts
            if len(counts) <= max(min(_FEW_VALUES, counts.sum() / _OFTEN), 2):
                feature, own = Feature(feature.name, (as_category(feature.column),)), []
        if feature.kind != "category" or np.ptp(feature.column.values):
            kept.append(feature)
            numeric += own
    return tuple(kept), numeric


def _labels(sample: Sample) -> np.ndarray:
    """Number the left side's symbols in order of appearance, which the table's order fixes."""
    return factorize(symbol_codes(sample.left, len(sample)))[0]


def _entropy(labels: np.ndarray, weights: np.ndarray) -> float:
    return float(plug_in(Tally.of(np.bincount(labels, weights)), 1)[0])


def _can_learn(sample: Sample, labels: np.ndarray) -> bool:
    width = sum(feature.column.values.size // len(sample) for feature in sample.features)
    return width > 1 and labels.max() < _MOST_CLASSES and sample.weights.sum() >= _FEWEST_TO_LEARN


def _between_symbols(sample: Sample, learn: bool) -> Estimate:
    counted, labels = shared_symbols.shannon(sample), _labels(sample)
    cells = symbol_codes(sample.features, len(sample))
    rare = np.average(np.bincount(cells, sample.weights)[cells] < _OFTEN, None, sample.weights)
    if not (learn and rare > 0.5 and _can_learn(sample, labels)):
        return counted
    # Combinations of many symbols seldom repeat, but a classifier can still learn from them.
    rows = units(sample, _MOST_TO_LEARN, np.random.default_rng(sample.seed))
    cloud = Cloud(rows, np.empty((len(rows), 0)), np.zeros(len(rows), np.int64))
    learnt = _best(cloud, _labels(rows), about_label.by_classifiers(cloud, _labels(rows)))
    # Repeats speak only for the rows that have them, so they must be the clearly better witness.
    sure = shared_symbols.shannon(replace(sample, confidence=0.95)).interval or (0, 0)
    return counted if sure[0] > learnt.estimate and rare < 0.9 else learnt


def _about_label(cloud: Cloud, k: int | None) -> Estimate:
    sample, labels = cloud.sample, _labels(cloud.sample)
    alone = cloud.points.shape[1] == len(sample.features) == 1
    if alone and not is_dependent(sample):
        found = with_interval(cloud.draws, about_label.along_line(cloud, labels, k))
        return clipped(found, 0, _entropy(labels, sample.weights))
    if labels.max() >= _MOST_CLASSES:
        return clipped(_by_densities(cloud, 0, k), 0, _entropy(labels, sample.weights))
    views = [about_label.among_neighbours(cloud, labels, k)]
    if k is None and _can_learn(sample, labels):
        views += about_label.by_classifiers(cloud, labels)
    return _best(cloud, labels, views)


def _best(cloud: Cloud, labels: np.ndarray, views: Sequence[Mean]) -> Estimate:
    """What is still unlearnt is taken to be of the order of the best view's noise."""
    best = max(views, key=lambda view: view.value)
    noise = math.sqrt(float(cloud.sample.weights @ best.influence**2))
    found = with_interval(cloud.draws, best, above=noise * math.sqrt(len(cloud.sample.features)))
    return clipped(found, 0, _entropy(labels, cloud.sample.weights))


def _in_windows(
    cloud: Cloud, on_left: int, cells: tuple[np.ndarray, np.ndarray], k: int
) -> Estimate:
    """Windows miss what is finer than they are, and the more so the more information there is."""
    rows = thin.few_rows(cloud)
    cloud = cloud.take(rows)
    mean = thin.information_in_windows(cloud, on_left, (cells[0][rows], cells[1][rows]), k)
    missed = max(mean.value, 0) * (k / len(cloud)) ** (1 / cloud.points.shape[1])
    found = with_interval(cloud.draws, mean, blur(cloud) / 2, missed + blur(cloud) / 2)
    return clipped(replace(found, notes=(thin.NOTE.format(len(cloud)),)), 0)


def _by_densities(cloud: Cloud, on_left: int, k: int | None) -> Estimate:
    """The mean of log(f(left, right) / (f(left) f(right))), plus what the symbols share."""
    sample, ks = cloud.sample, [k or _K, FARTHER * (k or _K)]
    symbols = [tuple(of_kind(side, "category")) for side in (sample.left, sample.features)]
    left, right = (symbol_codes(side, len(cloud)) for side in symbols)
    both = symbol_codes([*symbols[0], *symbols[1]], len(cloud))
    sides = [thin.straightened(side) for side in np.hsplit(cloud.points, [on_left])]
    cloud, on_left = replace(cloud, points=np.hstack(sides)), sides[0].shape[1]
    if any(thin.is_curved(side, sample.seed) for side in sides):
        return _in_windows(cloud, on_left, (left, right), ks[0])

    def gains(points: np.ndarray, normal: bool) -> list[Mean]:
        logs = np.array([density.log() for density in densities(Cloud(sample, points, both), ks)])
        for side, cells in ((points[:, :on_left], left), (points[:, on_left:], right)):
            if normal and side.shape[1] == 1 and not cells.any():
                logs += (side[:, 0] ** 2 + math.log(2 * math.pi)) / 2
            elif side.size:
                found = densities(Cloud(sample, side, cells), ks if side.shape[1] > 1 else ks[:1])
                logs -= np.array([density.log() for density in found])
        return [mean_of(row, sample.weights) for row in logs]

    # Normal scores have margins with no noise in them, but they blur a very thin relation.
    even = sample.weights.max() == 1 and not is_dependent(sample)
    rng = np.random.default_rng(sample.seed)
    near, far = gains(about_label.normal_scores(cloud.points, rng) if even else cloud.points, even)
    if even and near.value > _THIN:
        near, far = max((near, far), gains(cloud.points, False), key=lambda pair: pair[0].value)
    mean, shift = extrapolated(cloud, near, far, _DOUBT)
    if shift <= 0:  # they blur nothing, so the farther neighbours are the steadier
        mean = Mean((near.value + 2 * far.value) / 3, (near.influence + far.influence) / 2)
    if all(symbols):
        shared = shared_symbols.shannon(replace(sample, left=symbols[0], features=symbols[1]))
        mean = mean._replace(value=mean.value + shared.estimate)
    if shift > UNRESOLVED:
        note = "One side follows from the other more closely than the rows can resolve."
        found = with_interval(cloud.draws, mean, below=shift, above=math.inf)
        return replace(found, notes=(f"{note} The information may be far higher.",))
    slack = abs(shift) + blur(cloud) / 2
    edges = max(mean.value, 0) * math.sqrt(ks[0] / len(cloud))  # a sharp one is always blurred
    return clipped(with_interval(cloud.draws, mean, slack / 2, slack + edges), 0)
