"""From a model and its rows to their Shapley values."""

from functools import partial
from typing import Any

import numpy as np

from flatcart._inputs.parameters import count_threads
from flatcart._model.fitted import encode, fitted_of, reads_as_printed
from flatcart._model.growing import with_bar
from flatcart.shapley.result import ShapValues
from flatcart.shapley.table import Rows

MOST_VALUES = 2**30  # 8 GiB


def shap_values(model: Any, X: Any, *, verbose: bool = False) -> ShapValues:
    """How much each feature adds to each row's prediction: exact, path-dependent Shapley values.

    Parameters
    ----------
    model : a fitted tree or forest
        Its `predict_proba` is explained, or a regressor's `predict`, on its `n_jobs` threads.
    X : anything that `predict` takes, but for a Dask collection
        Rows times features times classes or outputs may be at most 2**30, even if it is sparse.
    verbose : bool, default=False
        Show a progress bar. Needs tqdm.

    Returns
    -------
    ShapValues
        With `values`, `base_values`, `data`, `feature_names`, `output_names` and `to_shap()`.
    """
    fitted = fitted_of(model)
    matrix = encode(model, X)
    explainer, schema, classes = fitted.explainer(), fitted.schema, fitted.classes
    _check_size(matrix.shape, explainer.width)
    arguments = matrix, reads_as_printed(matrix, schema), count_threads(model.n_jobs)
    if verbose:
        values, bases = with_bar(partial(explainer.explain, *arguments), "Explaining the rows")
    else:
        values, bases = explainer.explain(*arguments, None)

    if classes is None and explainer.width == 1:
        values, bases = values[:, :, 0], bases[:, 0]
    elif classes is not None and len(classes) > 1:
        # Every output has room for as many classes as the one with the most.
        counts = np.array(list(map(len, classes)))
        if not (is_class := (np.arange(counts.max()) < counts[:, None]).ravel()).all():
            values, bases = values[:, :, is_class], bases[:, is_class]
    return ShapValues(values, bases, classes, Rows(X, matrix, schema))


def _check_size(shape: tuple[int, ...], width: int) -> None:
    n_rows, n_features = shape
    if (size := n_rows * n_features * width) > MOST_VALUES:
        n_allowed = MOST_VALUES // (n_features * width)
        advice = f" Pass at most {n_allowed:,} rows at a time." if n_allowed else ""
        raise ValueError(
            f"{n_rows:,} rows of {n_features:,} features would have {size:,} Shapley values, "
            f"which are dense even where X is sparse; the limit is {MOST_VALUES:,}.{advice}"
        )
