"""The loop of the histogram search: it grows the large nodes, a batch at a time."""

import math
import sys
from typing import NamedTuple, Protocol

import numpy as np

from flatcart._engine.histogram import categories
from flatcart._engine.histogram.bin_search import search_bins
from flatcart._engine.histogram.bins import MOST_BINS, Bins
from flatcart._engine.histogram.interval_search import Probed, search_intervals
from flatcart._engine.histogram.intervals import (
    Pending,
    hand_over_unpruned,
    join_pending,
    keep_hopeful,
    plan_probe,
)
from flatcart._engine.histogram.records import (
    N_FINER,
    Batch,
    Children,
    Findings,
    Search,
    Split,
    make_batch,
)
from flatcart._engine.histogram.refinements import (
    NOT_KEPT,
    Refinements,
    most_worth_sorting,
    with_siblings_rows,
)
from flatcart._engine.histogram.scanning import Scanner, make_scanner
from flatcart._engine.histogram.splitting import (
    Counts,
    Growth,
    choose_splits,
    enter_root,
    open_children,
)
from flatcart._engine.jit.views import NO_INDICES
from flatcart._engine.memory import join_records, with_room
from flatcart._engine.progress import Progress
from flatcart._engine.rulebook import Rulebook
from flatcart._engine.rules.criterion import call_bound, call_gain
from flatcart._engine.rules.levels import NO_LEVELS, make_levels
from flatcart._engine.rules.records import NO_FLOOR, Cut, Node, OpenNode
from flatcart._engine.subtrees import Subtree
from flatcart._engine.team import Team

_FIRST_NODES = 512  # room for a tree of depth 8
_RUN_FLOATS = 1 << 16  # of the longest run of buckets, which then stays in the cache
_SORTING_DEPTHS = 8  # sorting a node costs as much as searching so many depths of it, once sorted
_USUAL_DEPTH = 6  # that is still to come below a node that might be handed over
# Deep in a lopsided tree, batch after batch has only a few nodes, none much above the least size.
_TAIL_NODES, _TAIL_SIZE = 48, 8
_CELL_COST = 10  # nanoseconds to search a fetched cell


class RowStore(Protocol):
    """Wherever the rows are. All start in the root, which is node 0."""

    bins: Bins

    def describe_root(self) -> Children:
        """The root, as the left child of one split."""

    def histograms(self, batch: Batch) -> np.ndarray:
        """For each node, the histogram of the rows that its plan says to sum."""

    def probe(self, batch: Batch, intervals: np.ndarray) -> Findings:
        """Fetch or refine each interval."""

    def route(self, splits: np.ndarray, levels: np.ndarray) -> Children:
        """Send the rows of each split's node to its children."""


class Budget(NamedTuple):
    """Limits on memory, and where the presorted search takes over. They never change the splits."""

    least_rows: np.ndarray  # int64: of a large node, by the depth that may still grow below it
    histogram_bytes: int = 16 << 20  # of one batch
    probe_bytes: int = 32 << 20  # of the cells and finer bins of one pass
    presorted_cells: int = 8 << 20  # of a node that is handed over because bounds do not prune
    batch_cells: int = 0  # presorted cells that take as long as a batch's fixed costs


class _Sums(NamedTuple):
    """What a batch leaves for its children to subtract from."""

    histograms: np.ndarray
    refinements: Refinements | None


_NO_PARENTS = _Sums(np.empty((0, 0, 0)), None)


