"""How the grower's loops are compiled.

They work in arrays that the caller allocates, so they need no reference counts. Python calls an
`entry`; the other kinds are called by compiled code alone.
"""

import zlib
from typing import Any

import numpy as np
from numba import types
from numba.core import cgutils
from numba.core.typing.templates import AttributeTemplate
from numba.extending import infer_getattr, intrinsic, lower_getattr_generic, models, register_model

from coincide.runtime.jit import kernel

_BARE: dict[str, Any] = {"allocates": False, "no_cfunc_wrapper": True}

entry = kernel(**_BARE)
inner = kernel(no_cpython_wrapper=True, **_BARE)
inlined = kernel(no_cpython_wrapper=True, forceinline=True, **_BARE)
# For a long function with one caller: numba would otherwise optimise all that it calls once more.
pasted = kernel(inline="always", **_BARE)

# numba compiles a function again for each literal argument, but not for these.
ZERO: Any = np.intp(0)
ONE: Any = np.intp(1)


@intrinsic
def _few(_: Any, count: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        builder.function.attributes.add("optsize")
        return arguments[0]

    return types.intp(types.intp), generate


# `range(few(n))` keeps LLVM from unrolling and vectorising the function's loops. That gains
# nothing over a handful of classes, and doubles the time to compile.
few: Any = _few


class _Reference(types.Type):
    """The address of a named tuple, with the tuple's attributes."""

    def __init__(self, target: Any) -> None:
        self.target = target
        super().__init__(f"{target.instance_class.__name__}{zlib.crc32(target.name.encode())}")


@register_model(_Reference)
class _ReferenceModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: _Reference) -> None:
        super().__init__(manager, kind, manager.lookup(kind.target).get_value_type().as_pointer())


@infer_getattr
class _ReferenceFields(AttributeTemplate):
    key = _Reference

    def generic_resolve(self, kind: _Reference, name: str) -> Any:
        return dict(zip(kind.target.fields, kind.target, strict=True)).get(name)


@lower_getattr_generic(_Reference)
def _load_field(context: Any, builder: Any, kind: _Reference, address: Any, name: str) -> Any:
    return builder.load(cgutils.gep_inbounds(builder, address, 0, kind.target.fields.index(name)))


@intrinsic
def _by_reference(_: Any, target: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return cgutils.alloca_once_value(builder, arguments[0])

    return _Reference(target)(target), generate


# numba passes a tuple of arrays as a hundred separate arguments, which is slow both to compile and
# to call. `by_reference(a_tuple)` is one argument, and is valid until its entry returns.
by_reference: Any = _by_reference
