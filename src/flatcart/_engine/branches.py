"""Joining separately grown parts into one tree, numbered the same however it was grown."""

import heapq
import math
from typing import NamedTuple

import numpy as np

from flatcart._engine.jit.kernels import kernel
from flatcart._engine.jit.structs import struct
from flatcart._engine.jit.views import Bytes, Floats, Floats2, Ints
from flatcart._engine.problem import LEAF, UNDEFINED, TreeArrays
from flatcart._engine.rules.records import Nodes
from flatcart._engine.team import Team

_GRAFTED = -2  # as a node's `left`: another branch stands for it


class Branch:
    """Nodes in the order they were made, the root first. `grafts` replace some of its leaves."""

    nodes: np.ndarray
    values: np.ndarray
    levels: np.ndarray

    def __init__(self) -> None:
        self.grafts: dict[int, Branch] = {}

    def fill(self, nodes: np.ndarray, values: np.ndarray, levels: np.ndarray) -> None:
        self.nodes, self.values, self.levels = nodes, values, levels


def keep_best_first(root: Branch, max_leaves: int) -> None:
    """Undo all splits but those that best-first growth would make."""
    frontier: list[tuple[float, int, Branch, int, int]] = []
    kept: dict[Branch, list[int]] = {}

    def reach(branch: Branch, node: int, turn: int) -> None:
        while node in branch.grafts:
            branch, node = branch.grafts[node], 0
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
    count: Ints
    weight: Floats
    missing_left: Bytes
    missing_seen: Bytes
    level_offsets: Ints


@kernel
def _number(nodes: Nodes, sizes: Ints, places: Ints) -> int:
    """Give each node its place in preorder, or -1 if it is cut off, and return their number.

    `sizes` comes filled for grafted nodes.
    """
    for back in range(len(nodes)):
        node = len(nodes) - 1 - back
        left, places[node] = nodes[node].left, -1
        if left != _GRAFTED:
            sizes[node] = 1 if left == LEAF else 1 + sizes[left] + sizes[left + 1]
    places[0] = 0
    for node in range(len(nodes)):
        left = nodes[node].left
        if left >= 0 and places[node] >= 0:
            places[left] = places[node] + 1
            places[left + 1] = places[node] + 1 + sizes[left]
    return sizes[0]


@kernel
def _write(
    nodes: Nodes, values: Floats2, places: Ints, base: int, unit: float, out: _Layout
) -> int:
    for i in range(len(nodes)):
        node, at = nodes[i], base + places[i]
        if places[i] < 0 or node.left == _GRAFTED:
            continue
        for column in range(len(values[i])):
            out.value[at, column] = values[i, column]
        out.impurity[at] = node.loss / node.weight * unit
        out.count[at], out.weight[at] = node.count, node.weight
        if node.left == LEAF:
            out.feature[at], out.threshold[at] = UNDEFINED, UNDEFINED
            out.left[at] = out.right[at] = LEAF
        else:
            out.feature[at], out.threshold[at] = node.feature, node.threshold
            out.left[at], out.right[at] = at + 1, base + places[node.left + 1]
            out.missing_left[at], out.missing_seen[at] = node.missing_left, node.missing_seen
            if node.n_levels:
                out.level_offsets[at + 1] = node.n_levels
    return 0


def _place_branches(root: Branch) -> tuple[list[tuple[Branch, np.ndarray, int]], int]:
    """Each branch with its nodes' places and its root's, and the number of nodes in all."""
    branches = [root]
    for branch in branches:
        branches.extend(branch.grafts.values())
    places: dict[Branch, np.ndarray] = {}
    size: dict[Branch, int] = {}
    for branch in reversed(branches):
        sizes = np.empty(len(branch.nodes), np.int64)
        for node, graft in branch.grafts.items():
            branch.nodes["left"][node], sizes[node] = _GRAFTED, size[graft]
        places[branch] = np.empty(len(sizes), np.int64)
        size[branch] = _number(branch.nodes, sizes, places[branch])
    placed = [(root, places[root], 0)]
    for branch, own, base in placed:
        for node, graft in branch.grafts.items():
            if own[node] >= 0:
                placed.append((graft, places[graft], base + int(own[node])))
    return placed, size[root]


def _join_levels(placed: list[tuple[Branch, np.ndarray, int]], offsets: np.ndarray) -> np.ndarray:
    """Turn counts of levels into `offsets`, and return the levels in the order of their nodes."""
    np.cumsum(offsets, out=offsets)
    levels = np.empty(offsets[-1], np.int32)
    for branch, places, base in placed:
        listing = (places >= 0) & (branch.nodes["left"] >= 0)
        counts = branch.nodes["n_levels"][listing]
        steps = np.arange(counts.sum()) - np.repeat(np.cumsum(counts) - counts, counts)
        sources = np.repeat(branch.nodes["first_level"][listing], counts)
        targets = np.repeat(offsets[base + places[listing]], counts)
        levels[targets + steps] = branch.levels[sources + steps]
    return levels


def lay_out(
    root: Branch, value_shape: tuple[int, int], impurity_unit: float, team: Team | None
) -> TreeArrays:
    """The flat arrays of the whole tree."""
    placed, n = _place_branches(root)
    out = _Layout(
        np.empty(n, np.int64),
        np.empty(n),
        np.empty(n, np.int64),
        np.empty(n, np.int64),
        np.empty((n, math.prod(value_shape))),
        np.empty(n),
        np.empty(n, np.int64),
        np.empty(n),
        np.zeros(n, np.uint8),
        np.zeros(n, np.uint8),
        np.zeros(n + 1, np.int64),
    )

    def write(part: tuple[Branch, np.ndarray, int]) -> int:
        branch, places, base = part
        _write(branch.nodes, branch.values, places, base, impurity_unit, out)
        return len(branch.levels)

    has_levels = sum(team.map(write, placed, 10 * n) if team else map(write, placed))
    levels = _join_levels(placed, out.level_offsets) if has_levels else np.empty(0, np.int32)
    return TreeArrays(*out[:4], out.value.reshape(n, *value_shape), *out[5:], levels)
