"""The minimum error of some of the terms, on the same rows and folds, so that two can be paired."""

from __future__ import annotations

import math
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from coincide.estimators.auto.learning import Model
from coincide.estimators.auto.limit import EXPECTED, Limit, find_limit
from coincide.estimators.auto.scores import surprise
from coincide.estimators.auto.study import Study
from coincide.estimators.error.rates import mean_and_variance
from coincide.estimators.intervals import normal_quantile
from coincide.estimators.questions.inquiry import BASIC_VIEWS, TREES, Inquiry
from coincide.estimators.sample import Sample

Unit = tuple[str, ...]  # the names of terms that stand or fall together, as those of a:b do

REFIT_ROWS = 10_000  # or a fifth of the learning rows, if that is more
SAME_ERROR = 0.012  # fewer rows will do if they move the estimate by less than this
GAIN_DOUBT = 0.45  # how far off the unlearnt part of an estimate may be, as a share of it
HINTED, FELT = 1.0, 1.7  # standard errors; below the first, a rise is taken for 0


@dataclass(frozen=True)
class Fit:
    """`errors` average to the estimate, and `losses` to the held-out log loss."""

    limit: Limit
    errors: np.ndarray
    losses: np.ndarray


@dataclass(frozen=True)
class Rise:
    """How far one minimum error lies above another. It is `felt` if chance cannot explain it."""

    value: float
    low: float
    high: float
    felt: bool = False

    @property
    def clear(self) -> bool:
        return self.low > 0


class Refits:
    """Fits sets of terms, each once. A large table lends as few of its rows as will do."""

    def __init__(self, inquiry: Inquiry) -> None:
        self.inquiry, model, features = inquiry, inquiry.study.model, inquiry.sample.features
        places = inquiry.sample.units or [(at,) for at in range(len(features))]
        self.units: list[Unit] = [tuple(features[at].name for at in unit) for unit in places]
        self.terms = frozenset(model.table.terms)
        size = max(REFIT_ROWS, len(model.table) // 5)
        while True:
            self.table, self.splits = inquiry.fewer_rows(size, favour_rare=True)
            learnt = inquiry.study.relearn(self.table, self.splits, self.inquiry.views)
            self.rows, self.full = inquiry.rows_of(learnt), self._judge(learnt)
            drift = abs(self.full.limit.estimate - inquiry.limit.estimate)
            if self.table is model.table or drift < SAME_ERROR:
                break
            size *= 2
        self._fits = {self.terms: self.full}

    def within_noise(self, rise: Rise) -> bool:
        """Noise joins the standard error of the full set's error with that of the rise."""
        level = self.inquiry.confidence
        low, high = self.full.limit.achieved.interval(level)
        noise = math.hypot((high - low) / 2, rise.high - rise.value) / normal_quantile(level)
        return not rise.felt or rise.value <= noise

    def of(self, units: Iterable[Unit]) -> Fit:
        return self.each([terms_of(units)])[0]

    def each(self, sets: Sequence[Collection[str]]) -> list[Fit]:
        keys = [self.terms.intersection(terms) for terms in sets]
        fresh = [key for key in dict.fromkeys(keys) if key not in self._fits]
        self._fits.update(zip(fresh, self.passing(fresh), strict=True))
        return [self._fits[key] for key in keys]

    def passing(self, sets: Sequence[Collection[str]]) -> Iterator[Fit]:
        """As `each`, without keeping the fits."""
        for fit in self.inquiry.study.screened.sample.workers.map(self._fit, sets):
            self.inquiry.advance()
            yield fit

    def rise(self, start: Fit, end: Fit, judges: np.ndarray | slice = slice(None)) -> Rise:
        """Compare two fits on some of the rows. Log loss notices a loss long before errors do."""
        rows = self.rows if isinstance(judges, slice) else self.rows.take(judges)
        change = mean_and_variance(rows, (end.errors - start.errors)[judges])[0]
        margin = math.hypot(
            margin_of(rows, (1.0 * end.limit.wrong - start.limit.wrong)[judges], self.inquiry),
            GAIN_DOUBT * (end.limit.gain - start.limit.gain),
        )
        lost, variance = mean_and_variance(rows, (end.losses - start.losses)[judges])
        by_errors = change / margin * normal_quantile(self.inquiry.confidence)
        evidence = max(lost / math.sqrt(variance + 1e-300), by_errors / (1 if lost > 0 else 2))
        high = min(max(change, 0.0) + margin, 1.0)
        if change > 0 and evidence > FELT:
            return Rise(change, max(change - margin, 0.0), high, felt=True)
        return Rise(change if evidence > HINTED and change > margin / 4 else 0.0, 0.0, high)

    def loss(self, fit: Fit, judges: np.ndarray | slice = slice(None)) -> float:
        rows = self.rows if isinstance(judges, slice) else self.rows.take(judges)
        return mean_and_variance(rows, fit.losses[judges])[0]

    def ranked(self, fold: int | None = None) -> list[Unit]:
        """The units, most used first: by all the study's classifiers, or by one fold's alone."""
        use = term_use(self.inquiry.study.model, fold)
        usable = [unit for unit in self.units if self.terms.intersection(unit)]
        return sorted(usable, key=lambda unit: (-max(use.get(t, 0) for t in unit), len(unit)))

    def _fit(self, terms: Collection[str]) -> Fit:
        table = self.table.only(terms)
        views = self.inquiry.views if len(table.columns) + len(table.written) > 1 else BASIC_VIEWS
        return self._judge(self.inquiry.study.relearn(table, self.splits, views))

    def _judge(self, learnt: Study) -> Fit:
        rows, limit = self.inquiry.rows_of(learnt), find_limit(learnt, self.inquiry.priors)
        errors = EXPECTED * limit.local_errors + (1 - EXPECTED) * limit.wrong
        errors += limit.estimate - mean_and_variance(rows, errors)[0]
        losses = surprise(self.inquiry.shares_of(learnt), rows.labels)
        limit = replace(limit, local_errors=limit.local_errors.astype(np.float32))
        return Fit(limit, errors, losses)


def terms_of(units: Iterable[Unit]) -> frozenset[str]:
    return frozenset(term for unit in units for term in unit)


def margin_of(rows: Sample, differences: np.ndarray, inquiry: Inquiry) -> float:
    """Half the interval of a mean difference. It stays open where no row happens to differ."""
    variance = mean_and_variance(rows, differences)[1] + 1 / float(rows.weights.sum()) ** 2
    return normal_quantile(inquiry.confidence) * math.sqrt(variance)


def term_use(model: Model, fold: int | None = None) -> dict[str, float]:
    """How much the fitted trees and cells lean on each term, from 0 to 1."""
    columns, use = model.table.columns, dict.fromkeys(model.table.terms, 0.0)
    chosen = model.classifiers if fold is None else model.classifiers[fold : fold + 1]
    for classifier in chosen if use else ():
        relevance = classifier.views[TREES].relevance
        assert relevance is not None
        weights = np.maximum(relevance / relevance.max(), 0.3 * (classifier.resolution > 0))
        # The columns after the table's own are votes: of written detectors and crowded categories.
        votes = weights[len(columns) :].max(initial=0)
        own = dict.fromkeys(model.table.written, votes)
        for column, encoder, weight in zip(
            columns, classifier.encoding.encoders, weights, strict=False
        ):
            voted = votes * getattr(encoder, "crowded", False)
            own[column.term] = max(own.get(column.term, 0.0), weight, voted)
        for term, weight in own.items():
            use[term] += float(weight) / len(chosen)
    return use
