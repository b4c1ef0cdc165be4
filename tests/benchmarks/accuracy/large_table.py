"""Time a million rows by 10 columns beside 5-fold LightGBM.

python -m tests.benchmarks.accuracy.large_table --rows 1000000
"""

import argparse

import coincide
from tests.benchmarks.accuracy import peers
from tests.benchmarks.accuracy.more_problems import HELD_OUT
from tests.benchmarks.accuracy.problems import PROBLEMS, bayes_error, labelled
from tests.benchmarks.timing import best_time, peak_memory, reset_peak_memory

if __name__ == "__main__":
    problems = PROBLEMS | HELD_OUT
    parser = argparse.ArgumentParser(description="Time a large table.")
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--problem", choices=problems, default="friedman")
    options = parser.parse_args()
    draw = problems[options.problem]
    coincide.bayes_error("label ~ .", labelled(draw, 300, 0)[0])  # compiles
    frame = labelled(draw, options.rows, 0)[0]
    reset_peak_memory()
    seconds, result = best_time(lambda: coincide.bayes_error("label ~ .", frame), repeats=1)
    peak = peak_memory()
    peer_seconds, boosting = best_time(lambda: peers.boosting(frame), repeats=1)
    print(f"truth     {bayes_error(draw):.4f}")
    print(f"coincide  {result.estimate:.4f} in {seconds:.1f} s, peak memory {peak:.2f} GB")
    print(f"LightGBM  {boosting:.4f} in {peer_seconds:.1f} s")
