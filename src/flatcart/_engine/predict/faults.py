"""Finds what is wrong in a tree's arrays, which every other kernel trusts.

Leaves and splits alternate at random, so the loops note faults as bits instead of branching.
"""

import math
from typing import NamedTuple

import numpy as np

from flatcart._engine.jit.decorators import inlined, kernel
from flatcart._engine.jit.intrinsics import larger, view_as
from flatcart._engine.jit.structs import struct
from flatcart._engine.jit.views import Bytes, Floats, Floats3, Indices, Ints
from flatcart._engine.problem import LEAF, UNDEFINED, TreeArrays

_RULES: list[str] = []


def _fault(rule: str) -> int:
    """The bit that stands for a breach of this rule. Earlier rules are reported first."""
    _RULES.append(rule)
    return 1 << (len(_RULES) - 1)


_ONE_CHILD = _fault("a node must have two children or none")
_LEFT = _fault("each left child must directly follow its parent")
_RIGHT = _fault("each right child must be a node that comes after the left child")
_ORDER = _fault("the nodes must be in preorder, and each but the root have exactly one parent")
_FEATURE = _fault(f"feature must be from 0 to {{last}} at a split, and {UNDEFINED} at a leaf")
_MISSING_LEFT = _fault("missing_go_to_left must be 0 or 1")
_MISSING_SEEN = _fault("missing_seen must be 0 or 1")
_OFFSETS = _fault("level_offsets must ascend from 0 to the length of levels")
_LEAF_LEVELS = _fault("a leaf must have no levels")
_THRESHOLD = _fault("threshold must be NaN at the splits that have levels, and nowhere else")
_LEVELS = _fault("each split's levels must ascend and not be negative")
_VALUE = _fault("value must be finite")
_IMPURITY = _fault("impurity must not be NaN")
_COUNT = _fault("n_node_samples must not be negative")
_WEIGHT = _fault("weighted_n_node_samples must not be negative or NaN")


@struct
class Nodes(NamedTuple):
    """`TreeArrays`, as a kernel takes them."""

    feature: Ints
    threshold: Floats
    left: Ints
    right: Ints
    value: Floats3
    impurity: Floats
    n_node_samples: Ints
    weighted_n_node_samples: Floats
    missing_go_to_left: Bytes
    missing_seen: Bytes
    level_offsets: Ints
    levels: Indices


def broken_rule(tree: TreeArrays, n_features: int) -> str | None:
    """The first, if there is any. The arrays must have the right shapes."""
    ends = np.empty(len(tree.feature), np.int32)
    if not (faults := _find_faults(Nodes(*tree), n_features, ends)):
        return None
    first = next(rule for bit, rule in enumerate(_RULES) if faults >> bit & 1)
    return first.format(last=n_features - 1)


@inlined
def _faults_of_node(tree: Nodes, node: int, n_features: int) -> int:
    feature, left, right = tree.feature[node], tree.left[node], tree.right[node]
    start, stop = tree.level_offsets[node], tree.level_offsets[node + 1]
    of_leaf = _ONE_CHILD * (right != LEAF)
    of_leaf |= _FEATURE * (feature != UNDEFINED)
    of_leaf |= _LEAF_LEVELS * (start < stop)
    of_split = _LEFT * (left != node + 1)
    of_split |= _RIGHT * ((right <= left) | (right >= len(tree.left)))
    of_split |= _FEATURE * ((feature < 0) | (feature >= n_features))
    faults = of_leaf if left == LEAF else of_split
    faults |= _MISSING_LEFT * (tree.missing_go_to_left[node] > 1)
    faults |= _MISSING_SEEN * (tree.missing_seen[node] > 1)
    faults |= _OFFSETS * (start > stop)
    faults |= _THRESHOLD * ((start < stop) != math.isnan(tree.threshold[node]))
    faults |= _IMPURITY * math.isnan(tree.impurity[node])
    faults |= _COUNT * (tree.n_node_samples[node] < 0)
    faults |= _WEIGHT * (not tree.weighted_n_node_samples[node] >= 0)
    return faults


@inlined
def _is_in_preorder(tree: Nodes, ends: Indices) -> bool:
    """A right child begins where the left subtree ends, and the root's ends with the tree."""
    n_nodes, holds = len(ends), True
    end = ends[n_nodes - 1] = n_nodes
    for node in range(n_nodes - 2, -1, -1):
        right = tree.right[node]
        holds &= (right == LEAF) | (right == end)
        ends[node] = node + 1
        ends[node] = end = ends[larger(right, node)]
    return holds & (end == n_nodes)


@inlined
def _levels_ascend(tree: Nodes) -> bool:
    for node in range(len(tree.feature) if len(tree.levels) else 0):
        previous = -1
        for at in range(tree.level_offsets[node], tree.level_offsets[node + 1]):
            if tree.levels[at] <= previous:
                return False
            previous = tree.levels[at]
    return True


@kernel
def _find_faults(tree: Nodes, n_features: int, ends: Indices) -> int:
    """No index is followed until it is known to be in range."""
    offsets, values, n_nodes = tree.level_offsets, view_as(tree.value, np.float64), len(ends)
    faults = _OFFSETS * ((offsets[0] != 0) | (offsets[n_nodes] != len(tree.levels)))
    for node in range(n_nodes):
        faults |= _faults_of_node(tree, node, n_features)
    for at in range(len(values)):
        faults |= _VALUE * (not abs(values[at]) < math.inf)
    if not faults & (_ONE_CHILD | _LEFT | _RIGHT):
        faults |= _ORDER * (not _is_in_preorder(tree, ends))
    if not faults & _OFFSETS:
        faults |= _LEVELS * (not _levels_ascend(tree))
    return faults
