"""`C(x)`: rows coincide when their values are equal."""

from coincide.data.codes import equal_codes
from coincide.data.column import Column
from coincide.registry import Comparison, Detector


def _equal(column: Column) -> Comparison:
    return Comparison(key=equal_codes(column)[0])


def _one_value(column: Column) -> float:
    return 1.0


EQUAL = Detector("C", _equal, volume=_one_value, categorical=True, summary="The values are equal.")
