"""Estimating how much of a fit is done."""

import math
from collections.abc import Callable

import numpy as np


class Progress:
    """Counts a row in a large node as one step, out of the levels that a balanced tree has."""

    def __init__(self, tell: Callable[[float], None] | None, n_rows: int, max_depth: int) -> None:
        self._tell, self._n_rows = tell, n_rows
        self._steps = n_rows * min(max_depth, 2 * math.log2(n_rows + 1))
        self._searched = self._finished = 0
        # None spares the threads the counting.
        self.finished_rows = self._add_finished if tell else None

    def searched(self, sites: np.ndarray) -> None:
        if self._tell:
            self._searched += int(sites["count"].sum())
            self._add_finished(0)

    def _add_finished(self, n_rows: int) -> None:
        self._finished += n_rows
        top = min(self._searched / self._steps, 0.99)
        if self._tell:
            self._tell(top + (1.0 - top) * self._finished / self._n_rows)
