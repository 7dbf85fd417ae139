"""The threads of one fit. Plain threads over `nogil` kernels are safe under forks and nesting."""

import math
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, TypeVar

import numpy as np

Result = TypeVar("Result")

# Work is counted in cells, each a nanosecond or so.
_WORTH_SHARING = 100_000
_DELAYS_CTRL_C = 100_000_000


class Team:
    def __init__(self, size: int) -> None:
        self.size = size
        self.stop = np.zeros(1, np.uint8)  # set after an error or Ctrl-C; long kernels watch it
        self._pool = ThreadPoolExecutor(size, "flatcart")

    def __enter__(self) -> "Team":
        return self

    def __exit__(self, kind: Any, *_: Any) -> None:
        # After an error, threads finish the step in hand without being waited for.
        self.stop[0] = 1
        self._pool.shutdown(wait=kind is None, cancel_futures=True)

    def map(self, task: Callable[[Any], Result], items: Sequence[Any], work: float) -> list[Result]:
        """`task` of each item, on the threads that `work` is worth."""
        results: dict[int, Result] = {}
        turns = iter(range(len(items)))

        def take_turns(*_: Any) -> None:
            for turn in turns:
                if not self.stop[0]:
                    results[turn] = task(items[turn])

        self.share(take_turns, work)
        return [results[turn] for turn in range(len(items))]

    def share(
        self, task: Callable[[int, np.ndarray], Result], work: float, n_items: float = math.inf
    ) -> list[Result]:
        """Run `task(thread, claims)` on the threads that `work` is worth, this one among them.

        A task takes items with `fetch_add(claims, 1)` until none is left, so that it never matters
        which thread did what, or whether all of them started. If the work is so large that this
        thread would be slow to hear Ctrl-C, it only waits.
        """
        claims = np.zeros(1, np.int64)
        joins_in = work < _DELAYS_CTRL_C
        n_threads = int(min(self.size, 1 + work // _WORTH_SHARING, n_items))
        try:
            others = [self._start(task, t, claims) for t in range(int(joins_in), n_threads)]
            results = [task(0, claims)] if joins_in else []
            results += [other.result() for other in others if not (joins_in and other.cancel())]
        finally:
            claims[0] = 2**62
        return results

    def _start(self, *call: Any) -> Future[Any]:
        try:
            return self._pool.submit(*call)
        except RuntimeError as error:
            if "start new thread" not in str(error):
                raise
            raise MemoryError("There is no room for another thread. Try n_jobs=1.") from error
