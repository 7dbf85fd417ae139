"""Hypothesis drives the public estimators, and the oracle checks every node of what they grow."""

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from split_oracle import Oracle

from flatcart import DecisionTreeClassifier, DecisionTreeRegressor
from flatcart._engine import UNLIMITED, Dataset, Settings

DTYPES = ["f8", "f4", "f2", ">f8", ">f4", "i8", "i1", ">i4", "u1", "u8", "?"]


def read_only(X):
    X = X.copy()
    X.flags.writeable = False
    return X


def unaligned(X):
    return np.frombuffer(b"\0" + X.tobytes(), X.dtype, offset=1).reshape(X.shape)


LAYOUTS = {
    "rows": np.ascontiguousarray,
    "columns": np.asfortranarray,
    "strided": lambda X: X.repeat(2, axis=0).repeat(3, axis=1)[::2, ::3],
    "reversed": lambda X: X[::-1, ::-1].copy()[::-1, ::-1],
    "read-only": read_only,
    "unaligned": unaligned,
    "masked": lambda X: np.ma.array(np.where(X != X, 1, X), mask=X != X),
    "objects": lambda X: X.astype(object),
    "lists": np.ndarray.tolist,
    "frame": pd.DataFrame,
    "csr": lambda X: scipy.sparse.csr_array(X.astype(float)),
    "csc": lambda X: scipy.sparse.csc_matrix(X.astype(np.float32)),
}

OPTIONAL_PARAMETERS = {
    "max_depth": st.integers(1, 5),
    "min_samples_split": st.integers(2, 8),
    "min_samples_leaf": st.integers(1, 4),
    "min_weight_fraction_leaf": st.sampled_from([0.07, 0.31]),
    "min_impurity_decrease": st.sampled_from([0.0031, 0.0517]),
    "min_impurity_split": st.sampled_from([0.0113, 0.2171]),
    "max_leaf_nodes": st.integers(2, 6),
    "max_features": st.integers(1, 4),
    "splitter": st.sampled_from(["best", "random"]),
    "n_jobs": st.sampled_from([1, -1]),
}


def cells(draw, shape, elements):
    return draw(arrays(float, shape, elements=elements, fill=st.nothing()))


@st.composite
def problems(draw):
    """Clean data for the oracle, and the parameters of an estimator."""
    n_rows, n_features = draw(st.integers(1, 24)), draw(st.integers(1, 4))
    dtype = np.dtype(draw(st.sampled_from(DTYPES)))
    values = [0, 1, 2, 3, 7, 100] + [-1, -100] * (dtype.kind in "fi")
    values += [np.nan, -0.0, 0.375] * (dtype.kind == "f")
    X = cells(draw, (n_rows, n_features), st.sampled_from(values)).astype(dtype)

    criterion = draw(
        st.sampled_from(["gini", "entropy", "squared_error", "poisson", "absolute_error"])
    )
    classifies = criterion in ("gini", "entropy")
    highest = draw(st.sampled_from([1, 3])) if classifies else 9
    y = cells(draw, (n_rows, draw(st.integers(1, 2))), st.integers(0, highest))
    weight = None
    if draw(st.booleans()):
        weight = cells(draw, n_rows, st.sampled_from([0, 0.125, 1, 2.5, 1000]))
        weight[0] += 1
    if not classifies:
        y[0] += 1  # Poisson needs a positive sum
        y *= draw(st.sampled_from([1, 1e-9, 1e9]))

    parameters = draw(st.fixed_dictionaries({}, optional=OPTIONAL_PARAMETERS))
    parameters |= {"criterion": criterion, "random_state": draw(st.integers(0, 9))}
    if y.shape[1] == 1 and not (classifies and len(np.unique(y)) != 2) and draw(st.booleans()):
        parameters["monotonic_cst"] = cells(draw, n_features, st.integers(-1, 1)).astype(int)
    return X, y, weight, parameters


def oracle_for(X, y, weight, model):
    n_classes = None
    if isinstance(model, DecisionTreeClassifier):
        y = np.column_stack([np.unique(labels, return_inverse=True)[1] for labels in y.T])
        n_classes = y.max(axis=0) + 1
    signs = model.monotonic_cst
    rules = Settings(
        model.criterion,
        max_depth=model.max_depth or UNLIMITED,
        min_samples_split=model.min_samples_split,
        min_samples_leaf=model.min_samples_leaf,
        min_weight_fraction_leaf=model.min_weight_fraction_leaf,
        min_impurity_decrease=model.min_impurity_decrease,
        min_impurity_split=model.min_impurity_split or 0,
        max_leaf_nodes=model.max_leaf_nodes or UNLIMITED,
        max_features=model.max_features or X.shape[1],
        random_splits=model.splitter == "random",
        monotonic=signs if signs is not None and signs.any() else None,
    )
    return Oracle(Dataset(X, y, weight, np.zeros(X.shape[1], int), n_classes), rules)


def walk(oracle, tree, row):
    node = 0
    while tree.left[node] >= 0:
        node = (tree.left if oracle.goes_left(tree, node, [row])[0] else tree.right)[node]
    return node


@pytest.mark.slow
@settings(
    max_examples=600,
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=[HealthCheck.too_slow],
)
@given(problems(), st.sampled_from(list(LAYOUTS)), st.sampled_from(list(LAYOUTS)))
def test_any_shape_dtype_layout_and_parameters(problem, fit_layout, predict_layout):
    X, y, weight, parameters = problem
    classifies = parameters["criterion"] in ("gini", "entropy")
    model = (DecisionTreeClassifier if classifies else DecisionTreeRegressor)(**parameters)
    model.fit(LAYOUTS[fit_layout](X), y.astype(int) if classifies else y, weight)

    oracle, tree = oracle_for(X, y, weight, model), model.tree_.arrays
    oracle.check(tree)
    assert model.get_n_leaves() <= parameters.get("max_leaf_nodes", len(X))
    leaves = np.array([walk(oracle, tree, row) for row in range(len(X))])
    np.testing.assert_array_equal(model.apply(LAYOUTS[predict_layout](X)), leaves)

    many = np.arange(700) % len(X)  # enough for the blocked walk
    values = tree.value[leaves[many]]
    expected = values[:, :, 0]
    if classifies:
        best = values.argmax(axis=2).T
        expected = np.transpose([np.unique(y[:, k])[best[k]] for k in range(y.shape[1])])
    predicted = model.predict(LAYOUTS[predict_layout](X[many]))
    np.testing.assert_array_equal(predicted.reshape(expected.shape), expected)
