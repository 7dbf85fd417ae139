"""Growing many subtrees on a team of threads, which split them further when one falls idle."""

import queue
from collections.abc import Callable, Iterable
from concurrent.futures import Future

from flatcart._engine.presorted.subtree import Subtree
from flatcart._engine.team import Team

_ALLOWANCE = 1 << 18  # entries between two looks at the other threads: about half a millisecond
_WORTH_GIVING = 1 << 14  # entries


class _StoppedError(Exception):
    """The fit has failed or been interrupted elsewhere."""


def grow_subtrees(
    starts: Iterable[Callable[[], Subtree]], team: Team, report: Callable[[int], None] | None
) -> None:
    """Grow the subtree that each of `starts` makes. `report` is told of rows that reached a leaf.

    The calling thread only waits, so it hears Ctrl-C at once.
    """
    events: queue.SimpleQueue[Future[None] | int] = queue.SimpleQueue()
    unfinished: set[Future[None]] = set()

    def submit(start: Callable[[], Subtree]) -> None:
        task = team.submit(run, start)
        unfinished.add(task)
        task.add_done_callback(events.put)

    def run(start: Callable[[], Subtree]) -> None:
        subtree = start()
        n_open = len(subtree.work.rows)

        def between(subtree: Subtree) -> None:
            nonlocal n_open
            if team.stopped:
                raise _StoppedError
            if len(unfinished) < team.size and (other := subtree.give_away(_WORTH_GIVING)):
                n_open -= len(other.work.rows)
                submit(lambda: other)
            if report:
                events.put(n_open - (n_open := subtree.open_rows()))

        subtree.grow(_ALLOWANCE, between)
        if report:
            events.put(n_open)

    for start in starts:
        submit(start)
    while unfinished:
        event = events.get()
        if isinstance(event, Future):
            unfinished.remove(event)
            event.result()
        elif report:
            report(event)
