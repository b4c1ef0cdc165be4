"""The textbook estimators of the minimum error, against naive loops and closed forms."""

import numpy as np
import pandas as pd
import pytest
from scipy.sparse.csgraph import minimum_spanning_tree
from scipy.spatial.distance import cdist

import coincide

BACKENDS = ["resubstitution", "parzen", "leave_one_out", "knn", "henze_penrose"]


@pytest.fixture
def table():
    rng = np.random.default_rng(0)
    y = np.arange(150) % 3
    a, b = rng.normal(size=(2, 150)) + 1.2 * y
    kind = np.where(rng.random(150) < 0.3 + 0.2 * y, "p", "q")
    return pd.DataFrame({"a": a, "b": 100 * b, "kind": kind, "y": y})


def distances(table):
    x = table[["a", "b"]] / table[["a", "b"]].std(ddof=0)
    return cdist(*[np.c_[x, table.kind == "p"]] * 2)


def run(table, estimator, **options):
    return coincide.bayes_error("y ~ .", table, estimator=estimator, **options)


@pytest.mark.parametrize("estimator", ["resubstitution", "parzen", "leave_one_out"])
@pytest.mark.parametrize("kernel", ["gaussian", "laplace"])
def test_soft_votes_match_a_double_loop(table, estimator, kernel):
    u = [abs(np.subtract.outer(*[table[c].values] * 2)) / h for c, h in (("a", 0.5), ("b", 40))]
    degree = np.exp(-(u[0] ** 2 + u[1] ** 2) / 2 if kernel == "gaussian" else -u[0] - u[1])
    degree *= np.equal.outer(*[(table.kind == "p").values] * 2)
    np.fill_diagonal(degree, estimator != "leave_one_out")
    error = ((degree @ np.eye(3)[table.y]).argmax(1) != table.y).mean()
    result = run(table, estimator, kernel=kernel, bandwidth={"a": 0.5, "b": 40})
    assert result.estimate == pytest.approx(error)
    assert result.achieved == (pytest.approx(error) if estimator == "leave_one_out" else None)


def test_knn_matches_a_sort(table):
    votes = np.eye(3)[table.y.values[distances(table).argsort(1)[:, 1:8]]]
    leading = votes.sum(1) == votes.sum(1).max(1, keepdims=True)
    error = 1 - (leading[range(150), table.y] / leading.sum(1)).mean()
    nearest = (votes[:, 0].argmax(1) != table.y).mean()
    result = run(table, "knn", k=7)
    low, high = result.bounds
    assert result.estimate == pytest.approx(error)
    assert high == pytest.approx(nearest) == low * (2 - 1.5 * low)


def test_henze_penrose_matches_the_full_spanning_tree(table):
    a, b = minimum_spanning_tree(distances(table)).nonzero()
    result = run(table, "henze_penrose")
    assert result.bounds[1] == pytest.approx((table.y.values[a] != table.y.values[b]).mean())
    assert result.estimate == pytest.approx(np.mean(result.bounds))


@pytest.mark.parametrize("estimator", BACKENDS)
def test_weights_equal_repeated_rows_in_any_order(estimator):
    counted = pd.DataFrame({"c": list("aabb"), "y": [0, 1, 0, 1], "n": [80, 20, 20, 80]})
    rows = counted.loc[counted.index.repeat(counted.n), ["c", "y"]]
    result = run(counted, estimator, weights="n")
    assert run(rows, estimator).estimate == pytest.approx(result.estimate)
    assert result.details.get("bounds", [result.estimate])[0] == pytest.approx(0.2, abs=0.01)
    assert result.floor is None and "sampling interval of this formula" in repr(result)


@pytest.mark.parametrize("estimator", BACKENDS)
def test_priors(estimator):
    data = {"c": list("aabb"), "y": [0, 1, 0, 1], "n": [8000, 200, 2000, 800]}
    result = run(data, estimator, weights="n", priors="equal")
    assert result.details.get("bounds", [result.estimate])[0] == pytest.approx(0.2, abs=0.03)


@pytest.mark.parametrize("estimator", ["leave_one_out", "knn", "henze_penrose"])
def test_a_group_does_not_vouch_for_itself(estimator):
    rng = np.random.default_rng(0)
    group = np.repeat(range(100), 20)
    x = rng.normal(size=100)[group] + rng.normal(size=2000) * 1e-4
    data = {"x": x, "y": rng.integers(2, size=100)[group], "g": group}
    assert run(data, estimator, groups="g").estimate > 0.3


@pytest.mark.parametrize("estimator", BACKENDS)
def test_dates_vectors_and_gaps(estimator):
    rng = np.random.default_rng(0)
    y = np.arange(90) % 3
    data = {
        "day": np.datetime64("2020-01-01") + 100 * y + rng.integers(20, size=90),
        "vector": rng.normal(size=(90, 2)) + 8 * y[:, None],
        "gaps": np.where(rng.random(90) < 0.3, np.nan, y + rng.random(90) / 5),
        "y": y,
    }
    result = run(data, estimator)
    assert result.interval[0] <= result.estimate < 0.08


@pytest.mark.parametrize(
    ("estimator", "options", "message"),
    [
        ("knn", {"k": 0}, "k must be"),
        ("parzen", {"bandwidth": {"aa": 1}}, "Did you mean 'a'"),
        ("parzen", {"bandwidth": -1}, "width"),
        ("parzen", {"kernel": "gausian"}, "gaussian"),
        ("auto", {"k": 3}, "no option"),
    ],
)
def test_bad_options(table, estimator, options, message):
    with pytest.raises(coincide.CoincideError, match=message):
        run(table, estimator, **options)
