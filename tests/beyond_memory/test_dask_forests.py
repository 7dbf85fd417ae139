"""Forests on Dask collections are those of a fit in memory, and predict lazily."""

import dask
import dask.array as da
import numpy as np
import pandas as pd
import pytest
from dask_cases import mixed, numbers, unequal_chunks, unequal_partitions
from distributed import Client, LocalCluster
from sklearn import clone

from flatcart import (
    ExtraTreesClassifier,
    ExtraTreesRegressor,
    RandomForestClassifier,
    RandomForestRegressor,
)
from flatcart._engine import blocks
from flatcart.distributed import bootstrap
from flatcart.distributed.workers import Workers

FEW = {"n_estimators": 3, "random_state": 0}


def assert_same_forest(model, local):
    assert model.schema_ == local.schema_
    for tree, expected in zip(model.forest_, local.forest_, strict=True):
        for name, array in expected.arrays._asdict().items():
            if name in ("value", "impurity", "weighted_n_node_samples"):
                np.testing.assert_allclose(getattr(tree, name), array, 1e-6, 1e-7, err_msg=name)
            else:
                np.testing.assert_array_equal(getattr(tree, name), array, name)
    np.testing.assert_array_equal(model.estimators_samples_, local.estimators_samples_)


def check(model, *data, lazily=unequal_chunks):
    assert_same_forest(clone(model).fit(*map(lazily, data)), clone(model).fit(*data))


@pytest.mark.parametrize(
    "parameters",
    [
        {"max_depth": 5},
        {"max_features": 2, "min_samples_leaf": 5},
        {"bootstrap": False, "max_features": 2, "max_depth": 8},
        {"max_samples": 0.3, "max_leaf_nodes": 30, "ccp_alpha": 0.01},
        {"max_samples": 3},  # some blocks get no row
    ],
    ids=str,
)
def test_the_local_forest_is_reproduced(parameters):
    check(RandomForestRegressor(**FEW, **parameters), *numbers(30_000))


@pytest.mark.parametrize("bootstraps", [True, False])
@pytest.mark.parametrize("class_weight", [None, "balanced", "balanced_subsample", {0: 3.0}])
def test_weights_and_class_weights(class_weight, bootstraps):
    X, y = numbers(20_000)
    weight = np.random.default_rng(0).integers(4, size=len(y)) * (np.arange(len(y)) > 12_500)
    model = RandomForestClassifier(
        **FEW, max_depth=4, class_weight=class_weight, bootstrap=bootstraps
    )
    check(model, X, np.digitize(y, [0, 2]), weight)


def test_a_raw_table():
    check(RandomForestRegressor(**FEW, max_depth=5), *mixed(), lazily=unequal_partitions)


@pytest.mark.parametrize("weighted", [False, True])
def test_a_short_table_gives_the_local_quantiles(weighted):
    X, y = numbers(3000)
    data = (X, y, np.arange(3000) % 3 * (np.arange(3000) > 500)) if weighted else (X, y)
    model = RandomForestRegressor(**FEW, min_samples_leaf=5)
    lazy, local = clone(model).fit(*map(unequal_chunks, data)), model.fit(*data)
    np.testing.assert_allclose(*(m.predict_quantiles(X, [0.1, 0.9]) for m in (lazy, local)), 1e-5)


@pytest.mark.slow
def test_a_long_table_is_calibrated_on_a_sample():
    (X, y), (rows, truth) = numbers(100_000), numbers(5000, seed=1)
    model = RandomForestRegressor(8, max_depth=6, random_state=0)
    model.fit(*(unequal_chunks(values[y.argsort()]) for values in (X, y)))
    low, high = model.predict_quantiles(rows, [0.05, 0.95]).T
    assert 0.85 < np.mean((low <= truth) & (truth <= high)) < 0.95


