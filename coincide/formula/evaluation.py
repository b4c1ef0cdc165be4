"""Computing an expression's column. A missing value in gives a missing value out."""

from collections.abc import Callable
from dataclasses import replace
from numbers import Real
from typing import Any

import numpy as np

from coincide.data.codes import as_category
from coincide.data.column import Column, booleans, objects
from coincide.data.source import Table, as_column
from coincide.data.units import duration, instant
from coincide.errors import CoincideError, suggest
from coincide.formula.expression import (
    SCALINGS,
    Call,
    Constant,
    Expression,
    Name,
    constant,
    numpy_function,
    source,
)
from coincide.registry import Detector, blame

_EQUALITIES = {"np.equal", "np.not_equal", "np.isin"}
_ORDERINGS = {"np.less", "np.less_equal", "np.greater", "np.greater_equal"}
_KEEP_WHOLE = {"np.add", "np.subtract", "np.multiply", "np.floor_divide", "np.remainder"}
_KEEP_WHOLE |= {"np.negative", "np.positive", "np.abs", "np.minimum", "np.maximum", "np.clip"}
_NEED_EVERY_DIGIT = {"np.subtract", "np.floor_divide", "np.remainder", *_EQUALITIES, *_ORDERINGS}
_READ_GAPS = {"np.nan_to_num", "np.fmax", "np.fmin", "np.isfinite"}
_KEYWORDS = {"decimals", "min", "max", "a_min", "a_max", "nan", "posinf", "neginf", "bins", "right"}


Moments = Callable[[Expression], tuple[float, float, float]]  # weight, mean and variance


def freeze(expression: Expression, moments: Moments) -> Expression:
    """Replace `center` and `standardize` by arithmetic on a table's mean and deviation."""
    if not isinstance(expression, Call):
        return expression
    arguments = tuple(freeze(part, moments) for part in expression.arguments)
    keywords = tuple((name, freeze(part, moments)) for name, part in expression.keywords)
    if expression.target is not None or expression.function not in SCALINGS:
        return replace(expression, arguments=arguments, keywords=keywords)
    _, mean, variance = moments(arguments[0])
    centred = Call("np.subtract", (arguments[0], constant(mean)))
    if expression.function == "center" or variance == 0:
        return centred
    return Call("np.divide", (centred, constant(variance**0.5)))


def moments_of(
    expression: Expression, table: Table, weights: np.ndarray | None
) -> tuple[float, float, float]:
    column = evaluate(expression, table)
    if not isinstance(column, Column) or column.kind != "number":
        raise CoincideError("Only a column of numbers can be centred or standardised.")
    known = np.isfinite(column.values)
    # Summed over sorted distinct values, so that row order cannot move a tie on a window's edge.
    distinct, inverse = np.unique(column.values[known], return_inverse=True)
    counts = np.bincount(inverse, None if weights is None else weights[known])
    if not counts.any():
        return 0.0, 0.0, 0.0
    mean = float(np.average(distinct, weights=counts))
    return float(counts.sum()), mean, float(np.average((distinct - mean) ** 2, weights=counts))


def evaluate(expression: Expression, table: Table) -> Any:
    """Return a frozen expression's `Column`, or its plain value if it uses no column."""
    if isinstance(expression, Name):
        return table[expression.column]
    if isinstance(expression, Constant):
        return expression.value
    name, target = expression.function, expression.target
    operands = [evaluate(part, table) for part in expression.arguments]
    keywords = {key: evaluate(part, table) for key, part in expression.keywords}
    columns = [part for part in (*operands, *keywords.values()) if isinstance(part, Column)]
    if isinstance(target, Detector):
        if not target.categorical or len(operands) != 1 or not columns:
            raise CoincideError(f"{name}(...) is a whole term, and cannot be part of another.")
        return as_category(columns[0])
    with blame(f"The function {name}"), np.errstate(all="ignore"):
        if target is None:
            value = _apply_numpy(name, operands, keywords)
        else:
            value = target(*map(_native, operands), **{k: _native(v) for k, v in keywords.items()})
    if not columns:
        return value.item() if isinstance(value, np.generic) else value
    column = value if isinstance(value, Column) else as_column(name, value)
    if len(column) != len(columns[0]):
        raise CoincideError(f"{name} gave {len(column):,} values for {len(columns[0]):,} rows.")
    return replace(column, name=source(expression))


def _native(operand: Any) -> Any:
    """Hand out a copy, so that a user's function cannot change the input."""
    return operand.native().copy() if isinstance(operand, Column) else operand


