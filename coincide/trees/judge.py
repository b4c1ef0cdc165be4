"""A criterion as the compiled search sees it: an address to call, and a memory of answers."""

from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from coincide.trees.kernel import entry, few, inlined, inner

# Small nodes ask about the same few counts over and over; large ones never do.
REMEMBERED_WEIGHT = 5_000.0
# Typed, since numba compiles a function again for each literal argument.
_ZERO, _ONE = np.intp(0), np.intp(1)


class Judge(NamedTuple):
    """The state of one criterion in one thread."""

    address: int  # of a C function (counts, children, classes, parameters, their number)
    is_score: bool
    monotone: bool  # whether weight times impurity never falls when a row is added
    parameters: np.ndarray
    scale: np.ndarray  # what priors multiply each class's weight by
    argument: np.ndarray  # the scaled counts of the current call
    memory: np.ndarray  # rows of counts, each followed by its cost
    fault: np.ndarray  # the size of the first argument that gave no number, then that argument


@intrinsic
def _call(_: Any, address: Any, counts: Any, children: Any, classes: Any, parameters: Any) -> Any:
    """Call by address, so that one cached grower serves every criterion."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        first = context.make_array(counts)(context, builder, arguments[1])
        second = context.make_array(parameters)(context, builder, arguments[4])
        values = [first.data, arguments[2], arguments[3], second.data, second.nitems]
        kind = ir.FunctionType(ir.DoubleType(), [value.type for value in values])
        return builder.call(builder.inttoptr(arguments[0], kind.as_pointer()), values)

    return types.float64(types.intp, counts, types.intp, types.intp, parameters), generate


@inlined
def _ask(judge: Judge, children: np.ndarray, first: int, count: int) -> float:
    """The criterion's value on some rows of `children`, times their weight."""
    classes = len(judge.scale)
    weight = 0.0
    for child in range(count):
        for k in range(few(classes)):
            scaled = children[first + child, k] * judge.scale[k]
            judge.argument[child * classes + k] = scaled
            weight += scaled
    if weight <= 0:
        return 0.0
    value = _call(judge.address, judge.argument, count, classes, judge.parameters)
    if not np.isfinite(value) and judge.fault[0] == 0:
        judge.fault[0] = count * classes
        for i in range(count * classes):
            k = i % classes
            judge.fault[1 + i] = children[first + i // classes, k] * judge.scale[k]
    return weight * value


@inlined
def cost(judge: Judge, children: np.ndarray, child: int) -> float:
    """Weight times impurity of one row of `children`."""
    classes = len(judge.scale)
    weight = 0.0
    key = 0
    for k in range(few(classes)):
        weight += children[child, k]
        key = key * 421 + int(children[child, k])
    slot = ((key * 0x2545F4914F6CDD1D) >> 40) & (len(judge.memory) - 1)
    small = weight <= REMEMBERED_WEIGHT
    if small:
        same = True
        for k in range(few(classes)):
            same &= judge.memory[slot, k] == children[child, k]
        if same:
            return judge.memory[slot, classes]
    value = _ask(judge, children, child, _ONE)
    if small:
        for k in range(few(classes)):
            judge.memory[slot, k] = children[child, k]
        judge.memory[slot, classes] = value
    return value


@inlined
def score(judge: Judge, children: np.ndarray, count: int) -> float:
    """Weight times score of the split into the first `count` rows of `children`."""
    return _ask(judge, children, _ZERO, count)


@inner
def gain(judge: Judge, children: np.ndarray, count: int, parent_cost: float) -> float:
    """What the split into the first `count` rows of `children` is worth."""
    if judge.is_score:
        return score(judge, children, count)
    for child in range(few(count)):
        parent_cost -= cost(judge, children, child)
    return parent_cost


@entry
def costs(judge: Judge, counts: np.ndarray, out: np.ndarray) -> None:
    """Weight times impurity of each row of `counts`."""
    for row in range(len(counts)):
        out[row] = _ask(judge, counts, row, _ONE)
