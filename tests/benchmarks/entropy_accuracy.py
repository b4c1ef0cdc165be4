"""How far the default entropy is from the truth, beside scipy and infomeasure on the same draws.

infomeasure is optional, and is only ever run here: `pip install infomeasure`.
"""

import argparse
import math
import time

import numpy as np
from scipy import stats

import coincide
from tests.benchmarks.entropy_distributions import distributions, held_out


def peers(points):
    """Return bits at orders 1 and 2. scipy's estimator takes one dimension and order 1 only."""
    import infomeasure

    with np.errstate(all="ignore"):
        line = stats.differential_entropy(points[:, 0], base=2) if points.shape[1] == 1 else np.nan
        shannon = infomeasure.entropy(points, approach="metric", base=2)
        quadratic = infomeasure.entropy(points, approach="renyi", alpha=2, base=2)
    return {"scipy": [line, np.nan], "infomeasure": [shannon, quadratic]}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=10_000)
    parser.add_argument("--draws", type=int, default=5)
    parser.add_argument("--peers", action="store_true")
    parser.add_argument("--held-out", action="store_true", help="use the second set")
    arguments = parser.parse_args()
    errors, held = {}, []
    print(f"{'distribution':22} dims   bias 1  bias 2  error 1 error 2  held  margin seconds")
    for name, known in (held_out() if arguments.held_out else distributions()).items():
        truth = np.array([known.shannon, known.quadratic]) / math.log(2)
        start = time.perf_counter()
        for seed in range(arguments.draws):
            points = known.draw(np.random.default_rng([seed, *name.encode()]), arguments.rows)
            table = {f"x{at}": axis for at, axis in enumerate(points.T)}
            result = coincide.entropy("~ .", table, order=[1, 2])
            held.append((result.interval[:, 0] <= truth) & (truth <= result.interval[:, 1]))
            found = {"coincide": result.estimate} | (peers(points) if arguments.peers else {})
            for method, values in found.items():
                errors.setdefault(method, []).append(values - truth)
        own = np.array(errors["coincide"][-arguments.draws :])
        figures = [*own.mean(axis=0), *np.abs(own).mean(axis=0), np.mean(held[-arguments.draws :])]
        figures += [np.ptp(result.interval, axis=1).mean() / 2]
        figures += [(time.perf_counter() - start) / arguments.draws]
        print(f"{name:22} {points.shape[1]:4}", *(f"{figure:7.3f}" for figure in figures))
    print(f"\nIntervals hold the truth {np.mean(held):.1%} of the time.")
    for method, found in errors.items():
        sizes, ours = np.abs(found), np.abs(errors["coincide"])
        finite = np.isfinite(sizes)
        print(
            f"{method}: mean error {sizes[finite].mean():.4f} bits, median "
            f"{np.median(sizes[finite]):.4f}, on {finite.sum()} cases (coincide on those: "
            f"{ours[finite].mean():.4f}); {np.isinf(sizes).sum()} more are infinite"
        )


if __name__ == "__main__":
    main()
