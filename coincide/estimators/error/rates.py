"""What the error estimators share: exact repeats, error rates and their intervals."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from coincide.data.codes import sort_keys
from coincide.estimators.intervals import normal_quantile, variance_of_sum
from coincide.estimators.sample import Sample, lexical_order


@dataclass(frozen=True)
class Rate:
    """A share of errors, as exact as if it were counted on `trials` independent rows."""

    value: float
    trials: float

    def interval(self, confidence: float) -> tuple[float, float]:
        """Wilson's score interval, which keeps a width at no errors."""
        pull = normal_quantile(confidence) ** 2 / self.trials
        centre = self.value + pull / 2
        half = math.sqrt(max(pull * self.value * (1 - self.value), 0) + pull * pull / 4)
        low, high = (centre - half) / (1 + pull), (centre + half) / (1 + pull)
        return min(max(low, 0.0), self.value), max(min(high, 1.0), self.value)


def unit_shares(sample: Sample) -> np.ndarray:
    """Return, by class, the share of the population that one unit of weight stands for."""
    return sample.priors / np.maximum(sample.class_sizes, 1)


def class_means(sample: Sample, values: np.ndarray) -> np.ndarray:
    sums = np.bincount(sample.labels, sample.weights * values, len(sample.classes))
    return sums / np.maximum(sample.class_sizes, 1)


def mean_and_variance(sample: Sample, values: np.ndarray) -> tuple[float, float]:
    """Return the mean under the priors, and its sampling variance under `groups` and `lag`."""
    by_class = class_means(sample, values)
    mean = float(sample.priors @ by_class)
    centre = mean if sample.given_priors is None else by_class[sample.labels]
    return mean, variance_of_sum(sample, unit_shares(sample)[sample.labels] * (values - centre))


def error_rate(sample: Sample, wrong: np.ndarray) -> Rate:
    """`wrong` says how far each row is misclassified, from 0 to 1."""
    mean, variance = mean_and_variance(sample, wrong)
    mean = min(mean, 1.0)
    trials = 1 / float(sample.priors @ unit_shares(sample))
    spread = mean * (1 - mean)
    if min(variance, spread) > 1e-20:
        trials = min(trials, spread / variance)
    elif sample.groups is not None:  # without an error to learn from, a group may fail as one
        shares = np.bincount(sample.groups, unit_shares(sample)[sample.labels] * sample.weights)
        trials = 1 / float(shares @ shares)
    return Rate(mean, trials)


def misses(sample: Sample, votes: np.ndarray) -> np.ndarray:
    """How far the votes misclassify each row. Ties go to the likelier class, or are shared."""
    leading = votes >= votes.max(1, keepdims=True) * (1 - 1e-9)
    priors = leading * sample.priors
    leading &= priors >= priors.max(1, keepdims=True) * (1 - 1e-12)
    return 1 - leading[np.arange(len(sample)), sample.labels] / leading.sum(1)


def exact_cells(sample: Sample) -> np.ndarray:
    """Number the rows so that those equal in every column share a number, in order of value."""
    if not sample.features:
        return np.zeros(len(sample), np.int64)
    order = lexical_order(_keys(sample)) if sample.lag else sample.order
    repeats = np.arange(1, len(order))
    for key in _keys(sample):
        this, last = key[order[repeats]], key[order[repeats - 1]]
        repeats = repeats[(this == last) | ((this != this) & (last != last))]
        if not len(repeats):
            break
    starts = np.ones(len(order), bool)
    starts[repeats] = False
    cells = np.empty(len(order), np.int64)
    cells[order] = np.cumsum(starts) - 1
    return cells


def _keys(sample: Sample) -> Iterator[np.ndarray]:
    return (key for f in sample.features for column in f.columns for key in sort_keys(column))
