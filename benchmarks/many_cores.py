"""Estimate what more cores could gain: `python benchmarks/many_cores.py [THREADS] [--steps]`.

The work is cut as for that many threads, but each item runs alone, and is timed. The items are then
dealt to imaginary threads in the order in which real ones would claim them. All else is serial, and
so is any time that an item spends outside kernels, where it may hold the GIL. Shared caches, memory
bandwidth and the time to wake a thread are not modelled, so this is a ceiling.
"""

import heapq
import sys
import time
from collections import Counter
from unittest import mock

import numpy as np
import tables

import flatcart
from flatcart._engine import Team
from flatcart._engine.jit.claims import make_claims
from flatcart._engine.jit.decorators import Kernel

REPEATS = 7
SERIAL = "outside the team"


class Simulation:
    """Stands in for `Team.share`, and keeps each step's critical path."""

    def __init__(self):
        self.steps, self.elapsed, self.in_kernels = [], 0.0, 0.0

    def call_kernel(self, kernel, *arguments):
        start = time.perf_counter()
        result = kernel.code.entry_point(*arguments)
        self.in_kernels += time.perf_counter() - start
        return result

    def time_items(self, task, first, end, results):
        """In all, and outside kernels."""
        start, before = time.perf_counter(), self.in_kernels
        results.append(task(0, make_claims(first, end)))
        seconds = time.perf_counter() - start
        return seconds, seconds - (self.in_kernels - before)

    def share(self, team, task, n_items, work, divisible=False):
        start, results = time.perf_counter(), []
        times = np.array([self.time_items(task, at, at + 1, results) for at in range(n_items)])
        # What a thread pays once.
        entering = min(self.time_items(task, n_items, n_items, []) for _ in range(3))
        times, n_threads = times - entering, team.count_threads(n_items, work, divisible)
        free_at = [entering[0]] * n_threads
        for seconds in times[:, 0]:
            heapq.heapreplace(free_at, free_at[0] + seconds)
        self.elapsed += time.perf_counter() - start
        name = task.__qualname__.replace(".<locals>", "")
        self.steps.append((name, max(*free_at, times[:, 1].sum())))
        return results


def critical_path(fit, n_threads):
    """Seconds by kind of step."""
    simulation = Simulation()
    with (
        mock.patch.object(Team, "share", lambda *a, **k: simulation.share(*a, **k)),
        mock.patch.object(Kernel, "__call__", lambda *a: simulation.call_kernel(*a)),
        mock.patch("flatcart._inputs.parameters.allowed_threads", lambda: n_threads),
    ):
        seconds = timed(fit)
    steps = Counter({SERIAL: seconds - simulation.elapsed})
    for name, path in simulation.steps:
        steps[name] += path
    return steps


def timed(call):
    start = time.perf_counter()
    call()
    return time.perf_counter() - start


def estimate(max_depth, n_classes, n_threads):
    X, y = tables.continuous(1_000_000, n_classes)
    Tree = flatcart.DecisionTreeClassifier if n_classes else flatcart.DecisionTreeRegressor
    alone, shared = Tree(max_depth=max_depth, n_jobs=1).fit(X, y), Tree(max_depth=max_depth)
    seconds = [timed(lambda: alone.fit(X, y)) for _ in range(REPEATS)]
    paths = [critical_path(lambda: shared.fit(X, y), n_threads) for _ in range(REPEATS)]
    np.testing.assert_array_equal(shared.tree_.value, alone.tree_.value)
    return np.median(seconds), sorted(paths, key=Counter.total)[REPEATS // 2]


if __name__ == "__main__":
    n_threads = int(next(filter(str.isdigit, sys.argv), 16))
    print(
        f"| 1,000,000 x 20 | one thread | critical path for {n_threads} | serial part | ceiling |"
    )
    print("|---" * 5 + "|")
    for max_depth in 8, None:
        for n_classes in 0, 2:
            one, steps = estimate(max_depth, n_classes, n_threads)
            work = "gini, " * bool(n_classes) + (f"depth {max_depth}" if max_depth else "unlimited")
            cells = [f"{1000 * seconds:.1f} ms" for seconds in (one, steps.total(), steps[SERIAL])]
            print(f"| {work} | {' | '.join(cells)} | {one / steps.total():.1f}x |")
            for name, seconds in steps.most_common() if "--steps" in sys.argv else ():
                print(f"|   {name} | | {1000 * seconds:.2f} ms | | |")
