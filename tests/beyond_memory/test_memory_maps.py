"""Memory maps are read where they are."""

import tracemalloc

import numpy as np
import pytest
from dask_cases import assert_same_model

from flatcart import DecisionTreeClassifier

N_ROWS, N_FEATURES = 300_000, 40
OTHERS = [("f8", "F"), ("i4", "F"), ("i8", "C"), ("u4", "C")]


def peak_bytes(function, *arguments):
    function(*arguments)  # compiling takes memory too
    tracemalloc.start()
    try:
        function(*arguments)
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(
    ("dtype", "order"), [("f4", "C"), *(pytest.param(*c, marks=pytest.mark.slow) for c in OTHERS)]
)
def test_fit_and_predict_make_no_copy(tmp_path, dtype, order):
    rng = np.random.default_rng(0)
    X = rng.uniform(0, 60_000, (N_ROWS, N_FEATURES)).astype(dtype, order)
    y = X[:, 3] / 2 + X[:, 7] / 3 + rng.normal(0, 3000, N_ROWS) > 25_000
    np.save(tmp_path / "X.npy", X)
    mapped = np.load(tmp_path / "X.npy", mmap_mode="r")
    model = DecisionTreeClassifier(max_depth=3, n_jobs=2)
    assert peak_bytes(model.fit, mapped, y) < X.nbytes
    assert_same_model(model, DecisionTreeClassifier(max_depth=3).fit(X, y))
    for method in model.predict, model.predict_proba, model.apply:
        assert peak_bytes(method, mapped) < X.size
        np.testing.assert_array_equal(method(mapped), method(X))
