"""A fitted model as a dict of plain values, and back with checks."""

from typing import Any

import numpy as np

from flatcart import estimators
from flatcart._engine import UNLIMITED, TreeArrays
from flatcart._inputs.forced_splits import with_plain_levels
from flatcart._inputs.limits import check_limit
from flatcart._model.fitted import Fitted, fitted_of, restore
from flatcart._model.forest import Forest
from flatcart._model.record import Record
from flatcart._model.tree import Tree
from flatcart.cross_validation import DecisionTreeClassifierCV, DecisionTreeRegressorCV
from flatcart.cross_validation.curve import RESULT_NAMES
from flatcart.persistence.columns import (
    column_entry,
    column_from,
    optional_entries,
    with_optional_entries,
)
from flatcart.persistence.metrics import metric_entry, metric_from
from flatcart.persistence.values import Deflated
from flatcart.schema import Schema

_CROSS_VALIDATED = (DecisionTreeClassifierCV, DecisionTreeRegressorCV)
_ESTIMATORS: dict[str, Any] = {
    cls.__name__: cls for cls in (*estimators.TREES, *estimators.FORESTS, *_CROSS_VALIDATED)
}
_MANY_NODES = 4096  # from here, fewer bytes to check repay widening the integers again
_MANY_CLASSES = 16  # from here, most of a tree's bytes are the zeros of classes that a node lacks


def state_of(model: Any) -> dict[str, Any]:
    if type(model) not in _ESTIMATORS.values():
        raise TypeError(
            f"save takes one of flatcart's own estimators, not a {type(model).__module__}."
            f"{type(model).__qualname__}. flatcart.from_sklearn converts scikit-learn's."
        )
    fitted = fitted_of(model)
    schema = fitted.schema
    state: dict[str, Any] = {
        "estimator": type(model).__name__,
        "parameters": model.get_params(),
        "max_features": int(fitted.max_features),
        "n_features": int(schema.n_features),
        "feature_names": schema.names,
        "output_names": schema.output_names,
        "widens_float32": schema.widens_float32,
        "columns": [[int(feature), *column_entry(c)] for feature, c in schema.encoded.items()],
        "classes": fitted.classes,
        **optional_entries(schema),
    }
    if isinstance(fitted.trees, Forest):
        assert fitted.record is not None
        state |= {"forest": fitted.trees.state(), "record": fitted.record._asdict()}
        if callable(model.oob_score):
            state["parameters"]["oob_score"] = True
            state["oob_metric"] = metric_entry(model.oob_score)
    else:
        state |= {**_tree_state(fitted.tree), "shrinkage": fitted.shrinkage}
        state["parameters"]["forced_splits"] = with_plain_levels(model.forced_splits)
    if isinstance(model, _CROSS_VALIDATED):
        state |= {"ccp_alpha": model.ccp_alpha_, "cv_results": model.cv_results_}
    return state


def _tree_state(tree: Tree) -> dict[str, Any]:
    state: dict[str, Any] = {"n_classes": tree.n_classes.tolist(), **tree.arrays._asdict()}
    if tree.node_count >= _MANY_NODES:
        for name in "feature", "left", "right", "n_node_samples", "level_offsets":
            state[name] = _narrowed(state[name])
    if tree.forced:
        state["forced"] = tree.forced
    if tree.max_n_classes >= _MANY_CLASSES:
        state["value"] = Deflated(tree.value)
    return state


def _narrowed(integers: np.ndarray) -> np.ndarray:
    """In the narrowest signed type that holds them. None is below -128."""
    return integers.astype(np.min_scalar_type(-1 - abs(int(integers.max()))))


def model_from(state: dict[str, Any]) -> Any:
    _require(state["estimator"] in _ESTIMATORS, "estimator")
    parameters = {"discount_levels_above": None, **state["parameters"]}  # older files lack it
    if _ESTIMATORS[state["estimator"]] in _CROSS_VALIDATED:
        parameters.setdefault("shrinkage", 0.0)
    if "oob_metric" in state:
        parameters["oob_score"] = metric_from(state["oob_metric"])
    model = _ESTIMATORS[state["estimator"]](**parameters)
    grown: Tree | Forest
    if isinstance(model, estimators.FORESTS):
        grown, record = _forest(state["forest"]), _record(state["record"])
        _require(grown.n_features == state["n_features"], "n_features")
    else:
        arrays = TreeArrays(*(state[name] for name in TreeArrays._fields))
        grown = Tree(arrays, state["n_features"], state["n_classes"], state.get("forced", ()))
        record = None
    check_limit(grown.n_features, "features", "it")
    _require(type(state["max_features"]) is int, "max_features")
    if (classes := state["classes"]) is not None:
        _require(type(classes) is list and {*map(type, classes)} == {np.ndarray}, "classes")
    if isinstance(model, _CROSS_VALIDATED):
        results = state["cv_results"]
        shapes = [results[name].shape for name in RESULT_NAMES]
        _require(len(set(shapes)) == len(shapes[0]) == 1, "cv_results")
        model.ccp_alpha_, model.cv_results_ = float(state["ccp_alpha"]), results
    trees = grown if isinstance(grown, Forest) else (grown,)
    shrinkage = state.get("shrinkage", 0.0)
    _require(type(shrinkage) is float and 0 <= shrinkage < np.inf, "shrinkage")
    fitted = Fitted(trees, _schema(state, grown), classes, state["max_features"], record, shrinkage)
    return restore(model, fitted)


def _forest(arrays: Any) -> Forest:
    _require(type(arrays) is dict and {*map(type, arrays.values())} == {np.ndarray}, "forest")
    return Forest.from_state(arrays)


def _record(entries: Any) -> Record:
    """`restore` checks it against the trees."""
    record = Record(**entries)
    _require(type(record.n_rows) is int and 0 <= record.n_rows <= UNLIMITED, "record")
    return record


def _require(holds: Any, entry: str) -> None:
    if not holds:
        raise ValueError(f"its {entry!r} entry is invalid")


def _schema(state: dict[str, Any], grown: Tree | Forest) -> Schema:
    for entry, count in (("feature_names", grown.n_features), ("output_names", grown.n_outputs)):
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
    names, output_names = state["feature_names"], state["output_names"]
    schema = Schema(grown.n_features, names, encoded, output_names, widens)
    return with_optional_entries(schema, state)
