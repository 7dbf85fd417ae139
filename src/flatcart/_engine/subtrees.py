"""Joining separately grown parts into one tree, numbered the same however it was grown."""

import heapq
import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from flatcart._engine.jit.decorators import kernel
from flatcart._engine.jit.structs import struct
from flatcart._engine.jit.views import Bytes, Floats, Floats2, Indices, Ints
from flatcart._engine.problem import LEAF, UNDEFINED, TreeArrays
from flatcart._engine.rules.records import Nodes
from flatcart._engine.team import Team

_GRAFTED = -2  # as a node's `left`: another subtree stands for it
_UNREACHED = -1  # as a node's place in the tree: it lies below a split that was undone
_NODE_COST = 10  # nanoseconds to measure or write one


class Subtree:
    """Nodes in the order they were made, the roots first.

    `grafts` replace some of its nodes. A subtree that stands for several does so root by root.
    """

    nodes: np.ndarray
    values: np.ndarray
    levels: np.ndarray

    def __init__(self) -> None:
        self.grafts: dict[int, Subtree] = {}

    def fill(self, nodes: np.ndarray, values: np.ndarray, levels: np.ndarray) -> None:
        self.nodes, self.values, self.levels = nodes, values, levels

    def stubs(self) -> dict["Subtree", list[int]]:
        """For each graft, the nodes that it stands for."""
        stubs: dict[Subtree, list[int]] = {}
        for node, graft in self.grafts.items():
            stubs.setdefault(graft, []).append(node)
        return stubs


def keep_best_first(root: Subtree, max_leaves: int) -> None:
    """Undo all splits but those that best-first growth would make."""
    candidates: list[tuple[float, int, Subtree, int, int]] = []
    kept: dict[Subtree, list[int]] = {}
    stubs: dict[Subtree, dict[Subtree, list[int]]] = {}

    def add_candidate(subtree: Subtree, node: int, turn: int) -> None:
        while node in subtree.grafts:
            graft = subtree.grafts[node]
            if subtree not in stubs:
                stubs[subtree] = subtree.stubs()
            subtree, node = graft, stubs[subtree][graft].index(node)
        kept.setdefault(subtree, [])
        record = subtree.nodes[node]
        if (left := int(record["left"])) != LEAF:
            heapq.heappush(candidates, (-float(record["gain"]), turn, subtree, node, left))

    add_candidate(root, 0, 0)
    for turn in range(1, max_leaves):
        if not candidates:
            break
        _, _, subtree, node, left = heapq.heappop(candidates)
        kept[subtree].append(node)
        add_candidate(subtree, left, 2 * turn)
        add_candidate(subtree, left + 1, 2 * turn + 1)
    for subtree, nodes in kept.items():
        children = subtree.nodes["left"][nodes]
        subtree.nodes["left"] = LEAF
        subtree.nodes["left"][nodes] = children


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


def _make_output(n_nodes: int, n_components: int) -> _Output:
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
    nodes: Nodes, values: Floats2, sizes: Ints, places: Ints, impurity_unit: float, out: _Output
) -> None:
    """Write nodes at their `places` in preorder, which come filled for the roots."""
    for i in range(len(nodes)):
        node, at = nodes[i], places[i]
        if at == _UNREACHED or node.left == _GRAFTED:
            continue
        for component in range(len(values[i])):
            out.value[at, component] = values[i, component]
        out.impurity[at] = node.loss / node.weight * impurity_unit
        out.n_node_samples[at], out.weighted_n_node_samples[at] = node.count, node.weight
        if node.left == LEAF:
            out.feature[at], out.threshold[at] = UNDEFINED, UNDEFINED
            out.left[at] = out.right[at] = LEAF
            continue
        out.feature[at], out.threshold[at] = node.feature, node.threshold
        out.left[at] = places[node.left] = at + 1
        out.right[at] = places[node.left + 1] = at + 1 + sizes[node.left]
        out.missing_go_to_left[at], out.missing_seen[at] = node.missing_left, node.missing_seen
        if node.n_levels:
            out.level_offsets[at + 1] = node.n_levels


@kernel
def _copy_levels(
    nodes: Nodes, listed: Indices, places: Ints, offsets: Ints, levels: Indices
) -> None:
    for i in range(len(nodes)):
        if places[i] != _UNREACHED and nodes[i].left >= 0:
            for step in range(nodes[i].n_levels):
                levels[offsets[places[i]] + step] = listed[nodes[i].first_level + step]


def _join_levels(places: dict[Subtree, np.ndarray], offsets: np.ndarray) -> np.ndarray:
    """Turn counts of levels into `offsets`, and return the levels in the order of their nodes."""
    if not any(len(subtree.levels) for subtree in places):
        return np.empty(0, np.int32)
    np.cumsum(offsets, out=offsets)
    levels = np.empty(offsets[-1], np.int32)
    for subtree, own in places.items():
        _copy_levels(subtree.nodes, subtree.levels, own, offsets, levels)
    return levels


def lay_out(
    root: Subtree, value_shape: tuple[int, int], impurity_unit: float, team: Team
) -> TreeArrays:
    """The flat arrays of the whole tree."""
    generations, sizes = [[root]], {}
    while grafts := [graft for subtree in generations[-1] for graft in subtree.stubs()]:
        generations.append(grafts)

    def on_each(task: Callable[[Subtree], None], subtrees: list[Subtree]) -> None:
        if len(subtrees) == 1:
            task(subtrees[0])
        else:
            team.map(task, subtrees, _NODE_COST * sum(len(each.nodes) for each in subtrees))

    def measure(subtree: Subtree) -> None:
        sizes[subtree] = np.empty(len(subtree.nodes), np.int64)
        for graft, stubs in subtree.stubs().items():
            subtree.nodes["left"][stubs] = _GRAFTED
            sizes[subtree][stubs] = sizes[graft][: len(stubs)]
        _measure(subtree.nodes, sizes[subtree])

    for generation in reversed(generations):
        on_each(measure, generation)
    n_nodes = int(sizes[root][0])
    out = _make_output(n_nodes, math.prod(value_shape))
    root_places: dict[Subtree, Any] = {root: (0,)}
    places = {}

    def write(subtree: Subtree) -> None:
        places[subtree] = own = np.empty(len(subtree.nodes), np.int64)
        own.fill(_UNREACHED)
        own[: len(root_places[subtree])] = root_places[subtree]
        _write(subtree.nodes, subtree.values, sizes[subtree], own, impurity_unit, out)
        for graft, stubs in subtree.stubs().items():
            root_places[graft] = own[stubs]

    for generation in generations:
        on_each(write, generation)
    arrays = out._asdict() | {"value": out.value.reshape(n_nodes, *value_shape)}
    return TreeArrays(**arrays, levels=_join_levels(places, out.level_offsets))
