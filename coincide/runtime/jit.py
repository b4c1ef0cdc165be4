"""The one way in which this package compiles a kernel."""

import logging
from collections.abc import Callable
from functools import cache, partial
from typing import Any

import numba
from numba.core import event
from numba.extending import is_jitted


def kernel(function: Callable[..., Any] | None = None, **options: Any) -> Any:
    """Compile a serial function that releases the GIL, and cache it on disk where possible.

    Pass `allocates=False` if it makes no array: numba then leaves out its reference counting.
    """
    if function is None:
        return partial(kernel, **options)
    if not options.pop("allocates", True):
        options["_nrt"] = False
    options = {"nogil": True, "error_model": "numpy", **options}
    try:
        compiled = numba.njit(cache=True, **options)(function)
    except RuntimeError:  # no folder is writable
        compiled = numba.njit(**options)(function)
    if index := _index(compiled):
        index._source_stamp = (index._source_stamp, *_borrowed(function))
    _kernels.add(function)
    return compiled


def _index(compiled: Any) -> Any:
    """Return numba's record of a kernel's cached code, or None if it is not cached."""
    return getattr(compiled._cache, "_cache_file", None) if is_jitted(compiled) else None


def _borrowed(function: Callable[..., Any]) -> list[object]:
    """Return stamps of the kernels and numbers that a function's module has from other files.

    numba stamps only a kernel's own file, so after an upgrade it would run stale code.
    """
    stamps: list[object] = []
    for value in function.__globals__.values():
        if type(value) in (int, float):
            stamps.append(repr(value))  # as text, because NaN equals nothing
        elif (index := _index(value)) and value.py_func.__module__ != function.__module__:
            stamps.append(index._source_stamp)
    return stamps


class _Announcer(event.Listener):
    """Says, once, why a first call is slow. Loading from the cache is no compile event."""

    def on_start(self, started: event.Event) -> None:
        if (compiled := started.data["dispatcher"]).py_func in _kernels:
            _announce(cached=_index(compiled) is not None)

    def on_end(self, ended: event.Event) -> None:
        pass


@cache
def _announce(cached: bool) -> None:
    later = (
        "Later runs skip this" if cached else "To keep it, set NUMBA_CACHE_DIR to a writable folder"
    )
    logging.getLogger("coincide").warning(
        "coincide is compiling its code for this job, which can take half a minute. %s.", later
    )


_kernels: set[Callable[..., Any]] = set()
event.register("numba:compile", _Announcer())
