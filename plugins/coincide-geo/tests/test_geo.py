import itertools
import math

import numpy as np
import pytest
from coincide_geo import EARTH_RADIUS, distance

import coincide
from coincide.testing import check_detector


def loop(values, labels, together):
    counts = np.zeros((2, 2), int)
    for (a, first), (b, second) in itertools.combinations(zip(values, labels, strict=True), 2):
        counts[min(first, second), max(first, second)] += together(a, b)
    return (counts + np.triu(counts, 1).T).tolist()


def places(where, rng, size=400):
    if where == "poles":
        lat, lon = 90 - rng.exponential(0.04, size), rng.uniform(-180, 180, size)
        lat[:20] = 90
        return lat * rng.choice([-1, 1], size), lon
    if where == "date line":
        return rng.normal(-17, 0.03, size), (rng.normal(180, 0.03, size) + 180) % 360 - 180
    if where == "grid":
        return rng.integers(4800, 4815, size) / 100, rng.integers(200, 215, size) / 100
    return np.degrees(np.arcsin(rng.uniform(-1, 1, size))), rng.uniform(-180, 180, size)


def test_distances_known_from_geometry():
    quarter = math.pi / 2 * EARTH_RADIUS
    assert distance(90, 0, 0, 77) == pytest.approx(quarter)
    assert distance(0, 135, 0, -135) == pytest.approx(quarter)
    assert distance(10, 20, -10, -160) == pytest.approx(2 * quarter)
    assert distance(90, 10, 90, 99) == distance(5, 180, 5, -180) == distance(5, 350, 5, -10) == 0


@pytest.mark.parametrize("where", ["poles", "date line", "grid", "globe"])
@pytest.mark.parametrize("km", [0, 5, 3000, 30_000, "tie"])
def test_geo_equals_a_loop(where, km):
    rng = np.random.default_rng(0)
    (lat, lon), y = places(where, rng), rng.integers(2, size=400)
    if km == "tie":
        km = (
            distance(48.0, 2.0, 48.03, 2.0)
            if where == "grid"
            else distance(*np.c_[lat, lon][-2:].flat)
        )
    found = coincide.coincidences(f"y ~ geo(lat, lon, km={km!r})", {"lat": lat, "lon": lon, "y": y})
    points = np.c_[lat, lon].tolist()
    assert found.counts.tolist() == loop(points, y, lambda a, b: distance(*a, *b) <= km)


def test_dense_towns_agree_with_scikit_learn():
    from sklearn.neighbors import BallTree

    rng = np.random.default_rng(1)
    points = rng.normal(np.array([[60, 179.99], [0, 0]])[rng.integers(2, size=6000)], 0.02)
    tree = BallTree(np.radians(points), metric="haversine")
    near = tree.query_radius(np.radians(points), 5 / EARTH_RADIUS, count_only=True)
    found = coincide.coincidences("~ geo(a, b)", {"a": points[:, 0], "b": points[:, 1]})
    assert found.counts.item() == (near - 1).sum() // 2


@pytest.mark.parametrize(
    ("digits", "period", "within"),
    [(0, 24, 1), (1, 24, 0.3), (1, 7, 0), (2, 2 * math.pi, 0.5), (9, 24, 1), (9, 24, 12)],
)
def test_cyclic_equals_a_loop(digits, period, within):
    rng = np.random.default_rng(digits)
    hours, y = rng.uniform(-period, 2 * period, 400).round(digits), rng.integers(2, size=400)

    def together(a, b):
        gap = abs(a % period - b % period)
        return min(gap, period - gap) <= within

    formula = f"y ~ cyclic(hour, period={period}, within={within})"
    found = coincide.coincidences(formula, {"hour": hours, "y": y})
    assert found.counts.tolist() == loop(hours.tolist(), y, together)


def test_cyclic_takes_the_time_of_day_from_dates():
    times = np.array(["2020-01-01T23:30", "2021-06-09T00:30", "2020-01-01T12:00"], "M8[s]")
    assert coincide.coincidences("~ cyclic(t, '1d', '1h')", {"t": times}).counts.item() == 1


def test_both_keep_the_contract():
    rng = np.random.default_rng(2)
    globe = places("globe", rng, 4000), 4 * math.pi * EARTH_RADIUS**2
    check_detector("geo", *places("poles", rng), km=900, space=globe)
    check_detector("geo", *places("grid", rng), km=3, radius=10, space=(globe[0], 400 * math.pi))
    check_detector("cyclic", rng.uniform(0, 24, 200))
    check_detector("cyclic", rng.integers(24, size=200), within=2)
    day = rng.uniform(0, 24, 500)
    check_detector("cyclic", day, within=13, space=([day], 24))


def test_the_minimum_error_of_a_label_that_the_place_decides():
    rng = np.random.default_rng(3)
    town, flipped = rng.integers(20, size=800), rng.random(800) < 0.1
    lat, lon = rng.normal(town, 0.01), (rng.normal(180, 0.01, 800) + 180) % 360 - 180
    found = coincide.bayes_error(
        "y ~ geo(lat, lon)", {"lat": lat, "lon": lon, "y": (town % 2 == 0) ^ flipped}
    )
    assert found.estimate == pytest.approx(flipped.mean(), abs=0.015)


@pytest.mark.parametrize(
    ("term", "cause"),
    [
        ("geo(lon, lat)", "latitude comes first"),
        ("geo(lat, 99 * lon)", "make it missing"),
        ("geo(lat, town)", "categories"),
        ("geo(lat)", "cannot take 1 column"),
        ("geo(lat, lon, km=-1)", "not negative"),
        ("geo(lat, lon, km='far')", "'far'"),
        ("cyclic(lat, period=0)", "above 0"),
        ("cyclic(town)", "categories"),
    ],
)
def test_bad_input_is_named(term, cause):
    with pytest.raises(coincide.CoincideError, match=cause):
        coincide.coincidences(f"~ {term}", {"lat": [1, 2], "lon": [100, 5], "town": ["a", "b"]})
