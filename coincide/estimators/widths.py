"""Choosing windows for bare numeric columns by the doubling test.

Where the density is even inside a window, twice the volume holds twice the coincidences
(Montalvão, Canuto and Carvalho 2016, section III-A).
"""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import NamedTuple

import numpy as np

from coincide.counting.engine import class_counts
from coincide.counting.rows import Rows
from coincide.data.column import numbers
from coincide.data.units import duration_text, grid_step
from coincide.detectors.windows import NEAR
from coincide.estimators.space import axes_of, spread, uneven
from coincide.formula.feature import Feature
from coincide.runtime.workers import Workers

PASSED, NOT_ENOUGH_DATA = "passed", "not enough data"

_TOLERANCE = 0.15  # on the growth exponent: doubling must multiply the count by 1.8 to 2.2
_FEWEST_PAIRS = 30
_RUNG = 3  # each width that is tried holds this many times the coincidences of the next
_MOST_NARROWER = 5
_MOST_NOTES = 3


class Trial(NamedTuple):
    """One doubling test. `volume` is in standardised units, as its logarithm to base 2."""

    volume: float
    coincidences: float
    doubled_volume: float
    doubled_coincidences: float

    @property
    def miss(self) -> float:
        """How far the count is from growing as the volume does; 0 is perfect."""
        if self.coincidences == 0:
            return math.inf
        if self.doubled_volume == self.volume:  # every window is down to one grid point
            return 0.0
        growth = math.log2(self.doubled_coincidences / self.coincidences)
        noise = 0.0 if self.coincidences >= _FEWEST_PAIRS else 1 / math.sqrt(self.coincidences)
        return abs(growth / (self.doubled_volume - self.volume) - 1) + noise


@dataclass(frozen=True, eq=False)
class Widths:
    """Features in which every bare numeric column has a window.

    Attributes:
        chosen: Each window's half-width by name, as `near` would take it.
        verdict: "passed" or "not enough data"; None if there was nothing to choose.
        log_volume: The natural logarithm of the chosen windows' joint volume, in their units.
        trials: The tests on all terms together, from the narrowest.
        half_widths: The same widths as plain numbers, for `with_windows`.
        notes: On columns that no single width can suit.
    """

    features: tuple[Feature, ...]
    chosen: dict[str, float | str] = field(default_factory=dict)
    verdict: str | None = None
    log_volume: float = 0.0
    trials: tuple[Trial, ...] = ()
    half_widths: tuple[float, ...] = ()
    notes: tuple[str, ...] = ()


def first_guess(cardinality: float, dimensions: int) -> float:
    """Return the paper's first volume for standardised columns, 1.6 × 3.5^L / C."""
    return 1.6 * 3.5**dimensions / cardinality


def choose_widths(features: Sequence[Feature], rows: Rows, workers: Workers) -> Widths:
    """Return the first width that passes, or the closest that gives every class a pair."""
    written = tuple(f for f in features if f.kind in ("category", "detector"))
    if len(written) == len(features):
        return Widths(written)
    search = _Search([f for f in features if f not in written], written, rows, workers)
    scale, verdict = search.run() if search.varies.any() else (0.0, PASSED)
    widths = search.widths(scale)
    chosen = {
        axis.name: duration_text(width) if dated else float(width)
        for axis, dated, width in zip(search.axes, search.dated, widths, strict=True)
    }
    log_volume = float(np.log(search.lengths(widths)[search.varies]).sum())
    trials = tuple(trial for _, trial in sorted(search.joint_trials.items()))
    windows = (*written, *_windows(search.axes, widths))
    notes = (uneven(axis.name, axis.column.values, rows.weights) for axis in search.axes)
    advice = tuple(islice(filter(None, notes), _MOST_NOTES))
    return Widths(windows, chosen, verdict, log_volume, trials, tuple(widths), advice)


def with_windows(features: Sequence[Feature], half_widths: Sequence[float]) -> list[Feature]:
    """Give other rows of the same terms the windows that were chosen."""
    written = [f for f in features if f.kind in ("category", "detector")]
    axes = [axis for feature in features if feature not in written for axis in _axes(feature)]
    return written + _windows(axes, half_widths)


