"""The Python side of the builder: it owns the memory, and can give part of its work away."""

from typing import NamedTuple

import numpy as np

from flatcart._engine.branches import Branch
from flatcart._engine.data import NO_FLOATS, NO_INDICES, NO_INTS, Targets, as_matrix
from flatcart._engine.memory import aligned_empty, with_room
from flatcart._engine.presorted.builder import (
    FINISHED,
    NEEDS_LEVELS,
    NEEDS_LINES,
    NEEDS_NODES,
    STACK_SIZE,
    build,
)
from flatcart._engine.presorted.lines import LAST_HEADER
from flatcart._engine.presorted.listing import list_dense, transpose
from flatcart._engine.presorted.medians import BY_RANK
from flatcart._engine.presorted.plugs import choose_plugs
from flatcart._engine.presorted.workspace import END, UNLISTED, Columns, State, Tallies, Workspace
from flatcart._engine.problem import InfiniteValueError, SparseRows
from flatcart._engine.rules.levels import make_levels
from flatcart._engine.rules.records import ABSOLUTE_ERROR, ENTROPY, Cut, Node, Rules, Seed, Site
from flatcart._engine.sorting import make_sorter
from flatcart._engine.team import Team

_FIRST_VALUES = 1 << 22  # room for nodes starts at no more floats than this, and doubles
_LISTED_CELLS = 1 << 25  # of one subtree, at up to 16 bytes each
_NO_COLUMNS = Columns(NO_INTS, NO_INDICES, NO_FLOATS)
_NO_STOP = np.zeros(1, np.uint8)
_NO_LEVELS = make_levels(0, 4, 1)  # never written


