"""How far a user's predictions fall short of the limit."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace

import numpy as np

from coincide.data.codes import as_category, observed
from coincide.data.column import Column
from coincide.errors import CoincideError, counted, listing
from coincide.estimators.auto.limit import find_floor
from coincide.estimators.error.rates import Rate, error_rate
from coincide.estimators.questions.inquiry import Inquiry
from coincide.estimators.questions.refits import margin_of
from coincide.estimators.sample import Sample


@dataclass(frozen=True)
class Gap:
    """A model's error beside the limit. The arrays have one entry for each scored row.

    Attributes:
        limit: The estimate of the minimum error, or the model's error if that is lower.
        regret: What the learnt shares expect the model's choice to cost, beside the best choice.
        excess: The model's miss, less that of the study's own classifier.
    """

    error: Rate
    limit: float
    interval: tuple[float, float]
    floor: float
    regret: np.ndarray
    excess: np.ndarray


def read_predictions(column: Column, sample: Sample) -> np.ndarray:
    """Return each row's predicted class, or row × class: its predicted shares."""
    classes = sample.classes
    if gaps := int(column.missing.sum()):
        raise CoincideError(
            f"The predictions are missing in {counted(gaps, 'row')}. Give one for each row that "
            "has a label, or leave those rows out."
        )
    if column.kind == "vector":
        shares = column.values
        if shares.shape[1] != len(classes) or not ((shares >= 0) & (shares <= 1)).all():
            raise CoincideError(
                f"Predicted probabilities must lie between 0 and 1, with one column for each of "
                f"{listing(classes)}, in that order."
            )
        return shares
    named = observed(as_category(column))
    place = {str(name): at for at, name in enumerate(classes)}
    place |= {name: at for at, name in enumerate(classes)}  # type: ignore[misc]
    levels = named.levels.tolist()
    codes = np.array([place.get(level, place.get(str(level), -1)) for level in levels])
    if (codes >= 0).all():
        return codes[named.values]
    values = column.values
    if column.kind == "number" and len(classes) == 2 and ((values >= 0) & (values <= 1)).all():
        if not column.is_integer and (values % 1).any():
            return np.column_stack([1 - values, values])
    elif column.kind == "category" and (codes >= 0).any():
        return codes[named.values]  # a class that these rows lack is a miss like any other
    strangers = [level for level, code in zip(levels, codes, strict=True) if code < 0]
    raise CoincideError(
        f"The predictions hold {listing(strangers, 3)}, but the classes are {listing(classes)}. "
        "Give the predicted classes, or their probabilities."
    )


def gap(inquiry: Inquiry, predictions: np.ndarray) -> Gap:
    """`predictions` are as `read_predictions` returns them."""
    study, rows, limit = inquiry.study, inquiry.scored, inquiry.limit
    screened = study.screened
    if predictions.ndim == 2:  # probabilities are taken to assume the table's class sizes
        predictions = (predictions * rows.priors / screened.sample.class_sizes.clip(1)).argmax(1)
    guesses = predictions[screened.kept][study.scored.rows]
    wrong = guesses != rows.labels
    error, excess = error_rate(rows, wrong), 1.0 * wrong - limit.wrong
    shares = inquiry.shares_of(study)
    regret = shares.max(1) - np.where(guesses < 0, 0, shares[np.arange(len(shares)), guesses])

    # Both errors are counted on the same rows, so most of their sampling noise cancels. What is
    # left is the pairing's, and the part of the estimate's interval that is not sampling noise.
    paired = margin_of(rows, excess, inquiry)
    low, high = limit.interval(inquiry.confidence)
    counted_low, counted_high = limit.achieved.interval(inquiry.confidence)
    shared = (0.45 * (counted_high - counted_low)) ** 2
    below = math.sqrt(paired**2 + max((high - limit.estimate) ** 2 - shared, 0))
    above = math.sqrt(paired**2 + max((limit.estimate - low) ** 2 - shared, 0))
    size = error.value - inquiry.estimate
    interval = max(size - below, 0.0), min(max(size, 0.0) + above, error.value)

    every = screened.sample
    if inquiry.priors is not None:
        every = replace(every, given_priors=inquiry.priors)
    floor = find_floor(every, screened.cells, inquiry.confidence)
    best = inquiry.estimate if error.value < floor else min(inquiry.estimate, error.value)
    return Gap(error, best, interval, floor, regret, excess)