def _axes(feature: Feature) -> list[Feature]:
    """Return a bare feature as plain numbers, one feature for each element of a vector."""
    rows, name = axes_of(feature), feature.name
    names = [f"{name}[{at}]" if feature.kind == "vector" else name for at in range(len(rows))]
    return [
        Feature(n, (numbers(n, v),), term=feature.term) for n, v in zip(names, rows, strict=True)
    ]


def _windows(axes: Sequence[Feature], widths: Iterable[float]) -> list[Feature]:
    return [a.using(NEAR, within=float(w)) for a, w in zip(axes, widths, strict=True)]


class _Search:
    """Windows of one half-width, the *scale*, in every standardised column."""

    def __init__(
        self, bare: Sequence[Feature], written: Sequence[Feature], rows: Rows, workers: Workers
    ) -> None:
        self.written, self.rows, self.workers = written, rows, workers
        parts = [(axis, feature.kind == "date") for feature in bare for axis in _axes(feature)]
        self.axes, self.dated = zip(*parts, strict=True)
        values = [axis.column.values for axis in self.axes]
        self.spreads = np.array([spread(v, rows.weights) for v in values])
        self.steps = np.array([grid_step(v) for v in values])
        self.varies = self.spreads > 0
        ranges = [
            np.ptp(v[~np.isnan(v)]) / s for v, s in zip(values, self.spreads, strict=True) if s
        ]
        self.widest = 1.01 * max(ranges, default=0.0)
        # Missing values coincide at any width, so the test itself leaves their rows out.
        gaps = [np.isnan(v) for v, varies in zip(values, self.varies, strict=True) if varies]
        complete = ~np.logical_or.reduce(gaps) if gaps else np.ones(len(rows), bool)
        self.tested = complete if 2 <= complete.sum() < len(rows) else None
        self.counts: dict[tuple[bytes, bool], np.ndarray] = {}
        self.joint_trials: dict[float, Trial] = {}

    def widths(self, scale: float) -> np.ndarray:
        """On a grid, a window ends halfway between two points, clear of any rounding."""
        widths = np.array([float(f"{width:.4g}") for width in scale * self.spreads])
        points = np.floor(widths / np.where(self.steps > 0, self.steps, 1))
        return np.where(self.steps > 0, (points + 0.5) * self.steps, widths)

    def lengths(self, widths: np.ndarray) -> np.ndarray:
        return np.maximum(2 * widths, 1e-300)

    def volume(self, widths: np.ndarray) -> float:
        return float(np.log2(self.lengths(widths)[self.varies] / self.spreads[self.varies]).sum())

    def count(self, widths: np.ndarray, joint: bool) -> np.ndarray:
        """Count among the tested rows, by class; with the written terms if `joint`."""
        joint = joint and bool(self.written)
        if (key := (widths.tobytes(), joint)) not in self.counts:
            features, rows = (
                [*_windows(self.axes, widths), *(self.written if joint else ())],
                self.rows,
            )
            if self.tested is not None:
                features, rows = [f.take(self.tested) for f in features], rows.take(self.tested)
            self.counts[key] = class_counts(features, rows, self.workers)
        return self.counts[key]

    def total(self, widths: np.ndarray, joint: bool = False) -> float:
        return float(np.triu(self.count(widths, joint)).sum())

    def trial(self, scale: float, joint: bool) -> Trial:
        widths = self.widths(scale)
        # A window on one grid point blurs nothing, so it has nothing to prove.
        growing = self.varies & (widths > self.steps)
        doubled, factor = widths, 1.0
        while growing.any() and self.volume(doubled) < self.volume(widths) + 0.95:
            factor *= 2 ** (0.25 / growing.sum())
            doubled = np.where(growing, self.widths(scale * factor), widths)
        return Trial(
            self.volume(widths),
            self.total(widths, joint),
            self.volume(doubled),
            self.total(doubled, joint),
        )

    def miss(self, scale: float) -> float:
        """Test the numeric terms alone, and then all terms together."""
        self.joint_trials[scale] = self.trial(scale, joint=True)
        return max(self.trial(scale, joint=False).miss, self.joint_trials[scale].miss)

    def classes_with_pairs(self, scale: float) -> np.ndarray:
        widths = self.widths(scale)
        if self.tested is None or self.count(widths, True).diagonal().all():
            return self.count(widths, True).diagonal() > 0
        features = [*_windows(self.axes, widths), *self.written]
        return class_counts(features, self.rows, self.workers).diagonal() > 0

    def scale_for(self, goal: float, scale: float) -> float:
        """Find a scale with about `goal` coincidences, starting from a guess."""
        low, high, dimensions = 0.0, self.widest, int(self.varies.sum())
        ties, slope, last = self.ties(), float(dimensions), None
        for _ in range(12):
            scale = min(scale, self.widest)
            found = self.total(self.widths(scale)) - ties
            if goal / 1.5 <= found <= goal * 1.5 or (found < goal and scale == self.widest):
                return scale
            low, high = (scale, high) if found < goal else (low, scale)
            if last and found > 0 and last[0] != scale:
                slope = max(math.log(found / last[1]) / math.log(scale / last[0]), 0.3)
            last = (scale, found) if found > 0 else last
            guess = scale * ((goal / found) ** (1 / slope) if found > 0 else 2)
            scale = guess if low < guess < high else math.sqrt(low * high) or high / 4
        return low if self.total(self.widths(low)) > 0 and low else high

    def ties(self) -> float:
        """Equal values of a continuous column coincide at any width, so no goal counts them."""
        return 0.0 if self.steps[self.varies].all() else self.total(self.widths(0.0))

    def run(self) -> tuple[float, str]:
        rows = self.rows if self.tested is None else self.rows.take(self.tested)
        size, dimensions = float(rows.weights.sum()), int(self.varies.sum())
        possible = class_counts(self.written, self.rows, self.workers).diagonal() > 0
        pairs = class_counts((), replace(rows, labels=rows.labels * 0, classes=1), self.workers)[
            0, 0
        ]
        # Aim at size^(1/3) coincidences a row, so that both bias and noise fall as rows grow.
        cardinality = max(size ** (2 / 3), 4)
        goal = max(pairs / cardinality, 1)
        guess = 3.5 * (first_guess(cardinality, 0)) ** (1 / dimensions) / 2
        start = 0.0 if self._grid_suffices(goal) else self.scale_for(goal, guess)
        misses: dict[float, float] = {}

        def judge(scale: float) -> bool:
            """Say whether every class has a pair, and if so record the test."""
            if (self.classes_with_pairs(scale) < possible).any():
                return False
            misses[scale] = self.miss(scale)
            return True

        def settled() -> bool:
            return min(misses.values(), default=math.inf) <= _TOLERANCE

        scale = start
        for rung in range(1, _MOST_NARROWER + 2):
            if not judge(scale) or settled() or scale == 0:
                break
            if self.joint_trials[scale].coincidences < _RUNG * _FEWEST_PAIRS:
                break
            narrower = goal / _RUNG**rung
            scale = 0.0 if self._grid_suffices(narrower) else self.scale_for(narrower, scale)
        scale = start
        # Wider windows blur more, so they help only while coincidences are too few.
        while not settled() and scale < self.widest:
            if scale in misses and self.joint_trials[scale].coincidences >= 10 * _FEWEST_PAIRS:
                break
            goal = _RUNG * max(goal, self.total(self.widths(scale)) - self.ties())
            wider = self.scale_for(goal, scale or guess) if goal < pairs else scale * 1.5
            scale = min(max(wider, scale * 1.01) or guess, self.widest)
            judge(scale)
        best = min(misses, key=misses.__getitem__, default=self.widest)
        return best, PASSED if settled() else NOT_ENOUGH_DATA

    def _grid_suffices(self, goal: float) -> bool:
        """Say whether equal values alone give about as many coincidences as are wanted."""
        return bool(self.steps[self.varies].all()) and self.total(self.widths(0.0)) >= goal / 2
