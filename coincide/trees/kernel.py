"""How the grower's loops are compiled.

They work in arrays that the caller allocates, so they need no reference counts. They span several
files, and numba's cache notices edits to only one: delete `__pycache__` here after changing any.
"""

from typing import Any

from numba import types
from numba.extending import intrinsic

from coincide.runtime.jit import kernel

_BARE: dict[str, Any] = {"_nrt": False, "no_cfunc_wrapper": True}

entry = kernel(**_BARE)
inner = kernel(no_cpython_wrapper=True, **_BARE)
inlined = kernel(no_cpython_wrapper=True, forceinline=True, **_BARE)


@intrinsic
def _few(_: Any, count: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        builder.function.attributes.add("optsize")
        return arguments[0]

    return types.intp(types.intp), generate


# `range(few(n))` keeps LLVM from unrolling and vectorising the function's loops. That gains
# nothing over a handful of classes, and doubles the time to compile.
few: Any = _few
