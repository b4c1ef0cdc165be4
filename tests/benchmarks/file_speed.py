"""Processor time of `coincide.read` beside polars and pandas, which check less.

POLARS_MAX_THREADS=1 python -m tests.benchmarks.file_speed
"""

import gzip
import tempfile
import time
import timeit
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl

import coincide


def table(rows, copies=1):
    rng = np.random.default_rng(0)
    columns = {}
    for copy in range(copies):
        columns |= {f"x{copy}_{at}": rng.normal(size=rows).round(5) for at in range(4)}
        columns[f"count{copy}"] = rng.integers(0, 1000, rows)
        columns[f"day{copy}"] = rng.integers(19_000, 20_000, rows).astype("M8[D]")
        columns[f"colour{copy}"] = rng.choice(["red", "green", "dark blue"], rows)
        columns[f"label{copy}"] = rng.choice(["yes", "no"], rows)
    return pl.DataFrame(columns)


def cases(folder):
    """Yield a title, a path, and how polars and pandas read it."""

    def csv(path):
        return lambda: pl.read_csv(path, try_parse_dates=True), lambda: pd.read_csv(path)

    large = table(2_000_000)
    for title, frame, options in [
        ("CSV, 200 × 8", table(200), {}),
        ("CSV, 20,000 × 8", table(20_000), {}),
        ("CSV, 2,000 × 504", table(2_000, 63), {}),
        ("CSV, 2 million × 8", large, {}),
        ("the same, text in quotes", large, {"quote_style": "non_numeric"}),
    ]:
        frame.write_csv(path := folder / "table.csv", **options)
        yield title, path, *csv(path)
    large.write_csv(path, separator=";", decimal_comma=True)
    yield (
        "the same, decimal commas",
        path,
        lambda: pl.read_csv(path, try_parse_dates=True, separator=";", decimal_comma=True),
        lambda: pd.read_csv(path, sep=";", decimal=","),
    )
    (path := folder / "table.csv.gz").write_bytes(gzip.compress(large.write_csv().encode(), 1))
    yield "the same, gzip", path, *csv(path)
    large.write_parquet(path := folder / "table.parquet")
    yield "the same, Parquet", path, lambda: pl.read_parquet(path), lambda: pd.read_parquet(path)


def main():
    print("| File | `read` | polars | pandas |\n|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        for title, path, by_polars, by_pandas in cases(Path(folder)):
            runs = [(lambda: coincide.read(path), 2), (by_polars, 2), (by_pandas, 2)]
            times = [
                min(timeit.repeat(run, timer=time.process_time, number=1, repeat=repeat))
                for run, repeat in runs
            ]
            print(f"| {title} |", " | ".join(f"{1000 * t:,.0f} ms" for t in times), "|", flush=True)


if __name__ == "__main__":
    main()
