"""X in memory, with what is prepared from it: bins for one search and ranks for the other."""

import numpy as np

from flatcart._engine.histogram.bins import make_bins, sample_rows
from flatcart._engine.histogram.encoding import Binned, encode
from flatcart._engine.presorted.grower import Ranks, Source, rank_rows
from flatcart._engine.problem import InfiniteValueError, SparseRows
from flatcart._engine.rules.records import Rules
from flatcart._engine.team import Team

_TRANSPOSED_CELLS = 1 << 26  # up to here, a second copy of the codes is worth its memory
_LEAST_RANKED_SHARE = 0.25  # of a table's rows; fewer are quicker to sort than to pick out
_SCANNED_CELLS = 1 << 18  # looked through for infinity at a time


def counted_rows(weight: np.ndarray | None, n_rows: int) -> np.ndarray:
    if weight is None or weight.all():
        return np.arange(n_rows, dtype=np.int32)
    return np.flatnonzero(weight).astype(np.int32)


class Features:
    """X, with the bins and ranks that trees have asked for. They are kept if it is `reused`."""

    def __init__(
        self, X: np.ndarray | SparseRows, weight: np.ndarray | None = None, reused: bool = False
    ) -> None:
        self.X, self.reused, self._weight = X, reused, weight
        self._binned: Binned | None = None
        self._ranks: Ranks | None = None
        self._is_finite = False

    def binned(self, rules: Rules, rows: np.ndarray, team: Team) -> Binned:
        """The bins are placed to suit the `rows` of the first tree, and are correct for any."""
        if self._binned is not None:
            return self._binned
        X = np.asarray(self.X)
        sample = X[rows[sample_rows(len(rows))]]
        bins = make_bins(sample, rules.n_levels, rules.width, team)
        binned = encode(X, bins, team, transposes=X.size <= _TRANSPOSED_CELLS)
        self._binned, self._is_finite = binned if self.reused else None, True
        return binned

    def ranks(self, source: Source, n_rows: int, team: Team) -> Ranks | None:
        """The sorted table, if picking so many rows out of it is the quickest way to sort them."""
        n_all = self.X.shape[0]
        if not self.reused or n_rows < _LEAST_RANKED_SHARE * n_all:
            return None
        if self._ranks is None and n_all <= source.listed_rows()[1]:
            self._ranks = rank_rows(source, counted_rows(self._weight, n_all), team)
        return self._ranks

    def refuse_infinity(self) -> None:
        """Sorting and binning find infinite values, but a node without lists may not read all."""
        X = self.X
        if not self._is_finite and isinstance(X, np.ndarray) and X.dtype.kind == "f":
            step = 1 + _SCANNED_CELLS // X.shape[1]
            for begin in range(0, len(X), step):
                infinite = np.isinf(X[begin : begin + step])
                if infinite.any():
                    raise InfiniteValueError(int(infinite.any(axis=0).argmax()))
        self._is_finite = True
