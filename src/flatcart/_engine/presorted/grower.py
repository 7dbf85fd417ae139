"""The Python side of the builder: it owns the memory, and can give part of its work away."""

from functools import cache
from typing import Any, NamedTuple

import numpy as np

from flatcart._engine.data import Targets
from flatcart._engine.jit.views import NO_INDICES
from flatcart._engine.memory import with_room
from flatcart._engine.presorted import builder, categories, chance, listing, workspace
from flatcart._engine.presorted.builder import STACK_SIZE
from flatcart._engine.presorted.listing import Lister, list_all, make_lister, refuse_infinity
from flatcart._engine.presorted.lists import LAST_HEADER, N_HEADERS, select_rows
from flatcart._engine.presorted.workspace import Callbacks, Counts, Scratch, Sweep, Workspace
from flatcart._engine.problem import SparseRows
from flatcart._engine.rules.criterion import Criterion, Sweeper, call_describe
from flatcart._engine.rules.records import UNLISTED, Cut, Node, OpenNode, Rules
from flatcart._engine.rules.subsets import NO_LEVELS, make_levels
from flatcart._engine.subtrees import Subtree
from flatcart._engine.team import Team

_FIRST_VALUES = 1 << 22  # room for nodes starts at no more floats than this, and doubles
_LISTED_CELLS = 1 << 25  # of one subtree, at up to 16 bytes each
_FEW_DRAWN = 8  # with one feature in so many drawn, sorting those in each node is quicker
_SPARE_WORDS = 2 * STACK_SIZE  # for the last header and a stray entry of each stacked node


