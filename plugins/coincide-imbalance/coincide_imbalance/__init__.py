"""The `hellinger` split criterion and the `balanced` error estimator, for rare classes."""

import coincide
from coincide_imbalance.balanced_error import BALANCED
from coincide_imbalance.splits import HELLINGER

__all__ = ["BALANCED", "HELLINGER"]


@coincide.hookimpl
def coincide_criteria() -> list[coincide.Criterion]:
    return [HELLINGER]


@coincide.hookimpl
def coincide_estimators() -> list[coincide.Estimator]:
    return [BALANCED]
