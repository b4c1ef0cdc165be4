"""Sarma and Reddy's comparison of ID3 with their Rényi tree (NRC), beside the default tree.

    python examples/tree_experiment.py --data DIR

DIR, or DIR/uci, holds the paper's 11 UCI files as CSV, with a header and in their own column order:
monks{1,2,3}_{train,test}.csv, spect_{train,test}.csv, nursery.csv, flare1.csv and flare2.csv.
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd

import coincide

TEXTBOOK = {"splits": "multiway", "selection": "greedy", "prune": False}
TREES = {
    "ID3": {"criterion": "shannon", **TEXTBOOK},
    "NRC": {"criterion": "parzen", **TEXTBOOK},
    "Default": {},
    "No split": {"max_depth": 0, "prune": False},
}
PAIRS = ["monks1", "monks2", "monks3", "spect"]  # these have a training file and a test file
FILES = [f"{name}_{part}" for name in PAIRS for part in ("test", "train")]
FILES += ["nursery", "flare1", "flare2"]


def load(folder, name):
    """Every column is a category, and MONK's `id` is no feature."""
    return pd.read_csv(folder / f"{name}.csv", dtype=str).drop(columns="id", errors="ignore")


def deal(table, label, count):
    """Training and test rows, with each class dealt evenly over the folds."""
    order = np.lexsort((np.random.default_rng(1).random(len(table)), table[label].to_numpy()))
    folds = np.argsort(order) % count
    return [(table[folds != fold], table[folds == fold]) for fold in range(count)]


def scores(label, splits, options):
    """Accuracy in percent, and the mean absolute error of the class probabilities."""
    classes = np.unique(np.concatenate([part[label] for part in splits[0]]))
    right, errors = [], []
    for train, test in splits:
        tree = coincide.tree(f"`{label}` ~ .", train, **options)
        shares = pd.DataFrame(tree.predict_proba(test), columns=tree.classes)
        truth = test[label].to_numpy()[:, None] == classes
        errors += list(abs(shares.reindex(columns=classes, fill_value=0) - truth).mean(axis=1))
        right += list(tree.predict(test) == test[label])
    return f"{100 * np.mean(right):.1f} ({np.mean(errors):.3f})"


def papers_protocol(folder, folds=10):
    """Each file alone, cross-validated, with its last column as the class."""
    for name in FILES:
        table = load(folder, name)
        yield name, table.columns[-1], deal(table, table.columns[-1], folds)


def standard_protocol(folder, folds=10):
    """The real label, and the test file where there is one."""
    for name in PAIRS:
        train, test = load(folder, f"{name}_train"), load(folder, f"{name}_test")
        yield name, train.columns[0], [(train, test)]
    nursery = load(folder, "nursery")
    yield "nursery", nursery.columns[-1], deal(nursery, nursery.columns[-1], folds)
    for name in ("flare1", "flare2"):
        table = load(folder, name)
        labels = table.columns[-3:]  # three counts of flares, none of which is a feature
        for label in labels:
            yield name, label, deal(table.drop(columns=labels.drop(label)), label, folds)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--folds", type=int, default=10)
    arguments = parser.parse_args()
    folder = arguments.data / "uci" if (arguments.data / "uci").is_dir() else arguments.data
    for protocol in (papers_protocol, standard_protocol):
        print(f"\n{protocol.__doc__} Accuracy in percent (mean absolute error).\n")
        print(f"| Table | Class | {' | '.join(TREES)} |\n|{'---|' * (len(TREES) + 2)}")
        for name, label, splits in protocol(folder, arguments.folds):
            cells = (scores(label, splits, options) for options in TREES.values())
            print(f"| {name} | {label} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
