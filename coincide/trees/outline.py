"""The top of a tree as plain data to draw."""

import heapq

from coincide.display.tree_plot import Branch
from coincide.trees.model import Model
from coincide.trees.rules import Allowed, describe


def outline(model: Model, most_leaves: int) -> list[Branch]:
    """The nodes from top to bottom, opening the heaviest first while there is room."""
    sizes = model.counts.sum(axis=1)
    opened, waiting, leaves = set(), [(0.0, 0)], 1
    while waiting:
        children = model.children(node := heapq.heappop(waiting)[1])
        if children and (leaves + len(children) - 1 <= most_leaves or node == 0):
            opened.add(node)
            leaves += len(children) - 1
            for child in children:
                heapq.heappush(waiting, (-sizes[child], child))
    branches = []
    stack: list[tuple[int, int, str, dict[int, Allowed]]] = [(0, 0, "all rows", {})]
    while stack:
        node, depth, text, path = stack.pop()
        folded = bool(model.children(node)) and node not in opened
        branches.append(
            Branch(text, depth, sizes[node], model.shares[node], node not in opened, folded)
        )
        column = int(model.shape.nodes["column"][node])
        for child in reversed(model.children(node) if node in opened else ()):
            allowed = path.get(column, Allowed()).narrowed(model, child)
            text = describe(model.inputs[column], allowed)
            stack.append((child, depth + 1, text, path | {column: allowed}))
    return branches
