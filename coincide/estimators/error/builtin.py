"""The plugin that offers the built-in estimators of the minimum error."""

from coincide.estimators.error.ma import ma
from coincide.registry import Estimator, hookimpl


@hookimpl
def coincide_estimators() -> list[Estimator]:
    return [Estimator("ma", "bayes_error", ma, summary="Compares effective cardinalities.")]
