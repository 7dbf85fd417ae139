"""Judging a forest on its training rows, each by the trees that did not draw it."""

import warnings

import numpy as np

from flatcart._engine import Dataset, SparseRows, Team
from flatcart._model.calibration import deviation
from flatcart._model.fitted import reads_as_printed
from flatcart._model.forest import Forest
from flatcart._model.growing import Problem
from flatcart._model.record import Record
from flatcart._model.tree import Tree

_BLOCK_CELLS = 4_000_000  # of X, that one thread copies at a time
_LEAST_BLOCK_ROWS = 256  # to shuffle among
_FEW_CHANGED = 16  # where a shuffle changes under one row in so many, only those are sent again
_WORK_A_CELL = 10  # nanoseconds, for a row and a feature in one tree


def left_out(record: Record) -> np.ndarray:
    """A mask of shape (trees, rows). A tree whose rows are unknown has left out none."""
    mask = np.zeros((len(record.seeds), record.n_rows), bool)
    bootstraps = record.bootstraps()
    for number, size in enumerate(record.n_draws.tolist()):
        if size in bootstraps:
            np.equal(bootstraps[size].counts(int(record.seeds[number])), 0, out=mask[number])
    return mask


def scored_rows(mask: np.ndarray, weight: np.ndarray | None) -> np.ndarray:
    """Those that some tree left out. Rows of no weight need not even have a target."""
    counts = np.ones(mask.shape[1], bool) if weight is None else weight > 0
    is_left_out = mask.any(axis=0)
    if n_lacking := np.count_nonzero(counts & ~is_left_out):
        warnings.warn(
            f"Some inputs do not have OOB scores: every tree drew {n_lacking:,} of the rows, which "
            "are left out of the out-of-bag estimates. Use more trees or a smaller max_samples.",
            stacklevel=4,
        )
    return np.flatnonzero(counts & is_left_out)


def permutation_importances(
    forest: Forest, seeds: np.ndarray, mask: np.ndarray, problem: Problem
) -> np.ndarray:
    """How far a tree's accuracy or R² on its left-out rows falls when a feature is shuffled.

    The result is the mean over the trees.
    """
    data, settings, schema, _ = problem
    counts = np.ones(len(data.y), bool) if data.weight is None else data.weight > 0
    unit = None if data.n_classes is not None else deviation(data.y[counts])
    as_printed = reads_as_printed(data.X, schema)

    def judge(number: int) -> np.ndarray:
        tree = forest[number].for_float32() if as_printed else forest[number]
        rows = np.flatnonzero(mask[number] & counts)
        rng = np.random.default_rng(seeds[number])
        return _Shuffler(tree, data, unit).mean_rises(rng.permutation(rows), rng, team.stop)

    judges = [number for number in range(len(forest)) if (mask[number] & counts).any()]
    with Team(settings.n_threads) as team:
        rises = team.map(judge, judges, _WORK_A_CELL * mask.size * schema.n_features)
    return np.mean(rises, axis=0) if rises else np.full(schema.n_features, np.nan)


class _Shuffler:
    """One tree, narrowed to the features that it reads so that only those are copied."""

    def __init__(self, tree: Tree, data: Dataset, unit: np.ndarray | None) -> None:
        self._data, self._unit = data, unit
        self._used = np.array(sorted(tree.used_features), np.int64)
        arrays = tree._arrays
        feature = np.where(
            arrays.feature < 0, arrays.feature, self._used.searchsorted(arrays.feature)
        )
        self._tree = Tree._trusted(
            arrays._replace(feature=feature), len(self._used), tree.n_classes
        )
        self._answers = arrays.value.argmax(axis=2) if unit is None else arrays.value[:, :, 0]

    def mean_rises(
        self, rows: np.ndarray, rng: np.random.Generator, stop: np.ndarray
    ) -> np.ndarray:
        """Of the loss, by feature. `rows` are in random order, so any block of them is a sample."""
        rises = np.zeros(self._data.X.shape[1])
        if not len(self._used):
            return rises
        n_blocks = max(len(rows) // max(_BLOCK_CELLS // len(self._used), _LEAST_BLOCK_ROWS), 1)
        for block in np.array_split(rows, n_blocks):
            X, y = self._gather(block), self._data.y[block]
            losses, donors = self._losses(X, y), rng.permutation(len(block))
            for column, feature in enumerate(self._used.tolist()):
                if stop[0]:
                    return rises
                rises[feature] += self._rise(X, y, losses, column, donors)
        return rises / len(rows)

    def _rise(
        self, X: np.ndarray, y: np.ndarray, losses: np.ndarray, column: int, donors: np.ndarray
    ) -> float:
        own = X[:, column].copy()
        X[:, column] = own[donors]
        changed = np.flatnonzero(X[:, column] != own)
        rows = changed if len(changed) * _FEW_CHANGED < len(X) else slice(None)
        rise = (self._losses(X[rows], y[rows]) - losses[rows]).sum()
        X[:, column] = own
        return float(rise)

    def _losses(self, X: np.ndarray, y: np.ndarray) -> np.ndarray:
        predicted = self._tree.lookup(X, self._answers, n_threads=1)
        if self._unit is None:
            return (predicted != y).any(axis=1).astype(np.float64)
        return np.square((predicted - y) / self._unit).mean(axis=1)

    def _gather(self, rows: np.ndarray) -> np.ndarray:
        X = self._data.X
        if not isinstance(X, SparseRows):
            return X[np.ix_(rows, self._used)]
        from scipy.sparse import csr_matrix

        return csr_matrix(X[:3], X.shape)[rows][:, self._used].toarray()
