"""Quantiles from a forest of regression trees, after Meinshausen (2006).

Each tree answers a row with one training target from the row's leaf, and the answers of all trees
are a sample of that row's distribution. A pure leaf's value is such a target already. A tree of
mixed leaves keeps one for each leaf, at a rank that differs from tree to tree.
"""

from collections.abc import Iterable
from functools import cached_property
from typing import Any

import numpy as np

from flatcart._engine import LEAF, TreeArrays
from flatcart._model.fitted import reads_as_printed
from flatcart._model.forest import Forest
from flatcart._model.growing import Problem
from flatcart._model.record import Record
from flatcart._model.tree import Rows

_NEGLIGIBLE = 0.02  # of a tree's weight in mixed leaves, such as a few repeated rows make
_GOLDEN_RATIO = (5**0.5 - 1) / 2  # its multiples fill [0, 1) evenly, however many are taken
_BLOCK_CELLS = 1 << 20  # rows times trees
_POSITION = 2**32 - 1  # the low bits of a sort key; the leaf is above them


def have_mixed_leaves(arrays: TreeArrays, roots: np.ndarray) -> np.ndarray:
    """For each of the trees that start at `roots`, whether its values cannot stand for targets."""
    weight = arrays.weighted_n_node_samples
    is_mixed = (arrays.right == LEAF) & (arrays.impurity != 0)
    return np.add.reduceat(weight * is_mixed, roots) > _NEGLIGIBLE * weight[roots]


