"""The Python side of the builder: it owns the memory, and can give part of its work away."""

from typing import NamedTuple

import numpy as np

from flatcart._engine.branches import Branch
from flatcart._engine.data import NO_FLOATS, NO_INDICES, Targets, as_matrix
from flatcart._engine.memory import aligned_empty, with_room
from flatcart._engine.presorted.builder import (
    FINISHED,
    NEEDS_LEVELS,
    NEEDS_LINES,
    NEEDS_NODES,
    STACK_SIZE,
    build,
)
from flatcart._engine.presorted.listing import list_dense, list_sparse
from flatcart._engine.presorted.medians import BY_RANK
from flatcart._engine.presorted.plugs import choose_plugs
from flatcart._engine.presorted.workspace import END, State, Tallies, Workspace
from flatcart._engine.problem import InfiniteValueError, SparseRows
from flatcart._engine.rules.levels import make_levels
from flatcart._engine.rules.records import ABSOLUTE_ERROR, ENTROPY, Cut, Node, Rules, Site
from flatcart._engine.sorting import make_sorter
from flatcart._engine.team import Team

_FIRST_VALUES = 1 << 22  # room for nodes starts at no more floats than this, and doubles
_NO_LEVELS = make_levels(0, 4, 1)  # never written


class Source(NamedTuple):
    """The rows that subtrees are grown from."""

    rules: Rules
    X: np.ndarray | SparseRows
    targets: Targets
    most_levels: int


def sorts_on_demand(source: Source) -> bool:
    """Whether each node should sort the few features it draws, rather than the root all."""
    return isinstance(source.X, np.ndarray) and 8 * source.rules.max_features <= source.X.shape[1]


def _make_tallies(rules: Rules, n_rows: int) -> Tallies:
    table, sums = NO_FLOATS, (3, rules.width)
    if rules.criterion == ABSOLUTE_ERROR:
        table, sums = aligned_empty((3 * n_rows + 256,)), (BY_RANK + rules.n_outputs, n_rows)
    elif rules.criterion == ENTROPY:
        k = np.arange(float(n_rows))
        table = np.log1p(k)
        table[1:] += k[1:] * np.log1p(1.0 / k[1:])
    return Tallies(
        np.empty(n_rows),
        np.empty((rules.n_outputs, n_rows), np.int32),
        np.empty(n_rows),
        table,
        np.empty(sums),
        np.empty((2, rules.n_classes), np.int64),
    )


