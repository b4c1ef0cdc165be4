"""A model as plain JSON values, and back. Reading trusts nothing: compiled code will use it."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from coincide.data.column import objects
from coincide.errors import CoincideError
from coincide.formula.expression import Call, Constant, Expression, constant, source
from coincide.formula.parsing import parse
from coincide.registry import Detector
from coincide.trees.inputs import Input
from coincide.trees.model import Model
from coincide.trees.nodes import NODE, Shape

_KINDS = ("number", "date", "duration", "category")
_COLUMN_KINDS = {*_KINDS[:3], "float32", "long", "boolean", "text", "instant", "vector", "other"}
_LATEST_TIME = 2.0**62


class Damaged(ValueError):
    """The values are not those of a saved tree."""


def require(holds: Any, fault: str) -> None:
    if not holds:
        raise Damaged(fault)


def entry(values: Any, name: str, *kinds: type) -> Any:
    """One field of a JSON object, which must be of one of these types."""
    require(isinstance(values, dict) and name in values, f"{name!r} is absent")
    require(type(values[name]) in kinds, f"{name!r} has the wrong type")
    return values[name]


def encode(model: Model) -> dict[str, Any]:
    return {
        "classes": _encode_values(model.classes),
        "class_scale": model.scale.tolist(),
        "columns": dict(model.kinds),
        "inputs": [_encode_input(one) for one in model.inputs],
        "nodes": [_encode_node(model, at) for at in range(len(model.counts))],
    }


def decode(saved: dict[str, Any]) -> Model:
    classes = _decode_values(entry(saved, "classes", dict))
    kinds = entry(saved, "columns", dict)
    require(all(kind in _COLUMN_KINDS for kind in kinds.values()), "a column's kind is unknown")
    inputs = tuple(_decode_input(one, list(kinds)) for one in entry(saved, "inputs", list))
    shape, counts = _decode_nodes(entry(saved, "nodes", list), inputs, len(classes))
    scale = np.array(_weights(entry(saved, "class_scale", list), len(classes)))
    require((counts[0] * scale).any(), "the classes have no weight")
    return Model(shape, inputs, kinds, classes, counts, scale)


def _encode_values(values: np.ndarray) -> dict[str, Any]:
    """Levels or classes. Those that JSON has no type for, such as intervals, become text."""

    def plain(value: Any) -> Any:
        value = value.item() if isinstance(value, np.generic) else value
        if isinstance(value, tuple):
            return list(map(plain, value))
        finite = isinstance(value, float) and math.isfinite(value)
        return value if finite or isinstance(value, str | int) else str(value)

    if values.dtype.kind in "Mm":
        return {"type": values.dtype.name, "values": values.astype(np.int64).tolist()}
    kind = values.dtype.name if values.dtype.kind in "biuf" else "object"
    return {"type": kind, "values": list(map(plain, values.tolist()))}


def _decode_values(saved: dict[str, Any]) -> np.ndarray:
    def hashable(value: Any) -> Any:
        require(isinstance(value, str | int | float | list), "a level is not a plain value")
        return tuple(map(hashable, value)) if isinstance(value, list) else value

    dtype, values = np.dtype(entry(saved, "type", str)), entry(saved, "values", list)
    require(dtype.kind in "biufMmO", "the type of some levels is unknown")
    found = objects(list(map(hashable, values))) if dtype.kind == "O" else np.array(values, dtype)
    require(found.ndim == 1 and len(set(found.tolist())) == len(found), "levels repeat")
    return found


def _encode_input(one: Input) -> dict[str, Any]:
    def refuse(cause: str) -> CoincideError:
        return CoincideError(
            f"save cannot express the term {one.term}: {cause}, and a saved tree holds no code. "
            "Compute it as a column first, and fit the tree on that."
        )

    def literal(value: Any) -> Any:
        value = value.tolist() if isinstance(value, np.ndarray | np.generic) else value
        return list(map(literal, value)) if isinstance(value, list | tuple) else value

    def standalone(part: Expression) -> Expression:
        """The expression, with the values that `env` gave written out."""
        if isinstance(part, Constant):
            return part if part.text.startswith("np.") else constant(literal(part.value))
        if not isinstance(part, Call):
            return part
        if part.target is not None and not isinstance(part.target, Detector):
            raise refuse(f"{part.function} is a function from env")
        keywords = tuple((name, standalone(value)) for name, value in part.keywords)
        return replace(part, arguments=tuple(map(standalone, part.arguments)), keywords=keywords)

    if one.key:
        raise refuse("its key comes from a detector")
    text = source(standalone(one.expression))
    try:
        _expression(text, list(one.columns))
    except (CoincideError, Damaged):
        raise refuse("it uses a value from env that has no literal") from None
    saved: dict[str, Any] = {
        "name": one.name,
        "term": one.term,
        "expression": text,
        "kind": one.kind,
    }
    if one.kind == "category":
        return saved | {
            "gaps": one.gaps,
            "levels": _encode_values(one.levels),
            "ordered": one.ordered,
        }
    optional = {"zoned": one.zoned, "origin": one.origin}
    saved |= {name: value for name, value in optional.items() if value}
    return saved | {"gaps": one.gaps, "element": one.element}


def _expression(text: str, columns: list[str]) -> Expression:
    """Read by the formula language, which runs nothing but its own functions."""
    formula = parse(f"~ I({text})", columns)
    require(len(formula.right) == 1 and not formula.right[0].detector, "an input is not one term")
    return formula.right[0].arguments[0]


def _decode_input(saved: Any, columns: list[str]) -> Input:
    kind = entry(saved, "kind", str)
    require(kind in _KINDS, f"the kind {kind!r} is unknown")
    expression = _expression(entry(saved, "expression", str), columns)
    name, term = entry(saved, "name", str), entry(saved, "term", str)
    one = Input(name, term, expression, kind, entry(saved, "gaps", bool))
    if kind == "category":
        levels = _decode_values(entry(saved, "levels", dict))
        return replace(one, levels=levels, ordered=entry(saved, "ordered", bool))
    element = entry(saved, "element", int, type(None))
    require(element is None or 0 <= element < 2**31, "a vector's position is out of range")
    origin = entry(saved, "origin", int) if "origin" in saved else 0
    require(abs(origin) <= (2**64 if kind == "number" else 0), "an origin is out of range")
    return replace(one, element=element, zoned=saved.get("zoned") is True, origin=origin)


def _encode_node(model: Model, at: int) -> dict[str, Any]:
    node = model.shape.nodes[at]
    if not node["branches"]:
        return {"counts": [int(c) if c.is_integer() else c for c in model.counts[at].tolist()]}
    saved = {"input": int(node["column"]), "missing": int(node["missing"])}
    if node["other"] < 0:
        threshold = float(node["threshold"])
        return saved | {"threshold": None if threshold == math.inf else threshold}
    levels: list[list[int]] = [[] for _ in range(node["branches"])]
    for code, branch in model.routes(at).tolist():
        levels[branch].append(code)
    return saved | {"levels": levels, "other": int(node["other"])}


def _weights(values: list[Any], classes: int) -> list[float]:
    require(len(values) == classes, "weights and classes differ in number")
    require(all(type(v) in (int, float) and 0 <= v < 1e100 for v in values), "a weight is invalid")
    return list(map(float, values))


def _index(values: Any, name: str, size: int) -> int:
    require(0 <= entry(values, name, int) < size, f"{name!r} is out of range")
    return values[name]


def _decode_nodes(
    saved: list[Any], inputs: tuple[Input, ...], classes: int
) -> tuple[Shape, np.ndarray]:
    """Nodes come level by level, so their order alone says whose children they are."""
    records: list[tuple[Any, ...]] = []
    routes: list[tuple[int, int]] = []
    leaves, child = {}, 1
    for at, node in enumerate(saved):
        require(at < child and isinstance(node, dict), "a node has no place in the tree")
        if "counts" in node:
            leaves[at] = _weights(entry(node, "counts", list), classes)
            require(any(leaves[at]), "a leaf is empty")
            records.append((0.0, 0, child, 0, 0, 0, len(routes), len(routes)))
            continue
        column, first = _index(node, "input", len(inputs)), len(routes)
        one, threshold, branches, other = inputs[column], 0.0, 2, -1
        if one.kind == "category":
            groups = entry(node, "levels", list)
            branches, other = len(groups), _index(node, "other", len(groups))
            routes += _decode_routes(groups, len(one.levels))
        elif (threshold := entry(node, "threshold", float, int, type(None))) is None:
            threshold = math.inf
        else:
            limit = math.inf if one.kind == "number" else _LATEST_TIME
            require(abs(threshold) < limit, "a threshold is out of range")
        missing = _index(node, "missing", branches)
        records.append((threshold, column, child, branches, missing, other, first, len(routes)))
        child += branches
    require(child == len(saved), "some nodes are absent")
    counts = np.zeros((len(saved), classes))
    for at in reversed(range(len(saved))):
        _, _, first, branches, *_ = records[at]
        counts[at] = leaves[at] if at in leaves else counts[first : first + branches].sum(axis=0)
    return Shape(np.array(records, NODE), np.array(routes, np.int32).reshape(-1, 2)), counts


def _decode_routes(groups: list[Any], levels: int) -> list[tuple[int, int]]:
    require(len(groups) > 1 and all(type(g) is list for g in groups), "a split has no branches")
    routes = [(code, branch) for branch, group in enumerate(groups) for code in group]
    require(
        all(type(code) is int and 0 <= code < levels for code, _ in routes), "a level is unknown"
    )
    require(len(dict(routes)) == len(routes), "a level has two branches")
    return sorted(routes)
