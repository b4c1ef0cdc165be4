"""How the grower's loops are compiled.

They work in arrays that the caller allocates, so they need no reference counts. They span several
files, and numba's cache notices edits to only one: delete `__pycache__` here after changing any.
"""

from typing import Any

from coincide.runtime.jit import kernel

_BARE: dict[str, Any] = {"_nrt": False, "no_cfunc_wrapper": True}

entry = kernel(**_BARE)
inner = kernel(no_cpython_wrapper=True, **_BARE)
inlined = kernel(no_cpython_wrapper=True, forceinline=True, **_BARE)
