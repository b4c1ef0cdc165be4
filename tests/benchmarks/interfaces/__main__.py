"""Time each verb through each interface: python -m tests.benchmarks.interfaces --folder DIR

It prints a Markdown table for each size. The tables, 2.5 GB in all, are written to DIR once.
"""

import argparse
import multiprocessing
import os
import signal
import sys
from pathlib import Path

from tests.benchmarks.interfaces.jobs import INTERFACES, JOBS
from tests.benchmarks.interfaces.tables import NARROW, stored
from tests.benchmarks.interfaces.worker import measure

SHAPES = [f"{rows}x{columns}" for columns in (NARROW, 500) for rows in (200, 20_000, 2_000_000)]


def column(interface, jobs, path, small, limit):
    """Return each job's seconds and gigabytes, or a word on why it has none.

    One process does all the jobs, unless one of them takes too long.
    """
    cells, pending = {}, list(jobs)
    while pending:
        with multiprocessing.get_context("spawn").Pool(1, os.setsid) as pool:
            group = pool.apply(os.getpid)
            while pending:
                job = pending.pop(0)
                asked = pool.apply_async(measure, (interface, job, path, small))
                try:
                    cells[job] = asked.get(limit)
                except multiprocessing.TimeoutError:
                    try:
                        os.killpg(group, signal.SIGTERM)  # a command too
                        cells[job] = f"> {limit:g}"
                    except ProcessLookupError:
                        cells[job] = "died"
                    break
                finally:
                    print(path.stem, interface, job, cells.get(job), file=sys.stderr, flush=True)
    return cells


def seconds(cell):
    if not isinstance(cell, tuple):
        return cell or ""
    return f"{cell[0]:.2g}" if cell[0] < 1 else f"{cell[0]:.1f}"


def print_table(shape, columns, jobs):
    header = ["Seconds at " + shape.replace("x", " × "), *columns, "Most GB"]
    print("| " + " | ".join(header) + " |\n" + "|---" * len(header) + "|")
    for job in jobs:
        ours = [cells[job] for name, cells in columns.items() if name != "peer"]
        peak = max((cell[1] for cell in ours if isinstance(cell, tuple)), default=None)
        row = [job, *(seconds(cells[job]) for cells in columns.values())]
        print("| " + " | ".join([*row, f"{peak:.1f}" if peak else ""]) + " |")
    print(flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--folder", type=Path, required=True)
    parser.add_argument("--shapes", nargs="+", default=SHAPES, metavar="ROWSxCOLUMNS")
    parser.add_argument("--jobs", nargs="+", default=list(JOBS), choices=JOBS)
    ways = [*INTERFACES, "peer"]
    parser.add_argument("--interfaces", nargs="+", default=ways, choices=ways)
    parser.add_argument("--format", default="parquet", choices=["parquet", "csv"])
    parser.add_argument("--seed", type=int, default=0, help="another gives other tables")
    parser.add_argument("--limit", type=float, default=300, help="seconds before giving up a job")
    given = parser.parse_args()
    given.folder.mkdir(parents=True, exist_ok=True)
    small = stored(given.folder, 200, NARROW, given.seed, given.format)
    for shape in given.shapes:
        path = stored(given.folder, *map(int, shape.split("x")), given.seed, given.format)
        columns = {i: column(i, given.jobs, path, small, given.limit) for i in given.interfaces}
        print_table(shape, columns, given.jobs)


if __name__ == "__main__":
    main()
