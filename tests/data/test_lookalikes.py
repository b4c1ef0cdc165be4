import numpy as np
import pytest

from coincide.data.lookalikes import lookalike_notes
from coincide.data.typed import as_column


@pytest.mark.parametrize("other", ["new york", "New York ", "New  York", "New York.", "Ｎew York"])
def test_lookalikes_are_named(other):
    (note,) = lookalike_notes(as_column("city", ["New York", other, "Oslo", None]))
    assert "'city'" in note and "'New York'" in note and repr(other) in note
    assert "Oslo" not in note


def test_labels_that_print_alike_are_escaped():
    (note,) = lookalike_notes(as_column("name", ["é", "e\u0301"]))
    assert r"\xe9" in note and r"\u0301" in note


@pytest.mark.parametrize("values", [["a", "b"], ["+", "-", ".", ""], [1.0, 2.0], [True, False]])
def test_distinct_values_get_no_note(values):
    assert lookalike_notes(as_column("x", values)) == []


def test_a_level_that_no_row_has_is_no_lookalike():
    assert lookalike_notes(as_column("x", ["a", "A", "b"]).take(np.array([0, 2]))) == []
