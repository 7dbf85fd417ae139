"""Growing many subtrees on a team of threads, which split them further when one falls idle."""

import threading
from collections.abc import Callable
from typing import Any

from flatcart._engine.presorted.subtree import Subtree
from flatcart._engine.team import Team

# In entries. A thread looks up from its work soon at first, then about every half millisecond.
_FIRST_ALLOWANCE, _MOST_ALLOWANCE = 1 << 12, 1 << 18
_WORTH_GIVING = 1 << 13


class Schedule:
    """`starts` make the subtrees, the last first. `report` is told of rows that reached a leaf."""

    def __init__(
        self, starts: list[Callable[[], Subtree]], team: Team, report: Callable[[int], None] | None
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
                    lambda: self._starts or not self._n_busy or self._team.stopped
                )
                if not self._starts or self._team.stopped:
                    return
                start = self._starts.pop()
                self._n_busy += 1
            try:
                self._grow(start())
            except BaseException:
                self._team.stopped = True
                raise
            finally:
                with self._changed:
                    self._n_busy -= 1
                    self._changed.notify_all()

    def _grow(self, subtree: Subtree) -> None:
        n_open = len(subtree.work.rows)
        allowance = _MOST_ALLOWANCE if self._starts else _FIRST_ALLOWANCE
        while not self._team.stopped and subtree.grow(allowance):
            allowance = min(2 * allowance, _MOST_ALLOWANCE)
            if self._n_busy + len(self._starts) < self._team.size:
                n_open -= self._share(subtree)
            if self._report:
                self._report(n_open - (n_open := subtree.open_rows()))
        if self._report:
            self._report(n_open)

    def _share(self, subtree: Subtree) -> int:
        """Offer an idle thread part of the subtree. Returns the rows given away."""
        other = subtree.give_away(_WORTH_GIVING)
        if other is None:
            return 0
        with self._changed:
            self._starts.append(lambda: other)
            self._changed.notify()
        return len(other.work.rows)
