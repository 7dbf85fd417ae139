"""Joining separately grown parts into one tree, numbered the same however it was grown."""

import math
from typing import NamedTuple

import numpy as np

from flatcart._engine.jit.decorators import kernel
from flatcart._engine.jit.structs import struct
from flatcart._engine.jit.views import Bytes, Floats, Floats2, Indices, Ints
from flatcart._engine.problem import LEAF, UNDEFINED, JoinedTrees, TreeArrays
from flatcart._engine.rulebook import Rulebook
from flatcart._engine.rules.records import Nodes
from flatcart._engine.team import Team
from flatcart._engine.thresholds import between_twins, threshold_between

_GRAFTED = -2  # as a node's `left`: another subtree stands for it
_UNREACHED = -1  # as a node's place in the tree: it lies below a split that was undone
_NODE_COST = 15  # nanoseconds to measure or write one


class Subtree:
    """Nodes in the order they were made, the roots first.

    `grafts` replace some of its nodes. A subtree that stands for several does so root by root.
    """

    nodes: np.ndarray
    values: np.ndarray
    levels: np.ndarray
    # By node, while the tree is laid out: the nodes from it down, and its place in preorder.
    sizes: np.ndarray
    places: np.ndarray

    def __init__(self) -> None:
        self.grafts: dict[int, Subtree] = {}
        self.stubs: dict[Subtree, list[int]] = {}  # the nodes that each graft stands for

    def fill(self, nodes: np.ndarray, values: np.ndarray, levels: np.ndarray) -> None:
        self.nodes, self.values, self.levels = nodes, values, levels

    def graft(self, node: int, other: "Subtree") -> None:
        """Let the next root of `other` stand for `node`, instead of any that did alone."""
        if node in self.grafts:
            del self.stubs[self.grafts[node]]
        self.grafts[node] = other
        self.stubs.setdefault(other, []).append(node)


@struct
class _Output(NamedTuple):
    feature: Ints
    threshold: Floats
    left: Ints
    right: Ints
    value: Floats2
    impurity: Floats
    n_node_samples: Ints
    weighted_n_node_samples: Floats
    missing_go_to_left: Bytes
    missing_seen: Bytes
    level_offsets: Ints
    parts_twins: Bytes
    impurity_unit: float  # the impurity of a mean loss of 1
    is_float32: bool


def _make_output(n_nodes: int, rulebook: Rulebook) -> _Output:
    n_components = rulebook.rules.n_components
    # One large block gets large pages, which are far quicker to touch for the first time.
    n_arrays = 7  # of one word a node
    floats = np.empty((n_arrays + n_components, n_nodes))
    ints = floats.view(np.int64)
    return _Output(
        feature=ints[0],
        threshold=floats[1],
        left=ints[2],
        right=ints[3],
        impurity=floats[4],
        n_node_samples=ints[5],
        weighted_n_node_samples=floats[6],
        value=floats[n_arrays:].reshape(n_nodes, n_components),
        missing_go_to_left=np.zeros(n_nodes, np.uint8),
        missing_seen=np.zeros(n_nodes, np.uint8),
        level_offsets=np.zeros(n_nodes + 1, np.int64),
        parts_twins=np.zeros(n_nodes, np.uint8),
        impurity_unit=rulebook.impurity_unit,
        is_float32=rulebook.rules.is_float32,
    )


@kernel
def _measure(nodes: Nodes, sizes: Ints) -> None:
    """Count the nodes from each one down. `sizes` comes filled for grafted nodes."""
    for node in range(len(nodes) - 1, -1, -1):
        left = nodes[node].left
        if left != _GRAFTED:
            sizes[node] = 1 if left == LEAF else 1 + sizes[left] + sizes[left + 1]


