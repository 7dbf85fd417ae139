"""Lazy predictions, a partition at a time."""

import math
from dataclasses import dataclass
from typing import Any

import dask.array as da
import numpy as np

from flatcart._model.fitted import Fitted, Model, fitted_of, restore
from flatcart.distributed.partitions import whole_rows
from flatcart.distributed.shuffles import check_repeatable
from flatcart.distributed.workers import constant
from flatcart.estimators import (
    DecisionTreeClassifier,
    DecisionTreeRegressor,
    RandomForestClassifier,
    RandomForestRegressor,
)


@dataclass(frozen=True)
class _Call:
    method: str
    arguments: tuple[Any, ...]  # after X


def snapshot(fitted: Fitted) -> Any:
    """A plain estimator with this fit, on one thread: Dask already runs a task on each."""
    regresses = fitted.classes is None
    if fitted.record is None:
        tree = DecisionTreeRegressor if regresses else DecisionTreeClassifier
        return restore(tree(n_jobs=1), fitted)
    forest = RandomForestRegressor if regresses else RandomForestClassifier
    record = fitted.record._replace(chances=None, oob_values=None)  # as long as the training rows
    return restore(forest(n_jobs=1), fitted._replace(record=record))


def predict(model: Model, method: str, X: Any, *arguments: Any) -> Any:
    """`method` of each partition: an array for an array, a series or frame for a frame."""
    fitted = fitted_of(model)
    estimator, X = snapshot(fitted), whole_rows(X)
    if isinstance(X, da.Array):
        check_repeatable(X)
    else:
        # Dask takes a step's columns for those that it reads. Without this one, it would run a
        # shuffle again for the columns that the caller puts beside the predictions.
        X = X.map_partitions(_all_columns, meta=X._meta, enforce_metadata=False)
    no_rows = np.empty((0, X.shape[1]), X.dtype) if isinstance(X, da.Array) else X._meta
    example = getattr(estimator, method)(no_rows, *arguments)  # which also checks the columns
    shared, call = constant(estimator), _Call(method, arguments)

    def lazily(example: np.ndarray, output: int | None) -> Any:
        if isinstance(X, da.Array):
            return _map_blocks(X, example, shared, call, output)
        labels = _column_labels(fitted, call, example, output)
        meta = _like_frame(example, X._meta.index, labels, None)
        dtype = meta.dtype if meta.ndim == 1 else meta.dtypes.iloc[0]
        return X.map_partitions(
            _predict_frame, shared, call, output, labels, dtype, meta=meta, enforce_metadata=False
        )

    if isinstance(example, list):
        return [lazily(part, output) for output, part in enumerate(example)]
    return lazily(example, None)


def _column_labels(fitted: Fitted, call: _Call, example: np.ndarray, output: int | None) -> Any:
    import pandas as pd

    if fitted.classes and call.method.endswith("proba"):
        return fitted.classes[output or 0]
    if call.method == "predict_quantiles":
        levels = np.atleast_1d(*call.arguments)
        outputs = fitted.schema.output_names or range(example.shape[1])
        return levels if example.ndim == 2 else pd.MultiIndex.from_product([outputs, levels])
    return None if call.method == "apply" else fitted.schema.output_names


def _all_columns(part: Any) -> Any:
    return part


def _map_blocks(X: da.Array, example: np.ndarray, *arguments: Any) -> da.Array:
    if example.ndim == 1:
        shape: dict[str, Any] = {"drop_axis": 1}
    else:
        shape = {"chunks": (X.chunks[0], *example.shape[1:])}
        shape["new_axis"] = list(range(2, example.ndim)) or None
    return X.map_blocks(_predict_rows, *arguments, dtype=example.dtype, meta=example, **shape)


def _predict_rows(X: Any, model: Any, call: _Call, output: int | None) -> np.ndarray:
    result = getattr(model, call.method)(X, *call.arguments)
    return result if output is None else result[output]


def _predict_frame(
    X: Any, model: Any, call: _Call, output: int | None, labels: Any, dtype: Any
) -> Any:
    return _like_frame(_predict_rows(X, model, call, output), X.index, labels, dtype)


def _like_frame(values: np.ndarray, index: Any, labels: Any, dtype: Any) -> Any:
    import pandas as pd

    if values.ndim == 1:
        return pd.Series(values, index, dtype, labels[0] if labels else None, copy=False)
    cells = values.reshape(len(values), math.prod(values.shape[1:]))
    return pd.DataFrame(cells, index, labels, dtype, copy=False)
