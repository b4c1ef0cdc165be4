import subprocess
import sys
from importlib.metadata import EntryPoint, entry_points

import numpy as np
import pytest

import coincide
from coincide import CoincideError
from coincide.registry import Registry

HEAD = "import coincide\n@coincide.hookimpl\n"
SAME = "coincide.detector(lambda a, b: a == b, name={!r})"
PLUGINS = {
    "good": HEAD + f"def coincide_detectors(): return [{SAME.format('same')}]",
    "clashing": HEAD + f"def coincide_detectors(): return [{SAME.format('near')}]",
    "unimportable": "import no_such_module",
    "raising": HEAD + "def coincide_detectors(): raise OSError('disk')",
    "misspelt": HEAD + "def coincide_detector(): return []",
    "mistyped": HEAD + "def coincide_estimators(): return ['ma']",
    "unmarked": "def coincide_detectors(): return []",
}


def test_faulty_plugins_are_named_and_stop_no_other(tmp_path, monkeypatch):
    for name, code in PLUGINS.items():
        (tmp_path / f"{name}_plugin.py").write_text(code)
    monkeypatch.syspath_prepend(tmp_path)
    points = [EntryPoint(name, f"{name}_plugin", "coincide") for name in PLUGINS]
    registry = Registry([*points, *entry_points(group="coincide")])
    assert registry.entries["detector", "same"].plugin == "good"
    assert registry.entries["detector", "near"].plugin == "coincide"
    faulty = [problem.split("plugin '")[1].split("'")[0] for problem in registry.problems]
    assert sorted(faulty) == sorted(set(PLUGINS) - {"good"})
    with pytest.raises(CoincideError, match="no_such_module"):
        registry.find("detector", "absent")


def test_built_ins_are_listed_without_loading_heavy_libraries():
    code = (
        "import sys, coincide; found = coincide.plugins(); assert not found.problems;"
        "assert {'C', 'near', 'ball', 'soft', 'gaussian', 'ma'} <= {o.name for o in found};"
        "print(*{'numba', 'pandas', 'polars', 'scipy', 'matplotlib'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == ""


def test_a_registered_estimator_gets_the_sample_and_its_own_options():
    def cross_share(sample, *, scale=1):
        return coincide.Estimate(scale * sample.counts()[0, 1], details={"extra": 7})

    class Plugin:
        @coincide.hookimpl
        def coincide_estimators(self):
            return [coincide.Estimator("cross", "bayes_error", cross_share, kinds={"category"})]

    coincide.register(Plugin())
    data = {"y": [0, 1, 1], "c": list("aab"), "x": [1, 2, 3]}
    result = coincide.bayes_error("y ~ c", data, estimator="cross", scale=0.25)
    assert (result.estimate, result.extra, result.to_dict()["extra"]) == (0.25, 7, 7)
    with pytest.raises(CoincideError, match="Did you mean 'scale'"):
        coincide.bayes_error("y ~ c", data, estimator="cross", scal=2)
    with pytest.raises(CoincideError, match="this one is a number"):
        coincide.bayes_error("y ~ x", data, estimator="cross")


def test_registering_again_replaces_but_built_in_names_are_kept():
    for answer in (False, True):
        coincide.register(coincide.detector(lambda a, b, x=answer: x, name="mine"))
        assert coincide.coincidences("~ mine(c)", {"c": ["a", "b"]}).counts == answer
    with pytest.raises(CoincideError, match="'coincide' already has that name"):
        coincide.register(coincide.detector(lambda a, b: True, name="near"))
    with pytest.raises(CoincideError, match=r"coincide\.detector"):
        coincide.register(lambda a, b: True)


@pytest.mark.parametrize(
    ("comparison", "cause"),
    [
        ({"key": np.zeros(1)}, "one value per row"),
        ({"coordinates": np.full(3, np.nan)}, "finite point"),
        ({"coordinates": np.zeros(3), "width": -1}, "the width -1"),
        ({"candidates": (np.arange(3), np.arange(3))}, "without a test"),
        ({"test": lambda i, j: i * 2.0}, "between 0 and 1"),
        ({"test": lambda i, j: {}["oops"]}, "KeyError: 'oops'"),
    ],
)
def test_a_detector_that_breaks_its_contract_is_named(comparison, cause):
    coincide.register(coincide.Detector("odd", lambda column: coincide.Comparison(**comparison)))
    with pytest.raises(CoincideError, match=f"'odd'.*{cause}"):
        coincide.coincidences("~ odd(x)", {"x": [1, 2, 3]})