@kernel
def _write(
    nodes: Nodes, values: Floats2, sizes: Ints, root_places: Ints, places: Ints, out: _Output
) -> None:
    """Write nodes at their `places` in preorder, and note those."""
    for i in range(len(nodes)):
        places[i] = root_places[i] if i < len(root_places) else _UNREACHED
    for i in range(len(nodes)):
        node, at = nodes[i], places[i]
        if at == _UNREACHED or node.left == _GRAFTED:
            continue
        for component in range(len(values[i])):
            out.value[at, component] = values[i, component]
        out.impurity[at] = node.loss / node.weight * out.impurity_unit
        out.n_node_samples[at], out.weighted_n_node_samples[at] = node.count, node.weight
        if node.left == LEAF:
            out.feature[at], out.threshold[at] = UNDEFINED, UNDEFINED
            out.left[at] = out.right[at] = LEAF
            continue
        out.feature[at] = node.feature
        out.left[at] = places[node.left] = at + 1
        out.right[at] = places[node.left + 1] = at + 1 + sizes[node.left]
        out.missing_go_to_left[at], out.missing_seen[at] = node.missing_left, node.missing_seen
        if node.n_levels:
            out.threshold[at], out.level_offsets[at + 1] = math.nan, node.n_levels
        else:
            out.threshold[at] = threshold_between(node.below, node.above, out.is_float32)
            if between_twins(node.below, node.above):
                out.parts_twins[at] = True


@kernel
def _copy_levels(
    nodes: Nodes, listed: Indices, places: Ints, offsets: Ints, levels: Indices
) -> None:
    for i in range(len(nodes)):
        if places[i] != _UNREACHED and nodes[i].left >= 0:
            for step in range(nodes[i].n_levels):
                levels[offsets[places[i]] + step] = listed[nodes[i].first_level + step]


def _join_levels(subtrees: list[Subtree], offsets: np.ndarray) -> np.ndarray:
    """Turn counts of levels into `offsets`, and return the levels in the order of their nodes."""
    subtrees = [subtree for subtree in subtrees if len(subtree.levels)]
    if not subtrees:
        return np.empty(0, np.int32)
    np.cumsum(offsets, out=offsets)
    levels = np.empty(offsets[-1], np.int32)
    for subtree in subtrees:
        _copy_levels(subtree.nodes, subtree.levels, subtree.places, offsets, levels)
    return levels


def _count_nodes(subtree: Subtree) -> None:
    """Its grafts must have been counted."""
    subtree.sizes = np.empty(len(subtree.nodes), np.int64)
    for graft, stubs in subtree.stubs.items():
        subtree.nodes["left"][stubs] = _GRAFTED
        subtree.sizes[stubs] = graft.sizes[: len(stubs)]
    _measure(subtree.nodes, subtree.sizes)


def _write_nodes(subtree: Subtree, out: _Output) -> None:
    """Its roots must have their places."""
    root_places, subtree.places = subtree.places, np.empty(len(subtree.nodes), np.int64)
    _write(subtree.nodes, subtree.values, subtree.sizes, root_places, subtree.places, out)
    for graft, stubs in subtree.stubs.items():
        graft.places = subtree.places[stubs]


def lay_out(root: Subtree, rulebook: Rulebook, team: Team, n_trees: int = 1) -> JoinedTrees:
    """The flat arrays of the whole tree, or of one for each of the subtree's roots."""
    generations, parents = [], [root]
    while parents := [graft for subtree in parents for graft in subtree.stubs]:
        generations.append((parents, _NODE_COST * sum(len(each.nodes) for each in parents)))
    for grafts, work in reversed(generations):
        team.map(_count_nodes, grafts, work)
    _count_nodes(root)

    starts = np.zeros(n_trees + 1, np.int64)
    starts[1:] = root.sizes[:n_trees].cumsum() if n_trees > 1 else root.sizes[0]
    n_nodes, root.places = starts.item(-1), starts[:-1]
    out = _make_output(n_nodes, rulebook)
    _write_nodes(root, out)
    subtrees = [root]
    for grafts, work in generations:
        team.map(lambda graft: _write_nodes(graft, out), grafts, work)
        subtrees += grafts
    if rulebook.settings.twin_cuts is not None and np.count_nonzero(out.parts_twins):
        nodes = out.parts_twins.nonzero()
        cuts = zip(out.feature[nodes].tolist(), out.threshold[nodes].tolist(), strict=True)
        rulebook.settings.twin_cuts.update(cuts)
    arrays = TreeArrays(
        feature=out.feature,
        threshold=out.threshold,
        left=out.left,
        right=out.right,
        value=out.value.reshape(n_nodes, rulebook.rules.n_outputs, -1),
        impurity=out.impurity,
        n_node_samples=out.n_node_samples,
        weighted_n_node_samples=out.weighted_n_node_samples,
        missing_go_to_left=out.missing_go_to_left,
        missing_seen=out.missing_seen,
        level_offsets=out.level_offsets,
        levels=_join_levels(subtrees, out.level_offsets),
    )
    return JoinedTrees(arrays, starts)
