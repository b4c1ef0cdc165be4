"""Plugins that are broken on purpose, each in one way, which the checks must name."""

import threading
from dataclasses import replace
from functools import partial

import numpy as np
import pytest

import coincide
from coincide import Comparison, Criterion, Detector, Estimate, Estimator, Kernel
from coincide.testing import (
    ContractError,
    check_criterion,
    check_detector,
    check_estimator,
    check_kernel,
)

X = np.random.default_rng(0).normal(size=60)
WORDS = ["ab", "ba", "abc", "cab", "x", "xy", "ab"]


def broken_clauses(check, *arguments, **options):
    with pytest.raises(ContractError) as raised:
        check(*arguments, **options)
    return {clause.split(",")[0] for clause in raised.value.problems}


def by_index(test, **parts):
    """A detector from a test of two arrays of values. Parts that are functions get the values."""

    def prepare(column):
        x = column.values
        given = {name: part(x) if callable(part) else part for name, part in parts.items()}
        return Comparison(test=lambda i, j: test(x[i], x[j]), **given)

    return Detector("mine", prepare)


def window(a, b):
    return abs(a - b) <= 0.5


def overlap(a, b):
    return bool(set(a) & set(b))


def _in_place(column):
    column.values[:] = column.values.round()
    return Comparison(key=column.values)


def _guarded():
    lock = threading.Lock()
    return Detector("mine", lambda column: lock and Comparison(key=column.values > 0))


def _sized(volume):
    return Detector("mine", by_index(window).prepare, lambda column: volume)


DETECTORS = [
    ("prepare", Detector("mine", lambda column: None), X),
    ("prepare", Detector("mine", lambda column: Comparison(key=np.zeros(2))), X),
    ("prepare", Detector("mine", _in_place), X),
    ("range", by_index(lambda a, b: 1 - abs(a - b)), X),
    ("range", by_index(lambda a, b: np.where(a == b, np.nan, 1)), X),
    ("range", coincide.detector(lambda a, b: a[1] == b[1], name="mine"), WORDS),
    ("symmetry", by_index(lambda a, b: a - b <= 0.5), X),
    ("equal rows", by_index(lambda a, b: abs(a - b) > 0.5), X),
    ("key", by_index(window, key=np.floor), X),
    ("key", coincide.detector(overlap, key=len), WORDS),
    ("reach", by_index(window, coordinates=np.copy, width=0.45), X),
    ("candidates", coincide.detector(overlap, key=lambda word: [word[0]]), WORDS),
    ("sure", by_index(window, coordinates=np.copy, shape="ball", width=1, sure=0.6), X),
    ("matrix", by_index(window, matrix=lambda x: lambda i, j: window(x[i, None], -x[j])), X),
    ("matrix", by_index(window, matrix=lambda x: lambda i, j: window(x[j, None], x[i])), X),
    ("other rows", Detector("mine", lambda c: Comparison(key=c.values > c.values.mean())), X),
    ("other rows", by_index(window, coordinates=lambda x: x - x.min(), width=0.6), X),
    ("pickling", _guarded(), X),
    ("volume", _sized(0.5), X),
    ("volume", _sized(1.15), X),
    ("volume", _sized(-1), X),
    ("volume", _sized(1.0), (X * 4).round() / 4),  # on a grid, the window covers five points
]


@pytest.mark.parametrize(("clause", "detector", "examples"), DETECTORS)
def test_broken_detectors(clause, detector, examples):
    assert broken_clauses(check_detector, detector, examples) == {clause}


def test_sound_detectors_pass_and_their_examples_stay():
    before = X.copy()
    check_detector(_sized(1.0), X)
    check_detector(coincide.detector(overlap, key=set), [*WORDS, None])
    check_detector(coincide.detector(window, reach=0.5, volume=1), X)
    assert np.array_equal(X, before)


def test_a_volume_is_measured_in_a_given_space():
    even = np.random.default_rng(1).uniform(0, 200, 2000)
    check_detector(_sized(1000), X, space=([even], 200_000))
    assert broken_clauses(check_detector, _sized(1), X, space=([even], 200_000)) == {"volume"}


def test_the_message_shows_the_pair():
    with pytest.raises(ContractError, match=r"'overlap' breaks.*\n- key: 'ab' and 'abc' pass"):
        check_detector(coincide.detector(overlap, key=len), WORDS)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ((window, X), "takes a coincide.Detector"),
        (("near", X), "within"),
        ((_sized(1), [1.0, 5.5, 9.123456789]), "No two examples coincide"),
        ((coincide.detector(window),), "Give example values"),
    ],
)
def test_a_check_that_cannot_tell_says_so(arguments, cause):
    with pytest.raises(coincide.CoincideError, match=cause):
        check_detector(*arguments)


