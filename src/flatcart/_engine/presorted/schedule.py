"""Growing many subtrees on a team of threads, which split them further when one falls idle."""

import threading
from queue import SimpleQueue
from typing import NamedTuple

import numpy as np

from flatcart._engine.presorted.grower import Grower
from flatcart._engine.presorted.source import Source
from flatcart._engine.progress import Progress
from flatcart._engine.subtrees import Subtree
from flatcart._engine.team import NO_ITEM, Team

# A thread looks up from its work after about so many nanoseconds at first, and then ever more
# rarely. That is when it hears Ctrl-C, and sees whether another thread is idle.
_FIRST_SLICE, _LONGEST_SLICE = 1 << 16, 1 << 22
_FEW_CELLS = 1 << 17  # gain less from threads than those cost to start
_WORTH_GIVING = 1 << 13  # entries
# Small subtrees are bundled, since Python's share is per grower.
_LEAST_BUNDLE_CELLS, _MOST_BUNDLE_ROWS = 1 << 15, 1 << 16


class Roots(NamedTuple):
    """Open nodes, the smallest first, and the rows of each."""

    nodes: np.ndarray
    rows: list[np.ndarray]
    path_gains: np.ndarray


def _bundle(counts: list[int], n_threads: int, least_rows: int) -> list[slice]:
    """Runs of roots for one grower each. They shrink, so that the threads end together."""
    bundles, end, rows_left = [], len(counts), sum(counts)
    while end:
        most_rows = min(max(rows_left // (2 * n_threads), least_rows), _MOST_BUNDLE_ROWS)
        first, size = end - 1, counts[end - 1]
        while first and size + counts[first - 1] <= most_rows:
            first -= 1
            size += counts[first]
        bundles.append(slice(first, end))
        end, rows_left = first, rows_left - size
    return bundles


def grow_roots(source: Source, roots: Roots, team: Team, progress: Progress) -> dict[int, Subtree]:
    """The graft for each root."""
    nodes, rows, path_gains = roots
    if len(rows) > 1 or source.count_cells(len(rows[0])) >= _FEW_CELLS:
        return _Schedule(source, roots, team, progress).run()
    grower = Grower.of_roots(source, nodes, rows, path_gains, team.stop)
    grow_alone(grower, team)
    progress.add_finished(len(rows[0]))
    return {nodes["number"].item(): grower.subtree}


def grow_alone(grower: Grower, team: Team) -> None:
    while grower.grow(1 + _LONGEST_SLICE // grower.source.entry_cost()):
        team.check()


class _Schedule:
    def __init__(self, source: Source, roots: Roots, team: Team, progress: Progress) -> None:
        self._source, self._roots, self._team, self._progress = source, roots, team, progress
        self._counts = list(map(len, roots.rows))
        least_rows = _LEAST_BUNDLE_CELLS // len(source.rules.n_levels)
        self._bundles = _bundle(self._counts, team.size, least_rows)
        self._grafts: dict[int, Subtree] = {}
        self._started: dict[int, Grower] = {}
        self._given: SimpleQueue[Grower | None] = SimpleQueue()  # None ends a thread's wait
        self._lock = threading.Lock()
        self._n_unfinished = self._n_idle = 0

    def run(self) -> dict[int, Subtree]:
        n_rows = sum(self._counts)
        if 2 * self._counts[-1] > n_rows:  # the other threads would wait while one sorts it
            self._started[0] = self._start(0)
            self._started[0].list_root(self._team)
        work = self._source.entry_cost() * self._source.count_cells(n_rows)
        try:
            self._team.share(self._serve, len(self._bundles), work, divisible=True)
        finally:
            self._release_idle_threads()
        return self._grafts

    def _start(self, item: int) -> Grower:
        nodes, rows = self._roots.nodes[self._bundles[item]], self._roots.rows[self._bundles[item]]
        path_gains, stop = self._roots.path_gains, self._team.stop
        grower = Grower.of_roots(self._source, nodes, rows, path_gains, stop)
        self._grafts.update(dict.fromkeys(nodes["number"].tolist(), grower.subtree))
        return grower

    def _release_idle_threads(self) -> None:
        for _ in range(self._team.size):
            self._given.put(None)

    def _serve(self, _: int, claims: np.ndarray) -> None:
        try:
            while grower := self._take(claims):
                self._grow(grower)
                del grower  # before the next one's memory is taken
                with self._lock:
                    self._n_unfinished -= 1
        except BaseException:
            self._team.stop[0] = 1
            self._release_idle_threads()
            raise

    def _take(self, claims: np.ndarray) -> Grower | None:
        """A grower for the next bundle, or else part of another thread's. None when all is done."""
        with self._lock:
            item = self._team.claim(claims)
            if item != NO_ITEM:
                self._n_unfinished += 1
            elif self._n_unfinished:
                self._n_idle += 1
            else:
                self._release_idle_threads()
        if item == NO_ITEM:
            return self._given.get()
        return self._started.pop(item, None) or self._start(item)

    def _grow(self, grower: Grower) -> None:
        may_share_soon = self._n_idle or len(self._bundles) < self._team.size
        time_slice = _FIRST_SLICE if may_share_soon else _LONGEST_SLICE
        n_open, cost = len(grower.work.rows), self._source.entry_cost()
        while not self._team.stop[0] and grower.grow(1 + time_slice // cost):
            time_slice = min(2 * time_slice, _LONGEST_SLICE)
            if self._n_idle > 0 and (other := grower.give_away(_WORTH_GIVING)):
                n_open -= len(other.work.rows)
                with self._lock:
                    self._n_unfinished += 1
                    self._n_idle -= 1
                self._given.put(other)
            if self._progress.is_watched:
                n_open, n_before = sum(grower.open_rows()), n_open
                self._progress.add_finished(n_before - n_open)
        self._progress.add_finished(n_open)
