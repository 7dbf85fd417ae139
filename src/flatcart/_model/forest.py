"""The trees of a forest, held in little memory."""

import operator
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from flatcart._engine import (
    UNLIMITED,
    CompactTrees,
    Explainer,
    ForestPredictor,
    JoinedTrees,
    Predictor,
    SparseRows,
    compact,
    cut_runs,
    expand,
    join_compact,
    locate_trees,
    used_features,
)
from flatcart._inputs.matrices import Matrix, tidied
from flatcart._model.forest_checks import checked_state
from flatcart._model.importances import shares_of_gain
from flatcart._model.tree import Rows, Tree
from flatcart._model.walking import path_matrix

_RUN_VALUES = 2**15  # of small trees that are expanded together, to share NumPy's overhead


class Forest(Sequence[Tree]):
    """Trees that read the same columns and predict the same outputs. It never changes.

    `forest[k]` makes a `Tree` anew each time. Its splits, leaves and counts are exactly those that
    went in, and the weights, values and impurities of its inner nodes are equal to rounding.
    """

    def __init__(self, trees: CompactTrees, n_features: int, n_classes: ArrayLike) -> None:
        """Takes over `trees` unchecked. Use the class methods."""
        if len(trees.leaf_count) > UNLIMITED:
            raise ValueError(f"A forest can have at most {UNLIMITED:,} leaves in all.")
        self._trees, self._n_features = trees, n_features
        self._n_classes: list[int] = np.asarray(n_classes).tolist()
        self._value_shape = len(self._n_classes), max(self._n_classes)
        self._width = len(self._n_classes) * max(self._n_classes)
        self._predictor: ForestPredictor | None = None
        self._kept_explainer: Explainer | None = None
        self._starts: np.ndarray | None = None
        self._used: frozenset[int] | None = None
        self._importances: np.ndarray | None = None
        self._ancestry: tuple[np.ndarray, np.ndarray] | None = None

    @classmethod
    def of_joined(
        cls, joined: JoinedTrees, n_features: int, n_classes: ArrayLike, criterion: str | None
    ) -> Self:
        """From the engine's output, unchecked. `n_classes` is ones for regression.

        `criterion` only helps to leave out what can be worked out again; any is safe.
        """
        return cls(compact(joined, by_entropy=criterion == "entropy"), n_features, n_classes)

    @classmethod
    def of_trees(cls, trees: Iterable[Tree], criterion: str | None) -> Self:
        by_entropy = criterion == "entropy"
        return cls.join(
            cls(tree._compact(by_entropy), tree.n_features, tree.n_classes) for tree in trees
        )

    @classmethod
    def join(cls, forests: Iterable["Forest"]) -> Self:
        """The trees of all of them, in order."""
        parts = list(forests)
        if not parts:
            raise ValueError("A forest needs at least one tree.")
        first = parts[0]
        if len({(part._n_features, *part._n_classes) for part in parts}) > 1:
            raise ValueError("The trees of a forest must have the same columns and classes.")
        trees = join_compact([part._trees for part in parts]) if parts[1:] else first._trees
        return cls(trees, first._n_features, first._n_classes)

    def state(self) -> dict[str, np.ndarray]:
        """`n_features`, `n_classes`, and copies of the arrays that `CompactTrees` describes.

        All have one axis. They depend on the trees alone, not on how those were joined.
        """
        arrays = {name: array.copy() for name, array in self._trees._asdict().items()}
        n_features = np.array([self._n_features], np.int64)
        return {"n_features": n_features, "n_classes": self.n_classes, **arrays}

    @classmethod
    def from_state(cls, state: Mapping[str, np.ndarray]) -> Self:
        """Copies the arrays, and raises a `ValueError` if they are damaged."""
        return cls(*checked_state(state))

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self).from_state, (self.state(),)

    def __deepcopy__(self, _: Any) -> Self:
        return self

    def __repr__(self) -> str:
        return f"<Forest of {len(self)} trees with {len(self._trees.flags)} nodes>"

    def __len__(self) -> int:
        return len(self._trees.node_counts)

    def __getitem__(self, number: Any) -> Any:
        """A `Tree`, or a list of them for a slice."""
        if isinstance(number, slice):
            return [self[each] for each in range(len(self))[number]]
        if not -len(self) <= (number := operator.index(number)) < len(self):
            raise IndexError(f"There is no tree {number} in a forest of {len(self)}.")
        number %= len(self)
        if self._starts is None:
            self._starts = locate_trees(self._trees, self._width)
        spans = zip(self._trees, self._starts[:, number : number + 2].tolist(), strict=True)
        tree = CompactTrees(*(array[start:stop] for array, (start, stop) in spans))
        return Tree._trusted(expand(tree, self._value_shape), self._n_features, self.n_classes)

    def __iter__(self) -> Iterator[Tree]:
        for run in self._runs():
            for number in range(len(run.roots) - 1):
                yield Tree._trusted(run.tree(number), self._n_features, self.n_classes)

    def _runs(self) -> Iterator[JoinedTrees]:
        for run in cut_runs(self._trees, self._width, max(_RUN_VALUES // self._width, 1)):
            roots = np.append(0, run.node_counts.cumsum(dtype=np.int64))
            yield JoinedTrees(expand(run, self._value_shape), roots)

    @property
    def n_features(self) -> int:
        return self._n_features

    @property
    def n_classes(self) -> np.ndarray:
        return np.array(self._n_classes, np.int64)

    @property
    def n_outputs(self) -> int:
        return len(self._n_classes)

    @property
    def node_counts(self) -> np.ndarray:
        return self._trees.node_counts.astype(np.int64)

    @property
    def used_features(self) -> frozenset[int]:
        """The features that some split reads."""
        if self._used is None:
            self._used = frozenset(used_features(self._trees).tolist())
        return self._used

    def thresholds_of(self, feature: int) -> np.ndarray:
        """The thresholds of all splits on `feature`."""
        return self._trees.threshold[self._trees.feature == feature]

    def highest_levels(self) -> np.ndarray:
        """For each feature, the highest code that a categorical split lists, or -1."""
        trees, highest = self._trees, np.full(self._n_features, -1)
        if len(trees.levels):
            last = trees.levels[trees.level_counts.cumsum(dtype=np.int64) - 1].astype(np.int64)
            np.maximum.at(highest, trees.feature[np.isnan(trees.threshold)], last)
        return highest

    def compute_feature_importances(self) -> np.ndarray:
        """The mean of the trees' importances, as shares of 1."""
        if self._importances is None:
            sums = np.zeros(self._n_features)
            for run in self._runs():
                np.add.at(sums, *shares_of_gain(run))
            self._importances = sums / sums.sum() if sums.any() else sums
        return self._importances.copy()

    def _linked(self) -> ForestPredictor:
        if self._predictor is None:
            self._predictor = ForestPredictor(self._trees, self._n_features, self._width)
        return self._predictor

    def _explainer(self) -> Explainer:
        if self._kept_explainer is None:
            self._kept_explainer = Explainer(self._trees, self._n_features, self._width)
        return self._kept_explainer

    def average(
        self, X: Rows, as_printed: bool, n_threads: int | None, counted: np.ndarray | None = None
    ) -> np.ndarray:
        """The mean of the trees' values, of shape (rows, outputs, most classes).

        They are added in the order of the trees, so the result has the same bits for any threads
        and batches. With `as_printed`, a float32 is read as `Tree.for_float32` reads it. `counted`
        is a mask of shape (trees, rows); a row for which no tree counts gets zeros.
        """
        sums = self._linked().sums(_walkable(X), as_printed, n_threads, counted, False)
        sums /= len(self) if counted is None else np.maximum(counted.sum(axis=0), 1)[:, None]
        return sums.reshape(len(sums), *self._value_shape)

    def majority(self, X: Rows, as_printed: bool, n_threads: int | None) -> np.ndarray:
        """The class of the largest `average`, and the first of equals, of shape (rows, outputs)."""
        until_settled = len(self._n_classes) == 1
        sums = self._linked().sums(_walkable(X), as_printed, n_threads, None, until_settled)
        sums /= len(self)  # which can make two sums equal
        return sums.reshape(len(sums), *self._value_shape).argmax(axis=2)

    def apply(self, X: Rows, as_printed: bool, n_threads: int | None) -> np.ndarray:
        """The leaf that each row reaches in each tree, of shape (rows, trees)."""
        return self._linked().leaves(_walkable(X), as_printed, n_threads)

    def decision_path(
        self, X: Rows, as_printed: bool, n_threads: int | None
    ) -> tuple[Any, np.ndarray]:
        """The trees' own matrices side by side, and the columns at which they start and end."""
        edges = np.append(0, self.node_counts.cumsum())
        if self._ancestry is None:
            parents, depths = map(np.concatenate, zip(*map(Tree._ancestry, self), strict=True))
            self._ancestry = parents + edges[:-1].repeat(self.node_counts), depths
        leaves = self.apply(X, as_printed, n_threads) + edges[:-1]
        return path_matrix(leaves, *self._ancestry), edges


def _walkable(X: Matrix) -> Matrix:
    """A forest takes a sparse row's cells in any order, but does not notice repeated ones."""
    return tidied(X) if isinstance(X, SparseRows) and Predictor.repeats_cells(X) else X
