"""New rows whose types or levels differ from those of the training rows."""

import numpy as np
import pandas as pd
import pytest

import coincide
from coincide import CoincideError

HOURS = pd.date_range("2024-03-30", periods=24, freq="h")
TOKYO = HOURS.tz_localize("Asia/Tokyo")
LATE = np.arange(24) >= 10


def fitted(x, y, term="x", **options):
    return coincide.tree(f"y ~ {term}", {"x": x, "y": y}, prune=False, **options)


@pytest.mark.parametrize("term", ["x", "C(x)", "I(x > '2024-03-30 09:30')"])
@pytest.mark.parametrize(("old", "new"), [(HOURS, TOKYO), (TOKYO, HOURS)])
def test_times_with_and_without_a_zone_do_not_mix(term, old, new):
    with pytest.raises(CoincideError, match="time zone when the tree was fitted"):
        fitted(old, LATE, term).predict({"x": new})


@pytest.mark.parametrize(("old", "new"), [(HOURS, TOKYO), (TOKYO, HOURS)])
def test_nor_do_they_as_text(old, new):
    tree = fitted(old, LATE)
    assert tree.predict({"x": old.astype(str)}).tolist() == LATE.tolist()
    with pytest.raises(CoincideError, match="time zone"):
        tree.predict({"x": new.astype(str)})


@pytest.mark.parametrize(
    "term", ["I(x > '2024-03-30 09:30')", "I((x + '1h' - '2024-03-30') / '1h')"]
)
def test_a_date_in_a_formula_stays_in_the_training_zone(tmp_path, term):
    tree = fitted(TOKYO, LATE, term)
    tree.save(tmp_path / "tree.json")
    for one in (tree, coincide.load_tree(tmp_path / "tree.json")):
        assert one.predict({"x": TOKYO.tz_convert("America/Lima")}).tolist() == LATE.tolist()


@pytest.mark.parametrize("types", [("f4", "f8"), ("f8", "f4")])
def test_levels_match_across_precisions(types):
    old, new = (np.array([0.1, 0.2, 0.3], dtype) for dtype in types)
    assert fitted(old, [1, 0, 0], "C(x)").predict({"x": new}).tolist() == [1, 0, 0]


def test_an_unseen_ordered_level_keeps_its_rank():
    sizes = ["XS", "S", "M", "L", "XL"]
    tree = fitted(pd.Categorical(["M", "L", "L"], sizes, ordered=True), [0, 1, 1])
    assert [rule.condition for rule in tree.rules()] == ["x <= M", "x >= L"]
    assert tree.predict({"x": sizes}).tolist() == [0, 0, 0, 1, 1]


def test_another_type_is_named():
    with pytest.raises(CoincideError, match=r"was a number .* holds dates"):
        fitted(np.arange(24), LATE).predict({"x": HOURS})


def test_dates_as_levels_read_as_dates():
    tree = fitted(HOURS[:2], [0, 1], "C(x)")
    assert {r.condition for r in tree.rules()} == {"x is 2024-03-30", "x is 2024-03-30 01:00:00"}


@pytest.mark.parametrize("prune", [False, True])
def test_no_terms_give_one_leaf(tmp_path, prune):
    frame = pd.DataFrame({"x": range(24), "y": LATE})
    coincide.tree("y ~ 1", frame, prune=prune).save(tmp_path / "tree.json")
    tree = coincide.load_tree(tmp_path / "tree.json")
    assert (tree.n_leaves, tree.training_error, tree.to_sql()) == (1, 10 / 24, "TRUE")
    assert tree.predict(frame[["x"]]).tolist() == [True] * 24
    assert coincide.TreeClassifier("~ 1").fit(frame[["x"]], LATE).predict(frame).all()
