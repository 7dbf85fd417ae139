"""What the classifier and the regressor share: fitting, the fitted state, and reading X."""

import copy
import dataclasses
from collections.abc import Callable
from typing import Any, Self

import numpy as np

from flatcart._engine import Dataset, PreparedTable
from flatcart._inputs import features, parameters, targets, weights
from flatcart._inputs.matrices import ENGINE_DTYPES
from flatcart._lazy import is_lazy, on_dask
from flatcart._model.fitted import Fitted, is_classifier, reads_as_printed, restore
from flatcart._model.growing import Problem, read_criterion
from flatcart._model.pruning import prune_tree, pruning_path
from flatcart._model.tree import Tree
from flatcart.estimators.protocol import Bunch, Estimator, not_fitted, sklearn_setting
from flatcart.schema import Schema


class BaseDecisionTree(Estimator):
    """The state of a fitted model is `tree_`, `schema_`, `classes_` and `max_features_`."""

    criterion: str
    splitter: str
    max_depth: int | None
    min_samples_split: float
    min_samples_leaf: float
    min_weight_fraction_leaf: float
    max_features: float | str | None
    random_state: Any
    max_leaf_nodes: int | None
    min_impurity_decrease: float
    min_impurity_split: float | None
    ccp_alpha: float
    monotonic_cst: Any
    categorical_features: Any
    discount_levels_above: int | None
    n_jobs: int | None
    verbose: bool

    tree_: Tree
    schema_: Schema
    max_features_: int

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
        tree, problem = self._grow(X, y, sample_weight)
        if ccp_alpha:
            tree = prune_tree(tree, ccp_alpha)
        self._set_fitted(problem.fitted(tree))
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
        fitted = self._fitted()
        ccp_alpha = parameters.not_negative("ccp_alpha", ccp_alpha)
        pruned = copy.copy(self)
        pruned._set_fitted(fitted._replace(trees=(prune_tree(fitted.tree, ccp_alpha),)))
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
        """A mask of the features that are split by subset, or None if there are none."""
        self._require_fitted()
        mask = self.schema_.count_levels() > 0
        return mask if mask.any() else None

    def _read_targets(
        self, outputs: targets.Outputs, weight: np.ndarray | None
    ) -> tuple[np.ndarray, np.ndarray | None, list[np.ndarray] | None]:
        """The engine's y and weights, and the classes of each output."""
        raise NotImplementedError

    def _class_lists(self) -> list[np.ndarray] | None:
        """The classes of each output, or None for regression."""
        return None

    def _grow(self, X: Any, y: Any, sample_weight: Any) -> tuple[Tree, Problem]:
        if is_lazy(X):
            with on_dask().no_second_run(X, y, sample_weight):
                return on_dask().fit(self, X, y, sample_weight)
        problem = self._read_problem(X, y, sample_weight)
        rows = PreparedTable(problem.data, problem.settings).training_set(problem.settings)
        return problem.grow_tree(rows, self.verbose), problem

    def _read_problem(self, X: Any, y: Any, sample_weight: Any = None) -> Problem:
        """Check and encode all that a fit needs, without changing the model."""
        criterion = read_criterion(self)
        matrix, schema = features.read_features(X, self.categorical_features)
        n_rows = matrix.shape[0]
        outputs = targets.open_outputs(y, n_rows)
        if outputs.names:
            schema = Schema(schema.n_features, schema.names, schema.encoded, outputs.names)
        weight = weights.read_weights(sample_weight, n_rows)
        weights.check_some_weight(weight)
        y, weight, classes = self._read_targets(outputs, weight)
        n_classes = None if classes is None else np.array(list(map(len, classes)), np.int64)
        data = Dataset(matrix, y, weight, schema.count_levels(), n_classes)
        settings = parameters.resolve_settings(self, criterion, data, schema)
        return Problem(data, settings, schema, classes)

    def _fitted(self) -> Fitted:
        self._require_fitted()
        return Fitted((self.tree_,), self.schema_, self._class_lists(), self.max_features_)

    def _set_fitted(self, fitted: Fitted, **attributes: Any) -> None:
        """Commit a fit in one step, so that an interrupt cannot leave half of it."""
        _, schema, classes, max_features = fitted
        attributes.update(tree_=fitted.tree, schema_=schema, max_features_=max_features)
        if classes is not None:
            attributes["classes_"] = classes[0] if len(classes) == 1 else list(classes)
        vars(self).update(attributes)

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
            and not schema.encoded
        ):
            return X
        return features.encode_features(
            X,
            schema,
            owner=type(self).__name__,
            needed=self.tree_.used_features if used_only else None,
        )

    def _tree_for(self, X: features.Matrix) -> Tree:
        return self.tree_.for_float32() if reads_as_printed(X, self.schema_) else self.tree_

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

    def _parameters_once_absent(self) -> dict[str, Any]:
        """The values that stand for how a model from before these parameters behaved."""
        regression = {} if is_classifier(self) else {"tweedie_power": 1.5, "quantile": 0.5}
        return {"discount_levels_above": None, **regression}

    def __setstate__(self, state: dict[str, Any]) -> None:
        """A pickle is checked as a saved file is."""
        vars(self).update(self._parameters_once_absent() | state)
        if "tree_" in state:
            try:
                fitted = self._fitted()
            except AttributeError as error:
                raise ValueError(f"The model is damaged: it lacks {error.name}.") from None
            restore(self, fitted)
