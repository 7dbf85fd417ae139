"""What trees and forests share: reading X and y, and the attributes that describe them."""

import dataclasses
from typing import Any, ClassVar

import numpy as np

from flatcart._engine import Dataset
from flatcart._inputs import features, parameters, targets, weights
from flatcart._inputs.matrices import ENGINE_DTYPES, for_any_kernel
from flatcart._lazy import is_lazy, on_dask
from flatcart._model.fitted import Fitted, read_truth, restore
from flatcart._model.forest import Forest
from flatcart._model.growing import Problem, read_criterion
from flatcart._model.tree import Tree
from flatcart.estimators.protocol import Estimator, not_fitted
from flatcart.estimators.scores import accuracy, r_squared
from flatcart.schema import Schema


class TabularEstimator(Estimator):
    """An estimator that grows trees on a table."""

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

    schema_: Schema
    max_features_: int

    _walks_widened: ClassVar[bool] = False  # whether it can send `Widened` rows to their leaves

    @property
    def feature_importances_(self) -> np.ndarray:
        """Each feature's share of the impurity that the splits remove."""
        return self._grown().compute_feature_importances()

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
        return self._grown().n_outputs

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

    def _grown(self) -> Tree | Forest:
        """Raises `NotFittedError` before a fit."""
        raise NotImplementedError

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

    def _commit(self, fitted: Fitted, **attributes: Any) -> None:
        """Commit a fit in one step, so that an interrupt cannot leave half of it."""
        attributes.update(schema_=fitted.schema, max_features_=fitted.max_features)
        if (classes := fitted.classes) is not None:
            attributes["classes_"] = classes[0] if len(classes) == 1 else list(classes)
        vars(self).update(attributes)

    def _encode(self, X: Any, used_only: bool = False) -> features.Matrix:
        """The engine's matrix. With `used_only`, columns that no split reads may be zeros."""
        X = self._encode_to_walk(X, used_only, may_widen=False)
        return for_any_kernel(X, self.schema_.widens_float32)

    def _encode_to_walk(
        self, X: Any, used_only: bool = True, may_widen: bool = True
    ) -> features.Matrix:
        """The same, but only to find leaves: it may be `Widened`, or sparse as it was given."""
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
            needed=self._grown().used_features if used_only else None,
            may_widen=may_widen and self._walks_widened,
        )

    def _n_threads(self) -> int | None:
        return None if self.n_jobs is None else parameters.count_threads(self.n_jobs)

    def __setstate__(self, state: dict[str, Any]) -> None:
        """A pickle is checked as a saved file is."""
        vars(self).update(state)
        if state.keys() & {"tree_", "forest_"}:
            try:
                fitted = self._fitted()
            except AttributeError as error:
                raise ValueError(f"The model is damaged: it lacks {error.name}.") from None
            restore(self, fitted)


class Classifier(TabularEstimator):
    """Its targets are labels."""

    _estimator_type = "classifier"

    class_weight: Any
    classes_: Any

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return the weighted share of rows whose labels are all predicted right."""
        if is_lazy(X):
            return on_dask().score(self, X, y, sample_weight)
        X = self._encode_to_walk(X)
        weight = weights.read_weights(sample_weight, X.shape[0])
        truth = read_truth(self.schema_, self._class_lists(), y, X.shape[0], weight)
        return accuracy(truth, self._predict_codes(X), weight)

    @property
    def n_classes_(self) -> Any:
        """The number of classes, or an array of them for several outputs."""
        counts = self._grown().n_classes
        return int(counts[0]) if len(counts) == 1 else counts

    def _predict_codes(self, X: features.Matrix) -> list[np.ndarray]:
        """For each output, the position of each encoded row's class."""
        raise NotImplementedError

    def _class_lists(self) -> list[np.ndarray]:
        return self.classes_ if isinstance(self.classes_, list) else [self.classes_]

    def _read_targets(
        self, outputs: targets.Outputs, weight: np.ndarray | None
    ) -> tuple[np.ndarray, np.ndarray | None, list[np.ndarray]]:
        codes, classes = targets.read_labels(outputs, weight)
        for labels in classes:
            targets.warn_of_spellings(labels)
        if self.class_weight is not None:
            weight = self._weigh_classes(codes, classes, weight)
        return targets.without_gaps(codes, weight), weight, classes

    def _weigh_classes(
        self, codes: np.ndarray, classes: list[np.ndarray], weight: np.ndarray | None
    ) -> np.ndarray | None:
        return weights.weigh_classes(self.class_weight, codes, classes, weight)


class Regressor(TabularEstimator):
    """Its targets are real numbers."""

    _estimator_type = "regressor"

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return the coefficient of determination, R², averaged over the outputs."""
        if is_lazy(X):
            return on_dask().score(self, X, y, sample_weight)
        X = self._encode_to_walk(X)
        weight = weights.read_weights(sample_weight, X.shape[0])
        truth = read_truth(self.schema_, self._class_lists(), y, X.shape[0], weight)
        return r_squared(truth, self._predict_values(X), weight)

    def _predict_values(self, X: features.Matrix) -> np.ndarray:
        """For encoded rows, with a column an output."""
        raise NotImplementedError

    def _read_targets(
        self, outputs: targets.Outputs, weight: np.ndarray | None
    ) -> tuple[np.ndarray, np.ndarray | None, None]:
        return targets.read_values(outputs, weight), weight, None
