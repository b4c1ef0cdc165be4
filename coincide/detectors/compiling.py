"""Compiling a user's pair test, where numba can."""

import inspect
import types
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

import numpy as np

from coincide.data.column import Column
from coincide.registry import CompiledTest


def compiled_test(
    function: Callable[..., Any], columns: tuple[Column, ...], parameters: dict[str, Any]
) -> CompiledTest | None:
    """Return the test compiled, or None if its values or its code are not for numba."""
    unfit = any(c.kind == "category" or c.exact is not None for c in columns)
    if unfit or not isinstance(function, types.FunctionType):
        return None
    values = np.column_stack([column.values for column in columns])
    scalar = len(columns) == 1 and columns[0].kind != "vector"
    whole = all(column.is_integer for column in columns)
    values = np.ascontiguousarray(values[:, 0] if scalar else values, np.int64 if whole else None)
    import numba

    settings = tuple(parameters.values())
    try:
        kinds = tuple(map(numba.typeof, (values[0], values[0], *settings)))
    except (ValueError, numba.core.errors.NumbaError):
        return None
    # numba freezes globals, so a notebook that changes one needs the test compiled again.
    state = tuple(
        (v.dtype, v.shape, v.tobytes()) if isinstance(v, np.ndarray) else repr(v)
        for v in _used(function)
    )
    compiled = _quickest(_Source(function.__code__, state, function), kinds)
    return compiled and CompiledTest(compiled, values, settings)


@dataclass(frozen=True)
class _Source:
    """Equal for copies of a function, of which a cluster's worker unpickles one for each task."""

    code: types.CodeType
    state: tuple[Any, ...]
    function: types.FunctionType = field(compare=False)


def _names(code: types.CodeType) -> list[str]:
    inner = (_names(part) for part in code.co_consts if isinstance(part, types.CodeType))
    return [*code.co_names, *(name for names in inner for name in names)]


def _used(function: types.FunctionType) -> list[Any]:
    known = function.__globals__
    named = [known[name] for name in _names(function.__code__) if name in known]
    return [*inspect.getclosurevars(function).nonlocals.values(), *named]


@lru_cache(maxsize=64)
def _quickest(source: _Source, kinds: tuple[Any, ...]) -> Any:
    """Counting references to rows is slower than most tests, so first try to do without."""
    import numba
    from numba.core.errors import NumbaError, UnsupportedBytecodeError

    function = source.function
    # A user's compiled helper would inherit the ban on allocating, and keep it.
    helped = any(map(numba.extending.is_jitted, _used(function)))
    lean = isinstance(kinds[0], numba.types.Array) and not helped
    for allocates in (False, True) if lean else (True,):
        with suppress(NumbaError, UnsupportedBytecodeError, ValueError):
            compiled = _jit(function, allocates)
            compiled.compile(kinds)
            answer = compiled.nopython_signatures[0].return_type
            # Python says best what is wrong with any other answer, such as a forgotten one.
            numeric = isinstance(answer, numba.types.Number | numba.types.Boolean)
            return compiled if numeric else None
    return None


def _jit(function: types.FunctionType, allocates: bool) -> Any:
    """Compile a copy of the function in which every parameter is positional."""
    import numba

    code = function.__code__
    flat = code.replace(co_argcount=code.co_argcount + code.co_kwonlyargcount, co_kwonlyargcount=0)
    copy = types.FunctionType(flat, function.__globals__, closure=function.__closure__)
    return numba.njit(copy, nogil=True, boundscheck=True, forceinline=True, _nrt=allocates)
