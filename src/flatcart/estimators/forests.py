"""The estimators of many trees: parameters in, a fitted `Forest` out."""

from functools import partialmethod
from typing import TYPE_CHECKING, Any

import numpy as np

from flatcart._inputs import weights
from flatcart._inputs.parameters import one_of
from flatcart._lazy import is_lazy, on_dask
from flatcart._model.classes import with_one_dtype
from flatcart._model.fitted import reads_as_printed
from flatcart._model.planning import balances_each_tree
from flatcart._model.quantiles import QuantileReader, read_levels
from flatcart.estimators.base_forest import BaseForest
from flatcart.estimators.docstrings import with_shared_docs
from flatcart.estimators.scores import accuracy, r_squared
from flatcart.estimators.tabular import Classifier, Regressor
from flatcart.estimators.trees import (
    DecisionTreeClassifier,
    DecisionTreeRegressor,
    ExtraTreeClassifier,
    ExtraTreeRegressor,
)


class ForestClassifier(Classifier, BaseForest):
    """What `RandomForestClassifier` and `ExtraTreesClassifier` share."""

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
        codes = self._majority(self._encode_to_walk(X))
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
        fractions = self._average(self._encode_to_walk(X))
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

    @property
    def oob_decision_function_(self) -> np.ndarray:
        """Of shape (n_samples, n_classes), or (n_samples, n_classes, n_outputs)."""
        fractions = self._recorded("oob_values", "oob_decision_function_", "oob_score")
        return fractions[:, 0] if fractions.shape[1] == 1 else fractions.transpose(0, 2, 1)

    def _score_values(self, y: np.ndarray, values: np.ndarray) -> float:
        codes = values.argmax(axis=2)
        if callable(self.oob_score):
            return self.oob_score(_as_given(y), _as_given(codes))
        return accuracy(y, list(codes.T), None)

    def _predict_codes(self, X: Any) -> list[np.ndarray]:
        return list(self._majority(X).T)

    def _majority(self, X: Any) -> np.ndarray:
        return self.forest_.majority(X, reads_as_printed(X, self.schema_), self._n_threads())

    def _weigh_classes(
        self, codes: np.ndarray, classes: list[np.ndarray], weight: np.ndarray | None
    ) -> np.ndarray | None:
        if balances_each_tree(self):
            return weight
        class_weight = self.class_weight
        if isinstance(class_weight, str):
            presets = dict.fromkeys(("balanced", "balanced_subsample"), "balanced")
            class_weight = one_of("class_weight", class_weight, presets)
        return weights.weigh_classes(class_weight, codes, classes, weight, by_weight=True)


class ForestRegressor(Regressor, BaseForest):
    """What `RandomForestRegressor` and `ExtraTreesRegressor` share."""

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
        return _as_given(self._average(self._encode_to_walk(X))[:, :, 0])

    def predict_quantiles(self, X: Any, quantiles: Any) -> np.ndarray:
        """Predict quantiles of each row's target, calibrated on rows that `fit` held out.

        Parameters
        ----------
        X : array-like, dataframe, sparse matrix or dict
            As for `predict`.
        quantiles : array-like of shape (n_quantiles,)
            From 0 to 1. `[0.05, 0.95]` gives the ends of a 90% interval.

        Returns
        -------
        ndarray of shape (n_samples, n_quantiles) or (n_samples, n_outputs, n_quantiles)
        """
        levels = read_levels(quantiles)
        if is_lazy(X):
            return on_dask().predict(self, "predict_quantiles", X, levels)
        X = self._encode(X, True)
        if "quantiles" not in self._derived:
            self._derived["quantiles"] = QuantileReader(self.forest_, self._fitted().record)
        reader, as_printed = self._derived["quantiles"], reads_as_printed(X, self.schema_)
        return _as_given(reader.predict(X, levels, as_printed, self._n_threads()))

    @property
    def oob_prediction_(self) -> np.ndarray:
        """Of shape (n_samples,) or (n_samples, n_outputs)."""
        return _as_given(self._recorded("oob_values", "oob_prediction_", "oob_score")[:, :, 0])

    def _score_values(self, y: np.ndarray, values: np.ndarray) -> float:
        if callable(self.oob_score):
            return self.oob_score(_as_given(y), _as_given(values[:, :, 0]))
        return r_squared(y, values[:, :, 0], None)

    def _predict_values(self, X: Any) -> np.ndarray:
        return self._average(X)[:, :, 0]


def _as_given(by_output: np.ndarray) -> np.ndarray:
    """Without the axis of the outputs where there is only one, as in y."""
    return by_output[:, 0] if by_output.shape[1] == 1 else by_output


@with_shared_docs
class RandomForestClassifier(ForestClassifier):
    """A forest of exact classification trees, each on its own draw of rows and features.

    Parameters
    ----------
    $forest_parameters
    max_features : int, float, "sqrt", "log2" or None, default="sqrt"
        The number or fraction of features drawn at each node.
    class_weight : dict, list of dict, "balanced" or "balanced_subsample", optional
        They multiply `sample_weight`. "balanced" gives each class the same total weight, and
        "balanced_subsample" does so within each tree's bootstrap.
    criterion, $tree_parameters
        As for `DecisionTreeClassifier`.

    Attributes
    ----------
    $forest_attributes
    oob_decision_function_ : ndarray of shape (n_samples, n_classes)
        With `oob_score`: each training row's class fractions from the trees that left it out.
    classes_ : ndarray, or list of ndarray for several outputs
        The sorted labels.
    """

    _tree_kind, splitter = DecisionTreeClassifier, "best"


@with_shared_docs
class RandomForestRegressor(ForestRegressor):
    """A forest of exact regression trees, each on its own draw of rows and features.

    Parameters
    ----------
    $forest_parameters
    max_features : int, float, "sqrt", "log2" or None, default=1.0
        The number or fraction of features drawn at each node.
    criterion, tweedie_power, quantile, $tree_parameters
        As for `DecisionTreeRegressor`.

    Attributes
    ----------
    $forest_attributes
    oob_prediction_ : ndarray of shape (n_samples,) or (n_samples, n_outputs)
        With `oob_score`: each training row's prediction from the trees that left it out.
    """

    _tree_kind, splitter = DecisionTreeRegressor, "best"


class ExtraTreesClassifier(ForestClassifier):
    """A forest whose trees take the best of a few random splits at each node.

    It has the parameters and attributes of `RandomForestClassifier`, with `bootstrap=False`.
    """

    _tree_kind, splitter = ExtraTreeClassifier, "random"

    if not TYPE_CHECKING:  # type checkers read the inherited signature
        __init__ = partialmethod(ForestClassifier.__init__, bootstrap=False)


class ExtraTreesRegressor(ForestRegressor):
    """A forest whose trees take the best of one random split a feature at each node.

    It has the parameters and attributes of `RandomForestRegressor`, with `bootstrap=False`.
    """

    _tree_kind, splitter = ExtraTreeRegressor, "random"

    if not TYPE_CHECKING:
        __init__ = partialmethod(ForestRegressor.__init__, bootstrap=False)
