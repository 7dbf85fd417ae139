"""Cuts the trees into runs and the rows into blocks, and shares those among threads.

The runs depend on the trees alone, and are added in order. So a row's values have the same bits for
any threads and batches.
"""

import math
import threading
from concurrent.futures import CancelledError
from contextlib import suppress
from typing import Any

import numpy as np

from flatcart._engine.data import NOT_SPARSE, Compressed
from flatcart._engine.jit.vectors import OCTET
from flatcart._engine.jit.views import NO_FLOATS2
from flatcart._engine.predict.forest.compact import CompactTrees, cut_runs
from flatcart._engine.problem import SparseRows
from flatcart._engine.progress import Tell
from flatcart._engine.shapley.block import Job
from flatcart._engine.shapley.layout import BLOCK, FEW_ROWS, Room, Run, lay_out, make_room
from flatcart._engine.shapley.walk import explain_rows
from flatcart._engine.team import NEVER_STOP, NO_ITEM, Team
from flatcart._engine.thresholds import float32_thresholds

_RUN_NODES = 2**16  # are laid out at a time, or one tree if it has more
_MOST_KEPT_NODES = 2**20  # whose layout stays for the next call, at about 20 bytes each
_MOST_SPARE_VALUES = 2**24  # in the results that runs keep apart
_ITEM_WORK = 4_000_000  # nanoseconds, so that Python's part of an item is slight
_SLIGHT_WORK = 200_000  # nanoseconds, for which no thread is worth starting
_NODE_WORK = 20  # nanoseconds that a node takes even for a single row


class Explainer:
    """Explains the mean of checked trees with `width` components. Threads may share it."""

    def __init__(self, trees: CompactTrees, n_features: int, width: int) -> None:
        self._n_features, self.width = n_features, width
        self._n_trees, self._n_nodes = len(trees.node_counts), len(trees.flags)
        self._runs = cut_runs(trees, width, _RUN_NODES)
        self._layouts: dict[int, Run] = {}
        self._spare_rooms: list[Room] = []
        self._few_rows = 0  # are explained on the spot, in a room that is kept
        if len(self._runs) == 1 and self._n_nodes <= _RUN_NODES:
            self._few_rows = min(int(_SLIGHT_WORK / _row_work(self._layout(0))), FEW_ROWS)

    def explain(
        self, X: np.ndarray | SparseRows, as_printed: bool, n_threads: int, tell: Tell | None
    ) -> tuple[np.ndarray, np.ndarray]:
        """The values, of shape (rows, features, components), and each row's base values.

        With `as_printed`, X is of float32, and each is compared as the number that it prints as.
        """
        n_rows, n_features = X.shape
        if n_features != self._n_features:
            raise ValueError(
                f"X has shape {X.shape}, but the trees read {self._n_features} columns."
            )
        dense, sparse = X, NOT_SPARSE
        if isinstance(X, SparseRows):
            dense, sparse = NO_FLOATS2, Compressed(X.indptr, X.indices, X.data)
        values, bases = np.zeros((n_rows, n_features, self.width)), np.zeros((n_rows, self.width))
        job = Job(dense, sparse, as_printed, values, bases, self._n_trees, NEVER_STOP)
        if n_rows > self._few_rows:
            self._share(job, n_threads, _Tally(self._n_nodes * n_rows, tell))
        elif n_rows:
            run = self._layouts[0]
            try:
                room = self._spare_rooms.pop()
            except IndexError:
                room = make_room(run, FEW_ROWS)
            explain_rows(job, run, room, 0, n_rows)
            self._spare_rooms.append(room)
        return values, bases

    def _layout(self, number: int) -> Run:
        run = self._layouts.get(number) or lay_out(self._runs[number], self.width)
        if self._n_nodes <= _MOST_KEPT_NODES:
            self._layouts[number] = run
        return run

    def _share(self, job: Job, n_threads: int, tally: "_Tally") -> None:
        """Threads take whole runs if the rows are few, and otherwise rows of one run at a time."""
        values, bases, numbers = job.values, job.bases, range(len(self._runs))
        has_few_rows = (
            len(values) <= BLOCK * n_threads and len(numbers) * values.size <= _MOST_SPARE_VALUES
        )

        def explain_apart(number: int) -> Any:
            with suppress(CancelledError), Team(1, within=team) as alone:  # another has the reason
                own = job._replace(values=np.zeros(values.shape), bases=np.zeros(bases.shape))
                _add_run(own, self._layout(number), alone, tally)
                return own

        with Team(n_threads) as team:
            if has_few_rows and len(numbers) > 1:
                work = self._n_nodes * (_NODE_WORK + len(values))
                for part in team.map(explain_apart, numbers, work):
                    values += part.values
                    bases += part.bases
            else:
                for number in numbers:
                    _add_run(job, self._layout(number), team, tally)


class _Tally:
    """Tells which share of the rows' visits to nodes is done."""

    def __init__(self, n_visits: int, tell: Tell | None) -> None:
        self._n_visits, self._n_done = n_visits, 0
        self._tell, self._lock = tell, threading.Lock()

    def add(self, count: int) -> None:
        if self._tell:
            with self._lock:
                self._n_done += count
                self._tell(self._n_done / self._n_visits)


def _add_run(job: Job, run: Run, team: Team, tally: _Tally) -> None:
    job, n_rows, row_work = job._replace(stop=team.stop), len(job.values), _row_work(run)
    if job.as_printed and n_rows * len(run.features) > len(run.threshold):
        # Either conversion will do, so take the smaller.
        run = run._replace(threshold=float32_thresholds(run.threshold))
        job = job._replace(as_printed=False)
    size = _count_item_rows(n_rows, row_work, team.size)
    starts = range(0, n_rows, size)

    def explain_items(_: int, claims: np.ndarray) -> None:
        room = make_room(run, size)
        while (item := team.claim(claims)) != NO_ITEM:
            start, stop = starts[item], min(starts[item] + size, n_rows)
            explain_rows(job, run, room, start, stop)
            tally.add(len(run.flags) * (stop - start))

    team.share(explain_items, len(starts), row_work * max(n_rows, OCTET))


def _row_work(run: Run) -> float:
    """Nanoseconds, at most."""
    return run.width * (len(run.flags) * len(run.points) / OCTET + len(run.features))


def _count_item_rows(n_rows: int, row_work: float, n_threads: int) -> int:
    """Whole blocks, unless smaller ones are needed to give each thread some."""
    n_blocks = 1 + int(_ITEM_WORK / (row_work * BLOCK))
    return min(n_blocks * BLOCK, OCTET * math.ceil(n_rows / (OCTET * n_threads)))