def test_the_data_is_read_and_binned_once(monkeypatch):
    X, y = numbers(20_000)
    reads, binned, encode = [], [], blocks.encode_block
    monkeypatch.setattr(
        blocks, "encode_block", lambda data, bins: binned.append(len(data.y)) or encode(data, bins)
    )
    lazy = da.from_array(X, (5000, 5)).map_blocks(lambda b: reads.append(len(b)) or b, meta=X[:0])
    RandomForestRegressor(**FEW, max_depth=3).fit(lazy, y)
    assert sum(reads) == sum(binned) == len(X)


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.slow
def test_a_long_table_is_drawn_in_stretches_without_bias(monkeypatch, weighted):
    monkeypatch.setattr(bootstrap, "STRETCH_ROWS", 70)
    X, y = np.arange(200.0)[:, None], np.arange(200) // 50
    weight = np.repeat([1, 3, 0, 4], 50) if weighted else None
    model = RandomForestClassifier(30, max_depth=1, random_state=0)
    drawn = []
    for rows in 30, 200:
        model.fit(da.from_array(X, (rows, 1)), y, weight)
        drawn.append([t.value[0, 0] * t.weighted_n_node_samples[0] for t in model.forest_])
    np.testing.assert_allclose(*drawn)
    np.testing.assert_allclose(np.sum(drawn[0], axis=1), 200)
    chances = np.array([1, 3, 0, 4]) / 8 if weighted else np.full(4, 0.25)
    spread = np.sqrt(200 * chances * (1 - chances))
    assert (abs(np.mean(drawn[0], axis=0) - 200 * chances) <= 4 * spread / np.sqrt(30)).all()
    np.testing.assert_allclose(np.std(drawn[0], axis=0), spread, 0.4)
    assert not hasattr(model, "estimators_samples_")


def unreadable():
    def fail(block):
        raise AssertionError("The data was read.")

    return da.zeros((100, 2), chunks=50).map_blocks(fail, meta=np.zeros((0, 2)))


@pytest.mark.parametrize(
    ("model", "name"),
    [
        (ExtraTreesClassifier(), "ExtraTreesClassifier"),
        (RandomForestClassifier(oob_score=True), "oob_score"),
        (RandomForestClassifier(oob_importances=True), "oob_importances"),
        (RandomForestClassifier(warm_start=True), "warm_start"),
        (RandomForestRegressor(criterion="absolute_error"), "criterion"),
    ],
)
def test_what_cannot_work_is_refused_before_reading(model, name):
    with pytest.raises(ValueError, match=f"{name}.*Dask"):
        model.fit(unreadable(), np.arange(100) % 2)


@pytest.mark.parametrize("n_outputs", [1, 2])
@pytest.mark.parametrize("kind", [RandomForestClassifier, ExtraTreesRegressor])
def test_predictions_are_lazy_and_as_in_memory(kind, n_outputs):
    frame, y = mixed(600)
    y = pd.DataFrame({"sales": y.round(), "high": y > 1}).iloc[:, :n_outputs].astype(int).squeeze()
    calls = [("predict",), ("apply",)]
    if kind is RandomForestClassifier:
        calls += [("predict_proba",), ("predict_log_proba",)]
    else:
        calls += [("predict_quantiles", [0.1, 0.5, 0.9]), ("predict_quantiles", 0.5)]
    for X, lazily in (frame, unequal_partitions), (numbers(600)[0], unequal_chunks):
        model = kind(**FEW).fit(X, y)
        for method, *arguments in calls:
            found, expected = (getattr(model, method)(rows, *arguments) for rows in (lazily(X), X))
            pairs = (
                zip(found, expected, strict=True) if type(found) is list else [(found, expected)]
            )
            for lazy, array in pairs:
                assert dask.is_dask_collection(lazy)
                assert not isinstance(lazy, da.Array) or lazy.shape == array.shape
                np.testing.assert_array_equal(
                    np.asarray(lazy.compute()).reshape(array.shape), array
                )
        assert model.score(lazily(X), y[::-1]) == pytest.approx(model.score(X, y[::-1]))


def test_a_frame_of_quantiles_is_labelled_with_them():
    frame, y = mixed(600)
    model = RandomForestRegressor(**FEW).fit(frame, y)
    lazy = model.predict_quantiles(unequal_partitions(frame), [0.05, 0.95])
    assert list(lazy.columns) == list(lazy.compute().columns) == [0.05, 0.95]


@pytest.mark.slow
@pytest.mark.parametrize("fits_in_memory", [True, False])
def test_on_a_cluster(tmp_path, monkeypatch, fits_in_memory):
    monkeypatch.setattr(Workers, "can_hold", lambda self, n_bytes: fits_in_memory)
    X, y = numbers()
    y, weight = np.digitize(y, [0, 2]), np.arange(len(y)) % 3
    model = RandomForestClassifier(**FEW, max_depth=6, class_weight="balanced_subsample")
    with (
        LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address="127.0.0.1:0",
            scheduler_kwargs={"dashboard": False},
            local_directory=tmp_path,
        ) as cluster,
        Client(cluster),
    ):
        model.fit(*map(unequal_chunks, (X, y, weight)))
        fractions = model.predict_proba(unequal_chunks(X)).compute()
    assert_same_forest(model, clone(model).fit(X, y, weight))
    np.testing.assert_array_equal(fractions, model.predict_proba(X))
