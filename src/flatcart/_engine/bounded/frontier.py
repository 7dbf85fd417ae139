"""The driver of the bounded search: it grows the large nodes, a batch at a time."""

from collections.abc import Callable
from typing import NamedTuple, Protocol

import numpy as np

from flatcart._engine.bounded import categories
from flatcart._engine.bounded.bins import MOST_BINS, Bins
from flatcart._engine.bounded.records import FINER, Batch, Findings, Plan, Search, Split, Window
from flatcart._engine.bounded.routing import Children
from flatcart._engine.bounded.scanning import Scanner, make_scanner
from flatcart._engine.bounded.screening import screen
from flatcart._engine.bounded.settling import settle
from flatcart._engine.bounded.splitting import (
    N_LARGE,
    N_LEVELS,
    N_NODES,
    N_SMALL,
    Top,
    branch_out,
    choose_splits,
    plant,
)
from flatcart._engine.bounded.windows import give_up_unpruned, keep_hopeful, plan_probe
from flatcart._engine.branches import Branch
from flatcart._engine.jit.kernels import address_of
from flatcart._engine.memory import with_room
from flatcart._engine.rules.growth import NO_FLOOR
from flatcart._engine.rules.records import Cut, Node, Rules, Seed, Site
from flatcart._engine.team import Team

_NO_PARENTS = np.empty((0, 0, 0))


class RowStore(Protocol):
    """Wherever the rows are. See `Shard`."""

    def histograms(self, batch: Batch) -> np.ndarray: ...
    def probe(self, batch: Batch, windows: np.ndarray) -> Findings: ...
    def route(self, splits: np.ndarray, levels: np.ndarray) -> Children: ...


class Budget(NamedTuple):
    """Limits on memory, and where the presorted search takes over. They never change the splits."""

    least_rows: np.ndarray  # of a large node, by the levels that may still grow below it
    histogram_bytes: int = 16 << 20  # of one batch
    probe_bytes: int = 32 << 20  # of the cells and finer bins of one pass
    presorted_cells: int = 8 << 20  # of a node that is handed over because bounds do not prune
    round_cells: int = 0  # presorted cells that take as long as a batch's fixed costs


def _make_batch(rules: Rules, size: int) -> Batch:
    vectors = np.empty((2, size, rules.width + rules.n_columns))
    return Batch(np.empty(size, Site.dtype), np.empty(size, Plan.dtype), *vectors)


