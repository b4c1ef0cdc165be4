import json

import pytest
from click.testing import CliRunner

from coincide.cli import main


@pytest.fixture
def table(tmp_path):
    path = tmp_path / "table.csv"
    rows = [f"{y},{x},{w}\n" for y, xs, w in [(0, "1234", 500), (1, "23456", 400)] for x in xs]
    path.write_text("y,x,w\n" + "".join(rows))
    return str(path)


def run(*arguments):
    return CliRunner().invoke(main, arguments)


def test_bayes_error(table):
    arguments = ["bayes-error", "y ~ C(x)", table, "--weights", "w", "--estimator", "ma"]
    assert "30.0%" in run(*arguments).stdout
    printed = run(*arguments, "--priors", "0=1,1=2", "--confidence", "none", "--json").stdout
    assert json.loads(printed)["estimate"] == pytest.approx(0.25, abs=1e-3)
    assert json.loads(printed)["interval"] is None


def test_coincidences(table):
    printed = json.loads(run("coincidences", "y ~ near(x, 0)", table, "--json").stdout)
    assert (printed["counts"], printed["pairs"]) == ([[0, 3], [3, 0]], [[6, 20], [20, 10]])
    grouped = json.loads(run("coincidences", "~ near(x, 1)", table, "--by", "y", "--json").stdout)
    assert {group: found["counts"] for group, found in grouped.items()} == {"0": [[3]], "1": [[4]]}


def test_plugins():
    assert "epanechnikov" in run("plugins").stdout
    assert json.loads(run("plugins", "--json").stdout)["problems"] == []


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["y ~ xx"], "Did you mean 'x'"),
        (["y ~ x", "--priors", "half"], "yes=0.1"),
        (["y ~ x", "--option", "depth=2"], "no option 'depth'"),
    ],
)
def test_bad_input_exits_with_2_and_a_short_message(table, arguments, cause):
    result = run("bayes-error", arguments[0], table, *arguments[1:])
    assert (result.exit_code, result.stdout) == (2, "")
    assert cause in result.stderr
