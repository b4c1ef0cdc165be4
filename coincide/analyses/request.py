"""The way from a verb's arguments to its sample, which every verb takes."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, Literal

import numpy as np

from coincide.analyses.large_tables import Large, batches_by, rows_that_fit
from coincide.analyses.options import Options
from coincide.analyses.result import Grouped, R
from coincide.analyses.sampling import Left, Sampler
from coincide.data.codes import joint_category
from coincide.data.column import Column
from coincide.data.lookalikes import lookalike_notes
from coincide.data.source import Source, as_column, open_source
from coincide.data.stream import Stream
from coincide.data.tables import Table, length, take
from coincide.errors import CoincideError
from coincide.estimators.sample import Sample
from coincide.formula.parsing import Formula, parse
from coincide.registry.manager import with_plugins
from coincide.runtime.cluster import current_cluster

# What a verb needs of the rows: only exact counts, so that equal rows may collapse as they load;
# the rows in order, or a sample where they do not fit; or every row, however many there are.
Needs = Literal["counts", "sample", "every row"]


@dataclass(frozen=True, eq=False)
class Prepared:
    """One table or group, ready for a verb.

    Attributes:
        notes: What happened to its rows on the way.
        table: Its loaded columns, before any row was dropped; see `sample.positions`.
        members: The rows of this group of `by`, or None.
        extras: The verb's own per-row options, for the rows of the sample.
        large: The whole table, if `table` is only a sample of it.
    """

    sample: Sample
    notes: tuple[str, ...]
    formula: Formula
    source: Source
    table: Table
    members: np.ndarray | None
    extras: Table = field(default_factory=dict)
    large: Large | None = None

    @property
    def origin(self) -> np.ndarray:
        """Where the rows of `table` stood in the input, if the verb needs every row."""
        return np.arange(length(self.table)) if self.members is None else self.members

    def common(self, *notes: str) -> dict[str, Any]:
        """Return the fields that every result has, but for `estimator`."""
        counts = self.sample.weights.dtype.kind == "i"
        rows = int(self.sample.class_sizes.sum()) if counts else len(self.sample)
        return {"rows": rows, "notes": (*notes, *self.notes), "library": self.source.library}


def analyse(
    formula: str,
    data: Any,
    options: Options,
    compute: Callable[[Prepared], R],
    *,
    left: Left,
    needs: Needs = "sample",
    fractional_weights: bool = False,
    extras: Mapping[str, Any] | None = None,
) -> R | Grouped[R]:
    """Load what the formula needs, and run `compute` on the table or on each group of `by`.

    `extras` are further options that, as `weights` does, name a column or give a value per row.
    """
    if isinstance(data, str) and "~" in data and not (isinstance(formula, str) and "~" in formula):
        raise CoincideError(
            f"The formula comes first, and the data second: {data!r}, then the table."
        )
    source = open_source(data)
    options = replace(options, cluster=current_cluster()) if source.remote else options
    given = {"weights": options.weights, "groups": options.groups, **(extras or {})}
    named = {option: str(v) for option, v in given.items() if isinstance(v, str | int)}
    arrays = {option: v for option, v in given.items() if v is not None and option not in named}
    for option, values in arrays.items():
        source.check_aligned(option, values)
    reserved = [*named.values(), *options.by_columns]
    parsed = parse(formula, source.names, options.env, reserved)
    if left == "classes" and not parsed.left:
        raise CoincideError(
            f'The formula needs a label left of ~, as in "label {formula.strip()}".'
        )
    per_row = named | {option: f"\0{option}" for option in arrays}
    sampler = Sampler(parsed, options, per_row, left, fractional_weights)
    names = source.checked([*parsed.columns, *reserved])
    stream = source.stream(names, options.workers, with_plugins) if source.stream else None
    needs = "every row" if arrays else needs

    def run(table: Table, members: np.ndarray | None, large: Large | None = None) -> R:
        if large is None:
            sample, notes = sampler.sample(table)
        else:
            sample, notes = large.exact_sample() if needs == "counts" else large.drawn_sample()
        notes += stream.notes if stream else ()
        notes += [note for name in names for note in lookalike_notes(table[name])]
        own = {o: table[per_row[o]].take(sample.positions) for o in extras or () if o in per_row}
        return compute(Prepared(sample, tuple(notes), parsed, source, table, members, own, large))

    def run_on(part: Table | Stream) -> Iterator[tuple[Any, R]]:
        if isinstance(part, Stream):
            large = Large.of(part, sampler, rows_that_fit(len(names)), for_counts=needs == "counts")
            return _by_group(large.table, options.by_columns, partial(run, large=large))
        if not length(part):
            raise CoincideError("The table has no rows.")
        beside = {per_row[o]: _per_row(o, values, length(part)) for o, values in arrays.items()}
        return _by_group(part | beside, options.by_columns, run)

    results: dict[Any, R] = {}
    for part in _load(source, stream, names, sampler, needs):
        try:
            results.update(run_on(part))
        except CoincideError as error:
            if not isinstance(part, Stream):
                raise
            raise CoincideError(f"In a part of this large table: {error}") from error.__cause__
    return Grouped(options.by_columns, results) if options.by_columns else results[None]


def _load(
    source: Source, stream: Stream | None, names: Sequence[str], sampler: Sampler, needs: Needs
) -> Iterator[Table | Stream]:
    """Yield the table, or its groups a few at a time. What is too large stays a stream."""
    options = sampler.options
    # A user's function may look at a whole column, as a rank does, so it must see every row.
    early = needs == "counts" and not options.lag and not sampler.formula.calls_env
    if stream is None:
        yield (source.load_distinct if early else source.load)(names, options.workers)
        return
    most = math.inf if needs == "every row" else rows_that_fit(len(names))
    table = stream.distinct(most) if early else stream.whole(most)
    if table is None and not (early or options.lag or sampler.formula.calls_env):
        table = stream.distinct(most)
        # Fractional weights times counts would no longer tell how many rows there are.
        table = None if table and sampler.weights(table).dtype.kind == "f" else table
    if table is not None or not options.by_columns:
        yield stream if table is None else table
        return
    for batch in batches_by(stream, options.by_columns, most):
        yield batch.whole(most) or batch


def _by_group(
    table: Table, by: Sequence[str], run: Callable[[Table, np.ndarray | None], R]
) -> Iterator[tuple[Any, R]]:
    if not by:
        yield None, run(table, None)
        return
    keys = joint_category([table[name] for name in by])
    members = np.split(np.argsort(keys.values, kind="stable"), np.cumsum(np.bincount(keys.values)))
    for key, rows in zip(keys.levels.tolist(), members, strict=False):
        try:
            yield key, run(take(table, rows), rows)
        except CoincideError as error:
            raise CoincideError(f"Where {keys.name} is {key!r}: {error}") from error.__cause__


def _per_row(option: str, values: Any, size: int) -> Column:
    if not hasattr(values, "__len__") or len(values) != size:
        raise CoincideError(
            f"{option} must name a column, or give a value for each of {size:,} rows."
        )
    return as_column(option, values)