class Frontier:
    """Grows the top of a tree, and collects in `small` the open sites that it leaves."""

    def __init__(
        self,
        rules: Rules,
        bins: Bins,
        store: RowStore,
        team: Team,
        budget: Budget,
        subtracts: bool,
        leaders: np.ndarray,
    ) -> None:
        self.rules, self.bins, self.store, self.team, self.budget = rules, bins, store, team, budget
        self.small: list[np.ndarray] = []
        nodes, values = np.empty(512, Node.dtype), np.empty((512, rules.n_columns))
        counts = np.zeros(4, np.int64)
        self.top = Top(
            nodes, values, np.empty(0, np.int32), leaders, budget.least_rows, subtracts, counts
        )
        self.most_levels = int(rules.n_levels.max())
        self.longest_run = max(MOST_BINS, (1 << 16) // rules.width)
        self.scanners = [
            make_scanner(rules, self.longest_run, self.most_levels, 2 * len(bins.lows))
            for _ in range(team.size)
        ]
        self.screen_levels = address_of(categories.screen_levels) if self.most_levels else 0
        self.list_levels = address_of(categories.list_levels) if self.most_levels else 0

    def grow(
        self, site: np.ndarray, summary: np.ndarray, report: Callable[[np.ndarray], None]
    ) -> Branch:
        """Grow from the described root. `report` is told the sites of each finished batch."""
        root = _make_batch(self.rules, 1)
        pending = [(root, _NO_PARENTS)] if plant(self.rules, self.top, site, summary, root) else []
        batch_size = max(
            2, self.budget.histogram_bytes // (8 * len(self.bins.lows) * self.rules.width)
        )
        while pending:
            batch, parents = pending.pop()
            if self._is_too_small(batch):
                self.small.append(batch.sites)
                continue
            cuts = np.empty((len(batch.sites), len(self.rules.n_levels)), Cut.dtype)
            search = Search(self.rules, self.bins, batch, self.store.histograms(batch), cuts)
            self._search(search, parents)
            del parents
            children = self._split(search)
            report(batch.sites)
            begin, n_children = 0, len(children.sites)
            while begin < n_children:
                n_batches = -((begin - n_children) // batch_size)
                end = begin - (begin - n_children) // n_batches
                end += children.plans["sibling"][end - 1]
                pending.append((Batch(*(part[begin:end] for part in children)), search.histograms))
                begin = end
        top, branch = self.top, Branch()
        n_nodes = top.counts[N_NODES]
        branch.fill(top.nodes[:n_nodes], top.values[:n_nodes], top.levels[: top.counts[N_LEVELS]])
        return branch

    def small_sites(self) -> list[Seed]:
        """The open sites that are left, the largest last."""
        seeds = [Seed(*site) for part in self.small for site in part.tolist()]
        return sorted(seeds, key=lambda seed: seed.count)

    def _is_too_small(self, batch: Batch) -> bool:
        """Whether sorting these sites, at eight times the cost of a level, beats more batches."""
        n_levels = min(self.rules.max_depth - batch.sites.item(0)[1], 6)
        n_cells = batch.sites["count"].sum() * len(self.rules.n_levels)
        return n_cells * (8 + n_levels) < n_levels * self.budget.round_cells

    def _search(self, search: Search, parents: np.ndarray) -> None:
        """Find each site's best cut, or hand the site over."""
        sites, n_features = search.batch.sites, len(self.rules.n_levels)
        turns = np.arange(len(sites))
        while len(turns):
            windows, contexts = self._screen(search, turns, parents)
            if give_up_unpruned(search, windows, self.budget.presorted_cells):
                self.small.append(sites[sites["floor"] == np.inf])
            while len(windows):
                windows, contexts = self._look_into(search, windows, contexts)
            if self.rules.max_features == n_features:
                return
            # More features are drawn where none had a legal cut.
            unsplit = (sites["floor"] == NO_FLOOR) & (search.batch.plans["n_drawn"] < n_features)
            turns = unsplit.nonzero()[0]

    def _screen(
        self, search: Search, turns: np.ndarray, parents: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        def screen_some(thread: int, claims: np.ndarray) -> None:
            while screen(claims, search, self.scanners[thread], turns, parents, self.screen_levels):
                self._make_room(thread, len(self.bins.lows))

        self.team.share(screen_some, 2 * len(turns) * search.histograms[0].size, len(turns))
        return self._collect(self.scanners[0].windows[:0], self.scanners[0].contexts[:0])

    def _make_room(self, thread: int, n_more: int) -> Scanner:
        scanner = self.scanners[thread]
        size = scanner.n_found[0] + n_more
        windows, contexts = with_room(scanner.windows, size), with_room(scanner.contexts, size)
        self.scanners[thread] = scanner._replace(windows=windows, contexts=contexts)
        return self.scanners[thread]

    def _collect(self, windows: np.ndarray, contexts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Take the scanners' new windows, and put the given ones after them."""
        parts = []
        for scanner in self.scanners:
            n_found, scanner.n_found[0] = scanner.n_found[0], 0
            parts.append((scanner.windows[:n_found], scanner.contexts[:n_found]))
        parts.append((windows, contexts))
        raw = np.concatenate([part.view(np.uint8) for part, _ in parts])  # records are slow to join
        return raw.view(Window.dtype), np.concatenate([part for _, part in parts])

    def _look_into(
        self, search: Search, found_windows: np.ndarray, found_contexts: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Fetch or refine as many windows as the budget allows. Returns those left, new and old."""
        # Windows of one bucket come in order of value already.
        order = (found_windows["site"] << 32 | found_windows["bucket"]).argsort(kind="stable")
        windows, contexts = np.empty_like(found_windows), np.empty_like(found_contexts)
        n_kept = keep_hopeful(search, found_windows, found_contexts, order, windows, contexts)
        windows, contexts = windows[:n_kept], contexts[:n_kept]
        if not n_kept:
            return windows, contexts
        starts = np.empty(len(search.batch.sites) + 1, np.int64)
        n_sites = plan_probe(search, windows, self.budget.probe_bytes, self.longest_run, starts)
        starts, n = starts[: n_sites + 1], starts[n_sites]
        taken = windows[:n]
        found = self.store.probe(search.batch, taken)
        if found.filled.sum() != len(found.values):
            raise RuntimeError("X was changed while the tree was being fitted.")

        def settle_some(thread: int, claims: np.ndarray) -> None:
            scanner = self._make_room(thread, found.lows.size + FINER)
            settle(claims, search, scanner, starts, taken, contexts, found)

        self.team.share(settle_some, 10 * (len(found.values) + found.lows.size), n_sites)
        left = windows[n:], contexts[n:]
        return self._collect(*left) if len(found.lows) else left

    def _split(self, search: Search) -> Batch:
        """Split the sites that found a cut, and return their large children."""
        top, n_sites = self.top, len(search.batch.sites)
        n_nodes = top.counts[N_NODES] + 2 * n_sites
        self.top = top = top._replace(
            nodes=with_room(top.nodes, n_nodes),
            values=with_room(top.values, n_nodes),
            levels=with_room(top.levels, top.counts[N_LEVELS] + n_sites * self.most_levels),
        )
        splits = np.empty(n_sites, Split.dtype)
        splits = splits[: choose_splits(search, self.scanners[0], top, self.list_levels, splits)]
        large, small = (
            _make_batch(self.rules, 2 * len(splits)),
            np.empty(2 * len(splits), Site.dtype),
        )
        if not len(splits):
            return large
        children = self.store.route(splits, top.levels[: top.counts[N_LEVELS]])
        branch_out(search, top, splits, children, np.empty(2, Site.dtype), large, small)
        self.small.append(small[: top.counts[N_SMALL]])
        return Batch(*(part[: top.counts[N_LARGE]] for part in large))
