"""The two estimators: parameters in, a fitted `Tree` out."""

from typing import Any

import numpy as np

from flatcart._base import BaseDecisionTree
from flatcart._inputs import parameters, targets, weights
from flatcart._lazy import is_lazy, on_dask
from flatcart._scores import accuracy, r_squared


class DecisionTreeClassifier(BaseDecisionTree):
    """An exact CART classification tree.

    Parameters
    ----------
    criterion : {"gini", "entropy", "log_loss"}, default="gini"
        The impurity that splits lower. "log_loss" is another name for "entropy".
    splitter : {"best", "random"}, default="best"
        Take the best threshold of each feature, or draw one at random.
    max_depth : int, optional
        The most splits between the root and a leaf.
    min_samples_split : int or float, default=2
        The fewest rows that a node needs to be split: a count, or a fraction of all rows.
    min_samples_leaf : int or float, default=1
        The fewest rows in a leaf: a count, or a fraction of all rows.
    min_weight_fraction_leaf : float, default=0.0
        The least share of the total weight in a leaf.
    max_features : int, float, "sqrt" or "log2", optional
        The number or fraction of features drawn at each node. By default, all.
    random_state : int, RandomState or Generator, optional
        Seeds the choice among equal splits and all random draws. With None, fits are repeatable
        unless `max_features` or `splitter` asks for randomness.
    max_leaf_nodes : int, optional
        Grow the best splits first, up to this many leaves.
    min_impurity_decrease : float, default=0.0
        The least that a split must lower the impurity, weighted by the node's share of the weight.
    min_impurity_split : float, default=0.0
        A node at or below this impurity is a leaf.
    class_weight : dict, list of dict or "balanced", optional
        A weight for each label (one dict an output), or weights that even out the classes.
        They multiply `sample_weight`.
    ccp_alpha : float, default=0.0
        The cost of a leaf in cost-complexity pruning. Zero does not prune.
    monotonic_cst : array-like of shape (n_features,) or dict, optional
        1, -1 or 0 for each feature, or by column name: the chance of class 1 must rise with
        it, must fall, or is free. Needs two classes and one output.
    categorical_features : "from_dtype", array-like or None, default="from_dtype"
        The features to split by subset: those of text or categorical dtype; those that a mask,
        indices or names pick; or none.
    n_jobs : int, optional
        The most threads to use; by default, all that Numba is allowed. It never changes the tree.
    verbose : bool, default=False
        Show a progress bar while fitting. Needs tqdm.

    Attributes
    ----------
    tree_ : Tree
        The fitted tree.
    schema_ : Schema
        The training columns: their names, kinds and levels.
    classes_ : ndarray, or list of ndarray for several outputs
        The sorted labels.
    max_features_ : int
        The number of features drawn at each node.
    """

    _estimator_type = "classifier"
    _criteria = parameters.CLASSIFIER_CRITERIA

    classes_: Any

    def __init__(
        self,
        *,
        criterion: str = "gini",
        splitter: str = "best",
        max_depth: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_features: float | str | None = None,
        random_state: Any = None,
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        min_impurity_split: float | None = 0.0,
        class_weight: Any = None,
        ccp_alpha: float = 0.0,
        monotonic_cst: Any = None,
        categorical_features: Any = "from_dtype",
        n_jobs: int | None = None,
        verbose: bool = False,
    ) -> None:
        self.criterion = criterion
        self.splitter = splitter
        self.max_depth = max_depth
        self.min_samples_split = min_samples_split
        self.min_samples_leaf = min_samples_leaf
        self.min_weight_fraction_leaf = min_weight_fraction_leaf
        self.max_features = max_features
        self.random_state = random_state
        self.max_leaf_nodes = max_leaf_nodes
        self.min_impurity_decrease = min_impurity_decrease
        self.min_impurity_split = min_impurity_split
        self.class_weight = class_weight
        self.ccp_alpha = ccp_alpha
        self.monotonic_cst = monotonic_cst
        self.categorical_features = categorical_features
        self.n_jobs = n_jobs
        self.verbose = verbose

    def predict(self, X: Any, check_input: bool = True) -> np.ndarray:
        """Predict the heaviest class of each row's leaf.

        Parameters
        ----------
        X : array-like, dataframe, sparse matrix or dict
            Rows like those of `fit`, or one record. Named columns are matched by name.
        check_input : bool, default=True
            Accepted as in scikit-learn, and ignored.

        Returns
        -------
        ndarray of shape (n_samples,) or (n_samples, n_outputs)
        """
        if is_lazy(X):
            return on_dask().predict(self, "predict", X)
        X = self._encode(X, True)
        classes, tree, n_threads = self.classes_, self._tree_for(X), self._n_threads()
        if type(classes) is not list:
            return tree.majority(X, classes, 0, n_threads)
        by_output = enumerate(targets.with_one_dtype(classes))
        return np.stack([tree.majority(X, labels, k, n_threads) for k, labels in by_output], 1)

    def predict_proba(self, X: Any, check_input: bool = True) -> Any:
        """Predict the class fractions of each row's leaf, in the order of `classes_`.

        Returns
        -------
        ndarray of shape (n_samples, n_classes), or a list of them for several outputs
        """
        if is_lazy(X):
            return on_dask().predict(self, "predict_proba", X)
        X = self._encode(X, True)
        fractions = self._tree_for(X).fractions(X, self._n_threads())
        if fractions.shape[1] == 1:
            return fractions[:, 0]
        return [fractions[:, k, :count] for k, count in enumerate(self.tree_.n_classes)]

    def predict_log_proba(self, X: Any) -> Any:
        """Return the logarithm of `predict_proba`: -inf for a class that the leaf lacks."""
        if is_lazy(X):
            return on_dask().predict(self, "predict_log_proba", X)
        X = self._encode(X, True)
        tree, n_threads = self._tree_for(X), self._n_threads()
        with np.errstate(divide="ignore"):
            if X.shape[0] < tree.node_count:
                logs = np.log(tree.fractions(X, n_threads))
            else:
                logs = tree.lookup(X, np.log(tree.value), n_threads)
        by_output = [logs[:, k, :count] for k, count in enumerate(tree.n_classes)]
        return by_output if len(by_output) > 1 else by_output[0]

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return the weighted share of rows whose labels are all predicted right."""
        if is_lazy(X):
            return on_dask().score(self, X, y, sample_weight)
        X = self._encode(X, True)
        truth = targets.encode_labels(self._open_truth(y, X.shape[0]), self._class_lists())
        return accuracy(truth, self._predict_codes(X), sample_weight)

    @property
    def n_classes_(self) -> Any:
        """The number of classes, or an array of them for several outputs."""
        self._require_fitted()
        counts = self.tree_.n_classes
        return int(counts[0]) if len(counts) == 1 else counts

    def _predict_codes(self, X: Any) -> list[np.ndarray]:
        """For each output, the position of each encoded row's class."""
        tree = self._tree_for(X)
        return [
            tree.majority(X, np.arange(len(labels), dtype=np.int32), k, self._n_threads())
            for k, labels in enumerate(self._class_lists())
        ]

    def _class_lists(self) -> list[np.ndarray]:
        return self.classes_ if isinstance(self.classes_, list) else [self.classes_]

    def _read_targets(
        self, outputs: targets.Outputs, weight: np.ndarray | None
    ) -> tuple[np.ndarray, np.ndarray | None, list[np.ndarray]]:
        codes, classes = targets.read_labels(outputs)
        if self.class_weight is not None:
            weight = weights.weigh_classes(self.class_weight, codes, classes, weight)
        return codes, weight, classes


