"""Joining separately grown parts into one tree, numbered the same however it was grown."""

import heapq
import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from flatcart._engine.jit.kernels import kernel
from flatcart._engine.jit.structs import struct
from flatcart._engine.jit.views import Bytes, Floats, Floats2, Indices, Ints
from flatcart._engine.problem import LEAF, UNDEFINED, TreeArrays
from flatcart._engine.rules.records import Nodes
from flatcart._engine.team import Team

_GRAFTED = -2  # as a node's `left`: another branch stands for it


class Branch:
    """Nodes in the order they were made, the roots first.

    `grafts` replace some of its nodes. A branch that stands for several does so root by root.
    """

    nodes: np.ndarray
    values: np.ndarray
    levels: np.ndarray

    def __init__(self) -> None:
        self.grafts: dict[int, Branch] = {}

    def fill(self, nodes: np.ndarray, values: np.ndarray, levels: np.ndarray) -> None:
        self.nodes, self.values, self.levels = nodes, values, levels

    def stubs(self) -> dict["Branch", list[int]]:
        """For each graft, the nodes that it stands for."""
        stubs: dict[Branch, list[int]] = {}
        for node, graft in self.grafts.items():
            stubs.setdefault(graft, []).append(node)
        return stubs


def keep_best_first(root: Branch, max_leaves: int) -> None:
    """Undo all splits but those that best-first growth would make."""
    frontier: list[tuple[float, int, Branch, int, int]] = []
    kept: dict[Branch, list[int]] = {}
    stubs: dict[Branch, dict[Branch, list[int]]] = {}

    def reach(branch: Branch, node: int, turn: int) -> None:
        while node in branch.grafts:
            graft = branch.grafts[node]
            if branch not in stubs:
                stubs[branch] = branch.stubs()
            branch, node = graft, stubs[branch][graft].index(node)
        kept.setdefault(branch, [])
        record = branch.nodes[node]
        if (left := int(record["left"])) >= 0:
            heapq.heappush(frontier, (-float(record["gain"]), turn, branch, node, left))

    reach(root, 0, 0)
    for turn in range(1, max_leaves):
        if not frontier:
            break
        _, _, branch, node, left = heapq.heappop(frontier)
        kept[branch].append(node)
        reach(branch, left, 2 * turn)
        reach(branch, left + 1, 2 * turn + 1)
    for branch, nodes in kept.items():
        children = branch.nodes["left"][nodes]
        branch.nodes["left"] = LEAF
        branch.nodes["left"][nodes] = children


@struct
class _Layout(NamedTuple):
    feature: Ints
    threshold: Floats
    left: Ints
    right: Ints
    value: Floats2
    impurity: Floats
    n_rows: Ints
    weight: Floats
    missing_left: Bytes
    missing_seen: Bytes
    level_offsets: Ints


@kernel
def _measure(nodes: Nodes, sizes: Ints) -> int:
    """Count the nodes from each one down. `sizes` comes filled for grafted nodes."""
    for back in range(len(nodes)):
        node = len(nodes) - 1 - back
        left = nodes[node].left
        if left != _GRAFTED:
            sizes[node] = 1 if left == LEAF else 1 + sizes[left] + sizes[left + 1]
    return sizes[0]


@kernel
def _write(
    nodes: Nodes, values: Floats2, sizes: Ints, places: Ints, unit: float, out: _Layout
) -> int:
    """Write nodes at their places in preorder. Those come filled for the roots, and else are -1."""
    for i in range(len(nodes)):
        node, at = nodes[i], places[i]
        if at < 0 or node.left == _GRAFTED:
            continue
        for column in range(len(values[i])):
            out.value[at, column] = values[i, column]
        out.impurity[at] = node.loss / node.weight * unit
        out.n_rows[at], out.weight[at] = node.count, node.weight
        if node.left == LEAF:
            out.feature[at], out.threshold[at] = UNDEFINED, UNDEFINED
            out.left[at] = out.right[at] = LEAF
        else:
            out.feature[at], out.threshold[at] = node.feature, node.threshold
            out.left[at] = places[node.left] = at + 1
            out.right[at] = places[node.left + 1] = at + 1 + sizes[node.left]
            out.missing_left[at], out.missing_seen[at] = node.missing_left, node.missing_seen
            if node.n_levels:
                out.level_offsets[at + 1] = node.n_levels
    return 0


def _join_levels(places: dict[Branch, np.ndarray], offsets: np.ndarray) -> np.ndarray:
    """Turn counts of levels into `offsets`, and return the levels in the order of their nodes."""
    np.cumsum(offsets, out=offsets)
    levels = np.empty(offsets[-1], np.int32)
    for branch, own in places.items():
        _copy_levels(branch.nodes, branch.levels, own, offsets, levels)
    return levels


@kernel
def _copy_levels(
    nodes: Nodes, listed: Indices, places: Ints, offsets: Ints, levels: Indices
) -> int:
    for i in range(len(nodes)):
        if places[i] >= 0 and nodes[i].left >= 0:
            for step in range(nodes[i].n_levels):
                levels[offsets[places[i]] + step] = listed[nodes[i].first_level + step]
    return 0


def _make_layout(n: int, n_columns: int) -> _Layout:
    # One large block gets large pages, which are far quicker to touch for the first time.
    words = np.empty((7 + n_columns, n))
    numbers = words.view(np.int64)
    return _Layout(
        numbers[0],
        words[1],
        numbers[2],
        numbers[3],
        words[7:].reshape(n, n_columns),
        words[4],
        numbers[5],
        words[6],
        np.zeros(n, np.uint8),
        np.zeros(n, np.uint8),
        np.zeros(n + 1, np.int64),
    )


def lay_out(
    root: Branch, value_shape: tuple[int, int], impurity_unit: float, team: Team | None
) -> TreeArrays:
    """The flat arrays of the whole tree."""
    generations, sizes = [[root]], {}
    while grafts := [graft for branch in generations[-1] for graft in branch.stubs()]:
        generations.append(grafts)

    def on_each(task: Callable[[Branch], None], branches: list[Branch]) -> None:
        if team and len(branches) > 1:
            team.map(task, branches, 10 * sum(len(branch.nodes) for branch in branches))
        else:
            for branch in branches:
                task(branch)

    def measure(branch: Branch) -> None:
        sizes[branch] = np.empty(len(branch.nodes), np.int64)
        for graft, stubs in branch.stubs().items():
            branch.nodes["left"][stubs], sizes[branch][stubs] = _GRAFTED, sizes[graft][: len(stubs)]
        _measure(branch.nodes, sizes[branch])

    for generation in reversed(generations):
        on_each(measure, generation)
    n = int(sizes[root][0])
    out = _make_layout(n, math.prod(value_shape))
    root_places: dict[Branch, Any] = {root: (0,)}
    places = {}

    def write(branch: Branch) -> None:
        places[branch] = own = np.empty(len(branch.nodes), np.int64)
        own.fill(-1)
        own[: len(root_places[branch])] = root_places[branch]
        _write(branch.nodes, branch.values, sizes[branch], own, impurity_unit, out)
        for graft, stubs in branch.stubs().items():
            root_places[graft] = own[stubs]

    for generation in generations:
        on_each(write, generation)
    has_levels = any(len(branch.levels) for branch in places)
    levels = _join_levels(places, out.level_offsets) if has_levels else np.empty(0, np.int32)
    return TreeArrays(*out[:4], out.value.reshape(n, *value_shape), *out[5:], levels)
