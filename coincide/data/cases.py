"""Nested cases as plain data: the form in which a tree leaves for another engine."""

from dataclasses import dataclass
from typing import Any, Literal


@dataclass(frozen=True)
class Operand:
    """A "column", a "constant", a vector's "element", or one of numpy's functions of operands.

    `kind` is what it gives: number, boolean, text, duration, vector, date, or an instant (a date
    with a time zone).
    """

    function: str
    kind: str
    parts: tuple["Operand", ...] = ()
    value: Any = None


@dataclass(frozen=True)
class Test:
    """A test that no missing value passes, unless `or_missing`. Times are in microseconds."""

    operand: Operand
    relation: Literal["at_most", "above", "before", "from", "present", "in"]
    value: Any
    or_missing: bool = False


# Clauses, tried in order. Each gives a value or a further case; the last has no tests.
Case = list[tuple[list[Test], Any]]
