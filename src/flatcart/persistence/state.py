"""A fitted model as a dict of plain values, and back with checks."""

from typing import Any

import numpy as np

from flatcart._engine import TreeArrays
from flatcart._inputs.limits import check_limit
from flatcart._model.fitted import Fitted, fitted_of, restore
from flatcart._model.tree import Tree
from flatcart.cross_validation import DecisionTreeClassifierCV, DecisionTreeRegressorCV
from flatcart.cross_validation.curve import RESULT_NAMES
from flatcart.estimators import (
    DecisionTreeClassifier,
    DecisionTreeRegressor,
    ExtraTreeClassifier,
    ExtraTreeRegressor,
)
from flatcart.persistence.columns import column_entry, column_from
from flatcart.schema import Schema

_CROSS_VALIDATED = (DecisionTreeClassifierCV, DecisionTreeRegressorCV)
_PLAIN = (DecisionTreeClassifier, DecisionTreeRegressor, ExtraTreeClassifier, ExtraTreeRegressor)
_ESTIMATORS: dict[str, Any] = {cls.__name__: cls for cls in (*_PLAIN, *_CROSS_VALIDATED)}


def state_of(model: Any) -> dict[str, Any]:
    if type(model) not in _ESTIMATORS.values():
        raise TypeError(
            f"save takes one of flatcart's own estimators, not a {type(model).__module__}."
            f"{type(model).__qualname__}. flatcart.from_sklearn converts scikit-learn's trees."
        )
    fitted = fitted_of(model)
    tree, schema = fitted.tree, fitted.schema
    state = {
        "estimator": type(model).__name__,
        "parameters": model.get_params(),
        "max_features": int(fitted.max_features),
        "n_features": int(schema.n_features),
        "feature_names": schema.names,
        "output_names": schema.output_names,
        "widens_float32": schema.widens_float32,
        "columns": [[int(feature), *column_entry(c)] for feature, c in schema.encoded.items()],
        "classes": fitted.classes,
        "n_classes": tree.n_classes.tolist(),
        **tree.arrays._asdict(),
    }
    if isinstance(model, _CROSS_VALIDATED):
        state |= {"ccp_alpha": model.ccp_alpha_, "cv_results": model.cv_results_}
    return state


def model_from(state: dict[str, Any]) -> Any:
    _require(state["estimator"] in _ESTIMATORS, "estimator")
    parameters = {"discount_levels_above": None, **state["parameters"]}  # older files lack it
    model = _ESTIMATORS[state["estimator"]](**parameters)
    arrays = TreeArrays(*(state[name] for name in TreeArrays._fields))
    tree = Tree(arrays, state["n_features"], state["n_classes"])
    check_limit(tree.n_features, "features", "it")
    _require(type(state["max_features"]) is int, "max_features")
    if (classes := state["classes"]) is not None:
        _require(type(classes) is list and {*map(type, classes)} == {np.ndarray}, "classes")
    if isinstance(model, _CROSS_VALIDATED):
        results = state["cv_results"]
        shapes = [results[name].shape for name in RESULT_NAMES]
        _require(len(set(shapes)) == len(shapes[0]) == 1, "cv_results")
        model.ccp_alpha_, model.cv_results_ = float(state["ccp_alpha"]), results
    return restore(model, Fitted((tree,), _schema(state, tree), classes, state["max_features"]))


def _require(holds: Any, entry: str) -> None:
    if not holds:
        raise ValueError(f"its {entry!r} entry is invalid")


def _schema(state: dict[str, Any], tree: Tree) -> Schema:
    for entry, count in (("feature_names", tree.n_features), ("output_names", tree.n_outputs)):
        names = state[entry]
        if names is not None:
            _require(type(names) is tuple and len(names) == count, entry)
            _require(all(isinstance(name, str) for name in names), entry)
    declared = state["parameters"].get("categorical_features", "from_dtype")
    encoded = {}
    for feature, *entry in state["columns"]:
        _require(type(feature) is int, "columns")
        encoded[feature] = column_from(entry, by_dtype=isinstance(declared, str))
    widens = bool(state.get("widens_float32", True))
    return Schema(tree.n_features, state["feature_names"], encoded, state["output_names"], widens)
