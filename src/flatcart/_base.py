"""What the classifier and the regressor share: fitting, the fitted state, and reading X."""

import copy
import dataclasses
from collections.abc import Callable
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from flatcart._engine.problem import Dataset, InfiniteValueError, Settings, TreeArrays
from flatcart._inputs import features, parameters, targets, weights
from flatcart._inputs.matrices import ENGINE_DTYPES
from flatcart._lazy import is_lazy, on_dask
from flatcart._optional import needs_extra
from flatcart._protocol import Bunch, Estimator, not_fitted, sklearn_setting
from flatcart.pruning import prune_tree, pruning_path
from flatcart.schema import Schema
from flatcart.tree import Tree


class Prepared(NamedTuple):
    data: Dataset
    settings: Settings
    schema: Schema
    classes: list[np.ndarray] | None


def grow_tree(
    prepared: Prepared, verbose: bool = False, grow: Callable[..., TreeArrays] | None = None
) -> Tree:
    """`grow` stands in for the engine's function where the rows are not in `prepared`."""
    from flatcart._engine.grow import grow as grow_in_memory  # predicting never needs it

    grow = grow or grow_in_memory
    data, settings, schema, _ = prepared
    try:
        if verbose:
            layout = "{l_bar}{bar}| {elapsed}<{remaining}"
            with needs_extra("progress"):
                from tqdm.auto import tqdm
            with tqdm(total=100, desc="Growing the tree", bar_format=layout) as bar:
                arrays = grow(data, settings, lambda done: bar.update(int(100 * done) - bar.n))
                bar.update(100 - bar.n)
        else:
            arrays = grow(data, settings)
    except InfiniteValueError as error:
        raise ValueError(
            f"Input X contains infinity in {schema.describe(error.feature)}. "
            "Replace it with a large number, or with NaN for a missing value."
        ) from None
    n_classes = np.ones(data.y.shape[1], np.int64) if data.n_classes is None else data.n_classes
    return Tree._trusted(arrays, schema.n_features, n_classes)


def tree_for(X: features.Matrix, tree: Tree, schema: Schema) -> Tree:
    """The form of `tree` that reads `X` as it prints."""
    if isinstance(X, np.ndarray) and X.dtype.char == "f" and not schema.widens_float32:
        return tree.for_float32()
    return tree


