"""A few readable rules for where a per-row quantity is high."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from coincide.analyses.request import Prepared
from coincide.analyses.tree_fitting import tree_of
from coincide.data.codes import observed
from coincide.errors import CoincideError, listing
from coincide.estimators.error.rates import unit_shares
from coincide.estimators.intervals import normal_quantile, variance_of_sum
from coincide.estimators.questions.inquiry import Inquiry
from coincide.formula.feature import Feature
from coincide.trees.fitting import Settings
from coincide.trees.inputs import inputs_of
from coincide.trees.model import Model
from coincide.trees.nodes import class_counts, leaves_of, trimmed
from coincide.trees.rules import rules_of

MOST_LEAVES, MOST_DEPTH = 8, 5
CHANCE = 12.0  # the squared standard errors by which a split's sides must differ
MINOR = 0.015  # of what all splits explain: what a split must, for each condition in its rules
MOST_LEVELS, MOST_ELEMENTS = 100, 16  # beyond which a rule cannot be read
MOST_ROWS = 60_000


@dataclass(frozen=True)
class Region:
    """The scored rows that meet a rule, with their share of the population.

    A `band` lies between two cuts of one number.
    """

    rule: str
    members: np.ndarray
    rows: int
    share: float
    band: bool


class Regions:
    """Parts an inquiry's scored rows into leaves, and averages over them under its priors."""

    def __init__(self, prepared: Prepared, inquiry: Inquiry) -> None:
        self.prepared, self.inquiry, self.scored = prepared, inquiry, inquiry.scored
        self.unit = unit_shares(self.scored)[self.scored.labels]
        self.mass = self.unit * self.scored.weights
        features = inquiry.study.screened.sample.features
        self.features = tuple(filter(_readable, features))
        kept = {feature.name for feature in self.features}
        left_out = listing(f.name for f in features if f.name not in kept)
        self.notes = [f"No readable rule can be made of {left_out}."] * bool(left_out)

    def mean(self, members: np.ndarray, values: np.ndarray) -> tuple[float, float]:
        """The mean in a region, and half its interval."""
        total = self.mass @ members
        mean = float(self.mass @ (members * values) / total)
        variance = variance_of_sum(self.scored, self.unit * members * (values - mean) / total)
        return mean, normal_quantile(self.inquiry.confidence) * float(np.sqrt(variance))

    def find(self, expected: np.ndarray, counted: np.ndarray) -> Iterator[Region]:
        """Part the rows by rules under which `counted` differs.

        `expected` is what the class shares expect of it, and owes nothing to a row's own label.
        It chooses the terms, so that chance has little to choose from. But it blurs edges, so
        the counts then help to place the cuts in those terms.
        """
        model, features = None, self.features
        for target in (expected, (expected + counted - counted.min()) / 2):
            if not (features and np.ptp(target) > 1e-9 and np.ptp(counted) > 0):
                return
            model = self._grow(features, target)
            if not model.inputs:
                return
            positions = self.scored.positions
            values = np.array([one.read(self.prepared.table)[positions] for one in model.inputs])
            shape = trimmed(model.shape, self._unfounded(model, values, counted))
            used = {
                model.inputs[at].term for at in shape.nodes["column"][shape.nodes["branches"] > 0]
            }
            features = tuple(feature for feature in features if feature.name in used)
        assert model is not None
        nodes = leaves_of(shape, values)
        counts = class_counts(shape, nodes, np.zeros(len(nodes), np.int64), self.mass, 1)
        model = replace(model, shape=shape, counts=np.tile(counts + 1e-12, 2))
        for leaf, rule in zip(model.leaves, rules_of(model, range(len(model.leaves))), strict=True):
            members = nodes == leaf
            if members.any() and not members.all():
                rows, share = int(self.scored.weights @ members), float(self.mass @ members)
                yield Region(rule.condition, members, rows, share, _is_band(model, leaf))

    def _grow(self, features: tuple[Feature, ...], target: np.ndarray) -> Model:
        """Each row enters as two, of the classes "low" and "high", which share its weight."""
        study = self.inquiry.study
        sample = replace(study.screened.sample, features=features, left=(), units=())
        ranks = np.argsort(study.screened.sample.order)[study.scored.rows]
        some = np.argsort(ranks, kind="stable")[:: 1 + len(ranks) // MOST_ROWS]
        high = np.clip(target[some] / max(target.max(), 0.5), 1e-6, 1 - 1e-6)
        both = replace(
            sample.take(np.tile(study.scored.rows[some], 2)),
            labels=np.repeat(np.arange(2, dtype=np.int32), len(some)),
            classes=("low", "high"),
            weights=np.tile(self.mass[some], 2) * np.r_[1 - high, high],
            given_priors=None,
        )
        effective = both.weights.sum() ** 2 / (both.weights @ both.weights)
        least = effective * max(0.01, min(20 / self.scored.weights.sum(), 0.3))
        settings = Settings(prune=False, max_depth=MOST_DEPTH, min_samples_leaf=least)
        return tree_of(replace(self.prepared, sample=both), "", "gini", settings).model

    def _unfounded(self, model: Model, values: np.ndarray, counted: np.ndarray) -> np.ndarray:
        """The nodes to close, so that each split left pays its price in squared error."""
        leaves, one_class = leaves_of(model.shape, values), np.zeros(len(counted), np.int64)
        centred = counted - self.mass @ counted
        sizes, sums, squares = (
            class_counts(model.shape, leaves, one_class, weights, 1)[:, 0]
            for weights in (self.mass, self.mass * centred, self.mass * centred**2)
        )
        explained = sums**2 / np.maximum(sizes, 1e-300)
        lengths = np.ones(len(sums))
        for node, parent in enumerate(model.parents[1:], 1):
            lengths[node] += lengths[parent]
        spreads = (squares - explained) / np.maximum(sizes, 1e-300)
        chance = CHANCE * variance_of_sum(self.scored, self.unit * centred) + 1e-12
        chance = chance * np.maximum(spreads / spreads[0], 1)
        prices = np.maximum(MINOR * lengths * explained[model.leaves].sum(), chance)
        while True:
            worth, count = explained.copy(), np.ones(len(sums), np.int64)
            closed = np.zeros(len(sums), bool)
            for node in reversed(range(len(sums))):
                if children := list(model.children(node)):
                    opened = worth[children].sum() - prices[node]
                    closed[node] = opened <= worth[node]
                    if not closed[node]:
                        worth[node], count[node] = opened, count[children].sum()
            if count[0] <= MOST_LEAVES:
                return closed
            prices *= 1.3


def _is_band(model: Model, node: int) -> bool:
    turns = set()
    while node:
        split = model.shape.nodes[parent := model.parents[node]]
        if split["other"] < 0:
            turns.add((split["column"], node - split["child"]))
        node = parent
    return len(turns) > len({column for column, _ in turns})


def splittable(feature: Feature) -> bool:
    """Whether a tree can split a term without taking its every text or vector apart."""
    if feature.detector is None:
        return True
    try:
        inputs = inputs_of([feature])[0]
    except CoincideError:
        return False
    return all(one.key or (one.kind != "category" and one.element is None) for one in inputs)


def _readable(feature: Feature) -> bool:
    column = feature.column
    if feature.kind == "category":
        return column.ordered or len(observed(column).levels) <= MOST_LEVELS
    if feature.kind == "vector":
        return column.values.shape[1] <= MOST_ELEMENTS
    if feature.detector is None:
        return True
    return splittable(feature) and len(inputs_of([feature])[0][0].levels) <= MOST_LEVELS
