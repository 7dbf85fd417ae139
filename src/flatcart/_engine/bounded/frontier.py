"""The driver of the bounded search: it grows the large nodes, a batch at a time."""

from collections.abc import Callable
from typing import Any, NamedTuple, Protocol

import numpy as np

from flatcart._engine.bounded import categories
from flatcart._engine.bounded.bins import MOST_BINS, Bins
from flatcart._engine.bounded.records import FINER, Batch, Findings, Plan, Search, Split, Window
from flatcart._engine.bounded.routing import Children
from flatcart._engine.bounded.scanning import Scanner, make_scanner
from flatcart._engine.bounded.screening import screen
from flatcart._engine.bounded.settling import settle
from flatcart._engine.bounded.shard import run_starts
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
from flatcart._engine.branches import Branch
from flatcart._engine.jit.kernels import address_of
from flatcart._engine.memory import with_room
from flatcart._engine.rules.growth import NO_FLOOR
from flatcart._engine.rules.records import Cut, Node, Rules, Site
from flatcart._engine.team import Team

_NO_PARENTS = np.empty((0, 0, 0))
_FEW_CELLS = 4 * FINER  # a window with no more is not worth refining


class RowStore(Protocol):
    """Wherever the rows are. See `Shard`."""

    def histograms(self, batch: Batch) -> np.ndarray: ...
    def probe(self, batch: Batch, windows: np.ndarray) -> Findings: ...
    def route(self, splits: np.ndarray, levels: np.ndarray) -> Children: ...


class Budget(NamedTuple):
    """Limits on memory, and where the presorted search takes over. The tree does not depend on them."""

    least_rows: np.ndarray  # of a large node, by the levels that may still grow below it
    histogram_bytes: int = 16 << 20  # of one batch
    probe_bytes: int = 32 << 20  # of the cells and finer bins of one pass
    presorted_cells: int = 8 << 20  # of a node that is handed over because bounds do not prune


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

    def small_sites(self) -> list[tuple[Any, ...]]:
        """The fields of the open sites that are left, the largest last."""
        sites = [site for part in self.small for site in part.tolist()]
        return sorted(sites, key=lambda site: site[3])

    def _search(self, search: Search, parents: np.ndarray) -> None:
        """Find each site's best cut, or hand the site over."""
        sites, n_features = search.batch.sites, len(self.rules.n_levels)
        turns = np.arange(len(sites))
        while len(turns):
            windows, contexts = self._screen(search, turns, parents)
            self._hand_over_unpruned(search, windows)
            while len(windows):
                windows, contexts = self._look_into(search, *self._prune(search, windows, contexts))
            # More features are drawn where none had a legal cut.
            unsplit = (sites["floor"] == NO_FLOOR) & (search.batch.plans["n_drawn"] < n_features)
            turns = unsplit.nonzero()[0]

    def _screen(
        self, search: Search, turns: np.ndarray, parents: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        def screen_some(thread: int, claims: np.ndarray) -> None:
            while screen(claims, search, self.scanners[thread], turns, parents, self.screen_levels):
                self._make_room(thread, len(self.bins.lows))

        self.team.share(screen_some, (len(turns) > 1) * 2 * len(turns) * search.histograms[0].size)
        return self._collect([], [])

    def _make_room(self, thread: int, n_more: int) -> Scanner:
        scanner = self.scanners[thread]
        size = scanner.n_found[0] + n_more
        windows, contexts = with_room(scanner.windows, size), with_room(scanner.contexts, size)
        self.scanners[thread] = scanner._replace(windows=windows, contexts=contexts)
        return self.scanners[thread]

    def _collect(
        self, windows: list[np.ndarray], contexts: list[np.ndarray]
    ) -> tuple[np.ndarray, np.ndarray]:
        """Take the scanners' new windows, after the given ones."""
        for scanner in self.scanners:
            windows.append(scanner.windows[: scanner.n_found[0]])
            contexts.append(scanner.contexts[: scanner.n_found[0]])
            scanner.n_found[0] = 0
        raw = np.concatenate([part.view(np.uint8) for part in windows])
        return raw.view(Window.dtype), np.concatenate(contexts)

    @staticmethod
    def _prune(
        search: Search, windows: np.ndarray, contexts: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """The windows that can still hold a best cut, in order of site, feature and value."""
        order = np.lexsort((windows["low"], windows["site"] << 32 | windows["bucket"]))
        order = order[(windows["bound"] >= search.batch.sites["floor"][windows["site"]])[order]]
        return windows.take(order), contexts.take(order, axis=0)

    def _hand_over_unpruned(self, search: Search, windows: np.ndarray) -> None:
        sites = search.batch.sites
        cells = sites["count"] * len(self.rules.n_levels)
        surviving = np.bincount(windows["site"], windows["count"], len(sites))
        unpruned = (2 * surviving > cells) & (cells <= self.budget.presorted_cells)
        if unpruned.any():
            self.small.append(sites[unpruned])
            sites["floor"][unpruned] = np.inf  # which no cut and no window reaches

    def _look_into(
        self, search: Search, windows: np.ndarray, contexts: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Fetch or refine as many windows as the budget allows. Returns those left, old and new."""
        if not len(windows):
            return windows, contexts
        rules, counts = self.rules, windows["count"]
        cell_bytes = 8 * (1 + rules.n_outputs + rules.weighted)
        crowded = counts.sum() * cell_bytes > self.budget.probe_bytes
        refines = counts > (_FEW_CELLS if crowded else self.longest_run)
        sizes = np.where(refines, 8 * FINER * (rules.width + 2), cell_bytes * counts)
        n = max(1, int(sizes.cumsum().searchsorted(self.budget.probe_bytes, "right")))
        taken, refines = windows[:n], refines[:n]
        fetched = counts[:n] * ~refines
        taken["refines"] = refines
        taken["slot"] = np.where(refines, refines.cumsum() - 1, fetched.cumsum() - fetched)
        found, starts = self.store.probe(search.batch, taken), run_starts(taken["site"])
        if (found.filled != fetched).any():
            raise RuntimeError("X was changed while the tree was being fitted.")

        def settle_some(thread: int, claims: np.ndarray) -> None:
            scanner = self._make_room(thread, found.lows.size + FINER)
            settle(claims, search, scanner, starts, taken, contexts, found)

        self.team.share(settle_some, (len(starts) > 2) * 10 * (len(found.values) + found.lows.size))
        return self._collect([windows[n:]], [contexts[n:]])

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
