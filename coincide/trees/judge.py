"""A criterion as the compiled search sees it: an address to call, and a memory of answers."""

from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from coincide.trees.kernel import ONE, ZERO, by_reference, entry, few, inlined, inner
from coincide.trees.table import MOST_SCANNED

MEMORY = np.dtype([("key", np.int64), ("cost", np.float64)], align=True)
ENTROPY, GINI, GAIN_RATIO = 1, 2, 3  # the forms of criterion that can be scanned
NAT = 2.0**40  # one nat, in the integers of the table of x log x


class Judge(NamedTuple):
    """The state of one criterion in one thread."""

    address: int  # of a C function (counts, children, classes, parameters, their number)
    is_score: bool
    monotone: bool  # whether weight times impurity never falls when a row is added
    form: int  # the one that the criterion is a multiple of, or 0
    unit: float  # that multiple
    x_log_x: np.ndarray  # for x = 0, 1, 2..., in units of 1 / NAT
    parameters: np.ndarray
    scale: np.ndarray  # what priors multiply each class's weight by
    argument: np.ndarray  # the scaled counts of the current call
    bits: int  # that each class has in a key of whole counts
    unpacked: np.ndarray
    memory: np.ndarray  # a hash table of costs by key
    fault: np.ndarray  # the size of the first argument that gave no number, then that argument


def tabulated_x_log_x(most: float) -> np.ndarray:
    counts = np.arange(min(int(most), MOST_SCANNED) + 1.0)
    return np.rint(counts * np.log(counts.clip(1)) * NAT).astype(np.int64)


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


@inner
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
def packed(judge: Judge, children: np.ndarray, child: int) -> int:
    """One row of `children` as a key of `judge.bits` bits a class, or -1 if it does not fit."""
    key = 0
    for k in range(few(len(judge.scale))):
        count = int(children[child, k])
        if count != children[child, k] or count >> judge.bits:
            return -1
        key += count << k * judge.bits
    return key


@inlined
def unpack(judge: Judge, key: int, counts: np.ndarray) -> None:
    for k in range(few(len(judge.scale))):
        counts[0, k] = key >> k * judge.bits & (1 << judge.bits) - 1


@inlined
def packed_cost(judge: Judge, key: int) -> float:
    """As `cost`. Small nodes ask about the same few counts over and over."""
    # Unsigned, because LLVM assumes that a signed product never overflows.
    mixed = np.uint64(key) * np.uint64(0x2545F4914F6CDD1D) >> np.uint64(43)
    known = judge.memory[mixed & np.uint64(len(judge.memory) - 1)]
    if known.key != key:
        unpack(judge, key, judge.unpacked)
        known.key, known.cost = key, _ask(judge, judge.unpacked, ZERO, ONE)
    return known.cost


@inner
def cost(judge: Judge, children: np.ndarray, child: int) -> float:
    """Weight times impurity of one row of `children`."""
    key = packed(judge, children, child)
    return packed_cost(judge, key) if key >= 0 else _ask(judge, children, child, ONE)


@inlined
def score(judge: Judge, children: np.ndarray, count: int) -> float:
    """Weight times score of the split into the first `count` rows of `children`."""
    return _ask(judge, children, ZERO, count)


@inner
def gain(judge: Judge, children: np.ndarray, count: int, parent_cost: float) -> float:
    """What the split into the first `count` rows of `children` is worth."""
    if judge.is_score:
        return score(judge, children, count)
    for child in range(few(count)):
        parent_cost -= cost(judge, children, child)
    return parent_cost


@inlined
def x_log_x(judge: Judge, x: float) -> float:
    if x < len(judge.x_log_x) and x == np.int64(x):
        return judge.x_log_x[np.int64(x)] / NAT
    return x * np.log(x)


@inner
def entropy(judge: Judge, children: np.ndarray, child: int) -> tuple[float, float]:
    """Weight times Shannon entropy in nats of one row of `children`, and its weight."""
    weight = terms = 0.0
    for k in range(few(len(judge.scale))):
        count = children[child, k] * judge.scale[k]
        weight += count
        terms += x_log_x(judge, count)
    return x_log_x(judge, weight) - terms, weight


@entry
def fill_costs(state: Judge, counts: np.ndarray, children: int, out: np.ndarray) -> None:
    """Weight times the criterion, for each run of `children` rows of `counts`."""
    judge = by_reference(state)
    for case in range(len(out)):
        out[case] = _ask(judge, counts, case * children, children)
