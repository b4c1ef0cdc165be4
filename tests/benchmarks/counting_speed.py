"""Time `coincidences` beside its peers: python -m tests.benchmarks.counting_speed [PART ...]"""

import argparse
import itertools
import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
from scipy.spatial import KDTree

import coincide
from tests.benchmarks.timing import best_time

TAILS = {
    "normal": lambda rng, shape: rng.normal(size=shape),
    "cauchy": lambda rng, shape: rng.standard_cauchy(shape),
}


def windowed(rows, columns, tails, per_row):
    """Return a frame, and the formula and width at which a row has `per_row` coincidences."""
    rng = np.random.default_rng(columns)
    points = TAILS[tails](rng, (rows, columns))
    shifts = range(1, 8_000_000 // rows + 1)
    gaps = np.concatenate([abs(points - np.roll(points, s, 0)).max(axis=1) for s in shifts])
    width = float(np.quantile(gaps, per_row / rows))
    frame = pd.DataFrame(points).add_prefix("x").assign(label=rng.integers(2, size=rows))
    return frame, "label ~ " + " + ".join(f"near(x{at}, {width})" for at in range(columns)), width


def scipy_counts(frame, width):
    a, b = (part.drop(columns="label").to_numpy() for _, part in frame.groupby("label"))
    first, second = KDTree(a), KDTree(b)
    across = first.count_neighbors(second, width, p=np.inf)
    return [
        [(first.count_neighbors(first, width, p=np.inf) - len(a)) // 2, across],
        [across, (second.count_neighbors(second, width, p=np.inf) - len(b)) // 2],
    ]


def windows():
    """`near` on 200,000 rows against scipy's KDTree.count_neighbors."""
    ratios = []
    for columns, tails, per_row in itertools.product(range(1, 6), TAILS, (10, 1000)):
        frame, formula, width = windowed(200_000, columns, tails, per_row)
        ours, result = best_time(lambda: coincide.coincidences(formula, frame))
        theirs, counts = best_time(lambda: scipy_counts(frame, width))
        assert result.counts.tolist() == counts
        ratios.append(theirs / ours)
        print(
            f"{columns} columns, {tails}, {per_row} a row: {ours:.3f} s, "
            f"scipy {theirs:.2f} s, {ratios[-1]:.1f}x",
            flush=True,
        )
    print(f"geometric mean {np.exp(np.log(ratios).mean()):.1f}x, least {min(ratios):.1f}x")


def chosen():
    """Bare numeric columns, whose widths the doubling test chooses."""
    coincide.coincidences("label ~ .", {"x": np.arange(1000.0), "label": np.ones(1000)})
    long = [(rows, columns) for rows in (20_000, 2_000_000) for columns in (1, 3, 5)]
    for rows, columns in [*long, (20_000, 20), (200, 500), (2000, 500), (20_000, 500)]:
        rng = np.random.default_rng(columns)
        labels = rng.integers(2, size=rows)
        frame = pd.DataFrame(rng.normal(labels / columns**0.5, size=(columns, rows)).T)
        frame = frame.add_prefix("x").assign(label=labels)

        def outcome(verb, **options):
            try:
                return verb("label ~ .", frame, **options).verdict
            except coincide.CoincideError:
                return "refused"

        counts, verdict = best_time(lambda: outcome(coincide.coincidences), patience=1)
        error = best_time(lambda: outcome(coincide.bayes_error, estimator="ma"), patience=1)[0]
        print(f"{rows:,} × {columns}: {counts:.2f} s, ma {error:.2f} s, {verdict}", flush=True)


def strings():
    """10 million rows of text against each library's group-by count."""
    rng = np.random.default_rng(0)
    for levels in [(2, 10), (3, 20, 1000), (5, 8, 12, 30, 50), (2, 200_000)]:
        frame = pl.DataFrame(
            pl.Series(f"c{at}", [f"level_{k}" for k in range(size)]).gather(
                rng.integers(size, size=10**7)
            )
            for at, size in enumerate(levels)
        )
        names, as_pandas = frame.columns, frame.to_pandas()
        for library, data, group_by in [
            ("polars", frame, lambda: frame.group_by(names).len()),
            ("pandas", as_pandas, lambda: as_pandas.groupby(names).size()),
        ]:
            ours = best_time(lambda: coincide.coincidences("c0 ~ .", data))[0]
            theirs = best_time(group_by)[0]
            print(
                f"{library}, levels {levels}: {ours:.2f} s, "
                f"group-by {theirs:.2f} s, {theirs / ours:.2f}x",
                flush=True,
            )


def growth():
    """Ten times the rows, at 50 coincidences a row."""
    for columns in (1, 2, 3, 5):
        costs = []
        for rows in (200_000, 2_000_000):
            frame, formula, _ = windowed(rows, columns, "normal", 50)
            seconds = best_time(lambda: coincide.coincidences(formula, frame), 5)[0]
            tracemalloc.start()
            coincide.coincidences(formula, frame)
            costs.append(np.array([seconds, tracemalloc.get_traced_memory()[1] / 2**20]))
            tracemalloc.stop()
        (seconds, megabytes), (slower, larger) = costs[1], costs[1] / costs[0]
        print(
            f"{columns} columns: {seconds:.2f} s ({slower:.1f}x), "
            f"{megabytes:.0f} MB ({larger:.1f}x)",
            flush=True,
        )


if __name__ == "__main__":
    parts = {part.__name__: part for part in (windows, chosen, strings, growth)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=", ".join(parts))
    for name in parser.parse_args().parts or parts:
        print(f"\n{parts[name].__doc__}")
        parts[name]()
