"""The way from a verb's arguments to its sample, which every verb takes."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal

import numpy as np

from coincide.analyses.options import Options, priors_from, weights_from
from coincide.analyses.result import Grouped, R
from coincide.data.codes import as_category, joint_category
from coincide.data.column import Column
from coincide.data.source import Source, Table, as_column, open_source
from coincide.errors import CoincideError, counted, listing
from coincide.estimators.sample import Sample
from coincide.formula.feature import Feature
from coincide.formula.parsing import Formula, parse

MOST_CLASSES = 2_000

# What a verb needs left of `~`: two or more classes; any classes or none; or terms of any kind.
Left = Literal["classes", "optional classes", "terms"]


@dataclass(frozen=True, eq=False)
class Prepared:
    """One table or group, ready for a verb.

    Attributes:
        notes: What happened to its rows on the way.
        table: Its loaded columns, before any row was dropped; see `sample.positions`.
        extras: The verb's own per-row options, for the rows of the sample.
        origin: Where the rows of `table` stood in the input.
    """

    sample: Sample
    notes: tuple[str, ...]
    formula: Formula
    source: Source
    table: Table
    origin: np.ndarray
    extras: Table = field(default_factory=dict)

    def common(self, *notes: str) -> dict[str, Any]:
        """Return the fields that every result has, but for `estimator`."""
        weights = self.sample.weights
        rows = int(weights.sum()) if weights.dtype.kind == "i" else len(weights)
        return {"rows": rows, "notes": (*notes, *self.notes), "library": self.source.library}


def analyse(
    formula: str,
    data: Any,
    options: Options,
    compute: Callable[[Prepared], R],
    *,
    left: Left,
    fractional_weights: bool = False,
    extras: Mapping[str, Any] | None = None,
) -> R | Grouped[R]:
    """Load what the formula needs, and run `compute` on the table or on each group of `by`.

    `extras` are further options that, as `weights` does, name a column or give a value per row.
    """
    source = open_source(data)
    per_row = {"weights": options.weights, "groups": options.groups, **(extras or {})}
    per_row = {option: value for option, value in per_row.items() if value is not None}
    named = {option: str(v) for option, v in per_row.items() if isinstance(v, str | int)}
    reserved = [*named.values(), *options.by_columns]
    parsed = parse(formula, source.names, options.env, reserved)
    if left == "classes" and not parsed.left:
        raise CoincideError(
            f'The formula needs a label left of ~, as in "label {formula.strip()}".'
        )
    table = source.load([*parsed.columns, *reserved], options.workers)
    size = len(next(iter(table.values())))
    if size == 0:
        raise CoincideError("The table has no rows.")
    given = {o: table[named[o]] if o in named else _per_row(o, v, size) for o, v in per_row.items()}

    def run(rows: np.ndarray | None) -> R:
        part, aside = (
            columns if rows is None else {name: c.take(rows) for name, c in columns.items()}
            for columns in (table, given)
        )
        sample, notes = _sample(parsed, part, aside, options, left, fractional_weights)
        own = {o: c.take(sample.positions) for o, c in aside.items() if o in (extras or {})}
        origin = np.arange(size) if rows is None else rows
        return compute(Prepared(sample, notes, parsed, source, part, origin, own))

    if not options.by_columns:
        return run(None)
    keys = joint_category([table[name] for name in options.by_columns])
    members = np.split(np.argsort(keys.values, kind="stable"), np.cumsum(np.bincount(keys.values)))
    results = {}
    for key, rows in zip(keys.levels.tolist(), members, strict=False):
        try:
            results[key] = run(rows)
        except CoincideError as error:
            raise CoincideError(f"Where {keys.name} is {key!r}: {error}") from error.__cause__
    return Grouped(options.by_columns, results)


def _per_row(option: str, values: Any, size: int) -> Column:
    if not hasattr(values, "__len__") or len(values) != size:
        raise CoincideError(
            f"{option} must name a column, or give a value for each of {size:,} rows."
        )
    return as_column(option, values)


def _sample(
    formula: Formula, table: Table, given: Table, options: Options, left: Left, fractional: bool
) -> tuple[Sample, tuple[str, ...]]:
    size = len(next(iter(table.values())))
    weights = np.ones(size, np.int64)
    if "weights" in given:
        weights = weights_from(given["weights"], fractional)
    terms = formula.right
    place = {term: at for at, term in enumerate(terms)}
    sample = Sample(
        features=tuple(term.on(table, weights) for term in terms),
        left=tuple(term.on(table, weights) for term in formula.left),
        units=tuple(tuple(place[term] for term in unit) for unit in formula.units),
        labels=np.zeros(size, np.int32),
        classes=(None,),
        weights=weights,
        positions=np.arange(size),
        groups=_group_codes(given["groups"]) if "groups" in given else None,
        lag=options.lag or 0,
        confidence=options.confidence,
        seed=options.seed,
        workers=options.workers,
    )
    undefined = _undefined((*sample.left, *sample.features), table)
    sample, notes = _without_missing(sample, options, left)
    if left != "terms" and sample.left:
        label = _label(sample.left, least=2 if left == "classes" else 1)
        classes = tuple(label.levels.tolist())
        priors = priors_from(options.priors, classes)
        sample = replace(sample, labels=label.values, classes=classes, given_priors=priors)
    return sample, (*undefined, *notes)


def _group_codes(column: Column) -> np.ndarray:
    if gaps := int(column.missing.sum()):
        raise CoincideError(
            f"The groups {column.name!r} are missing in {counted(gaps, 'row')}. Give each such row "
            "a group, or one of its own."
        )
    return joint_category([column]).values


def _undefined(features: Sequence[Feature], table: Table) -> list[str]:
    """Tell of values that an expression made missing, as a logarithm does below 0."""
    notes = []
    for feature in features:
        if feature.term and feature.name not in table and (missing := feature.missing).any():
            before = np.logical_or.reduce([table[name].missing for name in feature.term.columns])
            if new := int((missing & ~before).sum()):
                notes.append(
                    f"{feature.name} is undefined, and so missing, in {counted(new, 'row')}."
                )
    return notes


def _without_missing(sample: Sample, options: Options, left: Left) -> tuple[Sample, list[str]]:
    kept, notes = sample.weights > 0, []
    labels = () if left == "terms" else sample.left
    features = (*sample.left, *sample.features)[len(labels) :]
    for terms, what in ((labels, "label"), (features, "value")):
        gaps = {feature.name: mask for feature in terms if ((mask := feature.missing) & kept).any()}
        if not gaps:
            continue
        lacking = np.logical_or.reduce(list(gaps.values())) & kept
        rows = sample.weights[lacking].sum() if sample.weights.dtype.kind == "i" else lacking.sum()
        found = f"A {what} is missing in {counted(rows, 'row')} ({listing(gaps)})"
        if options.missing == "error":
            raise CoincideError(f'{found}. Fill the gaps, or pass missing="drop".')
        if what == "value" and options.missing == "keep":
            notes.append(f"{found}. Missing counts as a value of its own.")
            continue
        kept &= ~lacking
        notes.append(f"{found}. Such rows are dropped.")
    if not kept.any():
        raise CoincideError(" ".join(["No rows are left.", *(notes or ["Every weight is 0."])]))
    return sample if kept.all() else sample.take(kept), notes


def _label(features: Sequence[Feature], least: int) -> Column:
    """Return the classes: the label's values, or the combinations of several labels."""
    parts = []
    for feature in features:
        if feature.kind in ("detector", "vector"):
            raise feature.error("A label must be classes, such as a column of names or I(x > 0).")
        part = as_category(feature.column)
        measured = feature.kind == "number" and bool((part.levels % 1 != 0).any())
        if measured and len(part.levels) > max(2, len(part) / 2):
            raise feature.error(
                f"{feature.name} has {len(part.levels):,} different values in {len(part):,} rows, "
                "so it is a measurement and not classes. Cut it into classes, as I(x > 0) does."
            )
        parts.append(part)
    label = joint_category(parts)
    if len(label.levels) > MOST_CLASSES:
        raise features[0].error(
            f"The label has {len(label.levels):,} classes, and the limit is {MOST_CLASSES:,}. "
            "If it is not an identifier, merge its rare classes."
        )
    if len(label.levels) < least:
        raise features[0].error(
            f"The label has only one class, {label.levels.tolist()[0]!r}, "
            "so there is nothing to tell apart."
        )
    return label
