"""Time a million rows by 10 columns beside 5-fold LightGBM.

python large_table.py --rows 1000000
"""

import argparse
import resource
import time

import peers
from more_problems import HELD_OUT
from problems import PROBLEMS, bayes_error, labelled

import coincide

if __name__ == "__main__":
    problems = PROBLEMS | HELD_OUT
    parser = argparse.ArgumentParser(description="Time a large table.")
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--problem", choices=problems, default="friedman")
    options = parser.parse_args()
    draw = problems[options.problem]
    coincide.bayes_error("label ~ .", labelled(draw, 300, 0)[0])  # compiles
    frame = labelled(draw, options.rows, 0)[0]
    start = time.perf_counter()
    result = coincide.bayes_error("label ~ .", frame)
    middle = time.perf_counter()
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
    boosting = peers.boosting(frame)
    end = time.perf_counter()
    print(f"truth     {bayes_error(draw):.4f}")
    print(f"coincide  {result.estimate:.4f} in {middle - start:.1f} s, peak memory {peak:.2f} GB")
    print(f"LightGBM  {boosting:.4f} in {end - middle:.1f} s")