class DecisionTreeRegressor(BaseDecisionTree):
    """An exact CART regression tree.

    Parameters
    ----------
    criterion : {"squared_error", "absolute_error", "poisson"}, default="squared_error"
        The loss that splits lower. Leaves predict the median for "absolute_error", and otherwise
        the mean. "friedman_mse" is another name for "squared_error".
    splitter : {"best", "random"}, default="best"
        Take the best threshold of each feature, or draw one at random.
    max_depth : int, optional
        The most splits between the root and a leaf.
    min_samples_split : int or float, default=2
        The fewest rows that a node needs to be split: a count, or a fraction of all rows.
    min_samples_leaf : int or float, default=1
        The fewest rows in a leaf: a count, or a fraction of all rows.
    min_weight_fraction_leaf : float, default=0.0
        The least share of the total weight in a leaf.
    max_features : int, float, "sqrt" or "log2", optional
        The number or fraction of features drawn at each node. By default, all.
    random_state : int, RandomState or Generator, optional
        Seeds the choice among equal splits and all random draws. With None, fits are repeatable
        unless `max_features` or `splitter` asks for randomness.
    max_leaf_nodes : int, optional
        Grow the best splits first, up to this many leaves.
    min_impurity_decrease : float, default=0.0
        The least that a split must lower the impurity, weighted by the node's share of the weight.
    min_impurity_split : float, default=0.0
        A node at or below this impurity is a leaf.
    ccp_alpha : float, default=0.0
        The cost of a leaf in cost-complexity pruning. Zero does not prune.
    monotonic_cst : array-like of shape (n_features,) or dict, optional
        1, -1 or 0 for each feature, or by column name: the prediction must rise with
        it, must fall, or is free. Needs one output.
    categorical_features : "from_dtype", array-like or None, default="from_dtype"
        The features to split by subset: those of text or categorical dtype; those that a mask,
        indices or names pick; or none.
    n_jobs : int, optional
        The most threads to use; by default, all that Numba is allowed. It never changes the tree.
    verbose : bool, default=False
        Show a progress bar while fitting. Needs tqdm.

    Attributes
    ----------
    tree_ : Tree
        The fitted tree.
    schema_ : Schema
        The training columns: their names, kinds and levels.
    max_features_ : int
        The number of features drawn at each node.
    """

    _estimator_type = "regressor"
    _criteria = parameters.REGRESSOR_CRITERIA

    def __init__(
        self,
        *,
        criterion: str = "squared_error",
        splitter: str = "best",
        max_depth: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_features: float | str | None = None,
        random_state: Any = None,
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        min_impurity_split: float | None = 0.0,
        ccp_alpha: float = 0.0,
        monotonic_cst: Any = None,
        categorical_features: Any = "from_dtype",
        n_jobs: int | None = None,
        verbose: bool = False,
    ) -> None:
        self.criterion = criterion
        self.splitter = splitter
        self.max_depth = max_depth
        self.min_samples_split = min_samples_split
        self.min_samples_leaf = min_samples_leaf
        self.min_weight_fraction_leaf = min_weight_fraction_leaf
        self.max_features = max_features
        self.random_state = random_state
        self.max_leaf_nodes = max_leaf_nodes
        self.min_impurity_decrease = min_impurity_decrease
        self.min_impurity_split = min_impurity_split
        self.ccp_alpha = ccp_alpha
        self.monotonic_cst = monotonic_cst
        self.categorical_features = categorical_features
        self.n_jobs = n_jobs
        self.verbose = verbose

    def predict(self, X: Any, check_input: bool = True) -> np.ndarray:
        """Predict the value of each row's leaf.

        Parameters
        ----------
        X : array-like, dataframe, sparse matrix or dict
            Rows like those of `fit`, or one record. Named columns are matched by name.
        check_input : bool, default=True
            Accepted as in scikit-learn, and ignored.

        Returns
        -------
        ndarray of shape (n_samples,) or (n_samples, n_outputs)
        """
        if is_lazy(X):
            return on_dask().predict(self, "predict", X)
        X = self._encode(X, True)
        values = self._tree_for(X).mean(X, self._n_threads())
        return values.ravel() if values.shape[1] == 1 else values

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return the coefficient of determination, R², averaged over the outputs."""
        if is_lazy(X):
            return on_dask().score(self, X, y, sample_weight)
        X = self._encode(X, True)
        truth = targets.read_values(self._open_truth(y, X.shape[0]))
        return r_squared(truth, self._tree_for(X).mean(X, self._n_threads()), sample_weight)

    def _read_targets(
        self, outputs: targets.Outputs, weight: np.ndarray | None
    ) -> tuple[np.ndarray, np.ndarray | None, None]:
        y = targets.read_values(outputs)
        if self.criterion == "poisson":
            targets.check_counts(y, weight)
        return y, weight, None