def _apply_numpy(name: str, operands: list[Any], keywords: dict[str, Any]) -> Any:
    function: Any = numpy_function(name)
    most = function.nin if isinstance(function, np.ufunc) else 2 + (name in ("np.where", "np.clip"))
    # numpy's further arguments include `out`, which would write into the input.
    if len(operands) > (1 if name == "np.nan_to_num" else most) or set(keywords) - _KEYWORDS:
        raise CoincideError(f"{name} cannot take these arguments in a formula.")
    columns = [operand for operand in operands if isinstance(operand, Column)]
    if not columns:
        return function(*(o + 0.0 if name == "np.power" else o for o in operands), **keywords)
    if name in ("np.isnan", "np.isnat"):
        return columns[0].missing
    if name == "np.where":
        return _where(*operands)
    if name in ("np.logical_and", "np.logical_or"):
        if any(column.kind == "vector" for column in columns):
            raise CoincideError("A vector is neither true nor false.")
        return _logic(name, operands)
    if name in _EQUALITIES | _ORDERINGS:
        operands = _comparable(operands, columns)
    first = columns[0]
    if name in _EQUALITIES | _ORDERINGS and first.kind == "category" and len(columns) == 1:
        return _compare_levels(name, first, operands)
    missing = np.logical_or.reduce([column.missing for column in columns])
    if name in _EQUALITIES | _ORDERINGS and all(c.kind == "category" for c in columns):
        outcome = np.zeros(len(first), bool)
        ranked = all(c.ordered and np.array_equal(c.levels, first.levels) for c in columns)
        present = [column.take(~missing) for column in columns]
        outcome[~missing] = function(*(c.values if ranked else c.native() for c in present))
        return booleans(name, outcome, missing)
    dated = next((column for column in columns if column.kind == "date"), None)
    if len({bool(c.zone) for c in columns if c.dtype.kind == "M"}) > 1:
        raise CoincideError("One of these dates has a time zone, and the other has none.")
    value = function(*(_operand(o, name, dated) for o in operands), **keywords)
    if name in _READ_GAPS:
        return value
    if value.dtype == bool and value.ndim == 1:
        return booleans(name, value, missing)
    column = as_column(name, value)
    if column.kind != "number":
        zone = max(c.zone for c in columns) if column.dtype.kind == "M" else ""
        return replace(column, zone=zone)
    whole = all(o.is_integer if isinstance(o, Column) else type(o) is int for o in operands)
    values = np.where(missing, np.nan, column.values)
    whole = whole and name in _KEEP_WHOLE and bool((np.abs(values[~missing]) < 2**53).all())
    return replace(column, values=values, dtype=np.dtype(np.int64) if whole else column.dtype)


def _logic(name: str, operands: list[Any]) -> Column:
    """A missing value leaves the answer open only if the other side does not settle it."""
    first, second = (np.asarray(_operand(o, name, None), np.float64) for o in operands)
    settling = name == "np.logical_or"
    settled = (~np.isnan(first) & ((first != 0) == settling)) | (
        ~np.isnan(second) & ((second != 0) == settling)
    )
    return booleans(name, settled == settling, ~settled & (np.isnan(first) | np.isnan(second)))


def _comparable(operands: list[Any], columns: list[Column]) -> list[Any]:
    """Refuse a constant that could never equal the column, and give it the column's precision."""
    column = columns[0]
    texts = (
        {isinstance(level, str) for level in column.levels[[0, -1]]}
        if len(column.levels)
        else {False}
    )

    def checked(value: Any) -> Any:
        if isinstance(value, list):
            return [checked(item) for item in value]
        if value is None:
            raise CoincideError("Nothing equals None. Write np.isnan(x) to find missing values.")
        if isinstance(value, str | Real) and column.kind != "date" and not column.missing.all():
            if isinstance(value, str) not in texts:
                held = "text" if True in texts else "no text"
                raise CoincideError(f"{column.name!r} holds {held}, so it never equals {value!r}.")
            if column.dtype == np.float32 and isinstance(value, float):
                return float(np.float32(value))
        return value

    return list(map(checked, operands))


def _operand(operand: Any, function: str, dated: Column | None) -> Any:
    if isinstance(operand, list) and dated:
        return [_operand(item, function, dated) for item in operand]
    if isinstance(operand, str):
        if dated is None:
            raise CoincideError(f"Numbers cannot be combined with the text {operand!r}.")
        try:
            return np.timedelta64(round(duration(operand)), "us")
        except CoincideError:
            return instant(operand, dated.zone)
    if not isinstance(operand, Column):
        return operand
    if operand.kind == "date":
        return operand.native()
    if operand.kind == "category":
        if operand.levels.dtype.kind not in "biuf":
            raise CoincideError(f"{operand.name!r} holds categories, but numbers are needed here.")
        return np.append(operand.levels.astype(np.float64), np.nan)[operand.values]
    exact = operand.exact is not None and function in _NEED_EVERY_DIGIT
    return operand.exact if exact else operand.values


def _compare_levels(name: str, column: Column, operands: list[Any]) -> Column:
    """Compare each level once. Ordered levels compare by rank."""
    function: Any = numpy_function(name)
    levels = column.levels.astype(object)
    other = next(operand for operand in operands if operand is not column)
    if name == "np.isin":
        outcome = np.array([level in list(other) for level in levels], bool)
    else:
        if column.ordered and name in _ORDERINGS:
            if other not in levels.tolist():
                raise CoincideError(
                    f"{column.name!r} has no level {other!r}. {suggest(other, levels)}"
                )
            levels, other = np.arange(len(levels)), levels.tolist().index(other)
        outcome = function(*(levels if o is column else objects([other]) for o in operands))
    return booleans(name, np.append(outcome, False)[column.values], column.missing)


def _where(condition: Any, chosen: Any, otherwise: Any) -> np.ndarray:
    test = np.asarray(_operand(condition, "np.where", None), np.float64)
    branches = [np.asarray(_native(branch)) for branch in (chosen, otherwise)]
    kinds = {branch.dtype.kind for branch in branches}
    if kinds == {"M"} or kinds == {"m"}:
        return np.where(
            np.isnan(test), np.array("NaT", branches[0].dtype), np.where(test, *branches)
        )
    plain = kinds <= set("iuf")
    value = np.where(test, *(branch if plain else branch.astype(object) for branch in branches))
    if np.isnan(test).any():
        return np.where(np.isnan(test), np.nan if plain else None, value)  # type: ignore
    return value
