"""Set aside what would mislead the learning: constants, identifiers and copied rows."""

from __future__ import annotations

import re
from dataclasses import dataclass, replace

import numpy as np

from coincide.data.codes import equal_codes
from coincide.estimators.error.rates import exact_cells
from coincide.estimators.sample import Sample
from coincide.formula.feature import Feature

_FEWEST_ROWS = 10  # below this, all-different values say nothing
_NAMED_ID = re.compile(r"(^|[\W_])(?i:id|index|key)$|[a-z](Id|ID)$|^Unnamed: ")
_MEASUREMENT = re.compile(r"[-+$€£]?\d[\d,]*\.\d+([eE][-+]?\d+)?%?|\d{4}-\d\d-\d\d([ T].*)?")
_CONTINUOUS = 20  # distinct values
_IMPLAUSIBLE = 0.05  # the chance that a row has a repeat
_DISAGREEING = 0.05
_PROBE = 5000


@dataclass(frozen=True)
class Screened:
    """The sample that is left, the `exact_cells` of its rows, and what was set aside.

    `kept` are its rows in the given sample. `stand_in` gives each of the given rows its row
    here, which for a copy is the row that it repeats. `unparsed` are the identifiers whose text
    reads as decimal numbers or dates.
    """

    sample: Sample
    cells: np.ndarray
    kept: np.ndarray
    stand_in: np.ndarray
    constants: tuple[str, ...]
    identifiers: tuple[str, ...]
    copies: int
    unparsed: tuple[str, ...] = ()


def screen(sample: Sample) -> Screened:
    given = {feature.name: feature for feature in sample.features}
    constants = tuple(f.name for f in sample.features if _is_constant(f))
    sample = _without(sample, constants)
    identifiers = _identifiers(sample)
    sample = _without(sample, identifiers)
    cells = exact_cells(sample)
    originals, copied = _originals(sample, cells)
    kept, stand_in = np.unique(originals, return_inverse=True)
    size = sample.weights.sum()
    if copied.any():
        sample = replace(sample, weights=np.where(copied, 1, sample.weights)).take(kept)
        copied_too = _identifiers(sample)
        identifiers += copied_too
        sample = _without(sample, copied_too)
        cells = exact_cells(sample)
    copies = int(size - sample.weights.sum())
    unparsed = tuple(name for name in identifiers if _reads_as_measurement(given[name]))
    return Screened(sample, cells, kept, stand_in, constants, identifiers, copies, unparsed)


def weights_act_as_copies(screened: Screened) -> bool:
    """Whether weights repeat many rows that chance would not, each with a single label."""
    sample, cells = screened.sample, screened.cells
    if sample.collapsed or sample.groups is not None or sample.lag or sample.weights.max() == 1:
        return False
    first = np.unique(cells, return_index=True)[1]
    rare = _chance_of_repeat(sample, first) < _IMPLAUSIBLE
    suspect = rare & (np.bincount(cells, sample.weights) > 1)
    mixed = np.bincount(cells, sample.labels != sample.labels[first][cells]) > 0
    return bool(suspect.mean() > _IMPLAUSIBLE and mixed[suspect].mean() <= _DISAGREEING)


def _reads_as_measurement(feature: Feature) -> bool:
    if feature.kind != "category":
        return False
    levels = feature.column.levels
    texts = levels[:: len(levels) // _PROBE + 1].tolist()
    matches = sum(isinstance(t, str) and bool(_MEASUREMENT.fullmatch(t.strip())) for t in texts)
    return matches > len(texts) / 2


def _without(sample: Sample, names: tuple[str, ...]) -> Sample:
    if not names:
        return sample
    features = tuple(feature for feature in sample.features if feature.name not in names)
    return replace(sample, features=features, units=())


def _is_constant(feature: Feature) -> bool:
    return all(c.missing.all() or bool((c.values == c.values[0]).all()) for c in feature.columns)


def _identifiers(sample: Sample) -> tuple[str, ...]:
    if sample.weights.sum() < _FEWEST_ROWS:
        return ()
    return tuple(f.name for f in sample.features if _is_identifier(f, sample))


def _is_identifier(feature: Feature, sample: Sample) -> bool:
    column, size = feature.column, len(sample)
    if feature.kind == "category":
        counts = np.bincount(column.values + 1, sample.weights)
        return bool(np.count_nonzero(counts == 1) >= 0.95 * sample.weights.sum())
    written_bare = feature.term is None or feature.term.columns == (feature.name,)
    written_bare &= feature.term is None or not feature.term.span.text.startswith("I(")
    if feature.kind != "number" or not written_bare or len(sample.features) == 1:
        return False
    head = column.values[:_PROBE]
    if (head != np.floor(head)).any() or len(np.unique(head)) < len(head) * (column.exact is None):
        return False
    if equal_codes(column)[1] < sample.weights.sum() or (column.values % 1 != 0).any():
        return False
    # Measurements this close together would have repeated by chance; serial numbers never do.
    low, high = np.quantile(column.values, [0.25, 0.75])
    return bool(_NAMED_ID.search(feature.name)) or bool(size * size > 28 * (high - low))


def _originals(sample: Sample, cells: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return each row's own position or that of the row that it copies, and which rows have copies.

    Repeats are copies where continuous columns make chance implausible, and labels agree too.
    """
    originals, sizes = np.arange(len(sample)), np.bincount(cells, sample.weights)
    weighted = not sample.collapsed and (sample.weights != 1).any()
    if sizes.max() == 1 or weighted or np.median(sizes) > 20:
        return originals, np.zeros(len(sample), bool)
    order = sample.order
    first = order[np.unique(cells[order], return_index=True)[1]]
    chance = _chance_of_repeat(sample, first)
    rare = chance < _IMPLAUSIBLE
    # A few rows that are far commoner than all others are point masses, such as a row of zeros.
    tenth_largest = np.sort(sizes[rare])[-10:].min(initial=len(sample))
    suspect = rare & (sizes > 1) & (sizes <= max(10, 3 * tenth_largest))
    agrees = sample.labels == sample.labels[first][cells]
    mixed = np.bincount(cells, ~agrees) > 0
    if suspect.sum() <= 3 * chance[rare].sum() + 1 or mixed[suspect].mean() > _DISAGREEING:
        return originals, np.zeros(len(sample), bool)
    # Where most of the rare rows are copied, the common ones are too.
    if suspect.sum() > 0.9 * rare.sum() and rare.mean() > 0.5:
        suspect |= sizes == np.median(sizes)
    copied = suspect[cells] & agrees
    return np.where(copied, first[cells], originals), copied


def _chance_of_repeat(sample: Sample, distinct: np.ndarray) -> np.ndarray:
    """How many repeats each distinct row would have if its continuous columns were independent."""
    chance = np.full(len(distinct), float(len(distinct)))
    for column in (c for f in sample.features for c in f.columns if c.kind != "category"):
        for axis in column.values[distinct].reshape(len(distinct), -1).T:
            finite = np.isfinite(axis)
            values, place, counts = np.unique(axis[finite], return_inverse=True, return_counts=True)
            if len(values) >= _CONTINUOUS:
                # A value seen once, where the grid has room for many more, is rarer than 1 in n.
                filled = np.diff(values).min() / np.gradient(values)
                shares = (counts - 1 + filled) / len(distinct)
                chance[finite] *= shares[place]
    return chance
