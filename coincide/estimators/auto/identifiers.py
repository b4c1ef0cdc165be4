"""Find the identifiers, which say nothing of a new row."""

from __future__ import annotations

import re

import numpy as np

from coincide.data.codes import equal_codes
from coincide.estimators.sample import Sample
from coincide.formula.feature import Feature

FEWEST_ROWS = 10  # below this, all-different values say nothing
NEARLY_ALL = 0.95
PROBE = 5000
_NAMED_ID = re.compile(r"(^|[\W_])(?i:id|index|key)$|[a-z](Id|ID)$|^Unnamed: ")


def identifiers(sample: Sample) -> tuple[str, ...]:
    if sample.weights.sum() < FEWEST_ROWS:
        return ()
    return tuple(f.name for f in sample.features if _is_identifier(f, sample))


def _is_bare(feature: Feature) -> bool:
    term = feature.term
    return term is None or (term.columns == (feature.name,) and not term.span.text.startswith("I("))


def _is_identifier(feature: Feature, sample: Sample) -> bool:
    column, size = feature.column, len(sample)
    if feature.kind == "category":
        if len(column.levels) < size // 2:
            return False
        single = np.bincount(column.values + 1, sample.weights) == 1
        return bool(single.sum() >= NEARLY_ALL * sample.weights.sum())
    if feature.kind != "number" or not _is_bare(feature) or len(sample.features) == 1:
        return False
    head = column.values[:PROBE]
    # Floats may merge huge integers, so only the exact codes can show that those repeat.
    repeats = column.exact is None and len(np.unique(head)) < len(head)
    if repeats or (head != np.floor(head)).any():
        return False
    if equal_codes(column)[1] < sample.weights.sum() or (column.values % 1 != 0).any():
        return False
    # Measurements this close together would have repeated by chance; serial numbers never do.
    low, high = np.quantile(column.values, [0.25, 0.75]).tolist()
    return bool(_NAMED_ID.search(feature.name)) or size * size > 28 * (high - low)
