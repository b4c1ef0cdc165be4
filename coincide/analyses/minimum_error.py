"""`bayes_error`: the lowest error that any classifier can reach."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from coincide.analyses.chosen_widths import width_facts, width_notes
from coincide.analyses.estimation import find_estimator, run_estimator
from coincide.analyses.options import By, Missing, Options, Priors
from coincide.analyses.request import Prepared, analyse
from coincide.analyses.result import Grouped, Result
from coincide.display.summary import Grid, Summary, percent, shown
from coincide.registry import Estimator


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class BayesError(Result):
    """The lowest error that any classifier can reach from these terms.

    Attributes:
        interval: `(low, high)` at the level `confidence`, or None.
        achieved: The held-out error of a real classifier, if the estimator fits one.
        floor: A lower confidence bound, if the estimator has one.
        baseline: The error of always naming the likeliest class.

    Under `ma` it also has `cardinalities` (one per class), `cross` and `intersection`
    (class × class), `widths` and `verdict`.
    """

    estimate: float
    interval: tuple[float, float] | None
    achieved: float | None
    floor: float | None
    baseline: float
    confidence: float | None
    classes: list[Any]
    priors: list[float]

    def summary(self) -> Summary:
        facts = []
        if self.interval and self.confidence:
            low, high = map(percent, self.interval)
            level = f"{100 * self.confidence:g}% sampling interval of this formula"
            facts.append(("Interval", f"{low} to {high} ({level})"))
        facts += [
            ("Guessing", f"{percent(self.baseline)} (always naming the likeliest class)"),
            ("Rows", shown(self.rows)),
            ("Estimator", self.estimator),
            *width_facts(self.details.get("widths", {}), self.details.get("verdict")),
        ]
        columns = {"class": list(map(str, self.classes)), "prior": self.priors}
        if "cardinalities" in self.details:
            columns["effective cardinality"] = self.cardinalities
        grid = Grid(list(columns), list(zip(*columns.values(), strict=True)))
        return Summary(f"Minimum error: about {percent(self.estimate)}", facts, [grid], self.notes)


def bayes_error(
    formula: str,
    data: Any,
    *,
    estimator: str | Estimator = "ma",
    weights: Any = None,
    priors: Priors = None,
    groups: Any = None,
    lag: int = 0,
    by: By = None,
    missing: Missing = "keep",
    confidence: float | None = 0.95,
    seed: int = 0,
    threads: int | None = None,
    progress: bool | None = None,
    env: Mapping[str, Any] | None = None,
    **estimator_options: Any,
) -> BayesError | Grouped[BayesError]:
    """Estimate the lowest error with which any classifier can tell the label from the terms."""
    options = Options(
        weights, priors, groups, lag, by, missing, confidence, seed, threads, progress, env
    )
    method = find_estimator("bayes_error", estimator, estimator_options)

    def estimate(prepared: Prepared) -> BayesError:
        sample = prepared.sample
        outcome = run_estimator(method, sample, estimator_options)
        details = dict(outcome.details)
        return BayesError(
            estimate=outcome.estimate,
            interval=outcome.interval,
            achieved=details.pop("achieved", None),
            floor=details.pop("floor", None),
            baseline=float(1 - sample.priors.max()),
            confidence=confidence,
            classes=list(sample.classes),
            priors=sample.priors.tolist(),
            details=details,
            estimator=method.name,
            **prepared.common(*outcome.notes, *width_notes(details.get("verdict"))),
        )

    fractional = method.fractional_weights
    return analyse(formula, data, options, estimate, left="classes", fractional_weights=fractional)
