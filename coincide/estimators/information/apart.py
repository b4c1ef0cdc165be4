"""Divergences of one class (label 0) from another (label 1, the reference)."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from coincide.errors import CoincideError
from coincide.estimators.entropy.cloud import Cloud, axes_in, cloud_of
from coincide.estimators.entropy.distinct import (
    distinct,
    drawn,
    measured,
    of_kind,
    symbol_codes,
    with_label_on_left,
)
from coincide.estimators.entropy.nearby import densities
from coincide.estimators.entropy.renyi import (
    Density,
    Mean,
    clipped,
    is_shannon,
    log_mean_exp,
    mean_of,
    with_interval,
)
from coincide.estimators.entropy.smoothing import smoothing_of
from coincide.estimators.information import thin
from coincide.estimators.information.mutual import information
from coincide.estimators.sample import Sample
from coincide.registry import Estimate, Kernel

_MOST_THINNINGS = 12
_FEWEST_FOR_INTERVAL = 5  # rows in a group; with fewer, their spread says nothing
_MOST_QUERIES = 25_000
_GUESSED = (0.04, 0.08)  # the share of a divergence, below and above, that rests on unseen tails
_BLURRED = (0.04, 0.4)  # the same, where windows stand in for densities
_SURELY_ABSENT = 15  # rows that the reference would have shown, if it were like the group
_ABSENT = (
    "Some values of the group never occur in the reference, so the divergence {} infinite. "
    'kind="jensen_shannon" is always finite.'
)
_BEYOND = (
    "The group lies where the reference has next to no rows, so the estimate is a guess at its "
    'tails, and the divergence could be infinite. kind="jensen_shannon" is always finite.'
)


def jensen_shannon(sample: Sample, k: int | None = None) -> Estimate:
    """This is the information about the class, once the classes have the sizes of their priors."""
    sample, rng = distinct(replace(sample, left=())), np.random.default_rng(sample.seed)
    sizes = sample.class_sizes
    wanted = np.maximum(np.rint(sample.priors * (sizes / sample.priors).min()), 1).astype(np.int64)
    costly = len(measured(sample.features)) > 1 or len(sample) > 20_000
    thinnings = 1 if costly or (wanted == sizes).all() else _MOST_THINNINGS
    found = []
    for _ in range(thinnings):
        weights = sample.weights.copy()
        for label, size in enumerate(wanted.tolist()):
            members = sample.labels == label
            weights[members] = drawn(weights[members], size, rng)
        thinned = replace(sample, weights=weights).take(weights > 0)
        found.append(information(with_label_on_left(thinned), 1, k))
    intervals = [one.interval for one in found if one.interval]
    interval = tuple(np.mean(intervals, axis=0).tolist()) if intervals else None
    value = float(np.mean([one.estimate for one in found]))
    if wanted.min() < _FEWEST_FOR_INTERVAL and interval:
        interval = (0.0, max(value, -float(sample.priors @ np.log(sample.priors))))
    return Estimate(value, interval, found[0].notes)


def directed(sample: Sample, order: float, k: int | None = None) -> Estimate:
    """Kullback–Leibler or Rényi: average a power of the ratio of densities over the group."""
    sample, own, notes = distinct(replace(sample, left=())), Density(), []
    other, guessed = Density(), _GUESSED
    written = of_kind(sample.features, "detector")
    if measured(sample.features) and not written:
        cloud = cloud_of(sample, axes_in(sample.features, sample.weights))
        if np.bincount(cloud.sample.labels, minlength=2).min() < cloud.points.shape[1] + 3:
            raise CoincideError("A group has too few rows for a density in these columns.")
        cloud = replace(cloud, points=thin.straightened(cloud.points))
        k = k or max(8, math.ceil(4 * order))
        if all(thin.is_curved(cloud.points[cloud.sample.labels == c], sample.seed) for c in (0, 1)):
            cloud = cloud.take(thin.few_rows(cloud))
            own, other = thin.densities_in_windows(cloud, k)
            notes, guessed = [thin.NOTE.format(len(cloud))], _BLURRED
        else:
            cloud = _with_few_queries(cloud)
            own, other = _densities(cloud, k)
        sample, notes = cloud.draws, [*notes, *cloud.notes]
    group = sample.labels == 0
    terms = sample.widths.features if written else of_kind(sample.features, "category")
    counts, totals = (sample.row_counts(some)[group] for some in (terms, ()))
    if terms:
        own *= Density(0.0, ((counts[:, 0] + 1, totals[:, 0] + 1),))
        other *= Density(0.0, ((counts[:, 1] + 1, totals[:, 1] + 1),))
    if order > 1 - 1e-7 and (absent := counts[:, 1] == 0).any():
        expected = counts[absent, 0] * totals[absent, 1] / np.maximum(totals[absent, 0], 1)
        if expected.max() > _SURELY_ABSENT:
            endless = (math.inf, math.inf) if sample.confidence else None
            return Estimate(math.inf, endless, (_ABSENT.format("is"),))
        notes.append(_ABSENT.format("could be"))
    mean = _mean_ratio(own, other, sample.weights[group], order)
    if mean.influence is None:
        raise CoincideError(f"The group has too few coinciding rows for the order {order:g}.")
    # The reference's rows move the estimate too, by about as much for each row.
    widening = math.sqrt(1 + sample.class_sizes[0] / sample.class_sizes[1])
    mean = Mean(mean.value, mean.influence * widening * max(order, 1))
    found = with_interval(sample.take(group), mean, *np.multiply(guessed, max(mean.value, 0)))
    if mean.value > (seen := math.log(sample.class_sizes[1])) and order > 1 - 1e-7:
        notes.append(_BEYOND)
        interval = found.interval and (min(found.interval[0], seen), math.inf)
        found = replace(found, interval=interval)
    return clipped(replace(found, notes=tuple(notes)), 0)


def _with_few_queries(cloud: Cloud) -> Cloud:
    """Where a group lies far from the reference, the search for neighbours passes all its rows."""
    group = np.flatnonzero(cloud.sample.labels == 0)
    if len(group) <= _MOST_QUERIES:
        return cloud
    kept = np.ones(len(cloud), bool)
    kept[np.random.default_rng(cloud.sample.seed).permutation(group)[_MOST_QUERIES:]] = False
    note = f"The densities were compared at a random {_MOST_QUERIES:,} of the group's rows."
    return replace(cloud.take(kept), notes=(*cloud.notes, note))


def _densities(cloud: Cloud, k: int) -> tuple[Density, Density]:
    """Return both classes' densities at the rows of the first."""
    sample = cloud.sample
    group = sample.labels == 0
    queries = replace(cloud, sample=replace(sample, weights=sample.weights * ~group))
    (own,), (other,) = densities(cloud.take(group), [k]), densities(queries, [k])
    shares = tuple((count[group], total[group]) for count, total in other.shares)
    return own, Density(other.log_scale[group], shares)


