"""Entropy of symbols: as counted, with unseen ones, and at equal effort."""

import math
from itertools import combinations

import numpy as np
import pytest
from scipy import special

import coincide


def counted(counts):
    return {"species": [f"s{at}" for at in range(len(counts))], "n": counts}


def cardinality(counts, **options):
    return coincide.cardinality("~ species", counted(counts), weights="n", **options)


def test_frequencies():
    table, options = counted([5, 3, 1, 1]), {"weights": "n", "estimator": "frequencies"}
    assert coincide.entropy("~ species", table, **options).estimate == pytest.approx(
        1.6855, abs=5e-5
    )
    nats = coincide.entropy("~ species", table, base=math.e, **options)
    assert (nats.estimate, nats.unit) == (pytest.approx(1.1683, abs=5e-5), "nats")
    orders = [0, 1 - 1e-15, 1, 1 + 1e-15, 1 + 1e-6, 2, 5000, math.inf]
    found = cardinality([5, 3, 1, 1], estimator="frequencies", order=orders).estimate
    assert found == pytest.approx([4, *[3.2165] * 4, 100 / 36, 2.0003, 2], abs=5e-5)


def test_ma_counts_pairs():
    assert cardinality([5, 3, 1, 1], estimator="ma").estimate == pytest.approx(45 / 13)
    assert cardinality([5, 3, 1, 1]).estimate == pytest.approx(45 / 13)
    assert coincide.entropy("~ species", counted([5, 3]), weights="n", estimator="ma").order == 2


@pytest.mark.parametrize("estimator", ["auto", "frequencies"])
def test_a_zero_count_changes_nothing(estimator):
    one, other = (cardinality(c, order=[0, 1, 2], estimator=estimator) for c in ([0, 5, 5], [5, 5]))
    assert one.to_dict() == other.to_dict()


def test_fractional_weights_have_no_interval_and_need_frequencies():
    result = cardinality([0.5, 0.25, 0.25], estimator="frequencies")
    assert (result.estimate, result.interval) == (pytest.approx(8 / 3), None)
    with pytest.raises(coincide.CoincideError, match="fractions"):
        cardinality([0.5, 0.25, 0.25])


@pytest.mark.parametrize("order", [0, 0.5, 1, 1.5])
def test_unseen_symbols_as_chao_and_jost_write_them(order):
    counts = np.array([30, 12, 7, 4, 3, 2, 2, 2, 1, 1, 1, 1, 1, 1, 1])
    n, once, twice = counts.sum(), 7, 3
    a, r = 2 * twice / ((n - 1) * once + 2 * twice), np.arange(n)
    if order == 1:
        seen = sum(x / n * sum(1 / k for k in range(x, n)) for x in counts)
        unseen = -math.log(a) - sum((1 - a) ** k / k for k in range(1, n))
        expected = math.exp(seen + once / n * (1 - a) ** (1 - n) * unseen)
    else:
        delta = [counts / n @ special.comb(n - counts, k) / special.comb(n - 1, k) for k in r]
        binomials = np.cumprod(np.r_[1, (order - 1 - r[:-1]) / (r[:-1] + 1)])
        unseen = a ** (order - 1) - binomials @ (a - 1) ** r
        total = binomials * (-1.0) ** r @ delta + once / n * (1 - a) ** (1 - n) * unseen
        expected = total ** (1 / (1 - order))
    result = cardinality(counts, order=order)
    assert result.estimate == pytest.approx(expected, rel=1e-5)
    assert result.coverage == pytest.approx(1 - once / n * (1 - a))


def test_the_interval_holds_in_the_sparse_regime():
    held = 0
    for seed in range(100):
        draws = np.random.default_rng(seed).integers(100_000, size=2000)
        low, high = coincide.cardinality("~ x", {"x": draws}).interval
        held += low <= 100_000 <= high
    assert held >= 90


def test_rows_that_never_repeat_set_no_upper_limit():
    result = coincide.cardinality("~ x", {"x": np.arange(100)})
    assert result.interval[1] == math.inf
    assert result.observed == pytest.approx(100)
    assert "no upper limit" in result.notes[0]


