"""Rows as distinct points, each in a cell of symbols, ready for distances."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import ndtri

from coincide.errors import CoincideError
from coincide.estimators.entropy.distinct import (
    copies_as_groups,
    dimensions,
    drawn,
    drawn_note,
    measured,
    of_kind,
    symbol_codes,
)
from coincide.estimators.entropy.ties import Ties, ties_of
from coincide.estimators.sample import Sample
from coincide.estimators.space import axes_of
from coincide.formula.feature import Feature

MOST_AXES = 100
_SPARSE_GRID = 50  # with this many grid points for each distinct row, rows do not repeat by chance


@dataclass(frozen=True, eq=False)
class Axis:
    """One numeric column, or one coordinate of a vector."""

    name: str
    feature: Feature
    ties: Ties


@dataclass(frozen=True, eq=False)
class Cloud:
    """Points, row × axis. A weight above 1 marks copies of one measurement, and 0 a query."""

    sample: Sample
    points: np.ndarray
    cells: np.ndarray
    notes: tuple[str, ...] = ()

    def __len__(self) -> int:
        return len(self.points)

    def take(self, rows: np.ndarray) -> "Cloud":
        return Cloud(self.sample.take(rows), self.points[rows], self.cells[rows], self.notes)

    @property
    def draws(self) -> Sample:
        """The sample as intervals must see it: copies are one draw."""
        return copies_as_groups(self.sample)


def refuse_many_axes(features: Sequence[Feature]) -> None:
    if (count := dimensions(features)) > MOST_AXES:
        raise CoincideError(
            f"The terms have {count:,} numeric dimensions, and a density can be estimated "
            f"in at most {MOST_AXES}. Use fewer, or write a detector that compares them."
        )


def axes_in(features: Sequence[Feature], weights: np.ndarray) -> list[Axis]:
    columns = [(f, at, v) for f in measured(features) for at, v in enumerate(axes_of(f))]
    return [
        Axis(f"{f.name}[{at}]" if f.kind == "vector" else f.name, f, ties_of(values, weights))
        for f, at, values in columns
    ]


def cloud_of(sample: Sample, axes: Sequence[Axis]) -> Cloud:
    """Undo rounding, by spreading each row at random over the values that it stands for.

    `sample` must be `distinct`. A column with a point mass, or with missing values, is replaced
    by normal scores of its ranks, which changes its entropy but not its information.
    """
    rng = np.random.default_rng(sample.seed)
    # Equal rows are separate draws if rounding explains them, and otherwise copies.
    resolution = np.ones(len(sample))
    for ties in (axis.ties for axis in axes):
        massed = np.isin(ties.place, ties.masses)
        resolution[~massed] *= ties.resolution()
    separate = resolution <= _SPARSE_GRID * len(sample)
    copied = ~separate & (sample.weights > 1)
    counts, notes = np.where(separate, sample.weights, 1), []
    most = 2_000_000 if len(axes) == 1 else 100_000 if len(axes) <= 6 else 20_000
    if counts.sum() > most:
        notes.append(drawn_note(most))
        counts = drawn(counts, most, rng)
    rows = np.repeat(np.arange(len(sample)), counts)
    if (counts != 1).any():
        sample = sample.take(rows)
    sample = replace(sample, weights=np.where(separate[rows], 1, sample.weights))
    if copied.mean() > 0.01:
        notes.append(
            "Some rows repeat more exactly than rounding explains. Each is taken as one "
            "measurement with a weight."
        )
    points = np.column_stack([_spread_out(axis.ties, rows, rng) for axis in axes])
    cells = symbol_codes(of_kind(sample.features, "category"), len(rows))
    return Cloud(sample, points, cells, tuple(notes))


def _spread_out(ties: Ties, rows: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    place = ties.place[rows]
    if len(ties.masses):
        ends = np.cumsum(ties.counts)
        ranks = ends[place] - ties.counts[place] * rng.uniform(1e-9, 1 - 1e-9, len(rows))
        return ndtri((ranks + 0.5) / (ends[-1] + 1))
    centre = ties.values[len(ties.values) // 2]
    if ties.cells is None:
        return ties.values[place] - centre
    return rng.uniform(ties.cells[0][place] - centre, ties.cells[1][place] - centre)
