"""Estimating how much of a fit is done."""

import math
from collections.abc import Callable

Tell = Callable[[float], None]  # is told the share of some work that is done


class Progress:
    """Counts a row in a large node as one step, out of the depth that a balanced tree has."""

    def __init__(self, tell: Tell | None, n_rows: int, max_depth: int) -> None:
        self._tell, self._n_rows, self._max_depth = tell, n_rows, max_depth
        self._searched = self._finished = 0
        self.is_watched = tell is not None  # if not, the threads can spare the counting

    def add_searched(self, n_rows: int) -> None:
        """Rows of large nodes that have been split."""
        self._searched += n_rows
        self.add_finished(0)

    def add_finished(self, n_rows: int) -> None:
        """Rows that have reached their leaves."""
        if self._tell:
            self._finished += n_rows
            n_steps = self._n_rows * min(self._max_depth, 2 * math.log2(self._n_rows + 1))
            searched = min(self._searched / n_steps, 0.99)
            self._tell(searched + (1.0 - searched) * self._finished / self._n_rows)