def test_rarefaction_is_the_mean_over_all_subsamples():
    counts = [5, 3, 2, 1, 1]
    rows = np.repeat(range(5), counts)
    shares = [np.unique(some, return_counts=True)[1] / 6 for some in combinations(rows, 6)]
    expected = [
        np.mean([len(p) for p in shares]),
        np.exp(np.mean([-p @ np.log(p) for p in shares])),
        1 / np.mean([p @ p for p in shares]),
    ]
    assert cardinality(counts, order=[0, 1, 2], size=6).estimate == pytest.approx(expected)


def test_extrapolation_runs_from_the_sample_to_the_population():
    counts, orders = [20, 9, 4, 2, 2, 1, 1, 1], [0, 1, 2]
    whole = cardinality(counts, order=orders)
    assert cardinality(counts, order=orders, size=40).estimate == pytest.approx(whole.observed)
    assert cardinality(counts, order=orders, size=1e9).estimate == pytest.approx(whole.estimate)
    unseen = 39 / 40 * 9 / 4  # Chao and others (2014), equation 9
    expected = 8 + unseen * (1 - (1 - 3 / (40 * unseen + 3)) ** 40)
    assert cardinality(counts, order=0, size=80).estimate == pytest.approx(expected)


@pytest.mark.parametrize("coverage", [0.7, 0.98])
def test_coverage_finds_its_size(coverage):
    counts = [20, 9, 4, 2, 2, 1, 1, 1]
    result = cardinality(counts, order=0, coverage=coverage)
    again = cardinality(counts, order=0, size=result.size)
    assert (again.coverage, again.estimate) == pytest.approx((coverage, result.estimate))


def test_huge_counts():
    result = cardinality([10**12, 10**12, 1], order=[0, 1, 2], size=10**6)
    assert result.estimate == pytest.approx([2, 2, 2], abs=1e-3)


def test_dependent_pairs_are_left_out():
    rng = np.random.default_rng(0)
    table = {"x": rng.integers(200, size=400).repeat(5), "person": np.arange(400).repeat(5)}
    counts = coincide.coincidences("~ C(x)", table, groups="person")
    found = coincide.cardinality("~ x", table, groups="person")
    assert found.estimate == pytest.approx(1 / counts.index[0, 0])
    assert found.interval[0] < 200 < found.interval[1]


def test_orders_past_the_largest_count_approach_the_commonest_share():
    counts, orders = np.array([50, 20, 10, 3, 2, 1, 1]), np.array([10, 30, 50, 200])
    found = coincide.cardinality("~ species", counted(counts), weights="n", order=orders)
    hill = ((counts[:, None] / counts.sum()) ** orders).sum(axis=0) ** (1 / (1 - orders))
    assert found.estimate == pytest.approx(hill, rel=0.02)


@pytest.mark.parametrize("symbols", [40, 500])
def test_copies_within_groups_add_no_symbols(symbols):
    table = {"s": np.repeat(np.random.default_rng(0).integers(symbols, size=200), 10)}
    found = coincide.cardinality("~ s", table, groups=np.arange(2000) // 10, order=[0, 1])
    assert found.estimate == pytest.approx(symbols, rel=0.3)
    assert (found.interval[:, 0] <= symbols).all()
    assert (symbols <= found.interval[:, 1]).all()


def test_orders_is_refused_and_not_ignored():
    with pytest.raises(coincide.CoincideError, match="Write order"):
        coincide.entropy("~ species", counted([1, 2]), orders=[0, 2])


@pytest.mark.parametrize(("power", "symbols"), [(0, 300), (1, 1000), (1.5, 5000)])
def test_the_interval_of_order_0_holds_under_zipfs_law(power, symbols):
    shares = np.arange(1.0, symbols + 1) ** -power
    draws = np.random.default_rng(0).multinomial(1000, shares / shares.sum(), 20)
    low, high = np.array([cardinality(counts, order=0).interval for counts in draws]).T
    assert np.sum((low <= symbols) & (symbols <= high)) >= 18
    assert power or (high < 2 * symbols).all()


def test_columns_bound_the_entropy_of_rows_that_never_repeat():
    columns = np.random.default_rng(0).integers(4, size=(30, 500))
    table = {f"c{at}": column for at, column in enumerate(columns)}
    assert coincide.entropy("~ .", table).estimate == pytest.approx(60, abs=0.2)
    copies = {f"copy{at}": column for at, column in enumerate(columns)}
    low, high = coincide.entropy("~ .", table | copies).interval
    assert low < 60 < high < 121
