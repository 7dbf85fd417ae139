"""What the estimators of one tree share: fitting, pruning and the fitted `Tree`."""

import copy
from collections.abc import Callable
from typing import Any, Self

import numpy as np

from flatcart._engine import PreparedTable
from flatcart._inputs import features, parameters
from flatcart._inputs.steering import is_steered, with_steering
from flatcart._lazy import is_lazy, on_dask
from flatcart._model.fitted import Fitted, is_classifier, reads_as_printed
from flatcart._model.float32 import for_float32_columns
from flatcart._model.growing import Problem, read_criterion
from flatcart._model.pruning import PruningSequence, prune_tree, pruning_path
from flatcart._model.refitting import read_new_rows, refit_tree
from flatcart._model.shrinkage import shrink_tree
from flatcart._model.tree import Tree
from flatcart._model.wording import still_whole
from flatcart.estimators.protocol import Bunch, sklearn_setting
from flatcart.estimators.tabular import TabularEstimator


class BaseDecisionTree(TabularEstimator):
    """The state of a fitted model is `tree_` and what else a `Fitted` holds."""

    shrinkage: Any
    lookahead: int
    forced_splits: Any

    tree_: Tree
    shrinkage_: float

    _walks_widened = True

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
        shrinkage = parameters.read_shrinkage(self.shrinkage)
        tree, problem = self._grow(X, y, sample_weight, ccp_alpha)
        self._set_fitted(self._finish(problem, tree, ccp_alpha, shrinkage))
        return self

    def apply(self, X: Any, check_input: bool = True) -> np.ndarray:
        """Return the number of the leaf that each row of `X` reaches, of shape (n_samples,)."""
        if is_lazy(X):
            return on_dask().predict(self, "apply", X)
        X = self._encode_to_walk(X)
        return self._tree_for(X).apply(X, self._n_threads())

    def decision_path(self, X: Any, check_input: bool = True) -> Any:
        """Return a SciPy CSR matrix of shape (n_samples, n_nodes): 1 where a row visits a node."""
        X = self._encode_to_walk(X)
        return self._tree_for(X).decision_path(X, self._n_threads())

    def prune(self, ccp_alpha: float | None = None, *, n_leaves: int | None = None) -> Self:
        """Return a copy of the fitted model, pruned without refitting. Give one of the two.

        Parameters
        ----------
        ccp_alpha : float, optional
            The cost of a leaf. The result is the tree that `fit` gives with this `ccp_alpha`, or
            with the model's own if that is larger.
        n_leaves : int, optional
            Take the largest tree on the pruning path that has at most this many leaves.
        """
        fitted = self._fitted()
        if (ccp_alpha is None) == (n_leaves is None):
            raise TypeError("prune takes exactly one of ccp_alpha and n_leaves.")
        if n_leaves is not None:
            ccp_alpha = PruningSequence(fitted.tree).alpha_for(parameters.read_n_leaves(n_leaves))
        ccp_alpha = parameters.not_negative("ccp_alpha", ccp_alpha)
        pruned = copy.copy(self)
        pruned._set_fitted(fitted._replace(trees=(prune_tree(fitted.tree, ccp_alpha),)))
        pruned._note_pruning(ccp_alpha)
        return pruned

    def refit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Return a copy with the same splits, and with values and counts from these rows.

        A node that no row reaches takes its parent's value. The model's `criterion`,
        `class_weight`, `monotonic_cst` and `shrinkage` apply as in `fit`.

        Parameters
        ----------
        X : array-like, dataframe or sparse matrix of shape (n_samples, n_features)
            Rows as `predict` takes them, in memory.
        y : array-like of shape (n_samples,) or (n_samples, n_outputs)
            Real targets, or labels that are among `classes_`.
        sample_weight : array-like of shape (n_samples,), optional
            Finite and not negative. Rows of zero weight are left out.
        """
        fitted, shrinkage = self._fitted(), self._shrinkage_to_refit()
        if any(map(is_lazy, (X, y, sample_weight))):
            raise TypeError("refit does not take Dask collections: compute them, or a sample.")
        X = self._encode(X, used_only=True)
        data = read_new_rows(fitted, X, y, sample_weight, getattr(self, "class_weight", None))
        settings = parameters.resolve_settings(self, read_criterion(self), data, fitted.schema)
        leaves = self._tree_for(X).apply(X, settings.n_threads)
        tree = refit_tree(fitted.tree, leaves, data, settings)
        tree = shrink_tree(tree, shrinkage, settings.monotonic)
        refitted, schema = copy.copy(self), still_whole(fitted.schema, X, tree)
        refitted._set_fitted(fitted._replace(trees=(tree,), schema=schema, shrinkage=shrinkage))
        return refitted

    def cost_complexity_pruning_path(self, X: Any, y: Any, sample_weight: Any = None) -> Bunch:
        """Grow an unpruned tree and list how it shrinks. The model itself is not changed.

        Returns
        -------
        dict, whose keys are attributes too
            `ccp_alphas`, ascending, at which the tree changes, and `impurities`, the weighted
            impurity of its leaves at each.
        """
        tree, _ = self._grow(X, y, sample_weight, ccp_alpha=0.0)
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

    def _grow(self, X: Any, y: Any, sample_weight: Any, ccp_alpha: float) -> tuple[Tree, Problem]:
        """The tree is not pruned, but lookahead judges by the `ccp_alpha` that is to come."""
        if is_lazy(X):
            if is_steered(self):
                raise ValueError(
                    "lookahead and forced_splits need the rows in memory: compute X and y first."
                )
            with on_dask().no_second_run(X, y, sample_weight):
                return on_dask().fit(self, X, y, sample_weight)
        problem = self._read_problem(X, y, sample_weight)
        settings = with_steering(self, problem.settings, problem.schema, ccp_alpha)
        rows = PreparedTable(problem.data, settings).training_set(settings)
        return problem.grow_tree(rows, self.verbose), problem

    def _finish(self, problem: Problem, tree: Tree, ccp_alpha: float, shrinkage: float) -> Fitted:
        """Prune and shrink a tree that has just grown."""
        tree = shrink_tree(prune_tree(tree, ccp_alpha), shrinkage, problem.settings.monotonic)
        return problem.fitted(tree)._replace(shrinkage=shrinkage)

    def _shrinkage_to_refit(self) -> float:
        return parameters.read_shrinkage(self.shrinkage)

    def _note_pruning(self, ccp_alpha: float) -> None:
        self.ccp_alpha = max(self.ccp_alpha, ccp_alpha)

    def _fitted(self) -> Fitted:
        self._require_fitted()
        trees, classes = (self.tree_,), self._class_lists()
        return Fitted(trees, self.schema_, classes, self.max_features_, shrinkage=self.shrinkage_)

    def _set_fitted(self, fitted: Fitted, **attributes: Any) -> None:
        self._commit(fitted, tree_=fitted.tree, shrinkage_=fitted.shrinkage, **attributes)

    def _grown(self) -> Tree:
        self._require_fitted()
        return self.tree_

    def _tree_for(self, X: features.Matrix) -> Tree:
        if type(X) is features.Widened:
            return for_float32_columns(self.tree_, X.columns)
        return self.tree_.for_float32() if reads_as_printed(X, self.schema_) else self.tree_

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
        steering = {"lookahead": 0, "forced_splits": None}
        return {"discount_levels_above": None, "shrinkage": 0.0, **steering, **regression}

    def __setstate__(self, state: dict[str, Any]) -> None:
        fitted_once_absent = {"shrinkage_": 0.0} if "tree_" in state else {}
        super().__setstate__(self._parameters_once_absent() | fitted_once_absent | state)