def _mean_ratio(own: Density, other: Density, weights: np.ndarray, order: float) -> Mean:
    if is_shannon(order):
        return mean_of(own.log() - other.log(), weights)
    terms = own.log_power(order - 1) + other.log_power(1 - order)
    if order > 1 and own.shares and np.ndim(other.log_scale):
        # Beyond the reference's last rows its density is a guess, which one row must not magnify.
        ordered = np.sort(terms)
        terms = np.minimum(terms, ordered[int(0.99 * (len(terms) - 1))] + math.log(len(terms)) / 4)
    value, influence = log_mean_exp(terms, weights)
    return Mean(value / (order - 1), None if influence is None else influence / (order - 1))


def from_kernel_sums(
    sample: Sample, kind: str, kernel: str | Kernel, bandwidth: Any, tolerance: float
) -> Estimate:
    """Cauchy–Schwarz and the discrepancy both compare the rates of soft coincidence."""
    smoothing = smoothing_of(sample, kernel, bandwidth, tolerance, wide=kind == "mmd")
    sums, totals = smoothing.sums(sample), sample.row_counts(())
    members = sample.weights * (sample.labels == np.arange(2)[:, None])
    pairs = members @ totals
    if not pairs.all():
        raise CoincideError("Each group needs a pair of independent rows.")
    rates = members @ sums / pairs
    if kind != "mmd" and rates[0, 1] <= smoothing.tolerance * 1e-6 * rates.diagonal().min():
        rates[0, 1] = 0  # all that is left is the rounding error of the fast path
    excess = (sums - rates[sample.labels] * totals) / (pairs / sample.class_sizes[:, None])[
        sample.labels
    ]
    return replace(from_rates(sample, kind, rates, excess), details=smoothing.details)


def from_rates(sample: Sample, kind: str, rates: np.ndarray, excess: np.ndarray) -> Estimate:
    """`rates` is class × class, and `excess` is how far each row's own rates lie above those."""
    slopes = np.array([[1.0, -1.0], [-1.0, 1.0]])
    if kind == "mmd":
        value = float((slopes * rates).sum())
    elif not rates.diagonal().all():
        raise CoincideError("No two rows of a group coincide. Widen the bandwidth, or drop terms.")
    elif not rates[0, 1]:
        return Estimate(math.inf, None, ("No row of one group coincides with one of the other.",))
    else:
        value, slopes = float((slopes * np.log(rates)).sum() / 2), slopes / rates / 2
    influence = 2 * (excess * (slopes / sample.class_sizes[:, None])[sample.labels]).sum(axis=1)
    return clipped(with_interval(sample, Mean(value, influence)), 0)


def plug_in_divergence(
    sample: Sample, log_densities: np.ndarray, kind: str, order: float
) -> Estimate:
    """Put both classes' densities, row × class, straight into the definition."""
    own = log_densities[np.arange(len(sample)), sample.labels]
    if kind == "jensen_shannon":
        gains = own - np.logaddexp.reduce(log_densities + np.log(sample.priors), axis=1)
        means = np.bincount(sample.labels, sample.weights * gains) / sample.class_sizes
        influence = (gains - means[sample.labels]) * (sample.priors / sample.class_sizes)[
            sample.labels
        ]
        return clipped(with_interval(sample, Mean(float(sample.priors @ means), influence)), 0)
    group = sample.labels == 0
    first, second = (Density(logs) for logs in log_densities[group].T)
    mean = _mean_ratio(first, second, sample.weights[group], order)
    if mean.influence is None:
        return Estimate(math.inf, None, (_ABSENT.format("is"),))
    widening = math.sqrt(1 + sample.class_sizes[0] / sample.class_sizes[1])
    return clipped(
        with_interval(sample.take(group), Mean(mean.value, mean.influence * widening)), 0
    )


def observed_shares(sample: Sample) -> np.ndarray:
    """Return row × class: the share of the class that equals the row."""
    codes = symbol_codes(sample.features, len(sample)).astype(np.int64)
    table = np.bincount(2 * codes + sample.labels, sample.weights, 2 * codes.max() + 2)
    return table.reshape(-1, 2)[codes] / sample.class_sizes
