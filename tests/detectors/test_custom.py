"""Mistakes in a user's own test are refused by name, on every route."""

import pickle

import cloudpickle
import numpy as np
import pytest

import coincide
from coincide.data.typed import as_column
from coincide.detectors.compiling import compiled_test
from coincide.detectors.rounding import python_round
from coincide.testing import ContractError, check_detector

X = np.random.default_rng(0).normal(size=500)
WORDS = [f"{n:b}" for n in range(300)]


def count(values, *tests, **hints):
    env = {f"t{at}": coincide.detector(t, name=f"t{at}", **hints) for at, t in enumerate(tests)}
    formula = "~ " + " + ".join(f"{name}(x)" for name in env)
    return coincide.coincidences(formula, {"x": values}, env=env).counts.item()


@pytest.mark.parametrize(
    ("values", "test", "hints"),
    [
        (X, lambda a, b: a - b <= 1, {}),
        (X, lambda a, b: a <= b, {"reach": 0.1}),
        (WORDS, lambda a, b: a.startswith(b), {}),
        (WORDS, lambda a, b: a <= b, {"key": lambda word: [len(word)]}),
    ],
)
def test_an_asymmetric_test_is_refused(values, test, hints):
    with pytest.raises(coincide.CoincideError, match="'t0' is not symmetric"):
        count(values, test, **hints)


@pytest.mark.parametrize("test", [lambda a, b: None, lambda a, b: True if a == b else None])
def test_a_forgotten_return_is_explained(test):
    with pytest.raises(coincide.CoincideError, match="must return True, False"):
        count(X, test)


def test_of_two_compiled_tests_the_faulty_one_is_named():
    values = np.r_[X, 99.0, 99.5]
    with pytest.raises(coincide.CoincideError, match="'t1' gave a degree"):
        count(values, lambda a, b: True, lambda a, b: 2.0 if a + b == 198.5 else 1.0)


def test_a_reach_cuts_a_fading_test_off_exactly():
    gaps = abs(X[:, None] - X)[np.triu_indices(len(X), 1)]
    found = count(X, lambda a, b: 1 / (1 + abs(a - b)), reach=0.5)
    assert found == pytest.approx((1 / (1 + gaps[gaps <= 0.5])).sum(), rel=1e-12)


def test_a_row_without_keys_still_coincides_with_its_copies():
    assert count(["", "", "", "a"], lambda a, b: a == b, key=set) == 3


@pytest.mark.parametrize(
    "test",
    [
        lambda a, b: (a - b) ** 2 <= 100,
        lambda a, b: (a ^ b) < 2**33,
        lambda a, b: a == b or a * b % 7 == 1,
    ],
)
def test_large_integers_behave_as_in_python(test):
    values = np.random.default_rng(0).integers(1.6e12, 1.7e12, 60).tolist()
    values += [values[0] + 3, values[1] + 2**32]
    assert count(values, test) == sum(test(a, b) for i, a in enumerate(values) for b in values[:i])


def test_the_check_compares_a_compiled_test_with_python():
    wrapping = coincide.detector(lambda a, b: int(a) * int(b) > 0, name="wrapping")
    with pytest.raises(ContractError, match="in Python"):
        check_detector(wrapping, [2.0**32, 1.5, 2.5])


def test_a_compiled_round_is_pythons():
    rng = np.random.default_rng(0)
    for digits in (-2, -1, 0, 1, 2, 3, 9, 15):
        ties = (rng.integers(-(10**5), 10**5, 300) + 0.5) / 10.0**digits
        values = np.r_[ties, np.nextafter(ties, 0), X, X * 1e12, np.inf].tolist()
        assert [python_round(v, digits) for v in values] == [round(v, digits) for v in values]
    values = [2.675, 2.67, 2.671, 2.68]
    assert count(values, lambda a, b: round(a, 2) == round(b, 2) and round(a) == round(b)) == 3


@pytest.mark.parametrize("columns", [1, 2, 4, 5])
def test_a_test_sees_every_pair_of_leaves_that_are_wholly_within_reach(columns):
    tests = (lambda a, b: abs(a - b) % 1 < 0.5), (lambda a, b: abs(a[0] - b[0]) % 1 < 0.5)
    points = np.random.default_rng(1).normal(size=(700, columns))
    weights = np.arange(700) % 3 + 1
    gaps = abs(points[:, None] - points)
    met = (gaps.max(axis=2) <= 5) & (gaps[..., 0] % 1 < 0.5)
    data = {f"x{at}": values for at, values in enumerate(points.T)}
    env = {"t": coincide.detector(tests[columns > 1], name="t", reach=5)}
    result = coincide.coincidences(f"~ t({', '.join(data)})", data, env=env, weights=weights)
    assert result.counts.item() == (weights @ met @ weights - weights.sum()) // 2


def test_keys_may_come_from_a_generator():
    assert count(["ab", "bc", "xy"], lambda a, b: bool({*a} & {*b}), key=lambda w: iter(w)) == 1


def test_copies_of_a_test_are_compiled_once():
    def compiled(width):
        twin = pickle.loads(cloudpickle.dumps(lambda a, b: abs(a - b) <= width))
        return compiled_test(twin, (as_column("x", X),), {}).function

    assert compiled(1) is compiled(1) is not compiled(2)
