"""The top of a tree as plain data to draw."""

import heapq

import numpy as np

from coincide.display.tree_plot import Branch
from coincide.trees.model import Model
from coincide.trees.rules import Allowed, describe


def outline(model: Model, most_leaves: int) -> list[Branch]:
    """The nodes from top to bottom, opening the heaviest first while there is room."""
    sizes = model.counts.sum(axis=1)
    drawn, lines = _drawn(model, sizes, most_leaves), []
    stack: list[tuple[int, int, str, dict[int, Allowed]]] = [(0, 0, "all rows", {})]
    while stack:
        node, depth, text, path = stack.pop()
        children = model.children(node)
        is_end = drawn.isdisjoint(children)
        folded = is_end and bool(children)
        lines.append(Branch(text, depth, sizes[node], model.shares[node], is_end, folded))
        if is_end:
            continue
        column = int(model.shape.nodes["column"][node])
        parts = path.get(column, Allowed()).parted(model, node)
        for child, allowed in zip(children[::-1], parts[::-1], strict=True):
            if child in drawn:
                text = describe(model.inputs[column], allowed)
                stack.append((child, depth + 1, text, path | {column: allowed}))
    if rest := [child for child in model.children(0) if child not in drawn]:
        scaled = model.counts[rest].sum(axis=0) * model.scale
        shares = scaled / (scaled.sum() or 1)
        lines.append(
            Branch(f"{len(rest):,} other branches", 1, sizes[rest].sum(), shares, True, False)
        )
    return lines


def _drawn(model: Model, sizes: np.ndarray, most_leaves: int) -> set[int]:
    """The nodes to draw. If the root has too many branches, only its heaviest are."""
    first = sorted(model.children(0), key=lambda child: -sizes[child])
    if len(first) > max(most_leaves, 2):
        return set(first[: max(most_leaves - 1, 1)])
    drawn, leaves = set(first), len(first)
    waiting = [(-sizes[child], child) for child in first]
    while waiting:
        children = model.children(heapq.heappop(waiting)[1])
        if children and leaves + len(children) - 1 <= most_leaves:
            drawn.update(children)
            leaves += len(children) - 1
            for child in children:
                heapq.heappush(waiting, (-sizes[child], child))
    return drawn
