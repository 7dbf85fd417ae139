"""Growing many subtrees on a team of threads, which split them further when one falls idle."""

import threading
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from flatcart._engine.branches import Branch
from flatcart._engine.presorted.grove import Grove, Source, plant_grove
from flatcart._engine.rules.records import ABSOLUTE_ERROR, Seed
from flatcart._engine.team import Team

# In entries. A thread looks up from its work soon at first, then about every half millisecond.
_FIRST_ALLOWANCE, _MOST_ALLOWANCE = 1 << 12, 1 << 18
_WORTH_GIVING = 1 << 13
_GROVE_ROWS = 1 << 16  # small subtrees are bundled up to this, since Python's share is per grove


def grow_seeds(
    source: Source,
    seeds: list[Seed],
    rows: list[np.ndarray],
    leaders: np.ndarray,
    team: Team,
    report: Callable[[int], None] | None,
) -> dict[int, Branch]:
    """Grow each seed on its rows. They come smallest first, and the result is their `grafts`."""
    n_rows = sum(seed.count for seed in seeds)
    grove_rows = min(_GROVE_ROWS, n_rows // (3 * team.size))
    grafts: dict[int, Branch] = {}
    starts: list[Callable[[], Grove]] = []
    first = size = 0
    for end, seed in enumerate(seeds, 1):
        size += seed.count
        if end == len(seeds) or size + seeds[end].count > grove_rows:
            branch = Branch()
            grafts.update((bundled.node, branch) for bundled in seeds[first:end])
            plant = partial(plant_grove, source, seeds[first:end], rows[first:end], leaders, branch)
            # One that holds most of the rows is sorted now, by all threads.
            starts.append(_planted(plant(team)) if 2 * size > n_rows else plant)
            first, size = end, 0
    per_cell = 200 if source.rules.criterion == ABSOLUTE_ERROR else 4 * source.rules.width
    _Schedule(starts, team, report).run(per_cell * source.count_cells(n_rows))
    return grafts


def _planted(grove: Grove) -> Callable[[], Grove]:
    """A start for a grove that exists already."""
    return lambda: grove


class _Schedule:
    """`starts` make the groves, the last first. `report` is told of rows that reached a leaf."""

    def __init__(
        self, starts: list[Callable[[], Grove]], team: Team, report: Callable[[int], None] | None
    ) -> None:
        self._starts, self._team, self._report = starts, team, report
        self._n_busy = 0
        self._changed = threading.Condition()

    def run(self, work: float) -> None:
        self._team.share(self._work, work)

    def _work(self, *_: Any) -> None:
        while True:
            with self._changed:
                self._changed.wait_for(
                    lambda: self._starts or not self._n_busy or self._team.stop[0]
                )
                if not self._starts or self._team.stop[0]:
                    return
                start = self._starts.pop()
                self._n_busy += 1
            try:
                self._grow(start())
            except BaseException:
                self._team.stop[0] = 1
                raise
            finally:
                with self._changed:
                    self._n_busy -= 1
                    self._changed.notify_all()

    def _grow(self, grove: Grove) -> None:
        n_open, grove.work = len(grove.work.rows), grove.work._replace(stop=self._team.stop)
        allowance = _MOST_ALLOWANCE if self._starts else _FIRST_ALLOWANCE
        while not self._team.stop[0] and grove.grow(allowance):
            allowance = min(2 * allowance, _MOST_ALLOWANCE)
            if self._n_busy + len(self._starts) < self._team.size:
                n_open -= self._share(grove)
            if self._report:
                self._report(n_open - (n_open := sum(grove.open_rows())))
        if self._report:
            self._report(n_open)

    def _share(self, grove: Grove) -> int:
        """Offer an idle thread part of the grove. Returns the rows given away."""
        other = grove.give_away(_WORTH_GIVING)
        if other is None:
            return 0
        with self._changed:
            self._starts.append(_planted(other))
            self._changed.notify()
        return len(other.work.rows)
