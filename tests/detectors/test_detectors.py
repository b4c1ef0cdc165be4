import decimal
import math
import types

import numpy as np
import pytest
from scipy.integrate import quad

import coincide
from coincide.data.source import open_source
from coincide.detectors.soft import KERNELS
from coincide.formula.parsing import parse


def feature(term, data, **env):
    return parse(f"~ {term}", list(data), env).right[0].on(open_source(data).load(list(data)))


@pytest.mark.parametrize("kernel", KERNELS, ids=lambda kernel: kernel.name)
def test_kernels_know_their_integral_and_reach(kernel):
    area = quad(lambda u: kernel.profile(np.array(u)), 0, 60, points=[1])[0]
    assert 2 * area == pytest.approx(kernel.integral)
    assert kernel.profile(np.array(kernel.reach(1e-6) * 1.001)) <= 1e-6


def test_soft_degrees_are_accurate_far_into_the_tail():
    for distance in np.geomspace(1e-3, 37, 12):
        result = coincide.coincidences("~ soft(x, 1, tolerance=0)", {"x": [0, distance]})
        assert result.counts[0, 0] == pytest.approx(math.exp(-(distance**2) / 2), rel=1e-11, abs=0)


@pytest.mark.parametrize(
    "term",
    [
        "near(x, 0.02)",
        "near(r, 0.025)",
        "near(r, 0.02)",
        "ball(x, z, 0.03)",
        "ball(r, s, 0.025)",
        "ball(r, z, 0.025)",
        "soft(x, 0.01)",
        "soft(r, 0.004, 'laplace')",
    ],
)
def test_volume_is_the_share_of_a_unit_square_that_coincides(term):
    x, z = np.random.default_rng(0).random((2, 8000))
    data = {"x": x, "z": z, "r": np.floor(x * 100) / 100, "s": np.floor(z * 100) / 100}
    index = coincide.coincidences(f"~ {term}", data).index[0, 0]
    assert feature(term, data).volume() == pytest.approx(index, rel=0.04)


def test_a_test_of_numbers_is_compiled_and_any_other_still_works():
    @coincide.detector(volume=lambda within: 2 * within)
    def quick(a, b, *, within=1):
        return abs(a[0] - b[0]) + abs(a[1] - b[1]) <= within

    @coincide.detector
    def exact(a, b, within):
        return abs(decimal.Decimal(str(a)) - decimal.Decimal(str(b))) <= decimal.Decimal(within)

    data, env = {"x": [0.3, 0.4, 5.0], "z": [0, 1, 1]}, {"quick": quick, "exact": exact}
    assert isinstance(feature("quick(x, z)", data, **env).compare().test, coincide.CompiledTest)
    assert feature("quick(x, z, 3)", data, **env).volume() == 6
    assert coincide.coincidences("~ quick(x, z, 2)", data, env=env).counts == 1
    assert coincide.coincidences("~ exact(x, '0.1')", data, env=env).counts == 1


def test_a_compiled_test_sees_a_changed_variable_and_takes_durations():
    limit = 0

    @coincide.detector
    def within_limit(a, b, *, span):
        return abs(a - b) <= span * limit

    data = {"day": np.array(["2024-01-01", "2024-01-03"], "M8[D]")}
    for limit in (1, 2):
        result = coincide.coincidences("~ f(day, '1d')", data, env={"f": within_limit})
        assert result.counts == limit - 1


def test_half_degrees_are_not_rounded():
    env = {"half": coincide.detector(lambda a, b: 0.5, name="half")}
    assert coincide.coincidences("~ half(x)", {"x": ["a", "b"]}, env=env).counts == 0.5


def test_an_exception_in_a_compiled_test_reaches_the_user():
    coincide.register(coincide.detector(lambda a, b: a / (a - b) > 0, name="ratio"))
    with pytest.raises(coincide.CoincideError, match="'ratio' failed: ZeroDivisionError"):
        coincide.coincidences("~ ratio(x)", {"x": [1.5, 2.5]})


def test_a_compiled_test_follows_a_setting_in_a_module():
    settings = types.ModuleType("settings")

    @coincide.detector
    def close(a, b):
        return abs(a - b) <= settings.limit

    data, env = {"x": [0.0, 1.0, 2.0]}, {"close": close}
    for settings.limit, pairs in ((1.0, 2), (2.0, 3)):
        assert coincide.coincidences("~ close(x)", data, env=env).counts == pairs


def test_the_reach_of_dates_can_be_a_duration():
    env = {"close": coincide.detector(lambda a, b: abs(a - b) <= 864e8, name="close", reach="1d")}
    days = np.array([0, 1, 5], "M8[D]")
    assert coincide.coincidences("~ close(x)", {"x": days}, env=env).counts == 1
    with pytest.raises(coincide.CoincideError, match="'1d', which is no number"):
        coincide.coincidences("~ close(x)", {"x": [0.0, 1.0]}, env=env)
