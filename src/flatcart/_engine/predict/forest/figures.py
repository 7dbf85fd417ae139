"""The *figures* of a node are its count, weight, value and impurity.

Those of a split mostly follow from its children's, and then need not be kept. Both kernels go
through the nodes backwards, so that the two children are always on top of a stack.
"""

import math
from typing import NamedTuple

import numpy as np

from flatcart._engine.jit.decorators import inlined, kernel
from flatcart._engine.jit.intrinsics import smaller
from flatcart._engine.jit.structs import struct
from flatcart._engine.jit.views import Bytes, Floats, Floats2, Ints
from flatcart._engine.problem import TreeArrays

# The bits of a node's flags. Saved files hold them: see `CompactTrees`.
IS_LEAF, MISSING_LEFT, MISSING_SEEN, OWN_SIZE, OWN_VALUE, OWN_IMPURITY, BY_ENTROPY = (
    1 << bit for bit in range(7)
)

_COUNT, _WEIGHT, _IMPURITY, _VALUE = range(4)  # in a row of the stack
_MOST_COUNT = 2.0**62
# What counts as rounding. An impurity is made of differences, which have fewer digits.
_SUM_ERROR, _IMPURITY_ERROR = 1e-13, 1e-11


@struct
class Figures(NamedTuple):
    flags: Bytes
    n_rows: Ints
    weight: Floats
    impurity: Floats
    value: Floats2
    n_outputs: int
    stack: Floats2


def figures_of(trees: TreeArrays, flags: np.ndarray) -> Figures:
    value = trees.value.reshape(len(flags), -1)
    return Figures(
        flags=flags,
        n_rows=trees.n_node_samples,
        weight=trees.weighted_n_node_samples,
        impurity=trees.impurity,
        value=value,
        n_outputs=trees.value.shape[1],
        stack=np.empty((len(flags), _VALUE + value.shape[1])),  # only the top is ever touched
    )


@inlined
def _read_node(nodes: Figures, node: int, row: Floats) -> None:
    row[_COUNT], row[_WEIGHT] = nodes.n_rows[node], nodes.weight[node]
    row[_IMPURITY] = nodes.impurity[node]
    for component in range(len(row) - _VALUE):
        row[_VALUE + component] = nodes.value[node, component]


@inlined
def _merge(left: Floats, right: Floats, by_entropy: bool, n_outputs: int) -> None:
    """Turn `right` into the parent of the two. Gini impurity is a variance too."""
    weight = left[_WEIGHT] + right[_WEIGHT]
    left_share = right_share = 0.5
    if 0.0 < weight < math.inf:
        left_share, right_share = left[_WEIGHT] / weight, right[_WEIGHT] / weight
    distance = entropy = 0.0
    for at in range(_VALUE, len(right)):
        distance += (left[at] - right[at]) * (left[at] - right[at])
        right[at] = mean = left_share * left[at] + right_share * right[at]
        if by_entropy and mean > 0.0:
            entropy -= mean * np.log2(mean)
    within = left_share * left[_IMPURITY] + right_share * right[_IMPURITY]
    variance = within + left_share * right_share * distance / n_outputs
    impurity = entropy / n_outputs if by_entropy else variance
    right[_COUNT] = smaller(left[_COUNT] + right[_COUNT], _MOST_COUNT)
    right[_WEIGHT], right[_IMPURITY] = weight, smaller(impurity, math.inf)  # never NaN


@inlined
def _differs(found: float, true: float, error: float) -> bool:
    return not abs(found - true) <= error * smaller(abs(found), abs(true))


@kernel
def flag_own_figures(nodes: Figures, by_entropy: bool) -> None:
    """Add the flags of the figures that `restore_figures` could not work out."""
    stack, height = nodes.stack, 0
    for node in range(len(nodes.flags) - 1, -1, -1):
        if nodes.flags[node] & IS_LEAF:
            _read_node(nodes, node, stack[height])
            nodes.flags[node] |= OWN_IMPURITY * (nodes.impurity[node] != 0.0)
            height += 1
            continue
        height -= 1
        row, own = stack[height - 1], BY_ENTROPY * by_entropy
        _merge(stack[height], row, by_entropy, nodes.n_outputs)
        count, weight, value = nodes.n_rows[node], nodes.weight[node], nodes.value[node]
        if int(row[_COUNT]) != count or _differs(row[_WEIGHT], weight, _SUM_ERROR):
            row[_COUNT], row[_WEIGHT] = count, weight
            own |= OWN_SIZE
        n_differing = 0
        for component in range(len(value)):
            n_differing += _differs(row[_VALUE + component], value[component], _SUM_ERROR)
        own |= OWN_VALUE * (n_differing > 0)
        for component in range(len(value) if own & OWN_VALUE else 0):
            row[_VALUE + component] = value[component]
        if _differs(row[_IMPURITY], nodes.impurity[node], _IMPURITY_ERROR):
            row[_IMPURITY] = nodes.impurity[node]
            own |= OWN_IMPURITY
        nodes.flags[node] |= own


@kernel
def restore_figures(nodes: Figures) -> None:
    """Fill in those figures of the splits that are not their own."""
    stack, height = nodes.stack, 0
    for node in range(len(nodes.flags) - 1, -1, -1):
        flags = nodes.flags[node]
        if not flags & IS_LEAF:
            height -= 2
            row = stack[height]
            _merge(stack[height + 1], row, flags & BY_ENTROPY != 0, nodes.n_outputs)
            if not flags & OWN_SIZE:
                nodes.n_rows[node], nodes.weight[node] = int(row[_COUNT]), row[_WEIGHT]
            for component in range(0 if flags & OWN_VALUE else len(row) - _VALUE):
                nodes.value[node, component] = row[_VALUE + component]
            if not flags & OWN_IMPURITY:
                nodes.impurity[node] = row[_IMPURITY]
        _read_node(nodes, node, stack[height])
        height += 1