class BaseDecisionTree(Estimator):
    """The state of a fitted model is `tree_`, `schema_`, `classes_` and `max_features_`."""

    _criteria: ClassVar[dict[str, str]]

    criterion: str
    categorical_features: Any
    ccp_alpha: float
    n_jobs: int | None
    verbose: bool

    tree_: Tree
    schema_: Schema
    max_features_: int
    _used: tuple[Tree | None, frozenset[int]] = (None, frozenset())

    def fit(self, X: Any, y: Any, sample_weight: Any = None, check_input: bool = True) -> Self:
        """Grow the tree. A fit that fails leaves the model as it was.

        Parameters
        ----------
        X : array-like, dataframe or sparse matrix of shape (n_samples, n_features)
            Numbers, booleans, text, categories, dates or durations. Any cell may be missing.
            A Dask array or dataframe is fitted where its partitions are.
        y : array-like of shape (n_samples,) or (n_samples, n_outputs)
            Class labels of any type, or real targets.
        sample_weight : array-like of shape (n_samples,), optional
            Finite and not negative. Rows of zero weight are left out.
        check_input : bool, default=True
            Accepted as in scikit-learn, and ignored: input is always checked.

        Returns
        -------
        self
        """
        ccp_alpha = parameters.not_negative("ccp_alpha", self.ccp_alpha)
        tree, prepared = self._grow(X, y, sample_weight)
        if ccp_alpha:
            tree = prune_tree(tree, ccp_alpha)
        self._set_fitted(tree, prepared.schema, prepared.classes, prepared.settings.max_features)
        return self

    def apply(self, X: Any, check_input: bool = True) -> np.ndarray:
        """Return the number of the leaf that each row of `X` reaches, of shape (n_samples,)."""
        if is_lazy(X):
            return on_dask().predict(self, "apply", X)
        X = self._encode(X, used_only=True)
        return self._tree_for(X).apply(X, self._n_threads())

    def decision_path(self, X: Any, check_input: bool = True) -> Any:
        """Return a SciPy CSR matrix of shape (n_samples, n_nodes): 1 where a row visits a node."""
        X = self._encode(X, used_only=True)
        return self._tree_for(X).decision_path(X, self._n_threads())

    def prune(self, ccp_alpha: float) -> Self:
        """Return a copy of the fitted model, pruned without refitting.

        Parameters
        ----------
        ccp_alpha : float
            The cost of a leaf. The result is the tree that `fit` gives with this `ccp_alpha`, or
            with the model's own if that is larger.
        """
        self._require_fitted()
        ccp_alpha = parameters.not_negative("ccp_alpha", ccp_alpha)
        pruned = copy.copy(self)
        tree = prune_tree(self.tree_, ccp_alpha)
        pruned._set_fitted(tree, self.schema_, self._class_lists(), self.max_features_)
        if "ccp_alpha" in vars(self):
            pruned.ccp_alpha = max(self.ccp_alpha, ccp_alpha)
        return pruned

    def cost_complexity_pruning_path(self, X: Any, y: Any, sample_weight: Any = None) -> Bunch:
        """Grow an unpruned tree and list how it shrinks. The model itself is not changed.

        Returns
        -------
        dict, whose keys are attributes too
            `ccp_alphas`, ascending, at which the tree changes, and `impurities`, the weighted
            impurity of its leaves at each.
        """
        tree, _ = self._grow(X, y, sample_weight)
        ccp_alphas, impurities = pruning_path(tree)
        return Bunch(ccp_alphas=ccp_alphas, impurities=impurities)

    def get_depth(self) -> int:
        """Return the most splits between the root and a leaf."""
        self._require_fitted()
        return self.tree_.max_depth

    def get_n_leaves(self) -> int:
        """Return the number of leaves."""
        self._require_fitted()
        return self.tree_.n_leaves

    @property
    def feature_importances_(self) -> np.ndarray:
        """Each feature's share of the impurity that the splits remove."""
        self._require_fitted()
        return self.tree_.compute_feature_importances()

    @property
    def n_features_in_(self) -> int:
        """The number of columns seen in `fit`."""
        self._require_fitted()
        return self.schema_.n_features

    @property
    def feature_names_in_(self) -> np.ndarray:
        """The column names seen in `fit`. Absent if there were none.

        Assign new names to rename the columns, or None to match them by position alone.
        """
        self._require_fitted()
        if self.schema_.names is None:
            raise AttributeError("feature_names_in_ is absent: X had no column names in fit.")
        return np.array(self.schema_.names, dtype=object)

    @feature_names_in_.setter
    def feature_names_in_(self, names: Any) -> None:
        n_features = self.n_features_in_
        if names is not None:
            names = tuple(map(str, names))
            if not len(names) == len(set(names)) == n_features:
                raise ValueError(f"feature_names_in_ must hold {n_features} distinct names.")
        self.schema_ = dataclasses.replace(self.schema_, names=names)

    @feature_names_in_.deleter
    def feature_names_in_(self) -> None:
        self.feature_names_in_ = None

    @property
    def n_outputs_(self) -> int:
        """The number of columns of y."""
        self._require_fitted()
        return self.tree_.n_outputs

    @property
    def is_categorical_(self) -> np.ndarray | None:
        """A mask of the categorical features, or None if there are none."""
        self._require_fitted()
        mask = features.count_levels(self.schema_) > 0
        return mask if mask.any() else None

    def _read_targets(
        self, outputs: targets.Outputs, weight: np.ndarray | None
    ) -> tuple[np.ndarray, np.ndarray | None, list[np.ndarray] | None]:
        """The engine's y and weights, and the classes of each output."""
        raise NotImplementedError

    def _class_lists(self) -> list[np.ndarray] | None:
        """The classes of each output, or None for regression."""
        return None

    def _grow(self, X: Any, y: Any, sample_weight: Any) -> tuple[Tree, Prepared]:
        if is_lazy(X):
            with on_dask().no_second_run(X, y, sample_weight):
                return on_dask().fit(self, X, y, sample_weight)
        prepared = self._prepare(X, y, sample_weight)
        return grow_tree(prepared, self.verbose), prepared

    def _prepare(self, X: Any, y: Any, sample_weight: Any = None) -> Prepared:
        """Check and encode all that a fit needs, without changing the model."""
        criterion = parameters.one_of("criterion", self.criterion, self._criteria)
        matrix, schema = features.read_features(X, self.categorical_features)
        n_rows = matrix.shape[0]
        outputs = targets.open_outputs(y, n_rows)
        if outputs.names:
            schema = Schema(schema.n_features, schema.names, schema.encoded, outputs.names)
        weight = weights.read_weights(sample_weight, n_rows)
        weights.check_some_weight(weight)
        y, weight, classes = self._read_targets(outputs, weight)
        n_classes = None if classes is None else np.array(list(map(len, classes)), np.int64)
        data = Dataset(matrix, y, weight, features.count_levels(schema), n_classes)
        settings = parameters.resolve_settings(self, criterion, data, schema)
        return Prepared(data, settings, schema, classes)

    def _set_fitted(
        self, tree: Tree, schema: Schema, classes: list[np.ndarray] | None, max_features: int
    ) -> None:
        """Commit a fit in one step, so that an interrupt cannot leave half of it."""
        state = {"tree_": tree, "schema_": schema, "max_features_": max_features}
        if classes is not None:
            state["classes_"] = classes[0] if len(classes) == 1 else list(classes)
        if schema.names or schema.encoded:
            used = np.flatnonzero(np.bincount(tree.feature[tree.feature >= 0]))
            state["_used"] = tree, frozenset(used.tolist())
        elif "_used" in vars(self):
            state["_used"] = BaseDecisionTree._used
        vars(self).update(state)

    def __sklearn_is_fitted__(self) -> bool:
        return "tree_" in vars(self)

    def _require_fitted(self) -> None:
        if "tree_" not in vars(self):
            raise not_fitted(self)

    def _encode(self, X: Any, used_only: bool = False) -> features.Matrix:
        """The engine's matrix. With `used_only`, columns that no split reads may be zeros."""
        try:
            schema = self.schema_
        except AttributeError:
            raise not_fitted(self) from None
        if (
            type(X) is np.ndarray
            and X.shape[1:] == (schema.n_features,)
            and X.dtype in ENGINE_DTYPES
            and X.flags.aligned
            and not schema.encoded
        ):
            return X
        tree, used = self._used
        return features.encode_features(
            X,
            schema,
            owner=type(self).__name__,
            needed=used if used_only and tree is self.tree_ else None,
            check_spelling=features.by_dtype(self.categorical_features),
        )

    def _tree_for(self, X: features.Matrix) -> Tree:
        return tree_for(X, self.tree_, self.schema_)

    def _open_truth(self, y: Any, n_rows: int) -> targets.Outputs:
        return targets.match_outputs(targets.open_outputs(y, n_rows), self.schema_.output_names)

    def _n_threads(self) -> int | None:
        return None if self.n_jobs is None else parameters.count_threads(self.n_jobs)

    @property
    def _repr_html_(self) -> Callable[[], str | None]:
        if sklearn_setting("display", "diagram") != "diagram":
            raise AttributeError("_repr_html_ is absent while scikit-learn's display is 'text'.")
        return self._as_html

    def _as_html(self) -> str | None:
        if not self.__sklearn_is_fitted__():
            return None
        from flatcart.export.html import export_html

        return export_html(self)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_used"}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        if "tree_" not in state:
            return
        tree, schema = self.tree_, state.get("schema_")
        classifies = self._estimator_type == "classifier"
        if not (
            isinstance(tree, Tree)
            and isinstance(schema, Schema)
            and "max_features_" in state
            and classifies == ("classes_" in state)
            and _agree(tree, schema, self._class_lists())
        ):
            raise ValueError(
                "The pickled model is damaged: its tree, columns and classes disagree."
            )
        self._set_fitted(tree, schema, self._class_lists(), self.max_features_)


def _agree(tree: Tree, schema: Schema, classes: list[np.ndarray] | None) -> bool:
    shapes = [(1,)] * tree.n_outputs if classes is None else list(map(np.shape, classes))
    by_subset = np.diff(tree.level_offsets)
    return (
        tree.n_features == schema.n_features
        and shapes == [(count,) for count in tree.n_classes]
        and (schema.names is None or len(schema.names) == schema.n_features)
        and all(feature in range(schema.n_features) for feature in schema.encoded)
        and all(c.kind == "category" or not c.levels for c in schema.encoded.values())
        and bool(
            (tree.levels < features.count_levels(schema)[np.repeat(tree.feature, by_subset)]).all()
        )
    )
