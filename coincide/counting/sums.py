"""Adding blocks of the row × class table up to class × class, without losing a pair."""

import numpy as np

from coincide.runtime.jit import kernel


@kernel
def add_by_class(
    table: np.ndarray,
    labels: np.ndarray,
    weights: np.ndarray,
    whole: np.ndarray,
    fractions: np.ndarray,
) -> None:
    """Add a class × row table. Whole parts go into 64-bit integers, since floats hold 53 bits."""
    for other in range(len(table)):
        for row in range(len(labels)):
            count = table[other, row]
            units = np.int64(count)
            whole[other, labels[row]] += np.uint64(units) * np.uint64(np.int64(weights[row]))
            if count != units:
                fractions[other, labels[row]] += (count - units) * weights[row]
