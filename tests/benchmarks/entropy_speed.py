"""Entropy and information through the public call, beside infomeasure, KDEpy and scikit-learn.

The first two are optional, and are only ever run here: `pip install infomeasure KDEpy`.
"""

import argparse
import math

import numpy as np
import pandas as pd
import polars as pl
from scipy import special, stats

import coincide
from tests.benchmarks.timing import best_time


def compare(title, ours, peer, theirs):
    print(f"{title}: {ours:.4f} s; {peer} {theirs:.4f} s; {theirs / ours:.1f} times as fast")


def exact_kernel(rng):
    import infomeasure

    points = rng.normal(size=(20_000, 3))
    frame = pd.DataFrame(points, columns=list("xyz"))
    options = {"estimator": "resubstitution", "bandwidth": 0.3, "tolerance": 0, "confidence": None}
    ours, result = best_time(lambda: coincide.entropy("~ .", frame, **options), 3)
    theirs, value = best_time(
        lambda: infomeasure.entropy(
            points, approach="kernel", kernel="gaussian", bandwidth=0.3, base=2
        ),
        1,
    )
    compare("Exact Gaussian resubstitution, 20,000 × 3", ours, "infomeasure", theirs)
    print(f"  {result.estimate:.4f} and {value:.4f} bits")


def binned_kernel(rng):
    from KDEpy import FFTKDE

    x = rng.normal(size=1_000_000)
    for library in (pd, pl):
        for ours_width, their_width in ((0.05, 0.05), (None, "silverman")):
            frame = library.DataFrame({"x": x})
            options = {"estimator": "resubstitution", "bandwidth": ours_width, "confidence": None}
            ours, _ = best_time(lambda f=frame, o=options: coincide.entropy("~ x", f, **o), 15)
            theirs, _ = best_time(lambda h=their_width: FFTKDE(bw=h).fit(x).evaluate(), 15)
            title = f"A million rows of {library.__name__}, bandwidth {ours_width or 'chosen'}"
            compare(title, ours, "KDEpy", theirs)


def label_information(rng):
    from sklearn.feature_selection import mutual_info_classif

    label = rng.integers(2, size=100_000)
    classes = [(stats.norm(), stats.norm(shift)) for shift in (0, 0.1, 0.5, 1, 3)]
    classes += [(stats.norm(), stats.norm(0, 3)), (stats.expon(), stats.expon(0, 2))]
    classes += [(stats.cauchy(), stats.cauchy(1)), (stats.uniform(), stats.uniform(0.5))]
    classes += [(stats.lognorm(1), stats.lognorm(2))]
    columns, truths, levels = {}, [], (np.arange(200_000) + 0.5) / 200_000
    for at, (one, other) in enumerate(classes):
        draws = (family.rvs(len(label), random_state=rng) for family in (other, one))
        columns[f"x{at}"] = np.where(label, *draws)
        gains = []
        for own in (one, other):
            x = own.ppf(levels)
            gains.append(own.logpdf(x) - special.logsumexp([one.logpdf(x), other.logpdf(x)], 0))
        truths.append(1 + np.mean(gains) / math.log(2))
    frame = pd.DataFrame(columns | {"label": label})

    def each_column():
        calls = (f"label ~ {name}" for name in columns)
        return [coincide.mutual_information(f, frame, confidence=None).estimate for f in calls]

    ours, found = best_time(each_column, 3)
    theirs, nats = best_time(
        lambda: mutual_info_classif(frame[list(columns)], label, random_state=0), 2
    )
    compare("A label and each of 10 columns, 100,000 rows", ours, "scikit-learn", theirs)
    errors = [np.abs(np.subtract(v, truths)).mean() for v in (found, nats / math.log(2))]
    print("  mean error {:.4f} and {:.4f} bits".format(*errors))


def main():
    parts = {f.__name__: f for f in (exact_kernel, binned_kernel, label_information)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"any of {', '.join(parts)}")
    for name in parser.parse_args().parts or parts:
        parts[name](np.random.default_rng(0))


if __name__ == "__main__":
    main()
