"""The estimators of many trees: parameters in, a fitted `Forest` out."""

from functools import partialmethod
from typing import TYPE_CHECKING, Any

import numpy as np

from flatcart._inputs import weights
from flatcart._inputs.parameters import one_of
from flatcart._lazy import is_lazy, on_dask
from flatcart._model.classes import with_one_dtype
from flatcart._model.planning import balances_each_tree
from flatcart.estimators.base_forest import BaseForest
from flatcart.estimators.tabular import Classifier, Regressor


class ForestClassifier(Classifier, BaseForest):
    def __init__(
        self,
        n_estimators: int = 100,
        *,
        criterion: str = "gini",
        max_depth: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_features: float | str | None = "sqrt",
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        min_impurity_split: float | None = 0.0,
        bootstrap: bool = True,
        oob_score: Any = False,
        oob_importances: bool = False,
        n_jobs: int | None = None,
        random_state: Any = None,
        verbose: int = 0,
        warm_start: bool = False,
        class_weight: Any = None,
        ccp_alpha: float = 0.0,
        max_samples: float | None = None,
        monotonic_cst: Any = None,
        categorical_features: Any = "from_dtype",
        discount_levels_above: int | None = 12,
    ) -> None:
        self._keep_parameters(locals())

    def predict(self, X: Any) -> np.ndarray:
        """Predict the class with the highest mean fraction over the trees.

        Parameters
        ----------
        X : array-like, dataframe, sparse matrix or dict
            Rows like those of `fit`, or one record. Named columns are matched by name.

        Returns
        -------
        ndarray of shape (n_samples,) or (n_samples, n_outputs)
        """
        if is_lazy(X):
            return on_dask().predict(self, "predict", X)
        codes = self._average(self._encode(X, True)).argmax(axis=2)
        if type(self.classes_) is not list:
            return self.classes_[codes[:, 0]]
        by_output = enumerate(with_one_dtype(self.classes_))
        return np.stack([labels[codes[:, k]] for k, labels in by_output], axis=1)

    def predict_proba(self, X: Any) -> Any:
        """Predict the mean of the trees' class fractions, in the order of `classes_`.

        Returns
        -------
        ndarray of shape (n_samples, n_classes), or a list of them for several outputs
        """
        if is_lazy(X):
            return on_dask().predict(self, "predict_proba", X)
        fractions = self._average(self._encode(X, True))
        if fractions.shape[1] == 1:
            return fractions[:, 0]
        return [fractions[:, k, : len(labels)] for k, labels in enumerate(self.classes_)]

    def predict_log_proba(self, X: Any) -> Any:
        """Return the logarithm of `predict_proba`: -inf for a class that no tree gives."""
        if is_lazy(X):
            return on_dask().predict(self, "predict_log_proba", X)
        fractions = self.predict_proba(X)
        with np.errstate(divide="ignore"):
            return list(map(np.log, fractions)) if type(fractions) is list else np.log(fractions)

    def _predict_codes(self, X: Any) -> list[np.ndarray]:
        return list(self._average(X).argmax(axis=2).T)

    def _weigh_classes(
        self, codes: np.ndarray, classes: list[np.ndarray], weight: np.ndarray | None
    ) -> np.ndarray | None:
        if balances_each_tree(self):
            return weight
        class_weight = self.class_weight
        if isinstance(class_weight, str):
            presets = dict.fromkeys(("balanced", "balanced_subsample"), "balanced")
            class_weight = one_of("class_weight", class_weight, presets)
        return weights.weigh_classes(class_weight, codes, classes, weight, balance_weight=True)


class ForestRegressor(Regressor, BaseForest):
    def __init__(
        self,
        n_estimators: int = 100,
        *,
        criterion: str = "squared_error",
        tweedie_power: float = 1.5,
        quantile: float = 0.5,
        max_depth: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_features: float | str | None = 1.0,
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        min_impurity_split: float | None = 0.0,
        bootstrap: bool = True,
        oob_score: Any = False,
        oob_importances: bool = False,
        n_jobs: int | None = None,
        random_state: Any = None,
        verbose: int = 0,
        warm_start: bool = False,
        ccp_alpha: float = 0.0,
        max_samples: float | None = None,
        monotonic_cst: Any = None,
        categorical_features: Any = "from_dtype",
        discount_levels_above: int | None = 12,
    ) -> None:
        self._keep_parameters(locals())

    def predict(self, X: Any) -> np.ndarray:
        """Predict the mean of the trees' values.

        Parameters
        ----------
        X : array-like, dataframe, sparse matrix or dict
            Rows like those of `fit`, or one record. Named columns are matched by name.

        Returns
        -------
        ndarray of shape (n_samples,) or (n_samples, n_outputs)
        """
        if is_lazy(X):
            return on_dask().predict(self, "predict", X)
        values = self._average(self._encode(X, True))
        return values.ravel() if values.shape[1] == 1 else values[:, :, 0]

    def _predict_values(self, X: Any) -> np.ndarray:
        return self._average(X)[:, :, 0]


class RandomForestClassifier(ForestClassifier):
    splitter = "best"


class RandomForestRegressor(ForestRegressor):
    splitter = "best"


class ExtraTreesClassifier(ForestClassifier):
    """A forest whose trees take the best of a few random splits at each node.

    It has the parameters and attributes of `RandomForestClassifier`, with `bootstrap=False`.
    """

    splitter = "random"

    if not TYPE_CHECKING:  # type checkers read the inherited signature
        __init__ = partialmethod(ForestClassifier.__init__, bootstrap=False)


class ExtraTreesRegressor(ForestRegressor):
    """A forest whose trees take the best of one random split a feature at each node.

    It has the parameters and attributes of `RandomForestRegressor`, with `bootstrap=False`.
    """

    splitter = "random"

    if not TYPE_CHECKING:
        __init__ = partialmethod(ForestRegressor.__init__, bootstrap=False)
