"""What people use for the same jobs today, each with its defaults and every core."""

import numpy as np
import scipy.stats
from lightgbm import LGBMClassifier
from sklearn.feature_selection import RFECV, mutual_info_classif
from sklearn.inspection import permutation_importance
from sklearn.model_selection import cross_val_predict, learning_curve, train_test_split
from sklearn.tree import DecisionTreeClassifier

from tests.benchmarks.interfaces.jobs import frame


def _booster():
    return LGBMClassifier(verbose=-1)


def _coded(table):
    """The peers take numbers only, so coding the text is part of their job."""
    inputs = table.drop(columns=["label", "guess"])
    text = [name for name in inputs if name.startswith("t")]
    inputs = inputs.assign(**{name: inputs[name].factorize()[0] for name in text})
    return inputs.to_numpy(np.float32), table["label"].factorize()[0]


def _group_by(table):
    return table.group_by("label", "t0", "t1", "t2").len()


def _entropy(table):
    return scipy.stats.entropy(table.group_by("t0", "t1", "t2").len()["len"], base=2)


def _cross_validation(table):
    return cross_val_predict(_booster(), *_coded(table), cv=5, method="predict_proba")


def _information(table):
    inputs, label = _coded(table)
    return mutual_info_classif(np.nan_to_num(inputs), label, n_jobs=-1)


def _permutations(table):
    inputs, held_inputs, label, held_label = train_test_split(*_coded(table), random_state=0)
    return permutation_importance(_booster().fit(inputs, label), held_inputs, held_label)


# The name, the frame library and the call of each job's peer.
PEERS = {
    "coincidences, text": ("group_by", "polars", _group_by),
    "entropy, text": ("group_by, scipy", "polars", _entropy),
    "bayes_error": ("5-fold LightGBM", "pandas", _cross_validation),
    "mutual_information": ("mutual_info_classif", "pandas", _information),
    "tree": (
        "DecisionTreeClassifier",
        "pandas",
        lambda t: DecisionTreeClassifier().fit(*_coded(t)),
    ),
    "importance": ("permutation_importance", "pandas", _permutations),
    "select": ("RFECV", "pandas", lambda t: RFECV(_booster(), step=0.2).fit(*_coded(t))),
    "learning_curve": (
        "learning_curve",
        "pandas",
        lambda t: learning_curve(_booster(), *_coded(t)),
    ),
}


def peer_of(job, path):
    """Return a function that does the job, with its table loaded; or None if it has no peer."""
    if job not in PEERS:
        return None
    _, library, call = PEERS[job]
    table = frame(path, library)
    return lambda: call(table)
