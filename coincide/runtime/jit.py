"""The one way in which this package compiles a kernel."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numba


def kernel(function: Callable[..., Any] | None = None, **options: Any) -> Any:
    """Compile a serial function that releases the GIL, and cache it on disk where possible.

    Pass `allocates=False` if it makes no array: numba then leaves out its reference counting.
    numba's cache does not notice edits in another file, so keep a kernel beside its helpers.
    """
    if function is None:
        return partial(kernel, **options)
    if not options.pop("allocates", True):
        options["_nrt"] = False
    options = {"nogil": True, "error_model": "numpy", **options}
    try:
        return numba.njit(cache=True, **options)(function)
    except RuntimeError:  # no folder is writable
        return numba.njit(**options)(function)
