"""To scikit-learn."""

import copy
from collections.abc import Mapping
from typing import Any

import numpy as np

from flatcart._model.fitted import Fitted, fitted_of
from flatcart._model.float32 import check_float32
from flatcart._model.forest import Forest
from flatcart.interop.columns import check_representable, write_encoder
from flatcart.interop.counterparts import their_counterpart
from flatcart.interop.nodes import write_tree

_OUT_OF_BAG = ("oob_score_", "oob_decision_function_", "oob_prediction_")


def to_sklearn(model: Any, *, categorical_splits: bool = False, float32_data: bool = False) -> Any:
    """Turn a fitted flatcart model into scikit-learn's own, for tools that need a real one.

    The result has the same nodes. scikit-learn rounds X to float32, so each threshold is moved to
    the last float32 that goes left: it predicts alike on float32, and on decimals of six digits.

    Parameters
    ----------
    model : fitted flatcart tree or forest
    categorical_splits : bool, default=False
        Convert a model that splits on categories. scikit-learn 1.10 itself follows such splits,
        but tools that read its thresholds, such as shap, give wrong results without a word.
    float32_data : bool, default=False
        State that the rows to predict are float32 anyway, so that no column is too fine for it.

    Returns
    -------
    scikit-learn estimator
        Of the same name; a cross-validated tree becomes a plain one.

    Raises
    ------
    ValueError
        For a column that float32 is too coarse for, a date, duration or ordered column, a
        categorical one of over 256 levels, any categorical one before scikit-learn 1.10, or a
        categorical split without `categorical_splits`.
    """
    result, fitted = their_counterpart(model), fitted_of(model)
    schema, knows_categories = fitted.schema, "categorical_features" in result.get_params()
    check_representable(schema, knows_categories)
    if not categorical_splits:
        _refuse_categorical_splits(fitted)
    if not float32_data:
        check_float32(
            fitted,
            "scikit-learn rounds all numbers to float32. Subtract an offset from the column, or "
            "round it, and fit again. If the rows are float32 anyway, pass float32_data=True.",
        )

    _adapt_parameters(result, model)
    _write_shapes(result, fitted, fitted.classes)
    if schema.names:
        result.feature_names_in_ = model.feature_names_in_
    codes = write_encoder(result, schema) if knows_categories else None
    trees = [write_tree(tree, schema, codes, float32_data) for tree in fitted.trees]
    if not isinstance(fitted.trees, Forest):
        result.tree_, result.max_features_ = trees[0], fitted.max_features
        return result

    _write_members(result, fitted, trees)
    for name in _OUT_OF_BAG:
        if hasattr(model, name):
            setattr(result, name, copy.deepcopy(getattr(model, name)))
    return result


def _refuse_categorical_splits(fitted: Fitted) -> None:
    for tree in fitted.trees if fitted.schema.encoded else ():
        by_subset = tree.feature[np.isnan(tree.threshold)]
        if len(by_subset):
            raise ValueError(
                f"The model splits {fitted.schema.describe(by_subset[0])} by category, which tools "
                "such as shap misread as a threshold. For those, encode the column as numbers and "
                "fit again. For scikit-learn's own predict, pass categorical_splits=True."
            )


def _write_shapes(result: Any, fitted: Fitted, classes: list[np.ndarray] | None) -> None:
    result.n_features_in_ = fitted.schema.n_features
    if classes is None:
        grown = fitted.trees if isinstance(fitted.trees, Forest) else fitted.tree
        result.n_outputs_ = grown.n_outputs
        return
    n_classes = np.array(list(map(len, classes)), np.intp)
    result.n_outputs_ = len(classes)
    result.classes_ = copy.deepcopy(classes if len(classes) > 1 else classes[0])
    result.n_classes_ = n_classes if len(classes) > 1 else n_classes[0]


def _write_members(forest: Any, fitted: Fitted, trees: list[Any]) -> None:
    """As in scikit-learn's own forests, they know neither names, nor levels, nor labels."""
    assert fitted.record is not None
    codes = fitted.classes and [np.arange(float(len(labels))) for labels in fitted.classes]
    forest._validate_estimator()
    forest.estimators_ = []
    for tree, seed in zip(trees, fitted.record.seeds.tolist(), strict=True):
        member = forest._make_estimator(append=True)
        member.tree_, member.max_features_ = tree, fitted.max_features
        member.random_state = seed % 2**32
        _write_shapes(member, fitted, codes)
        if hasattr(forest, "is_categorical_"):
            member.categorical_features = member.is_categorical_ = forest.is_categorical_
            member._categorical_counts = forest._categorical_counts
            member._categorical_encoder = member._preprocessor = None


def _adapt_parameters(result: Any, model: Any) -> None:
    """Put them in forms that scikit-learn accepts, so that the result can be fitted again."""
    result.ccp_alpha = getattr(model, "ccp_alpha_", result.ccp_alpha)
    if result.criterion == "friedman_mse":
        result.criterion = "squared_error"
    if isinstance(signs := result.monotonic_cst, Mapping):
        result.monotonic_cst = [signs.get(name, 0) for name in model.schema_.names or ()]
    if isinstance(result.random_state, np.random.Generator):
        result.random_state = np.random.RandomState(result.random_state.bit_generator)
