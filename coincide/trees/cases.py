"""A tree as nested cases of plain data, from which SQL and polars expressions are written."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from coincide.data.cases import Case, Operand, Test
from coincide.data.codes import observed
from coincide.data.column import Column
from coincide.errors import CoincideError
from coincide.formula.evaluation import evaluate
from coincide.formula.expression import Call, Constant, Expression, Name, columns_of
from coincide.registry import Detector
from coincide.trees.inputs import Input, kind_of
from coincide.trees.model import Model, time_after

# SQLite's parser overflows at about 20 nested cases; deeper splits repeat their parents' tests.
_MOST_NESTING = 8

_DIVISIONS = {"floor_divide", "remainder", "mod"}
_ARITHMETIC = {"add", "subtract", "multiply", "divide", "power", "negative", "positive", "square"}
_ARITHMETIC |= {"abs", "absolute", "sqrt", "exp", "log", "log2", "log10", "log1p", "sin", "cos"}
_ARITHMETIC |= {"floor", "ceil", "minimum", "maximum", *_DIVISIONS}
_COMPARISONS = {"equal", "not_equal", "less", "less_equal", "greater", "greater_equal"}
_LOGIC = {"logical_and", "logical_or", "logical_not"}


def cases_of(model: Model, target: str) -> Case:
    """The first clause whose tests all hold gives the class. `target` is named in errors."""
    operands = [_operand_of(one, model, target) for one in model.inputs]
    classes = model.classes.tolist()

    def case(root: int, nesting: int) -> Case:
        clauses: Case = []
        stack: list[tuple[int, dict[Any, Test]]] = [(root, {})]
        while stack:
            node, tests = stack.pop()
            if not model.children(node):
                clauses.append((list(tests.values()), classes[model.winners[node]]))
            elif tests and nesting < _MOST_NESTING:
                clauses.append((list(tests.values()), case(node, nesting + 1)))
            else:
                column = model.shape.nodes["column"][node]
                for child, test in reversed(_tests(model, node, operands[column])):
                    # A later cut in the same direction implies the earlier one.
                    slot = (column, test.relation) if test and test.relation != "in" else node
                    stack.append((child, tests | {slot: test} if test else tests))
        return clauses

    return case(0, 0)


def _tests(model: Model, at: int, operand: Operand) -> list[tuple[int, Test | None]]:
    """Each child with its test. The last needs none: it takes whatever the others leave."""
    node, children = model.shape.nodes[at], model.children(at)
    one = model.inputs[node["column"]]
    if one.kind == "category":
        levels: list[list[Any]] = [[] for _ in children]
        codes, branches = model.routes(at).T
        for level, branch in zip(one.levels[codes].tolist(), branches, strict=True):
            levels[branch].append(level)
        listed: list[tuple[int, Test | None]] = [
            (child, Test(operand, "in", levels[branch], bool(branch == node["missing"])))
            for branch, child in enumerate(children)
            if branch != node["other"]
        ]
        return [*listed, (children[node["other"]], None)]
    threshold, missing = float(node["threshold"]), int(node["missing"])
    if threshold == math.inf:
        test = Test(operand, "present", None)
    elif one.kind == "number":
        bound = one.origin + math.floor(threshold) if one.origin else threshold
        test = Test(operand, "at_most" if missing else "above", bound)
    else:
        test = Test(operand, "before" if missing else "from", time_after(threshold))
    return [(children[1 - missing], test), (children[missing], None)]


def _operand_of(one: Input, model: Model, target: str) -> Operand:
    def refuse(cause: str) -> CoincideError:
        return CoincideError(
            f"{target} cannot express the term {one.term}: {cause}. "
            "Compute it as a column first, and fit the tree on that."
        )

    def read(expression: Expression) -> Operand:
        if isinstance(expression, Name):
            kind = model.kinds[expression.column]
            kind = "number" if kind in ("float32", "long") else kind
            return Operand("column", kind, value=expression.column)
        if isinstance(expression, Constant) or not columns_of(expression):
            value = evaluate(expression, {})
            value = value.tolist() if hasattr(value, "tolist") else value
            kinds = {_kind_of(item) for item in (value if isinstance(value, list) else [value])}
            if len(kinds) != 1 or None in kinds:
                raise refuse(f"it holds the value {value!r}")
            return Operand("constant", str(kinds.pop()), value=value)
        return apply(expression, tuple(map(read, expression.arguments)))

    def apply(call: Call, parts: tuple[Operand, ...]) -> Operand:
        if isinstance(call.target, Detector):  # C(x)
            return parts[0]
        name, kinds = call.function.removeprefix("np."), {part.kind for part in parts}
        columns = {model.kinds[part.value] for part in parts if part.function == "column"}
        if name in {*_COMPARISONS, *_DIVISIONS, "subtract", "isin"} and "long" in columns:
            raise refuse(f"{call.function} needs every digit of integers above 2^53")
        if name in {*_COMPARISONS, "isin"} and "float32" in columns:
            parts = tuple(replace(part, value=_single(part.value)) for part in parts)
        numeric = kinds <= {"number", "boolean"}
        # Other engines floor a rounded quotient, so they differ from numpy on 1 // 0.1.
        whole = (
            name not in _DIVISIONS or not isinstance(step := parts[1].value, float) or step % 1 == 0
        )
        if call.target is None and not call.keywords and whole:
            if name in _ARITHMETIC and numeric:
                return Operand(name, "number", parts)
            if name in _COMPARISONS | _LOGIC and numeric:
                return Operand(name, "boolean", parts)
            if name in ("equal", "not_equal") and kinds == {"text"}:
                return Operand(name, "boolean", parts)
            if name == "isin" and len(kinds) == 1 and isinstance(parts[1].value, list):
                return Operand(name, "boolean", parts)
            if name == "isnan" and "vector" not in kinds:
                return Operand(name, "boolean", parts)
        raise refuse(f"it uses {call.function}" + ("" if numeric else " on what is not a number"))

    if one.key:
        raise refuse("its key comes from a detector's own code")
    operand = read(one.expression)
    if one.element is not None:
        return Operand("element", "number", (operand,), one.element)
    if one.kind == "category" and operand.kind not in ("text", "number", "boolean"):
        raise refuse("its levels are not all text, all numbers or all booleans")
    return operand


def _kind_of(value: Any) -> str | None:
    if isinstance(value, bool | str):
        return "text" if isinstance(value, str) else "boolean"
    return "number" if isinstance(value, int | float) and math.isfinite(value) else None


def column_kind(column: Column) -> str:
    """What a column holds, as far as another engine must know."""
    if column.kind == "category":
        kinds = set(map(_kind_of, observed(column).levels.tolist()))
        return (kinds.pop() if len(kinds) == 1 else None) or "other"
    if column.kind == "number" and column.dtype == np.float32:
        return "float32"
    if column.kind == "number" and column.exact is not None:
        return "long"
    return "instant" if column.zone else kind_of(column)


def _single(value: Any) -> Any:
    """A formula compares a float32 column with constants of the same precision."""
    if isinstance(value, list):
        return list(map(_single, value))
    return float(np.float32(value)) if isinstance(value, float) else value
