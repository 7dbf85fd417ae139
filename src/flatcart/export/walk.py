"""The one walk over a tree. It is iterative, so any depth works."""

from collections.abc import Iterator, Sequence
from math import inf
from typing import Any

import numpy as np

from flatcart._engine import LEAF
from flatcart.export.conditions import Condition
from flatcart.export.variables import Variable, Variables

# node, depth, the condition on the edge into it (None at the root), and the column that it
# splits (None at a leaf)
Step = tuple[int, int, Condition | None, Variable | None]

_FEW_LEVELS = 64
_SHORT_LIST = 4


def walk(
    variables: Variables,
    max_depth: int | None = None,
    *,
    towards: Sequence[int] | None = None,
    right_first: Sequence[bool] | None = None,
    rephrase: bool = True,
) -> Iterator[Step]:
    """Visit each node before its children, and each subtree whole.

    `towards` follows only the paths to those leaves, which ascend. Otherwise `right_first` may
    have a flag for each node. `rephrase` names the levels that take an edge, in place of those that
    do not, where that reads better; without it conditions hold the tree's own lists.
    """
    tree = variables.tree
    feature, threshold, left, right = views(tree.feature, tree.threshold, tree.left, tree.right)
    missing_left, offsets, levels = views(tree.missing_go_to_left, tree.level_offsets, tree.levels)
    new = tuple.__new__  # three times as fast as calling the class
    # The last item holds, for columns with few levels, those that can reach the node.
    stack: list[tuple[int, int, Condition | None, dict[int, frozenset[int]]]] = [(0, 0, None, {})]
    n_reached = 0
    while stack:
        node, depth, condition, reachable = stack.pop()
        if towards is not None and stack and stack[-1][0] <= towards[n_reached]:
            continue  # the next leaf lies beyond this subtree, which ends where the next begins
        if left[node] == LEAF:
            yield node, depth, condition, None
            n_reached += 1
            if towards is not None and n_reached == len(towards):
                return
            continue
        variable = variables[feature[node]]
        yield node, depth, condition, variable
        if depth == max_depth:
            continue

        cut, to_left = threshold[node], missing_left[node] != 0
        if cut == cut:
            low = new(Condition, (variable, to_left, -inf, cut, None, False))
            high = new(Condition, (variable, not to_left, cut, inf, None, False))
            first = left[node], depth + 1, low, reachable
            second = right[node], depth + 1, high, reachable
        else:
            codes = frozenset(levels[offsets[node] : offsets[node + 1]])
            listed, others = _part_levels(variable, codes, reachable, rephrase)
            first = left[node], depth + 1, *(others if to_left else listed)
            second = right[node], depth + 1, *(listed if to_left else others)

        if right_first is not None and right_first[node]:
            stack += first, second
        else:
            stack += second, first


def _part_levels(
    variable: Variable,
    codes: frozenset[int],
    reachable: dict[int, frozenset[int]],
    rephrase: bool,
) -> list[tuple[Condition, dict[int, frozenset[int]]]]:
    """The condition and reachable levels of the child with `codes`, then of the other child."""
    listed = Condition(variable, False, codes=codes)
    others = Condition(variable, True, codes=codes, negated=True)
    if not rephrase or len(variable.levels) > _FEW_LEVELS:
        return [(listed, reachable), (others, reachable)]
    rest = reachable.get(variable.feature, frozenset(range(len(variable.levels)))) - codes
    if len(rest) <= max(len(codes), _SHORT_LIST):
        others = Condition(variable, True, codes=rest)
    return [
        (listed, reachable | {variable.feature: codes}),
        (others, reachable | {variable.feature: rest}),
    ]


def views(*arrays: np.ndarray) -> list[Any]:
    """Views give Python numbers as lists would, at no cost for the nodes that are not visited."""
    return [array.data for array in arrays]


def count_leaves(right: np.ndarray, node: int) -> int:
    """In preorder a subtree is the run of nodes from its root to its rightmost leaf."""
    last = node
    while right[last] != LEAF:
        last = int(right[last])
    return (last - node) // 2 + 1
