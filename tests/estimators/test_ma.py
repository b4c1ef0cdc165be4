from functools import partial

import numpy as np
import pytest

import coincide

ma = partial(coincide.bayes_error, estimator="ma")


def uniform_classes(supports, each=10**7):
    """A table so heavy that leaving out self-pairs changes nothing."""
    rows = [(k, x, each // len(xs)) for k, xs in enumerate(supports) for x in xs]
    return dict(zip("yxw", map(list, zip(*rows, strict=True)), strict=True))


@pytest.mark.parametrize(
    ("supports", "priors", "error"),
    [
        ([range(1, 5), range(2, 7)], None, 0.3),
        ([range(1, 5), range(2, 7)], {0: 1 / 3, 1: 2 / 3}, 0.25),
        ([range(4), range(4, 9), range(9, 11)], None, 0),
        ([range(4)] * 3, [0.5, 0.3, 0.2], 0.5),
        ([range(2), range(4), range(10, 15)], "equal", 1 / 6),
    ],
)
def test_uniform_classes_give_the_true_error(supports, priors, error):
    result = ma("y ~ C(x)", uniform_classes(supports), weights="w", priors=priors)
    assert result.estimate == pytest.approx(error, abs=1e-5)
    assert result.cardinalities == pytest.approx([len(s) for s in supports], rel=1e-5)
    assert result.interval[0] <= result.estimate <= result.interval[1]
    assert (result.achieved, result.floor) == (None, None)
    assert "rough guide" in repr(result)


def test_an_estimate_above_guessing_is_capped_with_a_note():
    data = {"y": [0] * 11 + [1], "x": [*range(11), 0], "w": [3000] + [700] * 10 + [1000]}
    result = ma("y ~ C(x)", data, weights="w", priors={0: 0.95, 1: 0.05})
    assert result.estimate == pytest.approx(0.05)
    assert any("capped" in note for note in result.notes)


def test_no_cross_pair_gives_zero_with_room_above():
    result = ma("y ~ c", {"y": list("AB") * 10, "c": ["red", "blue"] * 10})
    assert result.estimate == result.interval[0] == 0
    assert 0 < result.interval[1] < 0.2


@pytest.mark.parametrize(("size", "copies"), [(60, 1), (400, 1), (150, 4)])
def test_the_interval_holds_the_formulas_own_limit(size, copies):
    p, q = np.random.default_rng(0).dirichlet(np.full(30, 2), 2)
    limit = coincide.overlap(p, q, priors=(0.7, 0.3)).estimate
    held, widths, estimates = [], [], []
    for seed in range(100):
        rng = np.random.default_rng(seed)
        y = rng.random(size) < 0.3
        x = np.where(y, rng.choice(30, size, p=q), rng.choice(30, size, p=p))
        data = {"y": np.repeat(y, copies), "x": np.repeat(x, copies)}
        groups = np.repeat(np.arange(size), copies) if copies > 1 else None
        result = ma("y ~ C(x)", data, groups=groups)
        held.append(result.interval[0] <= limit <= result.interval[1])
        widths.append(result.interval[1] - result.interval[0])
        estimates.append(result.estimate)
    assert np.mean(held) >= 0.88
    assert np.median(widths) < 1.5 * 3.92 * np.std(estimates)


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        ({"y": list("AABB"), "x": [1, 1, 2, 3]}, "class 'B'.*Widen the windows, or drop terms"),
        ({"y": list("AAB"), "x": [1, 1, 1]}, "no pair of independent rows in the class 'B'"),
        ({"y": list("AAA"), "x": [1, 1, 1]}, "only one class"),
        ({"y": [0.1, 0.2, 0.3, 0.4], "x": [1, 1, 1, 1]}, "measurement"),
        ({"y": [], "x": []}, "no rows"),
    ],
)
def test_what_cannot_be_estimated_is_named(data, cause):
    with pytest.raises(coincide.CoincideError, match=cause):
        ma("y ~ C(x)", data)


def test_the_interval_from_a_draw_is_as_wide_as_from_all_rows():
    y = np.arange(100_000) % 2
    data = {"x": np.random.default_rng(0).normal(2.0 * y), "y": y}
    drawn = ma("y ~ x", data)
    whole = ma(f"y ~ near(x, {drawn.widths['x']})", data)
    assert np.ptp(drawn.interval) == pytest.approx(np.ptp(whole.interval), rel=0.05)
