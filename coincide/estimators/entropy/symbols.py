"""The entropy of symbols: as counted, corrected for unseen ones, or at another sample size."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
from scipy.special import betaincinv

from coincide.errors import CoincideError
from coincide.estimators.entropy.distinct import is_dependent, measured, symbol_codes, symbol_counts
from coincide.estimators.entropy.rarefaction import coverage_at, entropy_at, size_for
from coincide.estimators.entropy.renyi import Density, clipped, profile, renyi, with_interval
from coincide.estimators.entropy.tally import Tally, plug_in, resampled, with_unseen
from coincide.estimators.intervals import normal_quantile
from coincide.estimators.sample import Sample
from coincide.formula.feature import Feature
from coincide.registry import Estimate

_DRAWS = 200
_POOR_COVERAGE = 0.9

Statistic = Callable[[Tally], np.ndarray]


class Bootstrap:
    """One sample of symbols, and new samples like it, which give any statistic an interval."""

    def __init__(
        self, tally: Tally, confidence: float | None, seed: int, unseen: bool = True
    ) -> None:
        self.tally, self.confidence = tally, confidence
        if confidence is not None:
            self.draws = resampled(tally, _DRAWS, np.random.default_rng(seed), unseen)

    def estimate(self, statistic: Statistic) -> Estimate:
        value = float(statistic(self.tally)[0]) + 0.0
        if self.confidence is None:
            return Estimate(value)
        values = statistic(self.draws)
        tail = (1 - self.confidence) / 2
        low, middle, high = np.quantile(values, [tail, 0.5, 1 - tail])
        # Quantiles follow skew, but 200 draws place them roughly, so the normal margin is a floor.
        margin = normal_quantile(self.confidence) * float(values.std())
        below, above = max(margin, middle - low), max(margin, high - middle)
        return Estimate(value, (value - float(below), value + float(above)))


def counted_notes(numbers: Sequence[Feature]) -> list[str]:
    return [
        f"The estimator 'frequencies' takes each distinct value of {feature.name} as a symbol."
        for feature in numbers
    ]


def frequencies(sample: Sample, orders: Sequence[float]) -> Estimate:
    """The entropy of the observed shares."""
    tally = Tally.of(symbol_counts(sample))
    notes = counted_notes(measured(sample.features))
    if sample.weights.dtype.kind == "f":
        sample = replace(sample, confidence=None)
    if is_dependent(sample):
        codes = symbol_codes(sample.features, len(sample))
        shares = Density(np.log(np.bincount(codes, sample.weights)[codes] / tally.size[0]))
        levels = [with_interval(sample, renyi(shares, sample.weights, q)) for q in orders]
    else:
        bootstrap = Bootstrap(tally, sample.confidence, sample.seed, unseen=False)
        levels = [bootstrap.estimate(partial(plug_in, order=order)) for order in orders]
    return profile([clipped(level, 0) for level in levels], notes, {"counted": True})


def population(
    tally: Tally, orders: Sequence[float], confidence: float | None, seed: int
) -> list[Estimate]:
    """Estimate the entropy of the population, with the symbols that the sample missed."""
    size = float(tally.size[0])
    if tally.coincidences[0] == 0:
        return [_without_repeats(size, confidence)] * len(orders)
    bootstrap, levels = Bootstrap(tally, confidence, seed), []
    for order in orders:
        level = bootstrap.estimate(partial(with_unseen, order=order))
        if level.interval and confidence:
            low, high = level.interval
            high += _unknown_excess(tally, order, level.estimate, confidence)
            level = replace(level, interval=(low, high))
        if order != 2 and tally.coverage[0] < _POOR_COVERAGE:
            note = (
                f"The symbols that were seen cover about {tally.coverage[0]:.0%} of the "
                "population. Order 2 needs no more than that; other orders tend to come out low."
            )
            level = replace(level, notes=(note,))
        levels.append(clipped(level, float(plug_in(tally, 0)[0]) if order == 0 else 0))
    return levels


def _without_repeats(size: float, confidence: float | None) -> Estimate:
    pairs = max(size * (size - 1) / 2, size)
    least = max(pairs / -math.log(1 - confidence), 1) if confidence else 1
    note = (
        "No two rows are equal, so the data set no upper limit. The estimate is the least that "
        "makes this unsurprising. Drop identifiers, or use fewer terms."
    )
    interval = (math.log(min(least, pairs)), math.inf) if confidence else None
    return Estimate(math.log(pairs), interval, (note,))


def _unknown_excess(tally: Tally, order: float, estimate: float, confidence: float) -> float:
    """Return how far the truth may lie above the estimate, for reasons other than chance."""
    if order == math.inf:  # the commonest symbol may only be the luckiest of many
        top, size = float(tally.times.max()), float(tally.size[0])
        level = (1 - confidence) / 2 / math.exp(with_unseen(tally, 0)[0])
        least = max(betaincinv(top, size - top + 1, level), 1e-300)
        return max(min(-math.log(least), float(with_unseen(tally, 2)[0])) - estimate, 0)
    once, twice, thrice = (float(tally.seen(times)[0]) for times in (1, 2, 3))
    if order >= 2 or not once * twice * thrice:
        return 0.0
    # Where symbols seen once are rarer than those seen twice, unseen ones are rarer still.
    rarer = min(1.0, (2 * twice / once) / (3 * thrice / twice))
    return float(with_unseen(tally, order, rarer)[0]) - estimate


def at_equal_effort(
    sample: Sample, orders: Sequence[float], size: float | None, coverage: float | None
) -> Estimate:
    """Rarefy or extrapolate to a sample of this size, or to one with this coverage."""
    if math.inf in orders:
        raise CoincideError("size and coverage need a finite order.")
    tally = Tally.of(symbol_counts(sample))
    rows = float(tally.size[0])
    if rows < 2:
        raise CoincideError("size and coverage need at least 2 rows.")

    def effort(samples: Tally) -> np.ndarray | float:
        return size_for(samples, coverage) if coverage is not None else float(size or 0)

    def statistic(samples: Tally, order: float) -> np.ndarray:
        return entropy_at(samples, order, effort(samples))

    bootstrap = Bootstrap(tally, sample.confidence, sample.seed)
    levels = [clipped(bootstrap.estimate(partial(statistic, order=q)), 0) for q in orders]
    reached, notes = float(np.ravel(effort(tally))[0]), []
    if reached > 2 * rows and min(orders) < 1:
        notes.append(
            f"This extrapolates from {rows:,.0f} rows to {reached:,.0f}. Past twice the sample, "
            "orders below 1 tend to come out low."
        )
    details = {"size": size or reached, "coverage": float(coverage_at(tally, reached)[0])}
    return profile(levels, notes, details)


def rarefaction_curve(
    tally: Tally, order: float, most: float, confidence: float | None
) -> tuple[np.ndarray, np.ndarray, np.ndarray | None]:
    """Return sizes up to `most`, the Hill number at each, and their intervals."""
    sizes = np.unique(np.rint(np.r_[1 + (most - 1) * np.linspace(0, 1, 24) ** 2, tally.size]))
    bootstrap = Bootstrap(tally, confidence, seed=0)
    levels = [bootstrap.estimate(partial(entropy_at, order=order, size=size)) for size in sizes]
    bounds = np.exp([level.interval or () for level in levels]) if confidence else None
    return sizes, np.exp([level.estimate for level in levels]), bounds
