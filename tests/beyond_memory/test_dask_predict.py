"""Lazy predictions and scores equal those in memory."""

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from dask_cases import mixed, numbers, unequal_chunks, unequal_partitions

from flatcart import DecisionTreeClassifier, DecisionTreeRegressor
from flatcart.tree import Tree

CLASSIFIER_METHODS = ["predict", "predict_proba", "predict_log_proba", "apply"]


def fitted(X, y, classifies, n_outputs):
    y = np.column_stack([y, -(y**2)])[:, :n_outputs]
    if classifies:
        y = np.array(["low", "usual", "high"])[np.digitize(y, [-1, 1])]
    y = y.squeeze()
    return (DecisionTreeClassifier if classifies else DecisionTreeRegressor)(max_depth=5).fit(
        X, y
    ), y


def as_list(result):
    return result if isinstance(result, list) else [result]


@pytest.mark.parametrize("n_outputs", [1, 2])
@pytest.mark.parametrize("classifies", [False, True])
def test_arrays_give_arrays(classifies, n_outputs):
    X, y = numbers(3000)
    model, _ = fitted(X, y, classifies, n_outputs)
    for method in CLASSIFIER_METHODS if classifies else ["predict", "apply"]:
        results = [as_list(getattr(model, method)(rows)) for rows in (unequal_chunks(X), X)]
        for lazy, expected in zip(*results, strict=True):
            assert isinstance(lazy, da.Array)
            assert (lazy.shape, lazy.dtype) == (expected.shape, expected.dtype)
            np.testing.assert_array_equal(lazy.compute(), expected, strict=True)


@pytest.mark.parametrize("n_outputs", [1, 2])
@pytest.mark.parametrize("classifies", [False, True])
def test_frames_give_series_and_frames_with_their_index(classifies, n_outputs):
    X, y = mixed(3000)
    model, _ = fitted(X, y, classifies, n_outputs)
    X = X.iloc[::-1, ::-1].assign(extra=1)
    for method in CLASSIFIER_METHODS if classifies else ["predict", "apply"]:
        results = [as_list(getattr(model, method)(rows)) for rows in (unequal_partitions(X), X)]
        for lazy, expected in zip(*results, strict=True):
            assert isinstance(lazy, (dd.Series, dd.DataFrame))
            dd.assert_eq(lazy, lazy, sort_results=False)  # the declared dtypes are the real ones
            assert lazy.compute().index.equals(X.index)
            np.testing.assert_array_equal(lazy.compute().to_numpy(), expected)


def test_probabilities_are_named_by_class():
    X, y = mixed(3000)
    model, _ = fitted(X, y, True, 1)
    assert list(model.predict_proba(unequal_partitions(X)).columns) == ["high", "low", "usual"]


def test_a_prediction_is_lazy_and_outlives_a_refit():
    X, y = numbers(3000)
    model, reads = DecisionTreeRegressor(max_depth=3).fit(X, y), []
    source = dask.delayed(lambda: reads.append(1) or X)()
    lazy, expected = model.predict(da.from_delayed(source, X.shape, X.dtype)), model.predict(X)
    assert not reads
    model.fit(X, -y)
    np.testing.assert_array_equal(lazy.compute(), expected)


def test_each_task_predicts_on_one_thread(monkeypatch):
    X, y = numbers(3000)
    model, asked, mean = DecisionTreeRegressor(max_depth=3).fit(X, y), set(), Tree.mean
    monkeypatch.setattr(Tree, "mean", lambda tree, X, n: asked.add(n) or mean(tree, X, n))
    model.predict(unequal_chunks(X)).compute()
    assert asked == {1}


def test_mistakes_are_found_before_computing():
    X, y = mixed(3000)
    with pytest.raises(ValueError, match="not fitted"):
        DecisionTreeRegressor().predict(da.ones((4, 2)))
    model = DecisionTreeRegressor(max_depth=2).fit(X, y)
    with pytest.raises(ValueError, match="2 features"):
        model.predict(da.ones((4, 2)))
    with pytest.raises(ValueError, match=r"lacks columns.*'city'"):
        model.predict(unequal_partitions(X).drop(columns="city"))


def test_csv_files_with_unknown_categories(tmp_path):
    X, y = mixed(3000)
    X = X[["size", "city", "shop"]]
    X.assign(sales=y).to_csv(tmp_path / "sales.csv", index=False)
    kinds = {"city": "category", "shop": "string"}
    frame = dd.read_csv(tmp_path / "sales.csv", blocksize=30_000, dtype=kinds)
    model = DecisionTreeRegressor(max_depth=5).fit(frame[list(X)], frame["sales"])
    table = frame.assign(predicted=model.predict(frame)).compute()
    np.testing.assert_allclose(
        table["predicted"], DecisionTreeRegressor(max_depth=5).fit(X, y).predict(X)
    )


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("n_outputs", [1, 2])
@pytest.mark.parametrize("classifies", [False, True])
def test_score(classifies, n_outputs, weighted):
    X, y = numbers(3000)
    model, y = fitted(X, y, classifies, n_outputs)
    weight = np.maximum(np.linspace(-1, 2, len(y)), 0) if weighted else None
    found = model.score(unequal_partitions(pd.DataFrame(X)), unequal_chunks(y), weight)
    assert found == pytest.approx(model.score(X, y, weight), rel=1e-12)


def test_score_of_a_constant_target():
    X, y = numbers(3000)[0], np.full(3000, 0.1)
    model = DecisionTreeRegressor().fit(X, y)
    assert [model.score(unequal_chunks(X), truth) for truth in (y, y + 1)] == [1, 0]