class Subtree:
    """A subtree being grown on `source_rows` of X, whose targets are `targets`."""

    def __init__(
        self,
        source: Source,
        source_rows: np.ndarray,
        targets: Targets,
        site: tuple[float, ...],
        leaders: np.ndarray,
        branch: Branch,
        rows: np.ndarray | None = None,
    ) -> None:
        self.source, rules = source, source.rules
        n_rows, n_features = len(source_rows), len(rules.n_levels)
        rows = np.arange(n_rows, dtype=np.int32) if rows is None else rows
        count = len(rows)
        n_nodes = 2 << min(rules.max_depth - int(site[1]), 31)
        n_nodes = min(n_nodes, 2 * count, _FIRST_VALUES // rules.n_columns + 1) + 1
        sites = np.empty(STACK_SIZE, Site.dtype)
        sites[0] = (0, *site[1:])
        most_levels = min(source.most_levels, count)
        self.work = Workspace(
            rules,
            choose_plugs(rules, most_levels > 0, sorts_on_demand(source)),
            as_matrix(source.X),
            source_rows,
            targets,
            rows,
            leaders.copy(),
            np.zeros(1, State.dtype),
            sites,
            np.zeros((STACK_SIZE, 3), np.int64),
            np.empty((STACK_SIZE, rules.width + rules.n_columns)),
            np.empty(0, np.int64),
            np.empty(n_nodes, Node.dtype),
            np.empty((n_nodes, rules.n_columns)),
            NO_INDICES,
            np.empty(n_features, Cut.dtype),
            np.zeros(n_features, np.int64),
            np.empty(n_features, np.int32),
            np.arange(n_features, dtype=np.int32),
            np.empty(n_rows, np.uint8),
            np.empty(count, np.int32),
            np.empty((2, count + 2), np.int64),
            make_sorter(count),
            _make_tallies(rules, n_rows),
            make_levels(most_levels, rules.width, rules.n_columns) if most_levels else _NO_LEVELS,
        )
        self.branch = branch

    def sort_features(self, team: Team | None = None) -> None:
        """Write the root's lines."""
        work, X = self.work, self.source.X
        count, n_features = len(work.rows), len(work.deck)
        if work.plugs.list_on_demand:
            lines, end = np.empty((work.rules.max_features + 1) * (count + 1) + 64, np.int64), 0
        elif isinstance(X, SparseRows):
            n_cells = int((X.indptr[work.source_rows + 1] - X.indptr[work.source_rows]).sum())
            lines = np.empty(3 * (n_cells + min(n_cells, n_features)) + 64, np.int64)
            ends = np.zeros(n_features + 1, np.int64)
            cells = np.empty(n_cells), np.empty(n_cells, np.int32)
            end = list_sparse(
                work.rules, work.X, work.source_rows, ends, *cells, work.sorter, lines
            )
        else:
            # Each smaller child's lines go after its parent's: a half, a quarter, and so on.
            lines = np.empty((2 * count + 2 * STACK_SIZE) * n_features + 64, np.int64)
            if team is None:
                end = _list_features(work, work.deck, lines)
            else:
                end = _list_in_parallel(work, lines, team)
        if end < 0:
            raise InfiniteValueError(~end)
        work.spans[0, END] = end
        self.work = work._replace(lines=lines)

    def grow(self, allowance: int) -> bool:
        """Work through about `allowance` entries, and return whether more are left."""
        while (status := build(work := self.work, allowance)) != FINISHED:
            if status == NEEDS_NODES:
                size = len(work.nodes) + 2
                nodes, values = with_room(work.nodes, size), with_room(work.values, size)
                self.work = work._replace(nodes=nodes, values=values)
            elif status == NEEDS_LINES:
                self.work = work._replace(lines=with_room(work.lines, len(work.lines) + 1))
            elif status == NEEDS_LEVELS:
                size = len(work.listed_levels) + len(work.levels.codes) + 4096
                self.work = work._replace(listed_levels=with_room(work.listed_levels, size))
            else:
                return True
        _, n_nodes, n_levels = work.state.item(0)[:3]
        self.branch.fill(work.nodes[:n_nodes], work.values[:n_nodes], work.listed_levels[:n_levels])
        return False

    def open_rows(self) -> int:
        """How many rows lie in nodes that are still open."""
        return int(self.work.sites["count"][: self.work.state["n_open"][0]].sum())

    def give_away(self, least_entries: int) -> "Subtree | None":
        """Move the largest open node into a subtree of its own, if another is left to do here."""
        work = self.work
        n_open, site = int(work.state["n_open"][0]), work.sites[0]
        first, begin, end = work.spans[0].tolist()
        if n_open < 2 or (end - begin or site["count"] * work.rules.max_features) < least_entries:
            return None
        rows = work.rows[first : first + site["count"]]
        other = Subtree(
            self.source, work.source_rows, work.targets, site.item(), work.leaders, Branch(), rows
        )
        lines = np.empty(max(2 * (end - begin) + 64, len(work.lines) * (begin == end)), np.int64)
        lines[: end - begin + 1] = work.lines[begin : end + 1]
        other.work.spans[0, END] = end - begin
        other.work = other.work._replace(lines=lines)
        self.branch.grafts[int(site["node"])] = other.branch
        for stack in work.sites, work.spans, work.summaries:
            stack[: n_open - 1] = stack[1:n_open]
        work.state["n_open"] -= 1
        return other


def _list_features(work: Workspace, features: np.ndarray, lines: np.ndarray) -> int:
    return list_dense(
        work.rules,
        work.X,
        work.source_rows,
        work.rows,
        features,
        work.sorter,
        work.spare_rows,
        lines,
    )


def _list_in_parallel(work: Workspace, lines: np.ndarray, team: Team) -> int:
    count = len(work.rows)
    groups = np.array_split(work.deck, min(team.size, len(work.deck)))

    def start_of(features: np.ndarray) -> int:
        return int(features[0]) * (count + 2)

    def list_group(features: np.ndarray) -> int:
        own = work._replace(sorter=make_sorter(count), spare_rows=np.empty(count, np.int32))
        return _list_features(own, features, lines[start_of(features) :])

    end = 0
    for features, size in zip(
        groups, team.map(list_group, groups, 8 * count * len(work.deck)), strict=True
    ):
        if size < 0:
            return size
        if start := start_of(features):
            lines[end : end + size + 1] = lines[start : start + size + 1]
        end += size
    return end
