"""Nested cases as a polars expression."""

import operator
import re
from collections.abc import Callable
from typing import Any

import polars as pl

from coincide.data.cases import Case, Operand, Test

# Of operands that are Float64, with null for missing.
_FUNCTIONS: dict[str, Callable[..., pl.Expr]] = {
    "add": operator.add,
    "subtract": operator.sub,
    "multiply": operator.mul,
    # A plain constant would be inverted and multiplied, which rounds differently.
    "divide": lambda a, b: a / (b + a.is_null()),
    "floor_divide": operator.floordiv,
    "remainder": operator.mod,
    "mod": operator.mod,
    "power": operator.pow,
    "negative": operator.neg,
    "positive": lambda a: a,
    "square": lambda a: a * a,
    "absolute": pl.Expr.abs,
    "log2": lambda a: a.log(2),
    "minimum": lambda a, b: pl.when(a < b).then(a).when(a >= b).then(b),
    "maximum": lambda a, b: pl.when(a > b).then(a).when(a <= b).then(b),
    "equal": operator.eq,
    "not_equal": operator.ne,
    "less": operator.lt,
    "less_equal": operator.le,
    "greater": operator.gt,
    "greater_equal": operator.ge,
    "logical_and": lambda a, b: (a != 0) & (b != 0),
    "logical_or": lambda a, b: (a != 0) | (b != 0),
    "logical_not": lambda a: a == 0,
    "isnan": pl.Expr.is_null,
}


def expression_of(case: Case, name: str) -> pl.Expr:
    """Return an expression that gives a value for every row."""
    if len(case) == 1:
        return pl.repeat(case[0][1], pl.len(), dtype=pl.Series([case[0][1]]).dtype).alias(name)
    return _case(case).alias(name)


def _case(case: Case) -> pl.Expr:
    # A chain of `when` would nest as deep as it is long.
    clauses = []
    for tests, outcome in case:
        if isinstance(outcome, list):
            value = _case(outcome)
        else:
            value = pl.lit(outcome, pl.Int64 if type(outcome) is int else None)
        clauses.append(pl.when(*map(_test, tests)).then(value) if tests else value)
    return pl.coalesce(clauses)


def _test(test: Test) -> pl.Expr:
    if test.relation == "in":
        exact = test.operand.function == "column" and any(
            type(level) is int and abs(level) >= 2**53 for level in test.value
        )
        value = _column(test.operand.value) if exact else _operand(test.operand)
        found = value.is_in(test.value) if exact else _among(value, test.operand, test.value)
        return found.fill_null(test.or_missing)
    value = _operand(test.operand)
    if test.relation == "present":
        return value.is_not_null()
    bound = test.value
    if test.operand.kind == "number" and isinstance(bound, int):  # too long for a float
        value = _column(test.operand.value).cast(pl.Int128, strict=False)
        bound = pl.lit(bound, pl.Int128)
    relations = {"at_most": value.le, "above": value.gt, "before": value.lt, "from": value.ge}
    return relations[test.relation](bound)


def _among(value: pl.Expr, operand: Operand, levels: list[Any]) -> pl.Expr:
    dtype = pl.String if operand.kind == "text" else pl.Float64
    listed = levels if operand.kind == "text" else list(map(float, levels))
    return value.is_in(pl.Series(listed, dtype=dtype).implode())


def _column(name: str) -> pl.Expr:
    is_pattern = name == "*" or (name.startswith("^") and name.endswith("$"))
    return pl.col(f"^{re.escape(name)}$" if is_pattern else name)


def _operand(operand: Operand) -> pl.Expr:
    """Text as String, times as microseconds, and all else as Float64; missing is null."""
    function, parts = operand.function, operand.parts
    if function == "column":
        value = _column(operand.value)
    elif function == "constant":
        value = pl.lit(operand.value)
    elif function == "element":
        vector = _operand(parts[0]).cast(pl.List(pl.Float64))
        value = vector.list.get(operand.value, null_on_oob=True)
    elif function == "isin":
        value = _among(_operand(parts[0]), parts[0], parts[1].value)
    else:
        value = (_FUNCTIONS.get(function) or getattr(pl.Expr, function))(*map(_operand, parts))
    match operand.kind:
        case "text":
            return value.cast(pl.String)
        case "date" | "instant":
            return value.dt.epoch("us")
        case "duration":
            return value.cast(pl.Duration("us")).dt.total_microseconds()  # a time of day too
        case "vector":
            return value
    return value.cast(pl.Float64).fill_nan(None)
