"""A tree in words: one rule for each leaf, in the user's own names and levels."""

import math
import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from datetime import timedelta
from typing import Any

import numpy as np

from coincide.display.summary import percent, shown
from coincide.trees.inputs import Input
from coincide.trees.model import Model, time_after


class Rule(str):
    """One leaf's rule as text, with its parts as attributes.

    Attributes:
        conditions: What a row must meet, one condition for each column.
        prediction: The class of such rows.
        support: How many training rows meet them; with weights, their total weight.
        error: The share of those rows in another class; with priors, weighted by them.
        leaf: The leaf's number, as `Tree.apply` gives it.
    """

    conditions: tuple[str, ...]
    prediction: Any
    support: float
    error: float
    leaf: int

    @property
    def condition(self) -> str:
        return " and ".join(self.conditions) or "always"


class Rules(tuple[Rule, ...]):
    """Rules that print one to a line. Each row meets exactly one of them."""

    def __repr__(self) -> str:
        return "\n".join(self)


@dataclass(frozen=True)
class Allowed:
    """The values of one input that lead to a node."""

    low: float = -np.inf  # excluded
    high: float = np.inf
    codes: frozenset[int] = frozenset()
    negated: bool = True  # whether `codes` are the levels that do not lead here
    missing: bool = True

    def narrowed(self, model: Model, child: int) -> "Allowed":
        """Those of the values that also take the branch to `child`."""
        parent = model.parents[child]
        node = model.shape.nodes[parent]
        branch = child - node["child"]
        allowed = replace(self, missing=self.missing and bool(node["missing"] == branch))
        if node["other"] < 0:
            if branch:
                return replace(allowed, low=max(self.low, float(node["threshold"])))
            return replace(allowed, high=min(self.high, float(node["threshold"])))
        codes, branches = model.routes(parent).T
        if node["other"] == branch:
            barred = frozenset(codes[branches != branch].tolist())
            return replace(
                allowed, codes=self.codes | barred if self.negated else self.codes - barred
            )
        taken = frozenset(codes[branches == branch].tolist())
        taken = taken - self.codes if self.negated else taken & self.codes
        return replace(allowed, codes=taken, negated=False)


def rules_of(model: Model, leaves: Iterable[int]) -> Rules:
    """The rules of some leaves, given by their places from the left."""
    known: dict[int, dict[int, tuple[Allowed, str]]] = {0: {}}
    classes, rules = model.classes.tolist(), []
    for leaf in leaves:
        path = [node := int(model.leaves[leaf])]
        while path[-1] not in known:
            path.append(int(model.parents[path[-1]]))
        for child in reversed(path[:-1]):
            above = known[parent := int(model.parents[child])]
            column = int(model.shape.nodes["column"][parent])
            allowed = above.get(column, (Allowed(), ""))[0].narrowed(model, child)
            known[child] = above | {column: (allowed, describe(model.inputs[column], allowed))}
        conditions = tuple(text for _, text in known[node].values())
        prediction = classes[model.winners[node]]
        support = float(model.counts[node].sum())
        support = int(support) if support.is_integer() else support
        error = 1 - float(model.shares[node].max())
        opening = f"if {' and '.join(conditions)} then" if conditions else "always"
        size = f"{shown(support)} row{'s' * (support != 1)}"
        rule = Rule(f"{opening} {level_text(prediction)}  ({size}, {percent(error)} error)")
        rule.conditions, rule.prediction, rule.leaf = conditions, prediction, int(leaf)
        rule.support, rule.error = support, error
        rules.append(rule)
    return Rules(rules)


def describe(one: Input, allowed: Allowed) -> str:
    name = shown(one.name)
    text = (_levels if one.kind == "category" else _interval)(name, one, allowed)
    if text is None:
        return f"{name} is missing"
    if not text:
        return f"{name} is anything" if allowed.missing else f"{name} is not missing"
    return f"({text} or {name} is missing)" if allowed.missing and one.gaps else text


def _interval(name: str, one: Input, allowed: Allowed) -> str | None:
    """None if no value is allowed, and "" if all are."""
    low, high = allowed.low, allowed.high
    if low >= high:
        return None
    # Times read better from the start of a day than up to the end of the one before.
    above, after, below = (">", "<", "<=") if one.kind == "number" else (">=", "<=", "<")
    if high == np.inf:
        return "" if low == -np.inf else f"{name} {above} {_bound(one, low)}"
    start = "" if low == -np.inf else f"{_bound(one, low)} {after} "
    return f"{start}{name} {below} {_bound(one, high)}"


def _bound(one: Input, threshold: float) -> str:
    if one.origin:
        return str(one.origin + math.floor(threshold))
    if one.kind == "number":
        return repr(threshold + 0.0).removesuffix(".0")
    if one.kind == "date":
        return date_text(time_after(threshold), " UTC" if one.zoned else "")
    return str(timedelta(microseconds=time_after(threshold))).removesuffix(", 0:00:00")


def date_text(microseconds: int, zone: str) -> str:
    text = str(np.datetime64(microseconds, "us")).rstrip("0").rstrip(".")
    return (text.replace("T", " ") + zone).removesuffix(" 00:00:00")


def _levels(name: str, one: Input, allowed: Allowed) -> str | None:
    """None if no level of the training rows is allowed, and "" if all are."""
    count = len(one.levels) - len(allowed.codes) if allowed.negated else len(allowed.codes)
    if count in (0, len(one.levels)):
        return "" if count else None
    inside = np.full(len(one.levels), allowed.negated)
    inside[list(allowed.codes)] = not allowed.negated
    codes = np.flatnonzero(inside)
    if count == 1:
        return f"{name} is {level_text(one.levels[codes[0]])}"
    if one.ordered and codes[-1] - codes[0] == count - 1:
        first, last = (level_text(one.levels[code]) for code in codes[[0, -1]])
        if codes[-1] == len(inside) - 1:
            return f"{name} >= {first}"
        return f"{f'{first} <= ' if codes[0] else ''}{name} <= {last}"
    if count > max(3, len(inside) - count):
        barred = list(map(level_text, one.levels[~inside]))
        listed = f"is not {barred[0]}" if len(barred) == 1 else f"not in {{{', '.join(barred)}}}"
        return f"{name} {listed}"
    return f"{name} in {{{', '.join(map(level_text, one.levels[codes]))}}}"


def level_text(level: Any) -> str:
    """A level as it is, or in quotes where it could be read as part of the rule."""
    if isinstance(level, np.datetime64):
        return date_text(int(level.astype("M8[us]").astype(np.int64)), "")
    text = shown(str(level))
    words = {"and", "or", "not", "then", "missing", "anything"}.intersection(text.split())
    unclear = not text or text != text.strip() or words or any(c in text for c in ",{}")
    unclear = unclear and not re.fullmatch(r"[(\[][^,]+, [^,]+[)\]]", text)  # an interval
    return f'"{text}"' if unclear and isinstance(level, str) else text
