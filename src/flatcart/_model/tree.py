"""The fitted tree: flat arrays, and what is read from them."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from flatcart._engine import (
    LEAF,
    UNDEFINED,
    CompactTrees,
    Explainer,
    JoinedTrees,
    Predictor,
    RepeatedCellError,
    SparseRows,
    TreeArrays,
    compact,
    float32_thresholds,
)
from flatcart._inputs.matrices import as_array, is_sparse, sparse_rows, tidied
from flatcart._model import topology
from flatcart._model.checks import check_impurity_range, checked_copy, checked_splits
from flatcart._model.fields import Field, Thresholds
from flatcart._model.importances import gains_of_splits
from flatcart._model.walking import path_matrix

Rows = np.ndarray | SparseRows
Nodes = tuple[int, ...]


class Tree:
    """A binary decision tree held in flat, read-only arrays with one entry a node.

    Nodes are in preorder: the root is node 0, and a left child follows its parent. A tree never
    changes; `replace` and `collapse` return edited copies.

    Parameters
    ----------
    arrays : TreeArrays
        The arrays below. They are copied and checked.
    n_features : int
        The number of columns that the tree reads.
    n_classes : array-like of shape (n_outputs,)
        The number of classes of each output; ones for regression.
    forced : array-like of int, optional
        The splits that `forced_splits` made, which pruning leaves alone.

    Attributes
    ----------
    feature, threshold : ndarray
        A row goes left where `row[feature] <= threshold`. Both are -2 at a leaf.
    left, right : ndarray
        The children, or -1 at a leaf. `children_left` and `children_right` are the same.
    value : ndarray of shape (node_count, n_outputs, max_n_classes)
        The prediction for regression, or the class fractions.
    impurity, n_node_samples, weighted_n_node_samples : ndarray
        The criterion, count and weight of the training rows that reached the node.
    missing_go_to_left, missing_seen : ndarray
        Whether NaN goes left, and whether training rows here lacked the split's feature.
    level_offsets, levels : ndarray
        A categorical split has a NaN threshold. It sends the codes in
        `levels[level_offsets[node]:level_offsets[node + 1]]` away from the missing side.
    """

    __slots__ = ("_arrays", "_derived", "_forced", "_n_classes", "_n_features", "_predictor")

    feature = Field("feature")
    threshold = Thresholds("threshold")
    left = children_left = Field("left")
    right = children_right = Field("right")
    value = Field("value")
    impurity = Field("impurity")
    n_node_samples = Field("n_node_samples")
    weighted_n_node_samples = Field("weighted_n_node_samples")
    missing_go_to_left = Field("missing_go_to_left")
    missing_seen = Field("missing_seen")
    level_offsets = Field("level_offsets")
    levels = Field("levels")

    def __init__(
        self, arrays: TreeArrays, n_features: int, n_classes: ArrayLike, forced: ArrayLike = ()
    ) -> None:
        arrays, n_features, n_classes = checked_copy(arrays, n_features, n_classes)
        self._adopt(arrays, n_features, n_classes, checked_splits(forced, arrays))

    @classmethod
    def _trusted(
        cls, arrays: TreeArrays, n_features: int, n_classes: np.ndarray, forced: Nodes = ()
    ) -> Self:
        """Take over the engine's output unchecked. Nobody else may keep the arrays."""
        tree = cls.__new__(cls)
        tree._adopt(arrays, n_features, n_classes, forced)
        return tree

    def _adopt(
        self, arrays: TreeArrays, n_features: int, n_classes: np.ndarray, forced: Nodes
    ) -> None:
        if hasattr(self, "_arrays"):
            raise AttributeError("A Tree cannot be changed in place; tree.replace makes a new one.")
        self._arrays, self._forced = arrays, forced
        self._n_features = n_features
        self._n_classes: list[int] = n_classes.tolist()
        self._predictor: Predictor | None = None
        self._derived: dict[Any, Any] = {}

    def _sealed(self, name: str) -> np.ndarray:
        # An array over `bytes` can never be made writeable, and a new one for each reader keeps
        # changes of shape or dtype to that reader. The kernels' own arrays are never handed out.
        array = getattr(self._arrays, name)
        if name not in self._derived:
            self._derived[name] = array.tobytes()
        return np.ndarray(array.shape, array.dtype, self._derived[name])

    def __getstate__(self) -> dict[str, Any]:
        arrays = {name: array.copy() for name, array in self._arrays._asdict().items()}
        sizes = {"n_features": self._n_features, "n_classes": self.n_classes}
        return {**sizes, "forced": self._forced, **arrays}

    def __setstate__(self, state: dict[str, Any]) -> None:
        arrays = TreeArrays(*(state.get(name) for name in TreeArrays._fields))  # type: ignore[arg-type]
        sizes: list[Any] = [state.get("n_features"), state.get("n_classes")]
        Tree.__init__(self, arrays, sizes[0], sizes[1], state.get("forced", ()))

    def __deepcopy__(self, _: Any) -> Self:
        return self

    def __repr__(self) -> str:
        return f"<Tree with {self.node_count} nodes and {self.n_leaves} leaves>"

    @property
    def arrays(self) -> TreeArrays:
        """All the arrays, read-only."""
        return TreeArrays(*map(self._sealed, TreeArrays._fields))

    @property
    def n_features(self) -> int:
        return self._n_features

    @property
    def n_classes(self) -> np.ndarray:
        return np.frombuffer(np.array(self._n_classes, np.int64).tobytes(), np.int64)

    @property
    def forced(self) -> Nodes:
        return self._forced

    @property
    def n_outputs(self) -> int:
        return len(self._n_classes)

    @property
    def max_n_classes(self) -> int:
        return max(self._n_classes)

    @property
    def node_count(self) -> int:
        return len(self._arrays.feature)

    capacity = node_count

    @property
    def n_leaves(self) -> int:
        return (self.node_count + 1) // 2

    @property
    def max_depth(self) -> int:
        """The most splits between the root and a leaf."""
        return int(self._ancestry()[1].max())

    @property
    def used_features(self) -> frozenset[int]:
        """The features that some split reads."""
        used = self._derived.get("used")
        if used is None:
            counts = np.bincount(self._arrays.feature - UNDEFINED)[-UNDEFINED:]  # less the leaves
            used = self._derived["used"] = frozenset(np.flatnonzero(counts).tolist())
        return used

    def _ancestry(self) -> tuple[np.ndarray, np.ndarray]:
        if "ancestry" not in self._derived:
            right = self._arrays.right
            self._derived["ancestry"] = topology.parents(right), topology.depths(right)
        return self._derived["ancestry"]

    def compute_node_depths(self) -> np.ndarray:
        """The depth of each node, where the root's is 1 as in scikit-learn."""
        return self._ancestry()[1] + 1

    def _losses(self) -> np.ndarray:
        """Each node's impurity times its share of the weight."""
        check_impurity_range(self._arrays)
        weight = self._arrays.weighted_n_node_samples
        return weight / weight[0] * self._arrays.impurity

    def compute_feature_importances(self, normalize: bool = True) -> np.ndarray:
        """The weighted impurity that each feature's splits remove; by default, as shares of 1."""
        features, gains = gains_of_splits(self._arrays, self._losses())
        importances = np.bincount(features, gains, self._n_features).astype(np.float64)
        total = importances.sum()
        return importances / total if normalize and total > 0 else importances

    def replace(self, **arrays: ArrayLike) -> "Tree":
        """A checked copy with some arrays replaced, such as `tree.replace(threshold=edited)`."""
        unknown = sorted(arrays.keys() - set(TreeArrays._fields))
        if unknown:
            raise TypeError(f"A Tree has no array {unknown[0]!r}; it has {TreeArrays._fields}.")
        edited = self._arrays._replace(**arrays)  # type: ignore[arg-type]
        return Tree(edited, self._n_features, self._n_classes, self._forced)

    def collapse(self, nodes: ArrayLike) -> "Tree":
        """A renumbered copy in which `nodes` (numbers or a mask) are leaves."""
        tree = self._arrays
        is_split = tree.left != LEAF
        is_split[nodes if np.size(nodes) else []] = False
        kept = topology.reachable(tree.right, is_split)
        number = np.cumsum(kept) - 1
        forced = tuple(int(number[node]) for node in self._forced if kept[node] & is_split[node])
        arrays = topology.keep_nodes(tree, kept, is_split)
        return Tree._trusted(arrays, self._n_features, self.n_classes, forced)

    def for_float32(self) -> "Tree":
        """The tree that sends each float32 where this one sends the number that it prints as."""
        moved = self._derived.get("float32")
        if moved is None:
            moved = self._with_thresholds(float32_thresholds(self._arrays.threshold))
            self._derived["float32"] = moved
        return moved

    def _with_thresholds(self, threshold: np.ndarray) -> "Tree":
        arrays = self._arrays._replace(threshold=threshold)
        return Tree._trusted(arrays, self._n_features, self.n_classes)

    def _compact(self, by_entropy: bool) -> CompactTrees:
        return compact(JoinedTrees(self._arrays, np.array([0, self.node_count])), by_entropy)

    def _explainer(self) -> Explainer:
        if "explainer" not in self._derived:
            trees, width = self._compact(by_entropy=False), self._arrays.value[0].size
            self._derived["explainer"] = Explainer(trees, self._n_features, width)
        return self._derived["explainer"]

    def _lookup(self, X: Any, table: np.ndarray | None, n_threads: int | None) -> np.ndarray:
        if type(X) is not np.ndarray and not isinstance(X, SparseRows):
            X = sparse_rows(X) if is_sparse(X) else as_array(X, "X")
        if self._predictor is None:
            self._predictor = Predictor(self._arrays, self._n_features)
        try:
            return self._predictor.lookup(X, table, n_threads)
        except RepeatedCellError:
            assert isinstance(X, SparseRows)
            return self._predictor.lookup(tidied(X), table, n_threads)

    def apply(self, X: Rows, n_threads: int | None = None) -> np.ndarray:
        """The leaf that each row reaches.

        Parameters
        ----------
        X : ndarray or sparse matrix of shape (n_rows, n_features)
            Numbers of any real dtype and layout, with categories as codes and NaN for missing.
        n_threads : int, optional
            The most threads to use; by default, all that Numba is allowed.
        """
        return self._lookup(X, None, n_threads)

    def lookup(self, X: Rows, table: ArrayLike, n_threads: int | None = None) -> np.ndarray:
        """`table[tree.apply(X)]` in one pass, for a table with one entry or row a node."""
        table = np.asarray(table, order="C")
        if table.shape[:1] != (self.node_count,):
            raise ValueError(f"table has shape {table.shape}; there are {self.node_count} nodes.")
        return self._lookup(X, table, n_threads)

    def mean(self, X: Rows, n_threads: int | None = None) -> np.ndarray:
        """The regression prediction, of shape (n_rows, n_outputs)."""
        means = self._derived.get("means")
        if means is None:
            means = self._derived["means"] = np.ascontiguousarray(self._arrays.value[:, :, 0])
        return self._lookup(X, means, n_threads)

    def fractions(self, X: Rows, n_threads: int | None = None) -> np.ndarray:
        """The class fractions, of shape (n_rows, n_outputs, max_n_classes)."""
        return self._lookup(X, self._arrays.value, n_threads)

    def predict(self, X: Rows) -> np.ndarray:
        """The `value` of each row's leaf, without the outputs' axis where there is one output."""
        values = self.fractions(X)
        return values[:, 0] if self.n_outputs == 1 else values

    def majority(
        self, X: Rows, labels: np.ndarray, output: int = 0, n_threads: int | None = None
    ) -> np.ndarray:
        """For each row, the entry of `labels` for its leaf's largest class; the first of equals."""
        winners = self._derived.get(output)
        if winners is None:
            fractions = self._arrays.value[:, output, : self._n_classes[output]]
            winners = self._derived[output] = fractions.argmax(axis=1)
        return self._label(X, labels, winners, n_threads)

    def majorities(
        self, X: Rows, labels: list[np.ndarray], n_threads: int | None = None
    ) -> np.ndarray:
        """As `majority` for all outputs in one walk, of shape (n_rows, n_outputs)."""
        winners = self._derived.get("winners")
        if winners is None:  # as places among the labels of all outputs
            n_classes = self.n_classes
            is_class = np.arange(self.max_n_classes) < n_classes[:, None]
            winners = np.where(is_class, self._arrays.value, -np.inf).argmax(axis=2)
            winners = self._derived["winners"] = winners + (n_classes.cumsum() - n_classes)
        return self._label(X, np.concatenate(labels), winners, n_threads)

    def _label(
        self, X: Rows, labels: np.ndarray, winners: np.ndarray, n_threads: int | None
    ) -> np.ndarray:
        if X.shape[0] < len(winners):
            return labels[self._lookup(X, winners, n_threads)]
        return self._lookup(X, labels[winners], n_threads)

    def decision_path(self, X: Rows, n_threads: int | None = None) -> Any:
        """A SciPy CSR matrix of shape (n_rows, node_count), with 1 where a row visits a node."""
        return path_matrix(self.apply(X, n_threads)[:, None], *self._ancestry())
