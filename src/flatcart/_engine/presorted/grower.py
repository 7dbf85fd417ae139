"""The Python side of the builder: it owns the memory, and can give part of its work away."""

import numpy as np

from flatcart._engine.data import Targets
from flatcart._engine.jit.views import NO_FLOATS, NO_INDICES
from flatcart._engine.memory import with_room
from flatcart._engine.presorted import builder
from flatcart._engine.presorted.builder import STACK_SIZE
from flatcart._engine.presorted.lister import Lister, refuse_infinity
from flatcart._engine.presorted.listing import list_all
from flatcart._engine.presorted.lists import LAST_HEADER, N_HEADERS
from flatcart._engine.presorted.source import Source
from flatcart._engine.presorted.unsorted import NO_LANES, make_lanes
from flatcart._engine.presorted.workspace import Counts, Scratch, Sweep, Workspace
from flatcart._engine.rules.levels import NO_LEVELS, make_levels
from flatcart._engine.rules.records import UNLISTED, Cut, Node, OpenNode
from flatcart._engine.subtrees import Subtree
from flatcart._engine.team import Team

_FIRST_VALUES = 1 << 22  # room for nodes starts at no more floats than this, and doubles
_BATCH_WORDS = 1 << 15  # of lists that are written together, and still in the cache when swept
_SPARE_WORDS = 2 * STACK_SIZE  # for the last header and a stray entry of each stacked node


def _make_lists(lister: Lister, listed_rows: int, most_rows: int) -> np.ndarray:
    # Each smaller child's lists go after its parent's: a half, a quarter, and so on, each with
    # its headers.
    n_features, n_stored = len(lister.n_levels), len(lister.sparse_rows.values)
    n_words = 2 * (listed_rows + listed_rows.bit_length()) * n_features
    if len(lister.sparse_rows.starts):  # sparse cells need not halve with the rows
        n_words = min(n_words, 3 * (n_stored + min(n_stored, n_features)))
    # A node that keeps no lists needs room for two batches.
    batch_words = max(most_rows, min(most_rows * n_features, _BATCH_WORDS))
    return np.empty(max(n_words, 2 * batch_words) + _SPARE_WORDS, np.int64)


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
    n_nodes, n_stacked = 2 * len(rows), len(roots) + STACK_SIZE
    if rules.max_depth < n_nodes.bit_length():
        depth_left = rules.max_depth - min(roots["depth"].tolist())
        n_nodes = min(n_nodes, len(roots) * 2 ** (depth_left + 1))
    n_nodes = min(n_nodes, len(roots) + _FIRST_VALUES // rules.n_components) + 2
    levels, most_levels = NO_LEVELS, min(source.most_levels, most_rows)
    if most_levels:
        levels = make_levels(most_levels, rules.width, rules.n_components, source.criterion.buckets)
    make_scratch = sweeper.make_scratch
    return Workspace(
        rules=rules,
        callbacks=source.callbacks(most_rows),
        needs_whole_list=sweeper.needs_whole_list,
        lister=lister,
        targets=targets,
        rows=rows,
        least_listed_rows=source.least_listed_rows,
        most_listed_rows=source.most_listed_rows,
        path_gains=path_gains.copy(),
        counts=np.zeros(1, Counts.dtype),
        roots=roots,
        stack=np.empty(n_stacked, OpenNode.dtype),
        summaries=np.empty((n_stacked, rules.width + rules.n_components)),
        lists=_make_lists(lister, min(source.most_listed_rows, most_rows), most_rows),
        nodes=np.empty(n_nodes, Node.dtype),
        values=np.empty((n_nodes, rules.n_components)),
        listed_levels=NO_INDICES,
        cuts=np.empty(n_features, Cut.dtype),
        list_starts=np.zeros(n_features, np.int64),
        constant_in=np.empty(n_features, np.int64),
        searched=np.empty(n_features, np.int32),
        features=np.arange(n_features, dtype=np.int32),
        sweep=np.empty(1, Sweep.dtype),
        goes_left=np.empty(n_rows, np.uint8),
        spare_lists=np.empty((2, most_rows + N_HEADERS), np.int64),
        scratch=make_scratch(rules, n_rows, most_rows) if make_scratch else Scratch(),
        levels=levels,
        lanes=make_lanes(most_rows, rules.width, source.most_levels)
        if source.is_unsorted
        else NO_LANES,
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
        """Of one tree. Each root's rows ascend."""
        table_rows, targets = their_rows[0], source.targets
        if len(roots) > 1:
            table_rows = np.concatenate(their_rows)
        if len(roots) > 1 or len(table_rows) < source.X.shape[0]:
            targets = targets.take(table_rows)
        return cls.of_rows(source, roots, table_rows, targets, path_gains, stop)

    @classmethod
    def of_rows(
        cls,
        source: Source,
        roots: np.ndarray,
        table_rows: np.ndarray,
        targets: Targets,
        path_gains: np.ndarray,
        stop: np.ndarray,
    ) -> "Grower":
        """The roots' rows of X lie end to end, and so do their `targets`."""
        most_rows = max(roots["count"].tolist())
        lister = source.lister(table_rows, most_rows, stop)
        rows = np.arange(len(table_rows), dtype=np.int32)
        work = _make_workspace(source, lister, targets, rows, roots, path_gains)
        return cls(source, work, Subtree())

    def list_root(self, team: Team) -> None:
        """Get a lone root's lists by a team, and so sooner than the builder would."""
        work = self.work
        has_lists = work.least_listed_rows <= len(work.rows) <= work.most_listed_rows
        if has_lists and len(work.roots) == 1:
            self._set_root_lists(
                list_all(self.source.list_features(), work.lister, work.lists, team)
            )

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
        self.subtree.fill(*self._grown())
        return False

    def _grown(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        work, [(_, n_nodes, n_levels)] = self.work, self.work.counts.tolist()
        return work.nodes[:n_nodes], work.values[:n_nodes], work.listed_levels[:n_levels]

    def copy_subtree(self) -> Subtree:
        """The nodes so far, for a caller that will use this memory again."""
        subtree = Subtree()
        subtree.fill(*(part.copy() for part in self._grown()))
        return subtree

    def empty_copy(self) -> "Grower":
        """Of the same lone root, with memory of its own and nothing in it."""
        work = self.work
        lister, rows = work.lister.for_another_thread(len(work.rows)), np.empty_like(work.rows)
        other = _make_workspace(self.source, lister, work.targets, rows, work.roots, NO_FLOATS)
        return Grower(self.source, other, Subtree())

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
