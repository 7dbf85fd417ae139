"""What goes into the engine and what comes out. Callers have checked all of it."""

from typing import NamedTuple

import numpy as np

UNLIMITED = 2**31 - 1
LEAF = -1  # `left` and `right` of a leaf
UNDEFINED = -2  # `feature` and `threshold` of a leaf


class SparseRows(NamedTuple):
    """A CSR matrix. Absent cells are zero.

    It must be tidy, with contiguous float64 data. Only the predictors take any dtype that a dense X
    may have, and a row's cells in any order, so long as none is repeated.
    """

    data: np.ndarray
    indices: np.ndarray  # int32, contiguous, each within the columns
    indptr: np.ndarray  # int64, contiguous, ascending
    shape: tuple[int, int]
    is_tidy: bool = True  # the indices of each row ascend, without repeats


class Dataset(NamedTuple):
    """Training rows.

    A dense `X` is read in place: any strides, and any native-endian bool, integer, float32 or
    float64 dtype. NaN is missing. A categorical column holds codes from 0 to `n_levels - 1`.
    """

    X: np.ndarray | SparseRows
    y: np.ndarray  # (rows, outputs), C order: finite float64 targets, or int32 class codes
    weight: np.ndarray | None  # contiguous float64, finite, not negative, not all zero
    n_levels: np.ndarray  # int64 for each feature; 0 where it is numeric
    n_classes: np.ndarray | None  # int64 for each output; None for regression


class Split(NamedTuple):
    """A question for a node's rows, as `TreeArrays` would hold it, and those for its children.

    With no threshold or levels it is the feature's best, and with no side for missing values they
    take the better one.
    """

    feature: int
    threshold: float | None = None
    levels: tuple[int, ...] = ()
    missing_left: bool | None = None
    left: "Split | None" = None
    right: "Split | None" = None
    name: str = ""  # for messages


class Settings(NamedTuple):
    """The estimator's parameters, with fractions of the rows resolved to counts."""

    criterion: str  # a key of `criteria.CRITERIA`
    max_depth: int = UNLIMITED
    min_samples_split: int = 2
    min_samples_leaf: int = 1
    min_weight_fraction_leaf: float = 0.0
    min_impurity_decrease: float = 0.0
    min_impurity_split: float = 0.0
    max_features: int = UNLIMITED
    max_leaf_nodes: int = UNLIMITED
    random_splits: bool = False
    monotonic: np.ndarray | None = None  # int8 a feature; 1 where the mean, or class 1, must rise
    seed: int = 0  # below 2**63
    n_threads: int = 1
    tweedie_power: float = 1.5  # from 1 to 2
    quantile: float = 0.5  # strictly between 0 and 1
    discount_levels_above: int = UNLIMITED
    # If given, it gains the feature and threshold of each split `between_twins`.
    twin_cuts: set[tuple[int, float]] | None = None
    # Only `steer` reads these. Lookahead needs all features and the best splits.
    forced_splits: Split | None = None
    lookahead: int = 0
    ccp_alpha: float = 0.0  # at which the caller will prune

    @property
    def steers(self) -> bool:
        return self.lookahead > 0 or self.forced_splits is not None


class TreeArrays(NamedTuple):
    """A tree in preorder: the root is node 0 and each left child follows its parent.

    A numeric split sends `x <= threshold` left; a threshold of infinity parts the present values
    from the missing. A categorical split has a NaN threshold: the codes in
    `levels[level_offsets[node]:level_offsets[node + 1]]` (ascending, never empty) go to one child,
    and every other code goes with the missing values to the other.
    """

    feature: np.ndarray  # int64
    threshold: np.ndarray  # float64
    left: np.ndarray  # int64
    right: np.ndarray  # int64
    value: np.ndarray  # float64 (nodes, outputs, most classes or 1); fractions for classes
    impurity: np.ndarray  # float64
    n_node_samples: np.ndarray  # int64
    weighted_n_node_samples: np.ndarray  # float64
    missing_go_to_left: np.ndarray  # uint8
    missing_seen: np.ndarray  # uint8; whether training rows here lacked the split's feature
    level_offsets: np.ndarray  # int64 (nodes + 1)
    levels: np.ndarray  # int32


class JoinedTrees(NamedTuple):
    """Trees end to end in one set of arrays. `left`, `right` and `level_offsets` count on."""

    arrays: TreeArrays
    roots: np.ndarray  # int64, and after the last root the number of nodes

    def tree(self, number: int) -> TreeArrays:
        """One of them, numbered from 0. It shares the memory of the rest."""
        joined, (first, end) = self.arrays, self.roots[number : number + 2].tolist()
        tree = TreeArrays(*(array[first:end] for array in joined))
        offsets = joined.level_offsets[first : end + 1]
        return tree._replace(
            left=np.where(tree.left == LEAF, LEAF, tree.left - first),
            right=np.where(tree.right == LEAF, LEAF, tree.right - first),
            level_offsets=offsets - offsets[0],
            levels=joined.levels[offsets[0] : offsets[-1]],
        )


class InfiniteValueError(ValueError):
    """`X` holds infinity. The engine finds it while reading, which saves a pass."""

    def __init__(self, feature: int) -> None:
        super().__init__(feature)
        self.feature = feature
