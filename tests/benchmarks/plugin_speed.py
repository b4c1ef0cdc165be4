"""Time plugins beside their peers: python -m tests.benchmarks.plugin_speed [PART ...]"""

import argparse
import itertools
import os

import numba
import numpy as np
import pandas as pd
from coincide_geo import EARTH_RADIUS
from rapidfuzz import process
from rapidfuzz.distance import Levenshtein
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.neighbors import BallTree
from sklearn.preprocessing import normalize

import coincide
from tests.benchmarks.counting_speed import windowed
from tests.benchmarks.timing import best_time

THREADS = len(os.sched_getaffinity(0))


def race(title, formula, frame, peer, count):
    """Print both times for one count of pairs, on which both must agree."""
    coincide.coincidences(formula, frame[:5000])  # compiles
    ours, result = best_time(lambda: coincide.coincidences(formula, frame, threads=THREADS))
    theirs, ordered_pairs = best_time(count)
    pairs = (ordered_pairs - len(frame)) // 2
    assert result.counts.item() == pairs, (result.counts.item(), pairs)
    print(
        f"{title}, {pairs:,} pairs: {ours:.3f} s, {peer} {theirs:.2f} s, {theirs / ours:.1f}x",
        flush=True,
    )


def geo():
    """200,000 points in towns, against the haversine BallTree."""
    for towns, spread_km in ((1000, 20), (100, 10), (30, 5), (20, 1)):
        rng = np.random.default_rng(towns)
        centres = rng.uniform([-60, -179], [70, 179], (towns, 2))
        places = rng.normal(centres[rng.integers(towns, size=200_000)], spread_km / 111)

        def count():
            points = np.radians(places)
            tree = BallTree(points, metric="haversine")
            return tree.query_radius(points, 5 / EARTH_RADIUS, count_only=True).sum()

        frame = pd.DataFrame(places, columns=["lat", "lon"])
        race(f"{towns} towns of {spread_km} km", "~ geo(lat, lon, km=5)", frame, "BallTree", count)


def names(rows, parts):
    """Made-up names of common and rare parts, a fifth of them with a slip of the pen."""
    rng = np.random.default_rng(parts)
    endings = ("a", "e", "i", "o", "u", "an", "er")
    syllables = np.array([start + end for start in "bcdfghjklmnprstvwz" for end in endings])
    stock = ["".join(rng.choice(syllables, rng.integers(2, 5))) for _ in range(200_000 // parts**3)]
    shares = 1 / (np.arange(len(stock)) + 50)
    picks = rng.choice(len(stock), (rows, parts), p=shares / shares.sum())
    found = [" ".join(stock[at] for at in row) for row in picks]
    for row in rng.choice(rows, rows // 5, replace=False):
        at = rng.integers(len(found[row]))
        found[row] = found[row][:at] + chr(rng.integers(97, 123)) + found[row][at + 1 :]
    return found


def edit(cases=((1, 1), (2, 1))):
    """100,000 names, against RapidFuzz's cdist on the same threads."""
    for parts, edits in cases:
        words = names(100_000, parts)
        options = {"scorer": Levenshtein.distance, "score_cutoff": edits, "dtype": np.uint8}

        def count():
            starts = range(0, len(words), 5000)  # the whole matrix would take 10 GB
            blocks = (words[at : at + 5000] for at in starts)
            distances = (process.cdist(b, words, workers=THREADS, **options) for b in blocks)
            return sum(np.count_nonzero(block <= edits) for block in distances)

        frame = pd.DataFrame({"name": words})
        race(f"{parts}-part names, {edits} edits", f"~ edit(name, {edits})", frame, "cdist", count)


def edit2():
    edit(((1, 2), (2, 2)))


def jaccard():
    """30,000 texts of about 20 words, against a sparse matrix product."""
    rng = np.random.default_rng(0)
    words = rng.zipf(1.2, (10_000, 24))[rng.integers(10_000, size=30_000)] % 50_000
    words = np.where(rng.random(words.shape) < 0.05, rng.integers(50_000, size=words.shape), words)
    texts = [" ".join(f"w{word}" for word in row) for row in words]

    def count():
        has = CountVectorizer(binary=True, dtype=np.int32).fit_transform(texts)
        sizes, total = np.diff(has.indptr), 0
        for at in range(0, len(texts), 500):
            shared = (has[at : at + 500] @ has.T).toarray()
            total += (shared / (sizes[at : at + 500, None] + sizes - shared) >= 0.8).sum()
        return total

    race("texts", "~ jaccard(text, 0.8)", pd.DataFrame({"text": texts}), "scipy.sparse", count)


def cosine():
    """30,000 embeddings, against blocks of a matrix product."""
    for axes in (3, 32, 384):
        rng = np.random.default_rng(axes)
        vectors = rng.normal(rng.normal(size=(300, axes))[rng.integers(300, size=30_000)], 0.33)

        def count():
            units = normalize(vectors)
            starts = range(0, len(units), 500)
            return sum(np.count_nonzero(units[at : at + 500] @ units.T >= 0.9) for at in starts)

        frame = pd.DataFrame({"vector": list(vectors)})
        race(f"{axes} dimensions", "~ cosine(vector, 0.9)", frame, "numpy", count)


@coincide.detector(reach=lambda within: within)
@numba.njit
def close(a, b, within):
    return abs(a - b) <= within


@coincide.detector(reach=lambda within: within)
def square(a, b, *, within):
    return abs(a[0] - b[0]) <= within and abs(a[1] - b[1]) <= within


def window():
    """A user's own compiled window on 200,000 rows, against `near`."""
    coincide.register(close)
    coincide.register(square)
    for columns, per_row in itertools.product((1, 2, 3), (10, 100, 1000, 10_000)):
        frame, formula, width = windowed(200_000, columns, "normal", per_row)
        built_in, expected = best_time(lambda: coincide.coincidences(formula, frame), 5)
        own = {"a test for each": formula.replace("near", "close")}
        if columns == 2:
            own["one test"] = f"label ~ square(x0, x1, {width})"
        for title, terms in own.items():
            coincide.coincidences(terms, frame[:5000])
            ours, found = best_time(lambda: coincide.coincidences(terms, frame), 5)
            assert np.array_equal(found.counts, expected.counts)
            print(
                f"{columns} columns, {title}, {per_row} a row: {ours:.3f} s, "
                f"near {built_in:.3f} s, {ours / built_in:.2f} times as long",
                flush=True,
            )


PARTS = {part.__name__: part for part in (geo, edit, edit2, jaccard, cosine, window)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=", ".join(PARTS))
    for name in parser.parse_args().parts or PARTS:
        PARTS[name]()
