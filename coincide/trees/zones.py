"""Keeping a tree's times the same instants, whichever zone new rows come in."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace

from coincide.data.source import Table
from coincide.data.units import instant
from coincide.errors import CoincideError
from coincide.formula.evaluation import evaluate
from coincide.formula.expression import Call, Constant, Expression, columns_of, constant


def anchored(expression: Expression, table: Table) -> Expression:
    """Write in UTC each date that a formula gave on the clock of a training column."""
    if not isinstance(expression, Call):
        return expression
    parts = [anchored(part, table) for part in expression.arguments]
    if expression.target is None and any(table[name].zone for name in columns_of(*parts)):
        zone = max(evaluate(part, table).zone for part in parts if columns_of(part))

        def in_utc(value: object) -> object:
            if isinstance(value, list):
                return list(map(in_utc, value))
            with suppress(CoincideError):  # a duration
                return f"{instant(value, zone)}Z" if isinstance(value, str) else value
            return value

        for at, part in enumerate(parts):
            if zone and isinstance(part, Constant) and isinstance(part.value, str | list):
                parts[at] = constant(in_utc(part.value))
    return replace(expression, arguments=tuple(parts))


def check_zones(table: Table, kinds: Mapping[str, str]) -> None:
    """A time without a zone is no instant, so neither kind can stand in for the other."""
    for name, kind in kinds.items():
        column = table[name]
        if kind not in ("date", "instant") or column.dtype.kind != "M":
            continue
        if bool(column.zone) != (kind == "instant") and not column.missing.all():
            raise zone_error(name, kind == "instant")


def zone_error(name: str, had_zone: bool) -> CoincideError:
    if had_zone:
        return CoincideError(
            f"{name!r} had a time zone when the tree was fitted, but here it has none. "
            "Give these times their zone."
        )
    return CoincideError(
        f"{name!r} had no time zone when the tree was fitted, but here it has one. "
        "Convert these times to the clock of the training rows, and remove the zone."
    )