class Frontier:
    """Grows the top of a tree, and hands over the open nodes that are better presorted."""

    def __init__(
        self,
        rulebook: Rulebook,
        store: RowStore,
        budget: Budget,
        path_gains: np.ndarray,
        team: Team,
    ) -> None:
        self._rules, self._store, self._budget, self._team = rulebook.rules, store, budget, team
        self._callbacks, self._most_levels = rulebook.bucket_callbacks(), rulebook.most_levels
        self._longest_run = max(MOST_BINS, _RUN_FLOATS // self._rules.width)
        most_cells = most_worth_sorting(rulebook, store.bins, budget.probe_bytes)
        self._most_unpruned = min(budget.presorted_cells, most_cells)
        self._scanners: dict[int, Scanner] = {}
        self._handed_over = [np.empty(0, OpenNode.dtype)]
        self._growth = Growth(
            nodes=np.empty(_FIRST_NODES, Node.dtype),
            values=np.empty((_FIRST_NODES, self._rules.n_components)),
            levels=NO_INDICES,
            counts=Counts.make(),
            path_gains=path_gains,
            least_rows=budget.least_rows,
            subtracts=rulebook.subtracts,
            pair=np.empty(2, OpenNode.dtype),
        )

    def grow(self, root: np.ndarray, progress: Progress) -> tuple[Subtree, np.ndarray]:
        """The nodes from `root` down, and those of them that are still open, smallest first."""
        described, root, batch = (
            self._store.describe_root(),
            root.copy(),
            make_batch(self._rules, 1),
        )
        root["number"], root["loss"] = 0, described.losses[0, 0]
        is_open = enter_root(self._rules, self._growth, root, described.summaries[0, 0], batch)
        pending = [(batch, _NO_PARENTS)] if is_open else []
        while pending:
            batch, parents = pending.pop()
            if self._is_too_small(batch):
                self._handed_over.append(batch.nodes)
                continue
            search = self._start_search(batch)
            sums = self._find_cuts(search, parents)
            del parents
            children = self._split(search)
            pending += [(part, sums) for part in self._cut_batch(children)]
            progress.add_searched(int(batch.nodes["count"].sum()))

        growth, subtree = self._growth, Subtree()
        n_nodes, n_levels = growth.counts["n_nodes"][0], growth.counts["n_levels"][0]
        subtree.fill(growth.nodes[:n_nodes], growth.values[:n_nodes], growth.levels[:n_levels])
        still_open = join_records(self._handed_over)
        return subtree, still_open.take(still_open["count"].argsort(kind="stable"))

    def _is_too_small(self, batch: Batch) -> bool:
        """Whether sorting these nodes is quicker than the fixed costs of more batches."""
        budget, counts, depth = self._budget, batch.nodes["count"], int(batch.nodes["depth"][0])
        to_come = min(self._rules.max_depth - depth, _USUAL_DEPTH)
        n_cells = int(counts.sum()) * len(self._rules.n_levels)
        if n_cells * (_SORTING_DEPTHS + to_come) < to_come * budget.batch_cells:
            return True
        is_tail = budget.batch_cells > 0 and depth > to_come == _USUAL_DEPTH
        most_rows = _TAIL_SIZE * budget.least_rows[-1]
        return is_tail and len(counts) < _TAIL_NODES and counts.max() < most_rows

    def _cut_batch(self, batch: Batch) -> list[Batch]:
        """Even parts whose histograms fit the budget. Siblings that share one stay together."""
        node_bytes = 8 * len(self._store.bins.lows) * self._rules.width
        most_nodes, parts, begin = max(2, self._budget.histogram_bytes // node_bytes), [], 0
        while (n_left := len(batch.nodes) - begin) > 0:
            end = begin + math.ceil(n_left / math.ceil(n_left / most_nodes))
            end += int(batch.plans["sibling"][end - 1])
            parts.append(batch.select(slice(begin, end)))
            begin = end
        return parts

    def _start_search(self, batch: Batch) -> Search:
        search_levels = categories.search_levels if self._most_levels else None
        list_levels = categories.list_levels if self._most_levels else None
        return Search(
            rules=self._rules,
            bins=self._store.bins,
            batch=batch,
            histograms=self._store.histograms(batch),
            cuts=np.empty((len(batch.nodes), len(self._rules.n_levels)), Cut.dtype),
            gain=call_gain.address_of(self._callbacks.gain),
            bound=call_bound.address_of(self._callbacks.bound),
            search_levels=categories.call_search_levels.address_of(search_levels),
            list_levels=categories.call_list_levels.address_of(list_levels),
        )

    def _find_cuts(self, search: Search, parents: _Sums) -> _Sums:
        """Find each node's best cut, or hand the node over."""
        nodes, plans, n_features = search.batch.nodes, search.batch.plans, len(self._rules.n_levels)
        places = np.arange(len(nodes), dtype=np.int64)
        n_handed_over, refinements = 0, Refinements(search, self._budget.probe_bytes)
        while len(places):
            pending = self._search_bins(search, places, parents.histograms)
            if parents.refinements:
                pending = self._inherit(search, pending, parents.refinements, refinements)
            n_handed_over += hand_over_unpruned(search, pending.intervals, self._most_unpruned)
            while len(pending.intervals):
                pending = self._look_into(search, keep_hopeful(search, pending), refinements)
            if self._rules.max_features == n_features:
                break
            # More features are drawn where none had a legal cut.
            has_no_cut = (nodes["floor"] == NO_FLOOR) & ~plans["handed_over"]
            places = np.flatnonzero(has_no_cut & (plans["n_drawn"] < n_features))
        if n_handed_over:
            self._handed_over.append(nodes[plans["handed_over"]])
        return _Sums(search.histograms, refinements)

    def _scanner(self, thread: int, n_more: int = 0) -> Scanner:
        """The thread's own, with room for so many more intervals."""
        if (scanner := self._scanners.get(thread)) is None:
            rules, levels = self._rules, NO_LEVELS
            if self._most_levels:
                shape = self._most_levels, rules.width, rules.n_components
                levels = make_levels(*shape, self._callbacks)
            scanner = make_scanner(rules, self._longest_run, levels, 2 * len(self._store.bins.lows))
        if (size := scanner.n_found[0] + n_more) > len(scanner.intervals):
            intervals, outsides = (
                with_room(scanner.intervals, size),
                with_room(scanner.outsides, size),
            )
            scanner = scanner._replace(intervals=intervals, outsides=outsides)
        self._scanners[thread] = scanner
        return scanner

    def _take_found(self) -> list[Pending]:
        parts = []
        for scanner in self._scanners.values():
            n_found, scanner.n_found[0] = scanner.n_found[0], 0
            parts.append(Pending(scanner.intervals[:n_found], scanner.outsides[:n_found]))
        return parts

    def _search_bins(self, search: Search, places: np.ndarray, parents: np.ndarray) -> Pending:
        def search_some(thread: int, claims: np.ndarray) -> None:
            n_buckets = len(search.bins.lows)
            while search_bins(claims, search, self._scanner(thread, n_buckets), places, parents):
                pass

        self._team.share(search_some, len(places), 2 * len(places) * search.histograms[0].size)
        return join_pending(self._take_found())

    def _inherit(
        self, search: Search, pending: Pending, parents: Refinements, own: Refinements
    ) -> Pending:
        """Refine the bins that the parents did, if that spares most cells. Returns what is left."""
        pending = keep_hopeful(search, pending)
        slots, counts = parents.find(search.batch, pending.intervals), pending.intervals["count"]
        is_kept = slots != NOT_KEPT
        if 2 * counts[is_kept].sum() <= counts.sum():
            return pending
        intervals, outsides = pending.select(is_kept)
        starts = np.empty(len(search.batch.nodes) + 1, np.int64)
        n_nodes = plan_probe(search, intervals, sys.maxsize, 0, starts)
        siblings = self._store.probe(with_siblings_rows(search.batch), intervals)
        found = parents.less(slots[is_kept], siblings)
        own.keep(intervals, found)
        probed = Probed(intervals=intervals, outsides=outsides, starts=starts, found=found)
        self._search_intervals(search, probed, n_nodes)
        return keep_hopeful(search, join_pending([*self._take_found(), pending.select(~is_kept)]))

    def _look_into(self, search: Search, pending: Pending, own: Refinements) -> Pending:
        """Fetch or refine as many intervals as the budget allows. Returns the rest, new and old."""
        if not len(pending.intervals):
            return pending
        starts, room = np.empty(len(search.batch.nodes) + 1, np.int64), self._budget.probe_bytes
        n_nodes = plan_probe(search, pending.intervals, room, self._longest_run, starts)
        intervals, outsides = pending.select(slice(starts[n_nodes]))
        found = self._store.probe(search.batch, intervals)
        if found.filled.sum() != len(found.values):
            raise RuntimeError("X was changed while the tree was being fitted.")
        own.keep(intervals, found)
        probed = Probed(intervals=intervals, outsides=outsides, starts=starts, found=found)
        self._search_intervals(search, probed, n_nodes)
        waiting = pending.select(slice(len(intervals), None))
        return join_pending([*self._take_found(), waiting]) if len(found.lows) else waiting

    def _search_intervals(self, search: Search, probed: Probed, n_nodes: int) -> None:
        found = probed.found

        def search_some(thread: int, claims: np.ndarray) -> None:
            scanner = self._scanner(thread, found.lows.size + N_FINER)
            search_intervals(claims, search, scanner, probed)

        self._team.share(search_some, n_nodes, _CELL_COST * (len(found.values) + found.lows.size))

    def _split(self, search: Search) -> Batch:
        """Split the nodes that found a cut, and return their large children."""
        growth, n_searched = self._growth, len(search.batch.nodes)
        counts = growth.counts[0]  # which the kernels keep up to date
        self._growth = growth = growth._replace(
            nodes=with_room(growth.nodes, counts["n_nodes"] + 2 * n_searched),
            values=with_room(growth.values, counts["n_nodes"] + 2 * n_searched),
            levels=with_room(growth.levels, counts["n_levels"] + n_searched * self._most_levels),
        )
        splits = np.empty(n_searched, Split.dtype)
        splits = splits[: choose_splits(search, self._scanner(0), growth, splits)]
        large = make_batch(self._rules, 2 * len(splits))
        if not len(splits):
            return large
        children = self._store.route(splits, growth.levels[: counts["n_levels"]])
        small = np.empty(2 * len(splits), OpenNode.dtype)
        open_children(search, growth, splits, children, large, small)
        self._handed_over.append(small[: counts["n_small"]])
        return large.select(slice(counts["n_large"]))
