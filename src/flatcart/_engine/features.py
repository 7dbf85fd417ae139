"""X in memory, with what is prepared from it: bins for one search and ranks for the other."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np

from flatcart._engine.histogram.bins import make_bins, sample_rows
from flatcart._engine.histogram.encoding import Binned, encode
from flatcart._engine.presorted.lister import NO_RANKS, Ranks
from flatcart._engine.presorted.ranks import rank_rows
from flatcart._engine.presorted.source import FEW_DRAWN, Source
from flatcart._engine.presorted.table_lists import list_table, with_values
from flatcart._engine.problem import InfiniteValueError, SparseRows
from flatcart._engine.rules.records import Rules
from flatcart._engine.team import Team

_TRANSPOSED_CELLS = 1 << 26  # up to here, a second copy of the codes is worth its memory
_LEAST_RANKED_SHARE = 0.25  # of a table's rows; sorting fewer does not repay ranking them all
_FEW_CELLS = 1 << 13  # do not repay looking for constant columns
_SCANNED_CELLS = 1 << 18  # looked through at a time
_MOSTLY_ZEROS = 32  # cells for each that is not zero
_MOST_GATHERED = 1 << 25  # cells that are not zero
_SAMPLED_ROWS = 64


def counted_rows(weight: np.ndarray | None, n_rows: int) -> np.ndarray:
    if weight is None or weight.all():
        return np.arange(n_rows, dtype=np.int32)
    return np.flatnonzero(weight).astype(np.int32)


def _blocks(X: np.ndarray) -> Iterator[np.ndarray]:
    step = 1 + _SCANNED_CELLS // X.shape[1]
    return (X[begin : begin + step] for begin in range(0, len(X), step))


def sparse_if_quicker(X: np.ndarray | SparseRows, max_features: int) -> np.ndarray | SparseRows:
    """A node that keeps no lists reads all its zeros again, unless X is sparse."""
    n_rows, n_features = X.shape
    if (
        isinstance(X, SparseRows)
        or X.size < _SCANNED_CELLS
        or n_features < FEW_DRAWN * max_features
    ):
        return X
    sample = X[:: 1 + n_rows // _SAMPLED_ROWS]
    if np.count_nonzero(sample != 0) * _MOSTLY_ZEROS > sample.size:
        return X
    room, places, begin = min(2 * X.size // _MOSTLY_ZEROS, _MOST_GATHERED), [], 0
    for block in _blocks(X):
        places.append(begin + np.flatnonzero(block != 0))
        room, begin = room - len(places[-1]), begin + block.size
        if room < 0:
            return X
    rows, features = np.divmod(np.concatenate(places), n_features)
    values = np.asarray(X[rows, features], np.float64)
    if np.isinf(values).any():  # to be refused, even in a row without weight
        return X
    starts = np.searchsorted(rows, np.arange(n_rows + 1)).astype(np.int64)
    return SparseRows(values, features.astype(np.int32), starts, (n_rows, n_features))


class Features:
    """X, with the bins and ranks that trees have asked for. They are kept if it is `reused`."""

    def __init__(
        self, X: np.ndarray | SparseRows, weight: np.ndarray | None = None, reused: bool = False
    ) -> None:
        self.X, self.reused, self._weight = X, reused, weight
        self._binned: Binned | None = None
        self._ranks = NO_RANKS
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

    def ready_to_sort(self, source: Source, n_rows: int, is_binned: bool, team: Team) -> Source:
        """With the table's ranks, where they make it quicker to sort so many rows."""
        X, n_all = self.X, self.X.shape[0]
        if self.reused or n_all > source.most_listed_rows:
            self._refuse_infinity()
        if self.count_varying(source.rules) < X.shape[1]:
            source = source._replace(is_constant=self._is_constant)
        if not self.reused or n_rows < _LEAST_RANKED_SHARE * n_all:
            return source
        if source.is_unsorted and not source.most_levels:
            return source
        if is_binned and source.most_listed_rows:  # small subtrees do as well with whole rows of X
            return source
        if self._ranks is NO_RANKS:
            self._ranks = self._rank(source, team)
        return source._replace(ranks=self._ranks)

    def _rank(self, source: Source, team: Team) -> Ranks:
        """Picking rows reads whole lists, which suits only a root, or a sparse X."""
        X, n_all = self.X, self.X.shape[0]
        rows = counted_rows(self._weight, n_all)
        lister = source.lister(rows, len(rows), team.stop)
        if isinstance(X, SparseRows) and source.rules.random_splits:
            return with_values(lister, list_table(lister, team))
        if isinstance(X, SparseRows) or n_all <= source.most_listed_rows:
            return list_table(lister, team)
        return rank_rows(lister, team)

    def count_varying(self, rules: Rules) -> int:
        """At most. It is worth knowing only to a tree that draws features."""
        n_features = self.X.shape[1]
        if rules.max_features == n_features or self._is_constant is None:
            return n_features
        return n_features - int(self._is_constant.sum())

    @cached_property
    def _is_constant(self) -> np.ndarray | None:
        """By feature of a dense X, or None as soon as most of them vary."""
        X = self.X
        if isinstance(X, SparseRows) or X.size < _FEW_CELLS:
            return None
        is_constant = np.isfinite(X[0])
        for block in _blocks(X):
            is_constant &= (block == X[0]).all(axis=0)
            if 2 * np.count_nonzero(is_constant) < len(is_constant):
                return None
        return is_constant.view(np.uint8)

    def _refuse_infinity(self) -> None:
        """Sorting and binning find infinite values, but a node without lists may not read all."""
        X = self.X
        if not self._is_finite and isinstance(X, np.ndarray) and X.dtype.kind == "f":
            for block in _blocks(X):
                infinite = np.isinf(block)
                if infinite.any():
                    raise InfiniteValueError(int(infinite.any(axis=0).argmax()))
        self._is_finite = True