class Source(NamedTuple):
    """The rows that subtrees are grown from."""

    rules: Rules
    X: np.ndarray | SparseRows
    targets: Targets
    most_levels: int

    def listed_rows(self) -> tuple[int, int]:
        """The sizes of node that are presorted. That is wasted where few features are drawn."""
        n_rows, n_features = self.X.shape
        undrawn = n_features // self.rules.max_features
        if isinstance(self.X, np.ndarray):
            return 0, _LISTED_CELLS // n_features if undrawn < 8 else 0
        # A node without lines reads whole columns, which only its few features or rows excuse.
        return (0, n_rows) if undrawn < 8 else (2 * undrawn, n_rows // undrawn)

    def count_cells(self, n_rows: int) -> int:
        """About how much a search of so many rows has to read."""
        X = self.X
        n_cells = len(X.data) + n_rows if isinstance(X, SparseRows) else n_rows * X.shape[1]
        return n_cells * self.rules.n_outputs


def _make_lines(columns: Columns, n_features: int, listed_rows: int, most_rows: int) -> np.ndarray:
    # Each smaller child's lines go after its parent's: a half, a quarter, and so on.
    n_words = 2 * (listed_rows + listed_rows.bit_length()) * n_features
    if len(columns.starts):
        n_words = min(n_words, 3 * (len(columns.rows) + min(len(columns.rows), n_features)))
    # A node that keeps no lines needs room for two.
    return np.empty(max(n_words, 2 * most_rows) + 2 * STACK_SIZE, np.int64)


def _make_tallies(rules: Rules, n_rows: int, most_rows: int) -> Tallies:
    table, sums = NO_FLOATS, (3, rules.width)
    if rules.criterion == ABSOLUTE_ERROR:
        table, sums = aligned_empty((3 * most_rows + 256,)), (BY_RANK + rules.n_outputs, most_rows)
    elif rules.criterion == ENTROPY:
        k = np.arange(float(most_rows))
        table = np.log1p(k)
        table[1:] += k[1:] * np.log1p(1.0 / k[1:])
    return Tallies(
        np.empty(n_rows),
        np.empty((rules.n_outputs, n_rows), np.int32),
        np.empty(most_rows),
        table,
        np.empty(sums),
        np.empty((2, rules.n_classes), np.int64),
    )


class Grove:
    """Subtrees that one thread grows, into one `branch` whose first nodes are their roots.

    `source_rows` are rows of X and `targets` theirs. `rows` lists them for one seed after another.
    """

    def __init__(
        self,
        source: Source,
        source_rows: np.ndarray,
        columns: Columns,
        targets: Targets,
        rows: np.ndarray,
        seeds: list[Seed],
        leaders: np.ndarray,
        branch: Branch,
    ) -> None:
        self.source, self.branch, rules = source, branch, source.rules
        n_features, n_stacked = len(rules.n_levels), len(seeds) + STACK_SIZE
        sites, spans = np.empty(n_stacked, Site.dtype), np.zeros((n_stacked, 3), np.int64)
        first = most_rows = n_nodes = 0
        for node, seed in enumerate(seeds):
            sites[node] = (node, *seed[1:])
            spans[node] = first, 0, UNLISTED
            first, most_rows = first + seed.count, max(most_rows, seed.count)
            n_nodes += min(2 << min(rules.max_depth - seed.depth, 31), 2 * seed.count)
        n_nodes = min(n_nodes, len(seeds) + _FIRST_VALUES // rules.n_columns) + 2
        is_dense = isinstance(source.X, np.ndarray)
        least_listed, most_listed = source.listed_rows()
        state = np.zeros(1, State.dtype)
        state["n_open"] = state["n_nodes"] = state["n_roots"] = len(seeds)
        most_levels = min(source.most_levels, most_rows)
        self.work = Workspace(
            rules=rules,
            plugs=choose_plugs(rules, most_levels > 0, is_dense, most_rows <= most_listed),
            X=as_matrix(source.X),
            columns=columns,
            source_rows=source_rows,
            targets=targets,
            rows=rows,
            least_listed_rows=least_listed,
            most_listed_rows=most_listed,
            stop=_NO_STOP,
            leaders=leaders.copy(),
            state=state,
            sites=sites,
            spans=spans,
            summaries=np.empty((n_stacked, rules.width + rules.n_columns)),
            lines=_make_lines(columns, n_features, min(most_listed, most_rows), most_rows),
            nodes=np.empty(n_nodes, Node.dtype),
            values=np.empty((n_nodes, rules.n_columns)),
            listed_levels=NO_INDICES,
            cuts=np.empty(n_features, Cut.dtype),
            line_starts=np.zeros(n_features, np.int64),
            searched=np.empty(n_features, np.int32),
            deck=np.arange(n_features, dtype=np.int32),
            is_distinct=np.zeros(n_features, np.uint8),
            goes_left=np.empty(len(source_rows), np.uint8),
            marks=NO_INTS if is_dense else np.zeros(len(source_rows), np.int64),
            spare_rows=np.empty(most_rows, np.int32),
            spare_lines=np.empty((2, most_rows + 2), np.int64),
            sorter=make_sorter(most_rows),
            tallies=_make_tallies(rules, len(source_rows), most_rows),
            levels=make_levels(most_levels, rules.width, rules.n_columns)
            if most_levels
            else _NO_LEVELS,
        )

    def grow(self, allowance: int) -> bool:
        """Work through about `allowance` entries, and return whether more are left."""
        while (status := build(work := self.work, allowance)) != FINISHED:
            if status < 0:
                raise InfiniteValueError(~status)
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

    def open_rows(self) -> list[int]:
        """The rows of each node on the stack."""
        return self.work.sites["count"][: self.work.state.item(0)[0]].tolist()

    def give_away(self, least_entries: int) -> "Grove | None":
        """Move an open node into a grove of its own: the largest with at most half of the rows."""
        work, counts = self.work, self.open_rows()
        half = sum(counts) / 2
        count, place = max(((n, i) for i, n in enumerate(counts) if n <= half), default=(0, 0))
        first, begin, end = work.spans[place].tolist()
        if (
            not count
            or (end - begin if end > begin else count * work.rules.max_features) < least_entries
        ):
            return None
        seed, rows = Seed(*work.sites.item(place)), work.rows[first : first + count]
        other = Grove(
            self.source,
            work.source_rows,
            work.columns,
            work.targets,
            rows,
            [seed],
            work.leaders,
            Branch(),
        )
        if end != UNLISTED:
            lines = with_room(other.work.lines, 2 * (end - begin) + 2 * STACK_SIZE)
            lines[: end - begin + 1] = work.lines[begin : end + 1]
            other.work = other.work._replace(lines=lines)
            other.work.spans[0, END] = end - begin
            other.work.is_distinct[:] = work.is_distinct
        self.branch.grafts[seed.node] = other.branch
        for stack in work.sites, work.spans, work.summaries:
            stack[place : len(counts) - 1] = stack[place + 1 : len(counts)]
        work.state["n_open"] -= 1
        return other


def plant_grove(
    source: Source,
    seeds: list[Seed],
    rows: list[np.ndarray],
    leaders: np.ndarray,
    branch: Branch,
    team: Team | None = None,
) -> Grove:
    """A grove on each seed's rows, which ascend. A `team` helps to sort a lone seed's."""
    source_rows, targets = rows[0] if len(rows) == 1 else np.concatenate(rows), source.targets
    if len(rows) > 1 or len(source_rows) < source.X.shape[0]:
        targets = targets.take(source_rows)
    own_rows = np.arange(len(source_rows), dtype=np.int32)
    is_dense = isinstance(source.X, np.ndarray)
    columns = _NO_COLUMNS if is_dense else _transposed(source.X, source_rows)
    grove = Grove(source, source_rows, columns, targets, own_rows, seeds, leaders, branch)
    work = grove.work
    if team and is_dense and len(seeds) == 1 and len(own_rows) <= work.most_listed_rows:
        work.spans[0, END] = end = _list_in_parallel(work, team)
        work.lines[end] = LAST_HEADER
    return grove


def _transposed(X: np.ndarray | SparseRows, source_rows: np.ndarray) -> Columns:
    matrix = as_matrix(X)
    starts, n_cells = np.zeros(X.shape[1] + 1, np.int64), len(matrix.data)
    columns = Columns(starts, np.empty(n_cells, np.int32), np.empty(n_cells))
    if (status := transpose(matrix, source_rows, columns)) < 0:
        raise InfiniteValueError(~status)
    return columns


def _list_in_parallel(work: Workspace, team: Team) -> int:
    count = len(work.rows)
    groups = np.array_split(work.deck, min(team.size, len(work.deck)))
    starts = [int(features[0]) * (count + 1) for features in groups]

    def list_group(group: int) -> int:
        own = work._replace(
            sorter=make_sorter(count), spare_rows=np.empty(count, np.int32), stop=team.stop
        )
        return int(list_dense(own, work.rows, groups[group], starts[group]))

    ends, filled = team.map(list_group, range(len(groups)), 8 * count * len(work.deck)), 0
    for start, end in zip(starts, ends, strict=True):
        if end < 0:
            raise InfiniteValueError(~end)
        if filled < start:  # zeros were left out
            work.lines[filled : filled + end - start] = work.lines[start:end]
        filled += end - start
    return filled
