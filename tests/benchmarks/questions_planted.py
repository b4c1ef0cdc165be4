"""How often each verb finds what was planted, and nothing else.

python -m tests.benchmarks.questions_planted [--rows 2000] [--seeds 5] [--first 0] [PROBLEM ...]
"""

import argparse

import numpy as np
import pandas as pd
from scipy.special import expit

import coincide


def normals(rng, rows, columns):
    return pd.DataFrame(rng.normal(size=(rows, columns))).add_prefix("x")


def terms_found(report, needed):
    return {
        "importance names them, and no other": set(report.importance.leading) == set(needed),
        "select keeps just them": set(report.select.terms) == set(needed),
    }


def parity(rng, rows):
    table = pd.DataFrame(rng.integers(0, 2, (rows, 20))).add_prefix("x")
    needed = rng.choice(table.columns, 3, replace=False).tolist()
    table["y"] = (table[needed].sum(axis=1) + (rng.random(rows) < 0.1)) % 2
    report = coincide.report("y ~ .", table)
    return terms_found(report, needed) | {
        "select's interval holds the truth": np.searchsorted(report.select.interval, 0.1) == 1,
        "no segment": not report.segments.segments,
    }


def checkerboard(rng, rows):
    table = normals(rng, rows, 12)
    table["y"] = (table.x3 > 0) ^ (table.x8 > 0) ^ (rng.random(rows) < 0.15)
    report = coincide.report("y ~ .", table)
    return terms_found(report, ["x3", "x8"]) | {"no segment": not report.segments.segments}


def duplicate(rng, rows):
    table = normals(rng, rows, 8)
    table["y"] = rng.random(rows) < expit(3 * table.x0 + 1.5 * table.x1)
    table["twin"] = np.exp(table.x0 + 0.02 * rng.normal(size=rows))
    report = coincide.report("y ~ .", table)
    return {
        "the twins are named": report.importance.stand_ins == [("x0", "twin")],
        "select keeps one twin": set(report.select.terms) in ({"x0", "x1"}, {"twin", "x1"}),
        "better columns": report.learning_curve.verdict == "better columns",
    }


def noisy_region(rng, rows):
    table = normals(rng, rows, 6).assign(site=rng.choice(list("abcd"), rows))
    inside = (table.x2 > 0) & table.site.isin(["b", "d"])
    table["y"] = (table.x0 + table.x1 > 0) ^ (rng.random(rows) < np.where(inside, 0.35, 0.03))
    found = coincide.segments("y ~ .", table).segments
    named = all("x2" in s["rule"] and "site in {b, d}" in s["rule"] for s in found)
    size = sum(segment["rows"] for segment in found)
    return {
        "the segments cover the region": named and abs(size / inside.sum() - 1) < 0.2,
        "there is just one": len(found) == 1,
    }


def noisy_band(rng, rows):
    table = normals(rng, rows, 6)
    inside = table.x4.abs() < 0.35
    flips = rng.random(rows) < np.where(inside, 0.4, 0.05)
    table["y"] = (table.x0**2 + table.x1**2 > 1.4) ^ flips
    found = coincide.segments("y ~ .", table).segments
    covered = np.any([table.eval(s["rule"]) for s in found], axis=0)
    return {"the segments cover the band": (covered != inside).sum() < 0.2 * inside.sum()}


def lookup_table(rng, rows):
    """A label for each of many cells, which only more rows can teach."""
    side = round((rows / 2) ** 0.5)
    a, b = rng.integers(0, side, (2, rows))
    labels = rng.integers(0, 2, (side, side))[a, b] ^ (rng.random(rows) < 0.05)
    curve = coincide.learning_curve("y ~ C(a) + C(b)", {"a": a, "b": b, "y": labels})
    return {"more rows": curve.verdict == "more rows"}


def weakened_rule(rng, rows):
    table = normals(rng, rows, 6)
    shares = expit(2 * table.x0 + 2 * table.x1 * table.x2)
    table["y"], rule = rng.random(rows) < shares, shares > 0.5
    weak = rule & (table.x3 < 0.5)
    truth = np.abs(2 * shares - 1)[weak != rule].sum() / rows
    best, worse = (coincide.headroom("y ~ .", table, predictions=p) for p in (rule, weak))
    return {
        "no gap for the true rule": not best.has_gap,
        "the interval holds the gap": worse.interval[0] <= truth <= worse.interval[1],
        "the gap is placed": any("x3 > 0." in s["rule"] for s in worse.segments),
        "distance from the gap": abs(worse.gap - truth),
    }


def pure_noise(rng, rows):
    table = normals(rng, rows, 15).assign(kind=rng.choice(list("abcdefgh"), rows))
    table["y"] = rng.random(rows) < rng.choice([0.5, 0.3, 0.05])
    report = coincide.report("y ~ .", table, predictions=np.zeros(rows, bool))
    return terms_found(report, []) | {
        "no segment": not report.segments.segments,
        "no label looks wrong": not report.ambiguity.counts["looks wrong"],
        "better columns": report.learning_curve.verdict == "better columns",
        "no gap": not report.headroom.has_gap,
    }


PROBLEMS = [
    parity,
    checkerboard,
    duplicate,
    noisy_region,
    noisy_band,
    lookup_table,
    weakened_rule,
    pure_noise,
]

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Look for planted answers.")
    parser.add_argument("--rows", type=int, default=2000)
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("problems", nargs="*")
    options = parser.parse_args()
    for problem in PROBLEMS:
        if problem.__name__ in options.problems or not options.problems:
            seeds = range(options.first, options.first + options.seeds)
            draws = [problem(np.random.default_rng(seed), options.rows) for seed in seeds]
            for check, share in pd.DataFrame(draws).mean().items():
                print(f"{problem.__name__:14} {check:38} {share:.3g}", flush=True)
