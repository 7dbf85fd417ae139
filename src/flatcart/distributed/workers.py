"""The current Dask scheduler, be it local or distributed."""

import os
from collections.abc import Callable, Hashable, Iterator, Sequence
from functools import partial
from typing import Any

import dask
import dask.multiprocessing
import numpy as np
from dask.base import get_scheduler
from dask.delayed import Delayed
from dask.system import CPU_COUNT

_FAN_IN = 8  # results that one task, or the client, adds up
_USUAL_BYTES = 1 << 30  # of a thread, where Dask sets no limit
_MOST_BYTES = 8 << 30


def task(function: Callable[..., Any], *inputs: Any, **constants: Any) -> Delayed:
    """A lazy `function(*inputs, **constants)`. Dask does not look inside the constants."""
    name = f"flatcart-{function.__name__.strip('_')}-{os.urandom(16).hex()}"
    return dask.delayed(partial(function, **constants), pure=False)(*inputs, dask_key_name=name)


def constant(value: Any) -> Delayed:
    """A value that many tasks can share, while each worker receives it once."""
    return task(_give, value=value)


def _give(value: Any) -> Any:
    return value


def aligned(value: Any) -> Any:
    """An array, or a named tuple of them, fit for kernels even if it has come over the network."""
    if isinstance(value, np.ndarray):
        return np.require(value, requirements="A")
    return type(value)(*map(aligned, value)) if hasattr(value, "_fields") else value


class Workers:
    def __init__(self) -> None:
        scheduler = get_scheduler()
        owner = getattr(scheduler, "__self__", None)
        self.client: Any = owner if hasattr(owner, "who_has") else None
        # A pool of processes returns all that it reads, and would be sent it again in each round.
        self._scheduler = "threads" if scheduler is dask.multiprocessing.get else scheduler

    def keep(self, tasks: Sequence[Delayed]) -> list[Delayed]:
        """Start the tasks, and leave their results where they are made."""
        return list(dask.persist(*tasks, optimize_graph=False, scheduler=self._scheduler))

    def fetch(self, tasks: Sequence[Delayed]) -> list[Any]:
        return list(dask.compute(*tasks, optimize_graph=False, scheduler=self._scheduler))

    def fetch_as_done(self, tasks: Sequence[Delayed]) -> Iterator[Any]:
        """The results in any order, so that the caller can show progress."""
        if self.client:
            from distributed import as_completed

            futures = self.client.compute(tasks, optimize_graph=False)
            yield from (future.result() for future in as_completed(futures, loop=self.client.loop))
            return
        wave = 4 * self.count_threads()
        for begin in range(0, len(tasks), wave):
            yield from self.fetch(tasks[begin : begin + wave])

    def add_up(
        self,
        add: Callable[..., Any],
        tasks: Sequence[Delayed],
        homes: Sequence[Hashable] | None = None,
        **constants: Any,
    ) -> Any:
        """`add` of a list of all results. Those of one home are added first, and so stay there."""
        by_home: dict[Hashable, list[Delayed]] = {}
        for part, home in zip(tasks, homes or [None] * len(tasks), strict=True):
            by_home.setdefault(home, []).append(part)

        def shrink(parts: list[Delayed], most: int) -> list[Delayed]:
            while len(parts) > most:
                runs = [parts[i : i + _FAN_IN] for i in range(0, len(parts), _FAN_IN)]
                parts = [task(add, run, **constants) if run[1:] else run[0] for run in runs]
            return parts

        sums = [total for parts in by_home.values() for total in shrink(parts, 1)]
        results = self.fetch(shrink(sums, _FAN_IN))
        return add(results, **constants) if results[1:] else results[0]

    def homes(self, kept: Sequence[Delayed]) -> list[str]:
        """The worker that holds each result. Only speed depends on it."""
        if not self.client:
            return [""] * len(kept)
        from distributed import futures_of, wait

        futures = futures_of(list(kept))
        wait(futures)
        holders = self.client.who_has(futures)
        return [min(holders.get(part.key, ()), default="") for part in kept]

    def count_threads(self) -> int:
        if not self.client:
            return dask.config.get("num_workers", None) or CPU_COUNT
        return max(sum(self.client.nthreads().values()), 1)

    def _limited(self) -> list[dict[str, Any]]:
        """The descriptions of the workers that have a memory limit."""
        workers = self.client.scheduler_info(n_workers=-1)["workers"] if self.client else {}
        return [worker for worker in workers.values() if worker["memory_limit"]]

    def bytes_a_thread(self) -> int:
        """The memory of a thread in the tightest worker."""
        limits = [worker["memory_limit"] // worker["nthreads"] for worker in self._limited()]
        return min(*limits, _MOST_BYTES) if limits else _USUAL_BYTES

    def can_hold(self, n_bytes: int) -> bool:
        """Whether so much fits beside all else, well below the level at which Dask spills."""
        limits = [worker["memory_limit"] for worker in self._limited()]
        return not limits or 3 * n_bytes < sum(limits)
