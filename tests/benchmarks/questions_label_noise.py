"""Rank flipped labels, side by side with cleanlab on cross-validated LightGBM.

    pip install cleanlab lightgbm
    python -m tests.benchmarks.questions_label_noise --data DIR [TABLE ...]

Each figure is the average precision with which the flipped rows come first. cleanlab gets the
better of its two usual scores on each draw.
"""

import argparse
from pathlib import Path

import lightgbm
import numpy as np
import pandas as pd
from cleanlab.rank import get_label_quality_scores
from sklearn.metrics import average_precision_score
from sklearn.model_selection import StratifiedKFold, cross_val_predict

import coincide

LABELS = {
    "banknote": "class",
    "car": "class",
    "cmc": "Contraceptive_method_used",
    "magic": "class",
    "mushroom": "class",
    "phoneme": "class",
    "segment": "class",
    "sick": "Class",
    "splice": "Class",
    "adult": "income",
}


def peer_scores(features, labels):
    text = features.select_dtypes(exclude="number")
    features = features.astype(dict.fromkeys(text, "category"))
    features.columns = range(features.shape[1])
    folds = StratifiedKFold(5, shuffle=True, random_state=0)
    model = lightgbm.LGBMClassifier(verbose=-1, n_jobs=1)
    shares = cross_val_predict(model, features, labels, cv=folds, method="predict_proba")
    methods = ("self_confidence", "normalized_margin")
    return [-get_label_quality_scores(labels, shares, method=method) for method in methods]


def compare(table, label, rate, seed):
    rng, features = np.random.default_rng(seed), table.drop(columns=label)
    codes, classes = pd.factorize(table[label])
    flipped = rng.random(len(table)) < rate
    labels = (codes + flipped * rng.integers(1, len(classes), len(table))) % len(classes)
    own = coincide.ambiguity("noisy ~ .", features.assign(noisy=labels))
    named = own.verdict == "looks wrong"
    return {
        "coincide": average_precision_score(flipped, own.suspicion),
        "cleanlab": max(average_precision_score(flipped, s) for s in peer_scores(features, labels)),
        "precision of the verdict": flipped[named].mean(),
        "recall of the verdict": named[flipped].mean(),
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Rank flipped labels.")
    parser.add_argument("--data", type=Path, required=True, help="the folder of real tables")
    parser.add_argument("--seeds", type=int, default=1)
    parser.add_argument("tables", nargs="*", default=list(LABELS))
    options = parser.parse_args()
    print("table      flipped  coincide  cleanlab  the verdict's precision and recall")
    for name in options.tables:
        table = pd.read_csv(options.data / f"{name}.csv")
        for rate in (0.05, 0.1):
            draws = [compare(table, LABELS[name], rate, seed) for seed in range(options.seeds)]
            figures = "".join(f"{figure:10.3f}" for figure in pd.DataFrame(draws).mean())
            print(f"{name:10} {rate:7.0%}{figures}", flush=True)
