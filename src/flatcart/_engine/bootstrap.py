"""The rows that a member of a forest grows on."""

import numpy as np

from flatcart._engine.jit.decorators import kernel
from flatcart._engine.jit.intrinsics import smaller
from flatcart._engine.jit.views import Indices
from flatcart._engine.rules.draws import DRAW_LIMIT, ROW, draw


@kernel
def _draw_evenly(seed: int, n_rows: int, out: Indices) -> None:
    for turn in range(len(out)):
        out[turn] = smaller(int(draw(seed, ROW, turn) * (n_rows / DRAW_LIMIT)), n_rows - 1)


class Bootstrap:
    """Draws rows with replacement, each with a chance in proportion to its weight."""

    def __init__(self, n_rows: int, weight: np.ndarray | None, n_draws: int) -> None:
        self.n_rows, self.weight, self.n_draws = n_rows, weight, n_draws

    def rows(self, seed: int) -> np.ndarray:
        """The rows of the member with this seed, as they were drawn."""
        if self.weight is not None:
            chances = self.weight / self.weight.sum()
            return np.random.default_rng(seed).choice(self.n_rows, self.n_draws, p=chances)
        rows = np.empty(self.n_draws, np.int32)
        _draw_evenly(seed, self.n_rows, rows)
        return rows

    def counts(self, seed: int) -> np.ndarray:
        """How often that member drew each row."""
        return np.bincount(self.rows(seed), minlength=self.n_rows)
