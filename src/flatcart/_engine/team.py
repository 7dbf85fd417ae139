"""The one thread runner. Plain threads over `nogil` kernels are safe under forks and nesting.

Work is cut into *items*, which threads *claim* until none is left. So it never matters which
thread did what, or whether all of them started.

Ctrl-C can strike between any two lines of Python. Only queues and locks that are written in C are
used here, since it cannot leave one of those half taken. `Thread.start` uses others, so Ctrl-C is
put off while it runs.
"""

import threading
from collections.abc import Callable, Sequence
from concurrent.futures import CancelledError
from contextlib import nullcontext, suppress
from queue import Empty, SimpleQueue
from typing import Any, TypeVar

import numpy as np

from flatcart._engine.jit.claims import END, NEXT, make_claims
from flatcart._engine.jit.interrupts import ctrl_c_held

Result = TypeVar("Result")

NO_ITEM = -1
NEVER_STOP = np.zeros(1, np.uint8)  # in place of `Team.stop`, for work too short to need a team
_LONGEST_WAIT = 0.05  # seconds

# Work is estimated in nanoseconds, roughly.
_WORTH_A_THREAD = 100_000
_DELAYS_CTRL_C = 100_000_000


def _wait_for(outcomes: "SimpleQueue[Any]") -> Any:
    """A Ctrl-C that comes just before a wait does not end it, so no one wait is long."""
    while True:
        with suppress(Empty):
            return outcomes.get(timeout=_LONGEST_WAIT)


class Team:
    """Up to `size` threads, which start when they are needed and end with the `with` block."""

    def __init__(self, size: int, within: "Team | None" = None) -> None:
        """A team that works for a thread of another is `within` that one, and stops with it."""
        self.size, self._is_inner = size, within is not None
        # Set after an error or Ctrl-C. Long kernels watch it.
        self.stop: np.ndarray = within.stop if within else np.zeros(1, np.uint8)
        self._threads: list[threading.Thread] = []
        self._jobs: SimpleQueue[Any] = SimpleQueue()
        self._lock = threading.Lock()

    def __enter__(self) -> "Team":
        return self

    def __exit__(self, failure: type | None, *_: Any) -> None:
        if failure or not self._is_inner:
            self.stop[0] = 1
        if self._threads:
            self._jobs.put(None)
            # After a failure they may still be at work, which a second Ctrl-C must not abandon.
            with ctrl_c_held() if failure else nullcontext():
                for thread in self._threads:
                    thread.join()

    def check(self) -> None:
        """Raise `CancelledError` if kernels may have stopped short, so that nobody reads on."""
        if self.stop[0]:
            raise CancelledError

    def claim(self, claims: np.ndarray) -> int:
        """An item that no other thread has, or `NO_ITEM`. Kernels loop over `claimed(claims)`."""
        with self._lock:
            item = int(claims[NEXT])
            claims[NEXT] += 1
        return item if item < claims[END] else NO_ITEM

    def map(self, task: Callable[[Any], Result], items: Sequence[Any], work: float) -> list[Result]:
        """`task` of each item."""
        results: list[Any] = [None] * len(items)

        def take_items(_: int, claims: np.ndarray) -> None:
            while (item := self.claim(claims)) != NO_ITEM:
                results[item] = task(items[item])

        self.share(take_items, len(items), work)
        return results

    def share(
        self,
        task: Callable[[int, np.ndarray], Result],
        n_items: int,
        work: float,
        divisible: bool = False,
    ) -> list[Result]:
        """Run `task(thread, claims)` on the threads that `work` is worth, this one among them.

        If the work is so large that this thread would be slow to hear Ctrl-C, it only waits.
        `divisible` items can occupy more threads than one each.
        """
        claims, n_threads = make_claims(0, n_items), self.count_threads(n_items, work, divisible)
        listens = work >= _DELAYS_CTRL_C and threading.current_thread() is threading.main_thread()
        n_own = 0 if listens else 1
        n_others = self._hire(n_threads - n_own)
        if not n_others:
            results = [task(0, claims)]
            self.check()
            return results
        outcomes: SimpleQueue[Any] = SimpleQueue()
        try:
            for thread in range(n_own, n_own + n_others):
                self._jobs.put((task, thread, claims, outcomes))
            results = []
            if n_own:
                results.append(task(0, claims))
                n_others -= self._take_back_jobs()
            for _ in range(n_others):
                result, error = _wait_for(outcomes)
                if error is not None:
                    raise error
                results.append(result)
            self.check()
            return results
        finally:
            claims[END] = 0

    def count_threads(self, n_items: int, work: float, divisible: bool) -> int:
        most = self.size if divisible else min(self.size, n_items)
        return int(min(most, 1 + work // _WORTH_A_THREAD))

    def _hire(self, wanted: int) -> int:
        """Start threads until there are so many, and return how many of them there are."""
        if len(self._threads) < wanted:
            with ctrl_c_held():
                self._start_threads(wanted - len(self._threads))
        return max(min(wanted, len(self._threads)), 0)

    def _start_threads(self, count: int) -> None:
        with suppress(RuntimeError):  # out of threads, or Python is shutting down: do with fewer
            for _ in range(count):
                # A daemon, since Ctrl-C on the way into `__exit__` leaves it idle for good.
                thread = threading.Thread(target=self._serve, name="flatcart", daemon=True)
                thread.start()
                self._threads.append(thread)

    def _serve(self) -> None:
        while (job := self._jobs.get()) is not None:
            task, thread, claims, outcomes = job
            try:
                outcomes.put((task(thread, claims), None))
            except BaseException as error:
                claims[END] = 0
                outcomes.put((None, error))
            del job, task  # or their memory would be held while this thread waits
        self._jobs.put(None)  # for the next thread

    def _take_back_jobs(self) -> int:
        """Those that no thread has begun need not be waited for."""
        n_taken = 0
        try:
            while True:
                self._jobs.get_nowait()
                n_taken += 1
        except Empty:
            return n_taken
