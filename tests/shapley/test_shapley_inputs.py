"""What `shap_values` takes and refuses, and what its result shows."""

import _thread
import pickle
import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, date, datetime, timedelta
from unittest.mock import Mock

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from numpy.testing import assert_allclose, assert_array_equal
from shapley_oracle import brute_force

from flatcart import (
    DecisionTreeClassifier,
    DecisionTreeRegressor,
    RandomForestRegressor,
    shap_values,
)
from flatcart._engine.shapley import explainer


@pytest.fixture(scope="module")
def loans():
    rng, n = np.random.default_rng(0), 300
    grades = ["low", "mid", "high"]
    frame = pd.DataFrame(
        {
            "income": rng.integers(100, 999, n).astype(np.float32) / np.float32(10),
            "city": rng.choice(["Oslo", "Rome", "Lima", None], n),
            "grade": pd.Categorical(rng.choice(grades, n), grades, ordered=True),
            "owner": rng.random(n) < 0.5,
            "since": pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(0, 999, n), "D"),
        }
    )
    risk = frame.grade.cat.codes + frame.owner + (frame.city == "Oslo") + frame.income / 50
    y = np.where(risk + (frame.since > "2021") > 3.5, "bad", "good")
    model = DecisionTreeClassifier(max_depth=5, random_state=0).fit(frame, y)
    frame.loc[0] = np.float32(12.5), "Paris", "high", True, pd.Timestamp("2021-07-02")
    frame.loc[1] = np.nan, None, None, False, pd.NaT
    return model, frame


def test_a_raw_frame(loans):
    model, frame = loans
    result = shap_values(model, frame)
    assert_allclose(result.values[:3], brute_force(model, frame[:3])[0], 0, 1e-14)
    assert_allclose(result.values.sum(1) + result.base_values, model.predict_proba(frame), 0, 1e-14)
    assert (result.feature_names, result.output_names) == (list(frame), ["bad", "good"])
    assert result.data[0].tolist() == [12.5, "Paris", "high", True, datetime(2021, 7, 2)]
    assert result.data[1, 1:].tolist() == [None, None, False, None]
    assert_array_equal(pickle.loads(pickle.dumps(result)).values, result.values)


def test_other_orders_and_containers_give_the_same(loans):
    model, frame = loans
    whole, backwards = shap_values(model, frame), frame[frame.columns[::-1]].assign(extra=1)
    for X in backwards[:1], backwards.iloc[0], backwards.iloc[0].to_dict():
        result = shap_values(model, X)
        assert_array_equal(result.values, whole.values[:1])
        assert result.data.tolist() == whole.data[:1].tolist()
    assert shap_values(model, frame[:0]).values.shape == (0, 5, 2)


def test_times_are_given_back():
    columns = {
        "day": [date(2020, 2, 29), date(1969, 1, 1)],
        "at": [datetime(2020, 1, 1, 5, 30, tzinfo=UTC), None],
        "wait": [timedelta(hours=-3), timedelta(days=2)],
    }
    result = shap_values(DecisionTreeRegressor().fit(columns, [0, 1]), columns)
    assert result.data.T.tolist() == list(columns.values())


@pytest.mark.parametrize("n_rows", [1, 100])
def test_float32_goes_where_predict_sends_it(n_rows):
    model = DecisionTreeRegressor().fit(np.arange(1, 10)[:, None] / 10, np.arange(9))
    X = np.resize(np.float32([0.15, 0.25, 0.35, 0.55, 0.85]), (n_rows, 1))
    assert (model.predict(X) != model.predict(X.astype(np.float64))).any()
    result = shap_values(model, X)
    assert_allclose(result.values[:, 0] + result.base_values, model.predict(X), 0, 1e-14)


def test_sparse_and_strided_rows_give_the_same():
    rng = np.random.default_rng(0)
    X = rng.integers(-3, 4, (150, 60)) * (rng.random((150, 60)) < 0.1)
    model = RandomForestRegressor(2, max_depth=6, random_state=0).fit(X, rng.random(150))
    dense = shap_values(model, X.astype(float))
    assert dense.feature_names[:2] == ["x[0]", "x[1]"] and dense.output_names is None
    for rows in scipy.sparse.csr_array(X), scipy.sparse.csc_matrix(X), np.asfortranarray(X, "i1"):
        result = shap_values(model, rows)
        assert_array_equal(result.values, dense.values)
        assert_array_equal(result.data, X)


@pytest.mark.parametrize("kind", [DecisionTreeRegressor, RandomForestRegressor])
def test_the_layout_is_kept_until_the_trees_change_and_is_never_pickled(kind, monkeypatch):
    X = np.random.default_rng(0).random((50, 3))
    model = kind(max_depth=3).fit(X, X[:, 0])
    pickled, lay_out = pickle.dumps(model), Mock(wraps=explainer.lay_out)
    monkeypatch.setattr(explainer, "lay_out", lay_out)
    for rows in X[:1], X[:1].astype(np.float32), X:
        shap_values(model, rows)
    assert lay_out.call_count == 1
    assert pickle.dumps(model) == pickled
    result = shap_values(model.fit(X, X[:, 1]), X[:1])
    assert_allclose(result.values.sum(1) + result.base_values, model.predict(X[:1]))


