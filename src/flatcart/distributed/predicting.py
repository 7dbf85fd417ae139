"""Lazy predictions, a partition at a time."""

from typing import Any

import dask.array as da
import numpy as np

from flatcart._model.fitted import Fitted, fitted_of, restore
from flatcart.distributed.partitions import whole_rows
from flatcart.distributed.shuffles import check_repeatable
from flatcart.distributed.workers import constant
from flatcart.estimators import DecisionTreeClassifier, DecisionTreeRegressor
from flatcart.estimators.base import BaseDecisionTree


def snapshot(fitted: Fitted) -> Any:
    """A plain estimator with this fit, on one thread: Dask already runs a task on each."""
    kind = DecisionTreeRegressor if fitted.classes is None else DecisionTreeClassifier
    return restore(kind(n_jobs=1), fitted)


def predict(model: BaseDecisionTree, method: str, X: Any) -> Any:
    """`method` of each partition: an array for an array, a series or frame for a frame."""
    fitted = fitted_of(model)
    twin, X = snapshot(fitted), whole_rows(X)
    if isinstance(X, da.Array):
        check_repeatable(X)
    else:
        # Dask takes a step's columns for those that it reads. Without this one, it would run a
        # shuffle again for the columns that the caller puts beside the predictions.
        X = X.map_partitions(_all_columns, meta=X._meta, enforce_metadata=False)
    no_rows = np.empty((0, X.shape[1]), X.dtype) if isinstance(X, da.Array) else X._meta
    example = getattr(twin, method)(no_rows)  # which also checks the columns
    shared = constant(twin)

    def lazily(example: np.ndarray, output: int | None) -> Any:
        if isinstance(X, da.Array):
            return _map_blocks(X, example, shared, method, output)
        labels: Any = fitted.schema.output_names
        if fitted.classes and method.endswith("proba"):
            labels = fitted.classes[output or 0]
        elif method == "apply":
            labels = None
        meta = _like_frame(example, X._meta.index, labels, None)
        dtype = meta.dtype if meta.ndim == 1 else meta.dtypes.iloc[0]
        return X.map_partitions(
            _predict_frame, shared, method, output, labels, dtype, meta=meta, enforce_metadata=False
        )

    if isinstance(example, list):
        return [lazily(part, output) for output, part in enumerate(example)]
    return lazily(example, None)


def _all_columns(part: Any) -> Any:
    return part


def _map_blocks(X: da.Array, example: np.ndarray, *arguments: Any) -> da.Array:
    if example.ndim == 1:
        shape: dict[str, Any] = {"drop_axis": 1}
    else:
        shape = {"chunks": (X.chunks[0], example.shape[1:])}
    return X.map_blocks(_predict_rows, *arguments, dtype=example.dtype, meta=example, **shape)


def _predict_rows(X: Any, model: Any, method: str, output: int | None) -> np.ndarray:
    result = getattr(model, method)(X)
    return result if output is None else result[output]


def _predict_frame(
    X: Any, model: Any, method: str, output: int | None, labels: Any, dtype: Any
) -> Any:
    return _like_frame(_predict_rows(X, model, method, output), X.index, labels, dtype)


def _like_frame(values: np.ndarray, index: Any, labels: Any, dtype: Any) -> Any:
    import pandas as pd

    if values.ndim == 1:
        return pd.Series(values, index, dtype, labels[0] if labels else None, copy=False)
    return pd.DataFrame(values, index, labels, dtype, copy=False)
