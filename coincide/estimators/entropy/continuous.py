"""The entropy of numbers, alone or with symbols, from nearest neighbours."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from coincide.errors import CoincideError, counted
from coincide.estimators.entropy.cloud import Axis, Cloud, axes_in, cloud_of
from coincide.estimators.entropy.distinct import distinct, is_dependent, symbol_counts
from coincide.estimators.entropy.nearby import FARTHER, blur, densities, extrapolated
from coincide.estimators.entropy.renyi import Density, profile, renyi, signed_sum, with_interval
from coincide.estimators.entropy.symbols import population
from coincide.estimators.entropy.tally import Tally, plug_in, with_unseen
from coincide.estimators.sample import Sample
from coincide.registry import Estimate

_WELL_COVERED = 0.99
_HIGH, _HIGHEST = 4.0, 8.0  # higher orders follow from these two
UNRESOLVED = 0.5  # a correction, in nats, past which the neighbours are too far apart to trust


def of_numbers(sample: Sample, orders: Sequence[float], k: int | None = None) -> Estimate:
    """With `k`, the plain estimator of Kozachenko and Leonenko; without, the default."""
    sample = distinct(sample)
    axes = axes_in(sample.features, sample.weights)
    if sample.weights.sum() < len(axes) + 3:
        raise CoincideError(
            f"A density in {counted(len(axes), 'dimension')} needs at least {len(axes) + 3} rows. "
            "If the values are symbols, write C(...)."
        )
    if reason := _point_mass(axes) or _flat_direction(axes):
        endless = Estimate(-math.inf, (-math.inf, -math.inf) if sample.confidence else None)
        return profile([endless] * len(orders), [reason])
    notes = _rounding_notes(axes)
    if k is None and all(axis.ties.step for axis in axes) and not is_dependent(sample):
        tally = Tally.of(symbol_counts(sample))
        if tally.seen(1)[0] <= (1 - _WELL_COVERED) * tally.size[0]:
            cell = sum(math.log(axis.ties.step) for axis in axes)
            counts = population(tally, orders, sample.confidence, sample.seed)
            return profile(
                [signed_sum([c, Estimate(cell, (cell, cell))], []) for c in counts], notes
            )
    cloud = cloud_of(sample, axes)
    if 0 in orders:
        notes.append(
            "Order 0 is the volume that the rows span. Where tails go on, it grows with the sample."
        )
    return profile(_levels(cloud, orders, k), [*notes, *cloud.notes])


def _rounding_notes(axes: Sequence[Axis]) -> list[str]:
    steps = [
        f"{axis.name} to {f'{axis.ties.step:g}' if axis.ties.step else 'uneven steps'}"
        for axis in axes
        if axis.ties.cells is not None
    ]
    note = f"Values are rounded ({', '.join(steps)}), so each stands for all that round to it."
    return [note] if steps else []


def _point_mass(axes: Sequence[Axis]) -> str | None:
    for axis in axes:
        if len(masses := axis.ties.masses):
            top = masses[np.argmax(axis.ties.counts[masses])]
            value, share = axis.ties.values[top], axis.ties.counts[top] / axis.ties.counts.sum()
            return (
                f"{axis.name} has a point mass: {share:.1%} of the rows are exactly {value:g}. "
                "So it has no density, and its differential entropy is −∞. Leave those rows out, "
                f"count values as symbols with C({axis.name}), or ask `cardinality` at a "
                f"resolution of your own with near({axis.name}, width)."
            )
    return None


def same_order(first: Axis, second: Axis) -> bool:
    """Say whether two finely measured columns rise or fall strictly together."""
    one, other, size = first.ties.place, second.ties.place, len(first.ties.values)
    if size != len(second.ties.values) or size < max(12, len(one) / 4):
        return False
    rounded = first.ties.cells is not None or second.ties.cells is not None
    return not rounded and bool((one == other).all() or (one + other == size - 1).all())


def _flat_direction(axes: Sequence[Axis]) -> str | None:
    twins = [(a, b) for at, a in enumerate(axes) for b in axes[:at] if same_order(a, b)]
    names = [axis.name for axis in twins[0][::-1]] if twins else []
    if not names and 1 < len(axes) < len(axes[0].ties.place) - 1:
        points = np.column_stack([axis.ties.values[axis.ties.place] for axis in axes])
        points -= points.mean(axis=0)
        _, lengths, directions = np.linalg.svd(points / np.abs(points).max(axis=0), False)
        if lengths[-1] < 1e-11 * lengths[0]:
            names = [a.name for a, x in zip(axes, directions[-1], strict=True) if abs(x) > 1e-8]
    if not names:
        return None
    return (
        f"One of {', '.join(names)} follows from the rest, so together they have no density, and "
        "their differential entropy is −∞. Leave one out."
    )


def _levels(cloud: Cloud, orders: Sequence[float], k: int | None) -> list[Estimate]:
    sample, weights = cloud.draws, cloud.sample.weights
    direct = {q for order in orders for q in ((order,) if order <= _HIGHEST else (_HIGH, _HIGHEST))}
    # Powers of a density need more neighbours to have a variance.
    ks = {q: k or max(5, math.ceil(3 * q)) for q in direct}
    if k is not None and k <= max(direct) - 1:
        raise CoincideError(f"This order needs k above {max(direct) - 1:g}.")
    drifting = [q for q in direct if k is None and q <= _HIGH and cloud.points.shape[1] > 1]
    wanted = sorted({*ks.values(), *(FARTHER * ks[q] for q in drifting)})
    counts = np.bincount(cloud.cells, weights)
    shares, tally = (
        Density(np.log(counts[cloud.cells] / weights.sum())),
        Tally.of(counts[counts > 0]),
    )
    found = dict(zip(wanted, densities(cloud, wanted, flat=k is None), strict=True))
    levels = {}
    for order in direct:
        mean, shift = renyi(found[ks[order]] * shares, weights, order), 0.0
        if not math.isfinite(mean.value):
            raise CoincideError(f"There are too few rows for the order {order:g}.")
        if order in drifting:
            far = renyi(found[FARTHER * ks[order]] * shares, weights, order)
            mean, shift = extrapolated(cloud, mean, far)
        unseen = float((with_unseen(tally, order) - plug_in(tally, order))[0])
        mean = mean._replace(value=mean.value + unseen)
        below = max(-shift, 0.3 * shift) + blur(cloud) + unseen / 4
        above = max(shift, -0.3 * shift) + (blur(cloud) + unseen) / 2
        levels[order] = with_interval(sample, mean, below, above)
        if shift < -UNRESOLVED:
            levels[order] = _unresolved(levels[order])
    return [levels[order] if order in levels else _towards_peak(levels, order) for order in orders]


def _unresolved(level: Estimate) -> Estimate:
    note = (
        "The rows have finer structure than their number can resolve, as when one column nearly "
        "follows from others. The entropy may be far lower."
    )
    return Estimate(level.estimate, level.interval and (-math.inf, level.interval[1]), (note,))


def _towards_peak(levels: dict[float, Estimate], order: float) -> Estimate:
    """Around a peak of any power-law shape, entropy is linear in log(order) / (order − 1)."""
    high, highest, here = (math.log(q) / (q - 1) for q in (_HIGH, _HIGHEST, min(order, 1e300)))
    last = levels[_HIGHEST]
    fall = max(levels[_HIGH].estimate - last.estimate, 0) * (highest - here) / (high - highest)
    interval = last.interval and (last.interval[0] - 1.7 * fall, last.interval[1] - 0.3 * fall)
    return replace(last, estimate=last.estimate - fall, interval=interval)