class Source(NamedTuple):
    """What subtrees are grown from."""

    X: np.ndarray | SparseRows
    targets: Targets
    rules: Rules
    criterion: Criterion
    sweeper: Sweeper
    most_levels: int

    def listed_rows(self) -> tuple[int, int]:
        """The least and the most rows of a node that keeps attribute lists."""
        n_rows, n_features = self.X.shape
        one_in = n_features // self.rules.max_features
        if isinstance(self.X, np.ndarray):
            return 0, _LISTED_CELLS // n_features if one_in < _FEW_DRAWN else 0
        # A node without lists reads whole columns, which only its few features or rows excuse.
        return (0, n_rows) if one_in < _FEW_DRAWN else (2 * one_in, n_rows // one_in)

    def count_cells(self, n_rows: int) -> int:
        """About how much a search of so many rows has to read."""
        X = self.X
        n_cells = len(X.data) + n_rows if isinstance(X, SparseRows) else n_rows * X.shape[1]
        return n_cells * self.rules.n_outputs

    def entry_cost(self) -> int:
        """About the nanoseconds that the builder spends on an entry."""
        return self.sweeper.cost * self.rules.width


class Ranks(NamedTuple):
    """The attribute lists of a whole table, from which any tree can pick its own rows."""

    table_rows: np.ndarray
    lists: np.ndarray
    is_distinct: np.ndarray


def rank_rows(source: Source, table_rows: np.ndarray, team: Team) -> Ranks:
    lister = make_lister(source.X, source.rules.n_levels, table_rows, len(table_rows), team.stop)
    n_entries = len(lister.sparse_columns.values) or len(table_rows) * lister.X.shape[1]
    lists = np.empty(n_entries + source.X.shape[1], np.int64)
    return Ranks(table_rows, lists[: list_all(lister, lists, team)], lister.is_distinct)


@cache
def _find_callbacks(
    describe: Any, sweeper: Sweeper, has_levels: bool, at_random: bool, draws: bool, is_dense: bool
) -> Callbacks:
    order_level = chance.order_at_random if at_random else sweeper.order_level
    list_features = listing.list_dense if is_dense else listing.list_sparse

    def address(interface: Any, implementation: Any, is_needed: bool = True) -> int:
        return interface.address_of(implementation if is_needed else None)

    return Callbacks(
        describe=address(call_describe, describe),
        prepare=address(workspace.call_prepare, sweeper.prepare),
        best_gains=address(workspace.call_best_gains, sweeper.best_gains),
        sweep=address(workspace.call_sweep, sweeper.sweep),
        order_level=address(workspace.call_order_level, order_level, has_levels),
        search_levels=address(workspace.call_search, categories.search_levels, has_levels),
        send_levels=address(workspace.call_send_levels, categories.send_levels, has_levels),
        search_at_random=address(workspace.call_search, chance.search_at_random, at_random),
        search_drawn=address(workspace.call_search_drawn, chance.search_drawn, draws),
        list_features=address(listing.call_list_features, list_features),
    )


def _make_lists(lister: Lister, listed_rows: int, most_rows: int) -> np.ndarray:
    # Each smaller child's lists go after its parent's: a half, a quarter, and so on, each with
    # its headers.
    n_features, n_stored = len(lister.n_levels), len(lister.sparse_columns.values)
    n_words = 2 * (listed_rows + listed_rows.bit_length()) * n_features
    if len(lister.sparse_columns.starts):  # sparse cells need not halve with the rows
        n_words = min(n_words, 3 * (n_stored + min(n_stored, n_features)))
    # A node that keeps no lists needs room for two.
    return np.empty(max(n_words, 2 * most_rows) + _SPARE_WORDS, np.int64)


def _make_workspace(
    source: Source,
    lister: Lister,
    targets: Targets,
    rows: np.ndarray,
    roots: np.ndarray,
    path_gains: np.ndarray,
) -> Workspace:
    rules, sweeper, n_features = source.rules, source.sweeper, len(lister.n_levels)
    n_rows, most_rows = len(lister.table_rows), len(lister.sorted_rows)
    least_listed, most_listed = source.listed_rows()
    n_nodes, n_stacked = 2 * len(rows), len(roots) + STACK_SIZE
    if rules.max_depth < n_nodes.bit_length():
        depth_left = rules.max_depth - min(roots["depth"].tolist())
        n_nodes = min(n_nodes, len(roots) * 2 ** (depth_left + 1))
    n_nodes = min(n_nodes, len(roots) + _FIRST_VALUES // rules.n_components) + 2
    levels, most_levels = NO_LEVELS, min(source.most_levels, most_rows)
    if most_levels:
        levels = make_levels(most_levels, rules.width, rules.n_components, source.criterion.buckets)
    callbacks = _find_callbacks(
        source.criterion.describe,
        sweeper,
        has_levels=most_levels > 0,
        at_random=rules.random_splits,
        draws=most_rows > most_listed or rules.max_features < n_features,
        is_dense=isinstance(source.X, np.ndarray),
    )
    make_scratch = sweeper.make_scratch
    return Workspace(
        rules=rules,
        callbacks=callbacks,
        needs_whole_list=sweeper.needs_whole_list,
        lister=lister,
        targets=targets,
        rows=rows,
        least_listed_rows=least_listed,
        most_listed_rows=most_listed,
        path_gains=path_gains.copy(),
        counts=np.zeros(1, Counts.dtype),
        roots=roots,
        stack=np.empty(n_stacked, OpenNode.dtype),
        summaries=np.empty((n_stacked, rules.width + rules.n_components)),
        lists=_make_lists(lister, min(most_listed, most_rows), most_rows),
        nodes=np.empty(n_nodes, Node.dtype),
        values=np.empty((n_nodes, rules.n_components)),
        listed_levels=NO_INDICES,
        cuts=np.empty(n_features, Cut.dtype),
        list_starts=np.zeros(n_features, np.int64),
        searched=np.empty(n_features, np.int32),
        features=np.arange(n_features, dtype=np.int32),
        sweep=np.empty(1, Sweep.dtype),
        goes_left=np.empty(n_rows, np.uint8),
        spare_lists=np.empty((2, most_rows + N_HEADERS), np.int64),
        scratch=make_scratch(rules, n_rows, most_rows) if make_scratch else Scratch(),
        levels=levels,
    )


class Grower:
    """Grows some roots on one thread, into one `subtree` whose first nodes they are."""

    def __init__(self, source: Source, work: Workspace, subtree: Subtree) -> None:
        self.source, self.work, self.subtree = source, work, subtree

    @classmethod
    def of_roots(
        cls,
        source: Source,
        roots: np.ndarray,
        their_rows: list[np.ndarray],
        path_gains: np.ndarray,
        stop: np.ndarray,
    ) -> "Grower":
        """The largest root comes last, and each one's rows ascend."""
        table_rows, targets, most_rows = their_rows[0], source.targets, len(their_rows[-1])
        if len(roots) > 1:
            table_rows = np.concatenate(their_rows)
        if len(roots) > 1 or len(table_rows) < source.X.shape[0]:
            targets = targets.take(table_rows)
        lister = make_lister(source.X, source.rules.n_levels, table_rows, most_rows, stop)
        rows = np.arange(len(table_rows), dtype=np.int32)
        work = _make_workspace(source, lister, targets, rows, roots, path_gains)
        return cls(source, work, Subtree())

    def list_root(self, ranks: Ranks | None, team: Team) -> None:
        """Get a lone root's lists sooner than the builder would: from `ranks`, or by a team."""
        work, lister = self.work, self.work.lister
        if not work.least_listed_rows <= len(work.rows) <= work.most_listed_rows:
            return
        if ranks is not None:
            new_numbers = np.full(self.source.X.shape[0], -1, np.int32)
            new_numbers[lister.table_rows] = work.rows
            lister.is_distinct[:] = ranks.is_distinct
            numbers = new_numbers[ranks.table_rows]
            self._set_root_lists(select_rows(ranks.lists, numbers, len(work.rows), work.lists))
        else:
            self._set_root_lists(list_all(lister, work.lists, team))

    def _set_root_lists(self, end: int) -> None:
        root = self.work.roots.copy()
        root["lists_begin"], root["lists_end"] = 0, end
        self.work = self.work._replace(roots=root)
        self.work.lists[end] = LAST_HEADER

    def grow(self, allowance: int) -> bool:
        """Work through about `allowance` entries, and return whether more are left."""
        while (status := builder.build(self.work, allowance)) != builder.FINISHED:
            if refuse_infinity(status) == builder.PAUSED:
                return True
            self.work = _with_more_memory(self.work, status)
        work, [(_, n_nodes, n_levels)] = self.work, self.work.counts.tolist()
        self.subtree.fill(
            work.nodes[:n_nodes], work.values[:n_nodes], work.listed_levels[:n_levels]
        )
        return False

    def open_rows(self) -> list[int]:
        """The rows of each node on the stack."""
        return self.work.stack["count"][: self.work.counts["n_open"][0]].tolist()

    def give_away(self, least_entries: int) -> "Grower | None":
        """Move an open node to a grower of its own: the largest with at most half of the rows."""
        work, counts = self.work, self.open_rows()
        half = sum(counts) / 2
        count, place = max(((n, i) for i, n in enumerate(counts) if n <= half), default=(0, 0))
        node = work.stack[place]
        begin, end = int(node["lists_begin"]), int(node["lists_end"])
        n_entries = count * work.rules.max_features if end == UNLISTED else end - begin
        if not count or n_entries < least_entries:
            return None

        lister = work.lister.for_another_thread(count)
        lister = lister._replace(is_distinct=lister.is_distinct.copy())
        rows, root = work.rows[node["first_row"] :][:count], work.stack[place : place + 1].copy()
        other_work = _make_workspace(self.source, lister, work.targets, rows, root, work.path_gains)
        other = Grower(self.source, other_work, Subtree())
        if end != UNLISTED:
            lists = with_room(other_work.lists, 2 * n_entries + _SPARE_WORDS)
            lists[:n_entries] = work.lists[begin:end]
            other.work = other_work._replace(lists=lists)
            other._set_root_lists(n_entries)

        self.subtree.graft(int(node["number"]), other.subtree)
        for stack in work.stack, work.summaries:
            stack[place : len(counts) - 1] = stack[place + 1 : len(counts)]
        work.counts["n_open"] -= 1
        return other


def _with_more_memory(work: Workspace, status: int) -> Workspace:
    if status == builder.NEEDS_NODES:
        size = len(work.nodes) + 2
        return work._replace(nodes=with_room(work.nodes, size), values=with_room(work.values, size))
    if status == builder.NEEDS_LISTS:
        return work._replace(lists=with_room(work.lists, len(work.lists) + 1))
    size = len(work.listed_levels) + len(work.levels.codes) + 4096  # which serves most small trees
    return work._replace(listed_levels=with_room(work.listed_levels, size))
