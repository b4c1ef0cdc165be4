"""Time large tables: python -m tests.benchmarks.scale --folder DIR [PART ...]

The Parquet files, about 1 GB, are written to DIR once. Each run has a process of its own, so that
its peak memory is its own.
"""

import argparse
import multiprocessing
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import polars as pl

import coincide
from tests.benchmarks.timing import best_time, peak_memory

FILE_ROWS = 2_000_000


def measured(call, *arguments):
    seconds, value = best_time(lambda: call(*arguments), repeats=1)
    return seconds, peak_memory(), value


def alone(call, *arguments):
    """Return the seconds, peak gigabytes and value of a call in a new process."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(measured, call, *arguments).result()


def write(folder, name, rows, draw):
    for at in range(rows // FILE_ROWS):
        if not (path := folder / f"{name}-{at:02}.parquet").exists():
            pl.DataFrame(draw(np.random.default_rng(at), FILE_ROWS)).write_parquet(path)
    return str(folder / f"{name}-*.parquet")


def words(rng, rows, levels=(2, 10, 30, 50)):
    return {
        f"c{at}": pl.Series([f"level_{k}" for k in range(size)]).gather(
            rng.integers(size, size=rows)
        )
        for at, size in enumerate(levels)
    }


def points(rng, rows):
    label = rng.integers(2, size=rows)
    return {"label": label, "x": rng.normal(label), "z": rng.standard_t(3, rows)}


def count(formula, data):
    return coincide.coincidences(formula, data).counts.tolist()


def group_by(files):
    frame = pl.scan_parquet(files)
    return frame.group_by(frame.collect_schema().names()).len().collect(engine="streaming").height


def categories(folder):
    """100 million rows of Parquet with four text columns, against polars' streaming group-by."""
    files = alone(write, folder, "words", 100_000_000, words)[2]
    ours, theirs = alone(count, "c0 ~ .", files), alone(group_by, files)
    print(
        f"coincide {ours[0]:.1f} s, {ours[1]:.2f} GB; polars {theirs[0]:.1f} s, {theirs[1]:.2f} GB"
    )


def windows(folder):
    """50 million rows of Parquet with two `near` terms."""
    files = alone(write, folder, "points", 50_000_000, points)[2]
    seconds, peak, counts = alone(count, "label ~ near(x, 0.002) + near(z, 0.002)", files)
    print(f"{seconds:.1f} s, {peak:.2f} GB, counts {counts}")


def workers(folder):
    """A wide Gaussian kernel on 150,000 rows, on one and two Dask workers of one thread."""
    import dask.dataframe as dd
    from distributed import Client

    frame = pl.DataFrame(points(np.random.default_rng(0), 150_000)).to_pandas()
    formula, seconds = "label ~ soft(x, 0.5) + soft(z, 0.5)", []
    for size in (1, 2):
        with Client(n_workers=size, threads_per_worker=1, host="127.0.0.1", dashboard_address=None):
            count(formula, dd.from_pandas(frame[:20_000], 4))  # loads the compiled code
            seconds.append(measured(count, formula, dd.from_pandas(frame, 4))[0])
    print(f"{seconds[0]:.1f} s and {seconds[1]:.1f} s: {seconds[0] / seconds[1]:.2f}x")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (categories, windows, workers)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=", ".join(parts))
    parser.add_argument("--folder", type=Path, required=True)
    options = parser.parse_args()
    options.folder.mkdir(parents=True, exist_ok=True)
    for name in options.parts or parts:
        print(f"\n{parts[name].__doc__}", flush=True)
        parts[name](options.folder)
