"""The one interface to a fitted model, for exports, plots, files, conversions and Dask.

They call `fitted_of`, `encode` and `restore`, and otherwise read only an estimator's parameters and
public attributes. An estimator of any kind serves them all by filling in the hooks of `Model`.
"""

from typing import Any, ClassVar, NamedTuple, TypeVar

import numpy as np

from flatcart._engine import Explainer
from flatcart._inputs import features, targets
from flatcart._model.forest import Forest
from flatcart._model.record import Record
from flatcart._model.tree import Tree
from flatcart._model.wrappers import refuse_wrapper
from flatcart.schema import Column, Schema


class Fitted(NamedTuple):
    """All that a fit leaves."""

    trees: tuple[Tree] | Forest  # a forest's values are averaged
    schema: Schema
    classes: list[np.ndarray] | None  # of each output; None for regression
    max_features: int
    record: Record | None = None  # of a forest; `restore` takes None where nothing is known
    # Above 0, a node's value is pulled towards its ancestors'. It is then an estimate, and not the
    # class shares or the mean of the node's rows. Counts and impurities are still theirs.
    shrinkage: float = 0.0

    @property
    def tree(self) -> Tree:
        """For what can show only a single tree."""
        if isinstance(self.trees, Forest):
            raise TypeError(
                "This function needs a single tree, but the model is a forest. "
                "Pass one of its trees, such as model.estimators_[0]."
            )
        return self.trees[0]

    def explainer(self) -> Explainer:
        """Of Shapley values. The trees keep it, but no copy or file of them does."""
        grown = self.trees[0] if isinstance(self.trees, tuple) else self.trees
        return grown._explainer()

    def read_truth(self, y: Any, n_rows: int, weight: np.ndarray | None) -> np.ndarray:
        return read_truth(self.schema, self.classes, y, n_rows, weight)

    def is_consistent(self) -> bool:
        """Whether the trees, columns and classes can be those of one fit."""
        if not isinstance(self.trees, Forest):
            return len(self.trees) == 1 and _agree(self.tree, self.schema, self.classes)
        return _agree(self.trees, self.schema, self.classes) and (
            self.record is None or self.record.fits(self.trees, self.classes is not None)
        )


class Model:
    """The base of every estimator. Only the estimators and this module call its hooks."""

    _estimator_type: ClassVar[str]  # "classifier" or "regressor"

    def _fitted(self) -> Fitted:
        """Raises `NotFittedError` before a fit."""
        raise NotImplementedError

    def _set_fitted(self, fitted: Fitted) -> None:
        raise NotImplementedError

    def _encode(self, X: Any, used_only: bool = False) -> features.Matrix:
        raise NotImplementedError


AnyModel = TypeVar("AnyModel", bound=Model)


def is_classifier(model: Model) -> bool:
    return model._estimator_type == "classifier"


def fitted_of(model: Any) -> Fitted:
    """What the fit of `model` left. Anything but a fitted flatcart estimator is refused."""
    if not isinstance(model, Model):
        refuse_wrapper(model)
        raise TypeError(
            f"Expected a fitted flatcart tree, got {type(model).__name__}. "
            "flatcart.from_sklearn converts a scikit-learn tree."
        )
    return model._fitted()


def encode(model: Model, X: Any, used_only: bool = False) -> features.Matrix:
    """Anything that `predict` takes, as a matrix of the numbers that the trees compare.

    With `used_only`, columns that no split reads may be zeros.
    """
    return model._encode(X, used_only)


def restore(model: AnyModel, fitted: Fitted) -> AnyModel:
    """Put `model` in the state of a fit that was made elsewhere, and return it."""
    if is_classifier(model) == (fitted.classes is None) or not fitted.is_consistent():
        raise ValueError("The model is damaged: its tree, columns and classes disagree.")
    model._set_fitted(fitted)
    return model


def read_truth(
    schema: Schema, classes: list[np.ndarray] | None, y: Any, n_rows: int, weight: np.ndarray | None
) -> np.ndarray:
    """Targets to score against, with a column an output: positions in `classes`, or values."""
    outputs = targets.match_outputs(targets.open_outputs(y, n_rows), schema.output_names)
    if classes is None:
        return targets.read_values(outputs, weight)
    return targets.encode_labels(outputs, classes, weight)


def reads_as_printed(X: features.Matrix, schema: Schema) -> bool:
    """Whether `X` is of float32, each to be compared as the number that it prints as."""
    values = X if isinstance(X, np.ndarray) else X.data
    return values.dtype.type is np.float32 and not schema.widens_float32


def _agree(grown: Tree | Forest, schema: Schema, classes: list[np.ndarray] | None) -> bool:
    if not (isinstance(grown, (Tree, Forest)) and isinstance(schema, Schema)):
        return False
    shapes = [(1,)] * grown.n_outputs if classes is None else list(map(np.shape, classes))
    return (
        grown.n_features == schema.n_features
        and shapes == [(count,) for count in grown.n_classes]
        and (schema.names is None or len(schema.names) == schema.n_features)
        and all(feature in range(schema.n_features) for feature in schema.encoded)
        and all(_fits_column(grown, feature, column) for feature, column in schema.encoded.items())
        and _knows_levels(grown, schema.count_levels())
    )


def _knows_levels(grown: Tree | Forest, n_levels: np.ndarray) -> bool:
    if isinstance(grown, Forest):
        return bool((grown.highest_levels() < n_levels).all())
    if not len(grown.levels):
        return True
    features = np.repeat(grown.feature, np.diff(grown.level_offsets))
    return bool((grown.levels < n_levels[features]).all())


def _fits_column(grown: Tree | Forest, feature: int, column: Column) -> bool:
    if column.kind == "ordered":
        if isinstance(grown, Forest):
            cuts = grown.thresholds_of(feature)
        else:
            cuts = grown.threshold[grown.feature == feature]
        if not ((cuts >= 0) & (cuts < len(column.levels) - 1) | (cuts == np.inf)).all():
            return False
    codes = range(len(column.levels))
    return (column.has_levels or not codes) and all(code in codes for _, code in column.respellings)
