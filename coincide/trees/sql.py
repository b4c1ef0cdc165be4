"""Nested cases as a standard SQL expression."""

import math
from typing import Any

import numpy as np

from coincide.data.cases import Case, Operand, Test
from coincide.errors import CoincideError
from coincide.trees.zones import date_text

_MOST_CHARACTERS = 100_000  # of one term, since some functions repeat their operands
_REMAINDER = "({0} - {1} * FLOOR({0} / NULLIF({1}, 0)))"


def _logarithm(function: str) -> str:
    return f"CASE WHEN {{0}} > 0 THEN {function} WHEN {{0}} = 0 THEN -9e999 END"


# Databases fail or give NULL where numpy gives NaN or an infinity (9e999), hence the cases.
_FUNCTIONS = {
    "add": "({0} + {1})",
    "subtract": "({0} - {1})",
    "multiply": "({0} * {1})",
    "divide": "CASE WHEN {1} <> 0 THEN {0} / {1} WHEN {1} = 0 AND {0} <> 0 THEN {0} * 9e999 END",
    "floor_divide": "CASE WHEN {1} <> 0 THEN FLOOR({0} / {1}) WHEN {1} = 0 THEN {0} * 9e999 END",
    "remainder": _REMAINDER,
    "mod": _REMAINDER,
    "power": "POWER({0}, {1})",
    "negative": "(- {0})",
    "positive": "{0}",
    "square": "({0} * {0})",
    "abs": "ABS({0})",
    "absolute": "ABS({0})",
    "sqrt": "CASE WHEN {0} >= 0 THEN SQRT({0}) END",
    "exp": "EXP({0})",
    "log": _logarithm("LN({0})"),
    "log2": _logarithm("LN({0}) / LN(2e0)"),
    "log10": _logarithm("LN({0}) / LN(10e0)"),
    "log1p": _logarithm("LN({0})").replace("{0}", "(1 + {0})"),
    "sin": "SIN({0})",
    "cos": "COS({0})",
    "floor": "FLOOR({0})",
    "ceil": "CEIL({0})",
    "minimum": "CASE WHEN {0} < {1} THEN {0} WHEN {0} >= {1} THEN {1} END",
    "maximum": "CASE WHEN {0} > {1} THEN {0} WHEN {0} <= {1} THEN {1} END",
    "equal": "({0} = {1})",
    "not_equal": "({0} <> {1})",
    "less": "({0} < {1})",
    "less_equal": "({0} <= {1})",
    "greater": "({0} > {1})",
    "greater_equal": "({0} >= {1})",
    "logical_and": "({0} <> 0 AND {1} <> 0)",
    "logical_or": "({0} <> 0 OR {1} <> 0)",
    "logical_not": "({0} = 0)",
    "isin": "({0} IN {1})",
    "isnan": "({0} IS NULL)",
}


def sql_of(case: Case, indent: str = "") -> str:
    if len(case) == 1:
        return _literal(case[0][1])
    lines, inner = ["CASE"], indent + "  "
    for tests, outcome in case:
        value = sql_of(outcome, inner) if isinstance(outcome, list) else _literal(outcome)
        condition = " AND ".join(map(_test, tests))
        lines.append(f"{inner}WHEN {condition} THEN {value}" if tests else f"{inner}ELSE {value}")
    return "\n".join([*lines, f"{indent}END"])


def _literal(value: Any) -> str:
    if isinstance(value, bool):
        return "TRUE" if value else "FALSE"
    if isinstance(value, int):
        return str(value)
    if isinstance(value, float):
        # With an exponent it is a double everywhere, and never a decimal.
        text = repr(float(value)) if math.isfinite(value) else "9e999" if value > 0 else "-9e999"
        return text if "e" in text else f"{text}e0"
    if isinstance(value, list):
        return f"({', '.join(map(_literal, value))})"
    return _quoted(str(value), "'")


def _quoted(text: str, mark: str) -> str:
    if "\0" in text:
        raise CoincideError(f"SQL cannot hold the NUL character in {text!r}.")
    return mark + text.replace(mark, 2 * mark) + mark


def _test(test: Test) -> str:
    operand, bound = _operand(test.operand), test.value
    match test.relation:
        case "at_most":
            return f"{operand} <= {_literal(bound)}"
        case "above" if isinstance(bound, int):  # whose difference could overflow
            return f"{operand} > {bound}"
        case "above":  # as a difference, because some databases rank NaN above every number
            return f"{_literal(bound)} - {operand} < 0"
        case "before" | "from" if test.operand.kind == "instant":
            # SQLite compares text, and this sorts rightly against times with or without an offset.
            last = str(np.datetime64(bound - 1, "us")).replace("T", " ")
            return f"{operand} {'<=' if test.relation == 'before' else '>'} '{last}+00:00'"
        case "before" | "from":
            time = date_text(bound)
            return f"{operand} {'<' if test.relation == 'before' else '>='} '{time}'"
        case "present":
            return f"{_part(test.operand)} IS NOT NULL"
    if not test.or_missing:
        return f"{operand} IN {_literal(bound)}"
    missing = f"{_part(test.operand)} IS NULL"
    return f"({operand} IN {_literal(bound)} OR {missing})" if bound else missing


def _part(operand: Operand) -> str:
    """An operand inside a function: numbers are doubles, with NULL for NaN."""
    text = _operand(operand)
    if operand.function == "constant" or operand.kind not in ("number", "boolean"):
        return text
    if operand.kind == "boolean":
        return f"CAST({text} AS INTEGER)"
    return f"NULLIF(CAST({text} AS DOUBLE PRECISION), 9e999 - 9e999)"


def _operand(operand: Operand) -> str:
    if operand.kind in ("duration", "vector"):
        raise CoincideError(
            f"to_sql cannot express {operand.value or 'a term'!r}: databases share no type for a "
            f"{operand.kind}. Turn it into plain numbers first, and fit the tree on those."
        )
    if operand.function == "column":
        return _quoted(operand.value, '"')
    if operand.function == "constant":
        return _literal(float(operand.value) if type(operand.value) is bool else operand.value)
    parts = list(map(_part, operand.parts))
    if operand.function == "divide" and operand.parts[1].function == "constant":
        return f"({parts[0]} / {parts[1]})"
    text = _FUNCTIONS[operand.function].format(*parts)
    if len(text) > _MOST_CHARACTERS:
        raise CoincideError("to_sql cannot express a term this deep. Compute it as a column first.")
    return text
