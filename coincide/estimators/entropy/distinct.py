"""One canonical form for a table, so that row order and weighting cannot change a result."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from coincide.counting.rows import collapse
from coincide.data.codes import equal_codes, joint_codes, sort_keys
from coincide.data.column import Column
from coincide.estimators.sample import Sample
from coincide.formula.feature import Feature


def is_dependent(sample: Sample) -> bool:
    return sample.groups is not None or bool(sample.lag)


def of_kind(features: Sequence[Feature], *kinds: str) -> list[Feature]:
    return [feature for feature in features if feature.kind in kinds]


def measured(features: Sequence[Feature]) -> list[Feature]:
    """Return the bare numbers, dates and vectors."""
    return of_kind(features, "number", "date", "vector")


def dimensions(features: Sequence[Feature]) -> int:
    """Return the number of numeric axes."""
    return sum(feature.column.values[0].size for feature in measured(features))


def with_label_on_left(sample: Sample) -> Sample:
    label = Column("", "category", sample.labels.astype(np.int32), np.arange(len(sample.classes)))
    return replace(sample.unlabelled(), left=(Feature("", (label,)),))


def symbol_codes(features: Sequence[Feature], rows: int) -> np.ndarray:
    """Give equal rows equal codes, which stay near the number of rows."""
    return joint_codes((equal_codes(c) for f in features for c in f.columns), rows)[0]


def symbol_counts(sample: Sample) -> np.ndarray:
    counts = np.bincount(symbol_codes(sample.features, len(sample)), sample.weights)
    return counts[counts > 0]


def distinct(sample: Sample) -> Sample:
    """Sort the rows by value, and merge equal ones. Under `lag` they stay as they are."""
    if sample.lag:
        return sample
    if sample.groups is None:  # hashing first spares the sort most of a repetitive table
        both, rows, merged = collapse((*sample.features, *sample.left), sample.rows)
        if merged is not None:
            cut = len(sample.features)
            sample = replace(
                sample,
                features=tuple(both[:cut]),
                left=tuple(both[cut:]),
                labels=rows.labels,
                weights=rows.weights.astype(sample.weights.dtype),
                taken_from=None,
            )
    # Weights sort before groups, so they are levelled to keep equal rows of a group together.
    sample = sample.take(replace(sample, weights=np.ones(len(sample), np.int8)).order)
    columns = (column for f in (*sample.features, *sample.left) for column in f.columns)
    keys = [key for column in columns for key in sort_keys(column)]
    new = np.zeros(len(sample), bool)
    new[0] = True
    for key in (*keys, sample.labels, *([] if sample.groups is None else [sample.groups])):
        new[1:] |= (key[1:] != key[:-1]) & ((key[1:] == key[1:]) | (key[:-1] == key[:-1]))
    if new.all():
        return sample
    return replace(sample.take(new), weights=np.add.reduceat(sample.weights, np.flatnonzero(new)))


def drawn(counts: np.ndarray, size: int, rng: np.random.Generator) -> np.ndarray:
    """Return how many of each row's units are among `size` that are drawn without replacement."""
    total = int(counts.sum())
    if size >= total:
        return counts
    if total >= 10**9:  # beyond numpy's hypergeometric, and as good as endless
        return np.minimum(rng.multinomial(size, counts / total), counts)
    return rng.multivariate_hypergeometric(counts, size)


def at_most(sample: Sample, size: int) -> np.ndarray:
    """Return the positions of a seeded draw of rows, which does not depend on their order."""
    if len(sample) <= size:
        return np.arange(len(sample))
    rng = np.random.default_rng(sample.seed)
    return sample.order[np.sort(rng.choice(len(sample), size, replace=False))]


def drawn_note(size: int) -> str:
    return f"The estimate rests on a random {size:,} of the rows."


def copies_as_groups(sample: Sample) -> Sample:
    """Make each weighted row one draw, as intervals and folds must see copies."""
    if sample.groups is not None or sample.weights.max() <= 1:
        return sample
    return replace(sample, groups=np.arange(len(sample)))


def units(sample: Sample, most: int, rng: np.random.Generator) -> Sample:
    """Return rows of weight 1, at most `most` of them. Pass a `distinct` sample."""
    rows = np.repeat(np.arange(len(sample)), drawn(sample.weights, most, rng))
    return replace(sample.take(rows), weights=np.ones(len(rows), np.int64))