def triangle(u):
    return np.maximum(0, 1 - u)


@pytest.mark.parametrize(
    ("clause", "kernel"),
    [
        ("range", Kernel("mine", lambda u: 1 - u, 1.0)),
        ("integral", Kernel("mine", triangle, 0.5)),
        ("reach", Kernel("mine", triangle, 1.0, lambda tolerance: 0.9)),
        ("shape", Kernel("mine", triangle, 1.0, shape="dome")),
    ],
)
def test_broken_kernels(clause, kernel):
    assert broken_clauses(check_kernel, kernel) == {clause}


def gini(counts):
    return 1 - ((counts / counts.sum()) ** 2).sum()


def gain(children):
    sizes = children.sum(axis=1) / children.sum()
    return gini(children.sum(axis=0)) - sizes @ [gini(child) for child in children]


def _normalising(counts):
    counts /= counts.sum()
    return gini(counts)


@pytest.mark.parametrize(
    ("clause", "criterion"),
    [
        ("range", lambda counts: -(counts / counts.sum() * np.log(counts / counts.sum())).sum()),
        ("range", lambda counts: counts[2]),
        ("range", Criterion("mine", score=lambda children: -gain(children))),
        ("direction", lambda counts: -gini(counts)),
        ("arguments", _normalising),
        ("repeatability", lambda counts: gini(counts) + np.random.default_rng().random() / 99),
        ("useless splits", Criterion("mine", score=lambda children: gain(children) + 1)),
        ("symmetry", Criterion("mine", score=lambda c: gain(c) * c[0].sum() / c.sum())),
    ],
)
def test_broken_criteria(clause, criterion):
    assert broken_clauses(check_criterion, criterion, classes=2) == {clause}


def test_a_sound_criterion_that_cannot_be_compiled_gets_a_warning():
    with pytest.warns(UserWarning, match="runs in Python"):
        check_criterion(partial(lambda counts, how: gini(counts), how="plain"), classes=2)


def votes(sample):
    scale = sample.priors / sample.class_sizes
    wrong = (sample.row_counts() * scale).argmax(axis=1) != sample.labels
    return float(np.average(wrong, weights=sample.weights * scale[sample.labels]))


def _unweighted(sample):
    cells = np.zeros((len(sample.features[0].column.levels) + 1, 2))
    np.add.at(cells, (sample.features[0].column.values, sample.labels), 1)
    return (cells / cells.sum(axis=0) * sample.priors).min(axis=1).sum()


def _sorting(sample):
    error = votes(sample)
    sample.labels.sort()
    return error


def _crashing_on_gaps(sample):
    return votes(sample) / (not sample.features[0].missing.any())


@pytest.mark.parametrize(
    ("clause", "run"),
    [
        ("range", lambda sample: 100 * votes(sample)),
        ("range", lambda sample: float("nan")),
        ("range", lambda sample: "low"),
        ("arguments", _sorting),
        ("repeatability", lambda sample: votes(sample) + np.random.default_rng().random() / 99),
        ("interval", lambda sample: Estimate(votes(sample), (0.9, 1.0))),
        ("interval", lambda sample: Estimate(votes(sample), (0.0, 1.0))),
        ("direction", lambda sample: 1 - votes(sample)),
        ("row order", lambda sample: votes(sample) + sample.labels[:9].mean() / 999),
        ("priors", lambda sample: votes(replace(sample, given_priors=None))),
        ("weights", _unweighted),
        ("missing values", _crashing_on_gaps),
        ("pickling", lambda sample: Estimate(votes(sample), details={"model": lambda: 0})),
    ],
)
def test_broken_estimators(clause, run):
    estimator = Estimator("mine", "bayes_error", run, kinds=["category"])
    assert broken_clauses(check_estimator, estimator) == {clause}


def test_an_estimator_must_declare_what_exists():
    check_estimator(Estimator("mine", "bayes_error", votes))
    for wrong in (
        Estimator("mine", "error", votes),
        Estimator("mine", "entropy", votes, None, ["text"]),
    ):
        assert broken_clauses(check_estimator, wrong) == {"declaration"}


@pytest.mark.parametrize("answer", [float("nan"), 7.0, -0.1, Estimate(0.1, (0.0, float("nan")))])
def test_a_verb_refuses_an_impossible_error(answer):
    mine = Estimator("mine", "bayes_error", lambda sample: answer)
    with pytest.raises(coincide.CoincideError, match="'mine'"):
        coincide.bayes_error("y ~ x", {"y": [0, 1] * 9, "x": list("abc") * 6}, estimator=mine)