class TargetPicker:
    """Picks the targets that leaves keep, among all training rows that reach them."""

    def __init__(self, problem: Problem) -> None:
        self._data, self._schema = problem.data, problem.schema

    @cached_property
    def _rows_by_target(self) -> list[np.ndarray]:
        y, weight = self._data.y, self._data.weight
        rows = np.arange(len(y)) if weight is None else np.flatnonzero(weight)
        return [rows[column[rows].argsort()] for column in y.T]

    @cached_property
    def _whole_weights(self) -> np.ndarray | None:
        """Sums of integers are exact, so a tree's picks do not depend on the trees beside it."""
        weight = self._data.weight
        return None if weight is None else np.ceil(weight / weight.max() * 2**30).astype(np.int64)

    def pick(self, forest: Forest, first: int, chosen: np.ndarray) -> list[np.ndarray | None]:
        """Targets of shape (leaves, outputs) for the `chosen` trees, which count from `first`."""
        picked: list[np.ndarray | None] = [None] * len(forest)
        if not chosen.any():
            return picked
        X, y = self._data.X, self._data.y
        leaf_of = forest.apply(X, reads_as_printed(X, self._schema), 1).T
        numbers, n_leaves = np.flatnonzero(chosen), (forest.node_counts + 1) // 2
        step = max(_BLOCK_CELLS // len(y), 1)
        for start in range(0, len(numbers), step):
            block = numbers[start : start + step]
            ranks = np.repeat((0.5 + (first + block) * _GOLDEN_RATIO) % 1, n_leaves[block])
            leaves = leaf_of[block].astype(np.int64, copy=False)
            rows = [self._row_of_each(leaves, order, ranks) for order in self._rows_by_target]
            targets = np.take_along_axis(y, np.stack(rows, axis=1), axis=0)
            for number, end in zip(block.tolist(), n_leaves[block].cumsum().tolist(), strict=True):
                picked[number] = targets[end - n_leaves[number] : end]
        return picked

    def _row_of_each(self, leaves: np.ndarray, order: np.ndarray, ranks: np.ndarray) -> np.ndarray:
        """For each leaf, the row with the share `ranks` of the leaf's weight before it in `order`.

        `leaves` is of shape (trees, rows). Every leaf has some of those rows.
        """
        keys = leaves.take(order, axis=1) << 32 | np.arange(len(order))
        keys.sort(axis=1)  # by leaf, and within it by target
        is_first = np.ones(keys.shape, bool)
        is_first[:, 1:] = (keys[:, 1:] ^ keys[:, :-1]) >> 32
        bounds = np.append(np.flatnonzero(is_first), keys.size)
        positions = keys.ravel() & _POSITION
        if self._whole_weights is None:
            return order[positions[bounds[:-1] + (ranks * np.diff(bounds)).astype(np.int64)]]
        before = np.append(0, self._whole_weights[order][positions].cumsum())
        wanted = before[bounds[:-1]] + (ranks * np.diff(before[bounds])).astype(np.int64)
        return order[positions[before.searchsorted(wanted, "right") - 1]]


def with_targets(record: Record, targets: list[np.ndarray | None]) -> Record:
    """`record`, with each tree's targets by leaf, or None where its values stand for them."""
    kept = [each for each in targets if each is not None]
    if not kept:
        return record._replace(has_targets=None, targets=None, target_codes=None)
    joined = np.concatenate(kept)
    distinct, codes = np.unique(joined, return_inverse=True)
    return record._replace(
        has_targets=np.array([each is not None for each in targets]),
        targets=distinct,
        target_codes=codes.reshape(joined.shape).astype(np.min_scalar_type(len(distinct))),
    )


def targets_of(forest: Forest, record: Record, numbers: Iterable[int]) -> list[np.ndarray | None]:
    """What `with_targets` was given for these trees."""
    has_targets, targets, codes = record.has_targets, record.targets, record.target_codes
    if has_targets is None or targets is None or codes is None:
        return [None for _ in numbers]
    starts = np.append(0, ((forest.node_counts + 1) // 2 * has_targets).cumsum())
    return [targets[codes[starts[k] : starts[k + 1]]] if has_targets[k] else None for k in numbers]


def read_levels(quantiles: Any) -> np.ndarray:
    levels = np.atleast_1d(quantiles)
    is_real = levels.ndim == 1 and levels.dtype.kind in "iuf"
    if not (is_real and len(levels) and ((levels >= 0) & (levels <= 1)).all()):
        raise ValueError(
            f"quantiles must be numbers from 0 to 1, such as [0.05, 0.95]. Got {quantiles!r}."
        )
    return levels.astype(np.float64)


class QuantileReader:
    """The target of every leaf in one table, which is made when quantiles are first asked for."""

    def __init__(self, forest: Forest, record: Record) -> None:
        self._forest = forest
        self._roots = forest.node_counts.cumsum() - forest.node_counts
        self._targets = np.empty((forest.node_counts.sum(), forest.n_outputs))
        for number, root in enumerate(self._roots.tolist()):
            arrays = forest[number]._arrays
            leaves = np.flatnonzero(arrays.right == LEAF)
            [targets] = targets_of(forest, record, [number])
            if targets is None and have_mixed_leaves(arrays, np.array([0]))[0]:
                raise ValueError(
                    f"Tree {number} has leaves of several targets but kept none of them, as it was "
                    "converted, assigned from another model or grown on Dask. For quantiles, fit "
                    "the forest on data in memory."
                )
            self._targets[root + leaves] = (
                arrays.value[leaves, :, 0] if targets is None else targets
            )

    def predict(
        self, X: Rows, levels: np.ndarray, as_printed: bool, n_threads: int | None
    ) -> np.ndarray:
        """Of shape (rows, outputs, levels)."""
        n_trees = len(self._forest)
        # A new target falls below the k-th of n others with a chance of k / (n + 1).
        places = np.clip(levels * (n_trees + 1) - 1, 0, n_trees - 1)
        below, above = np.floor(places).astype(np.int64), np.ceil(places).astype(np.int64)
        result = np.empty((X.shape[0], self._forest.n_outputs, len(levels)))
        step = max(_BLOCK_CELLS // n_trees, 1)
        for start in range(0, X.shape[0], step):
            leaves = self._forest.apply(_some_rows(X, start, step), as_printed, n_threads)
            nodes = leaves + self._roots
            for output, targets in enumerate(self._targets.T):
                sample = np.sort(targets[nodes], axis=1)
                low, high = sample[:, below], sample[:, above]
                between = np.minimum(low + (places - below) * (high - low), high)
                result[start : start + step, output] = between
        return result


def _some_rows(X: Rows, start: int, n_rows: int) -> Rows:
    if isinstance(X, np.ndarray):
        return X[start : start + n_rows]
    indptr = X.indptr[start : start + n_rows + 1]
    cells = slice(indptr[0], indptr[-1])
    shape = len(indptr) - 1, X.shape[1]
    return type(X)(X.data[cells], X.indices[cells], indptr - indptr[0], shape)