def test_the_layout_of_a_large_model_is_not_kept(monkeypatch):
    X, lay_out = np.random.default_rng(0).random((50, 3)), Mock(wraps=explainer.lay_out)
    for name, value in {"lay_out": lay_out, "_RUN_NODES": 10, "_MOST_KEPT_NODES": 10}.items():
        monkeypatch.setattr(explainer, name, value)
    model = DecisionTreeRegressor().fit(X, X[:, 0])
    assert_array_equal(shap_values(model, X[:1]).values, shap_values(model, X).values[:1])
    assert lay_out.call_count == 2


def test_threads_explain_single_rows_of_one_model():
    X = np.random.default_rng(0).random((200, 5))
    model = RandomForestRegressor(20, max_depth=6).fit(X, X.sum(axis=1))
    with ThreadPoolExecutor(4) as pool:
        singles = list(pool.map(lambda row: shap_values(model, row[None]).values[0], X))
    assert_array_equal(singles, shap_values(model, X).values)


def test_an_assigned_tree_of_other_columns_is_refused():
    model = DecisionTreeRegressor().fit([[0], [1]], [0, 1])
    model.tree_ = DecisionTreeRegressor().fit([[0, 0], [0, 1]], [0, 1]).tree_
    with pytest.raises(ValueError, match="read 2 columns"):
        shap_values(model, [[0]])


def test_refusals():
    X = scipy.sparse.eye(20_000, 100_000, format="csr")
    model = DecisionTreeClassifier().fit(X[:2], [0, 1])
    with pytest.raises(ValueError, match=r"4,000,000,000 Shapley values.*at most 5,368 rows"):
        shap_values(model, X)
    with pytest.raises(ValueError, match="X has 3 features"):
        shap_values(model, np.zeros((1, 3)))
    with pytest.raises(ValueError, match="not fitted"):
        shap_values(DecisionTreeClassifier(), X)
    with pytest.raises(TypeError, match="flatcart"):
        shap_values("model", X)


@pytest.mark.slow
def test_dask_is_refused_by_name():
    dask_array = pytest.importorskip("dask.array")
    with pytest.raises(TypeError, match="Dask collection"):
        shap_values(DecisionTreeRegressor().fit([[0], [1]], [0, 1]), dask_array.zeros((4, 1)))


def test_progress(loans, capsys):
    shap_values(*loans)
    assert capsys.readouterr().err == ""
    shap_values(*loans, verbose=True)
    assert "Explaining the rows: 100%" in capsys.readouterr().err


@pytest.mark.slow
@pytest.mark.parametrize("n_rows", [8, 2000])
@pytest.mark.usefixtures("hearing_ctrl_c")
def test_ctrl_c_stops_the_walk(n_rows, monkeypatch):
    rng = np.random.default_rng(0)
    X = rng.random((20_000, 10))
    model = RandomForestRegressor(12).fit(X, rng.random(20_000))
    explain_rows, first, written = explainer.explain_rows, threading.Lock(), []

    def interrupted(job, *arguments):
        if first.acquire(blocking=False):
            _thread.interrupt_main()
        while not job.stop[0]:
            pass
        explain_rows(job, *arguments)
        written.append(job.values.any())

    monkeypatch.setattr(explainer, "explain_rows", interrupted)
    monkeypatch.setattr("flatcart._engine.team._DELAYS_CTRL_C", 0)
    with pytest.raises(KeyboardInterrupt):
        shap_values(model, X[:n_rows])
    assert written and not any(written)
    assert "flatcart" not in [thread.name for thread in threading.enumerate()]


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::RuntimeWarning")  # shap's, on gaps
def test_shaps_plots_show_the_values_as_they_were_given(loans):
    shap = pytest.importorskip("shap")
    import matplotlib.pyplot as plt

    plt.switch_backend("agg")
    explanation = shap_values(*loans).to_shap()[:, :, "bad"]

    def ticks(plot, part, axis):
        plot(part, show=False)
        labels = getattr(plt.gcf().axes[0], f"get_{axis}ticklabels")()
        plt.close("all")
        return {label.get_text().strip() for label in labels}

    reasons = {"12.5 = income", "Paris = city", "high = grade", "2021-07-02 = since"}
    assert reasons < ticks(shap.plots.waterfall, explanation[0], "y")
    assert "Paris = city" in ticks(shap.plots.bar, explanation[0], "y")
    assert ticks(shap.plots.beeswarm, explanation, "y") == set(loans[1])
    assert {"Oslo", "Paris", "missing"} < ticks(shap.plots.scatter, explanation[:, "city"], "x")
    assert "2021.0" in ticks(shap.plots.scatter, explanation[:, "since"], "x")
