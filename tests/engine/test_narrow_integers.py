"""NumPy 1 on Windows makes 32-bit integers by default. No kernel may be handed one by accident."""

import sys

import numpy as np
import pytest
import scipy.sparse

import flatcart


def is_plain_integer(value):
    if isinstance(value, list | tuple | range):
        return all(map(is_plain_integer, value))
    return isinstance(value, int) or getattr(value, "dtype", None) in (bool, np.int32)


class NarrowNumPy:
    """Its functions give int32 where nothing that they were given asks for 64 bits."""

    def __getattr__(self, name):
        function = getattr(np, name)
        if name not in ("arange", "array", "asarray", "concatenate", "cumsum", "full", "where"):
            return function

        def narrow(*arguments, **options):
            result = function(*arguments, **options)
            by_default = not options and is_plain_integer(arguments)
            is_wide = getattr(result, "dtype", None) == np.int64
            return result.astype(np.int32) if by_default and is_wide else result

        return narrow


def use_everything(X, y):
    model = flatcart.DecisionTreeRegressor(max_depth=12, categorical_features=[0]).fit(X, y)
    classifier = flatcart.DecisionTreeClassifierCV(cv=2, max_leaf_nodes=30).fit(X, y > 0)
    sparse = flatcart.DecisionTreeRegressor(max_depth=3).fit(scipy.sparse.csr_array(X), y)
    pruned = model.prune(0.001)
    return [
        pruned.predict(X),
        pruned.prune(0.01).apply(X[:5]),
        pruned.decision_path(X[:99]).indices,
        classifier.predict_proba(X.astype("f4")),
        sparse.predict(scipy.sparse.csr_array(X)),
    ]


@pytest.mark.parametrize("n_rows", [300, 100_000])
def test_the_same_results(n_rows, monkeypatch):
    rng = np.random.default_rng(0)
    X = rng.standard_normal((n_rows, 6))
    X[:, 0] = rng.integers(0, 400, n_rows)
    y = X[:, 1] * X[:, 2] + X[:, 0] % 3
    expected = use_everything(X, y)
    assert NarrowNumPy().arange(3).dtype == np.int32
    for name, module in list(sys.modules.items()):
        if name.startswith("flatcart") and getattr(module, "np", None) is np:
            monkeypatch.setattr(module, "np", NarrowNumPy())
    for found, wanted in zip(use_everything(X, y), expected, strict=True):
        np.testing.assert_array_equal(found, wanted)
