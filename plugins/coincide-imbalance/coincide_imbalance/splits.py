"""A split criterion that does not depend on how rare a class is."""

import math

import numpy as np

from coincide import Criterion


def hellinger(child_counts: np.ndarray) -> float:
    """How differently the classes spread over the children, from 0 to √2.

    For two classes a and b it is sqrt(Σ_child (sqrt(a_child / a) - sqrt(b_child / b))²). For more,
    it is the root mean square of that over all pairs of the classes in the node.
    """
    children, classes = child_counts.shape
    present, squares = 0, 0.0
    for child in range(children):
        # Squared differences between all pairs are a multiple of those from the mean, which one
        # pass gives (Welford's update).
        present, mean = 0, 0.0
        for k in range(classes):
            size = 0.0
            for other in range(children):
                size += child_counts[other, k]
            if size > 0:
                root = math.sqrt(max(child_counts[child, k], 0.0) / size)
                present += 1
                squares += (root - mean) ** 2 * (present - 1) / present
                mean += (root - mean) / present
    return math.sqrt(2 * squares / (present - 1)) if present > 1 else 0.0


HELLINGER = Criterion(
    "hellinger", score=hellinger, summary="Hellinger distance, whatever the classes' sizes."
)
