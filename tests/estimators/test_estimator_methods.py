import pickle
import sys

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import metrics
from sklearn import tree as sk
from sklearn.datasets import load_diabetes, load_iris

import flatcart
from flatcart import DecisionTreeClassifier, DecisionTreeRegressor
from flatcart.schema import Schema

X, y = load_iris(return_X_y=True)
X_real, y_real = load_diabetes(return_X_y=True)


@pytest.mark.parametrize("name", flatcart.__all__)
def test_public_names_resolve(name):
    assert getattr(flatcart, name).__name__ == name


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("criterion", "squared_error"),
        ("criterion", ["gini"]),
        ("splitter", "fast"),
        ("max_depth", 0),
        ("max_depth", 2.0),
        ("min_samples_split", 1),
        ("min_samples_split", 1.5),
        ("min_samples_leaf", 1.0),
        ("min_samples_leaf", "4"),
        ("min_weight_fraction_leaf", 0.6),
        ("max_features", "auto"),
        ("max_features", 0),
        ("max_leaf_nodes", 1),
        ("min_impurity_decrease", np.nan),
        ("min_impurity_split", -1),
        ("ccp_alpha", -0.1),
        ("random_state", -1),
        ("n_jobs", 0),
        ("verbose", "yes"),
        ("class_weight", "even"),
        ("class_weight", {0: -1}),
        ("class_weight", {"0": 2}),
        ("class_weight", {0: 0, 1: 0, 2: 0}),
        ("monotonic_cst", [1, 0]),
        ("monotonic_cst", [2, 0, 0, 0]),
        ("monotonic_cst", [1, 0, 0, 0]),  # three classes
        ("categorical_features", "auto"),
        ("categorical_features", [4]),
        ("categorical_features", [True]),
        ("categorical_features", ["petal"]),
        ("categorical_features", [0.5]),
    ],
)
def test_a_bad_parameter_is_named_and_leaves_the_model_whole(name, value):
    model = DecisionTreeClassifier().fit(X, y)
    with pytest.raises(ValueError, match=name):
        model.set_params(**{name: value}).fit(X[::-1], y)
    assert model.set_params(n_jobs=None).score(X, y) == 1


@pytest.mark.parametrize(
    "params",
    [
        {"max_depth": np.int64(3)},
        {"min_samples_split": 0.2},
        {"min_samples_split": 1.0},
        {"min_samples_leaf": 0.05},
        {"min_samples_leaf": 10**12},
        {"min_weight_fraction_leaf": 0.1},
        {"min_impurity_decrease": 40},
        {"max_leaf_nodes": 9},
        {"ccp_alpha": 80.0},
        {"criterion": "poisson", "max_depth": 3},
        {"criterion": "absolute_error", "max_depth": 2},
        {"monotonic_cst": [0, 0, -1, 1, 0, 0, 0, 0, 1, 0], "max_depth": 3},
    ],
    ids=str,
)
def test_parameters_mean_what_they_do_in_scikit_learn(params):
    weight = np.random.default_rng(0).uniform(0.5, 2, len(y_real))
    ours, theirs = (
        kind(**params).fit(X_real.astype(np.float32), y_real, weight).predict(X_real)
        for kind in (DecisionTreeRegressor, sk.DecisionTreeRegressor)
    )
    assert_allclose(ours, theirs)


@pytest.mark.parametrize("value", [None, "sqrt", "log2", 0.35, 4])
def test_max_features(value):
    ours, theirs = (
        kind(max_features=value, max_depth=1).fit(X_real, y_real).max_features_
        for kind in (DecisionTreeRegressor, sk.DecisionTreeRegressor)
    )
    assert ours == theirs


@pytest.mark.parametrize("params", [{"max_features": 2}, {"splitter": "random"}], ids=str)
def test_randomness_follows_the_seed(params):
    def grown(random_state):
        model = DecisionTreeRegressor(random_state=random_state, **params).fit(X_real, y_real)
        return model.tree_.threshold.tobytes()

    assert grown(None) != grown(None)
    assert grown(1) == grown(1) != grown(2)
    for source in (np.random.RandomState, np.random.default_rng):
        assert grown(source(3)) == grown(source(3))


def test_monotonic_constraint_by_name_raises_the_second_class():
    frame = pd.DataFrame({"x": np.arange(100)})
    noisy = np.random.default_rng(0).random(100) < frame.x / 100
    chance = DecisionTreeClassifier(monotonic_cst={"x": 1}).fit(frame, noisy).predict_proba(frame)
    assert np.diff(chance[:, 1]).min() >= 0 and chance[-1, 1] > chance[0, 1]
    with pytest.raises(ValueError, match=r"'x'.*categorical"):
        DecisionTreeClassifier(monotonic_cst=[1], categorical_features=["x"]).fit(frame, noisy)


@pytest.mark.parametrize("n_rows", [1, 150])
def test_probabilities_of_several_outputs(n_rows):
    labels = pd.DataFrame({"species": np.array(list("abc"))[y], "wide": X[:, 1] > 3})
    model = DecisionTreeClassifier().fit(X, labels)
    assert model.n_classes_.tolist() == [3, 2] and model.n_outputs_ == 2
    assert model.predict(X[:n_rows]).tolist() == labels[:n_rows].to_numpy().tolist()
    for chance, log in zip(
        model.predict_proba(X[:n_rows]), model.predict_log_proba(X[:n_rows]), strict=True
    ):
        assert_allclose(chance.sum(axis=1), 1)
        assert_allclose(np.exp(log), chance)
    assert model.schema_.output_names == ("species", "wide")


def test_scores_are_scikit_learns():
    weight = np.arange(150.0)
    labels = np.c_[y, y > 0]
    model = DecisionTreeClassifier(max_depth=2).fit(X, labels)
    expected = np.average((model.predict(X) == labels).all(axis=1), weights=weight)
    assert model.score(X, labels, weight) == pytest.approx(expected)
    values = np.c_[X[:, 0], np.full(150, 0.5), y]
    model = DecisionTreeRegressor(max_depth=2).fit(X, values)
    expected = metrics.r2_score(values, model.predict(X), sample_weight=weight)
    assert model.score(X, values, weight) == pytest.approx(expected)


def test_score_counts_a_new_label_as_wrong_and_refuses_another_type():
    model = DecisionTreeClassifier().fit(X, y)
    assert model.score(X[:4], [0, 0, 0, 7]) == 0.75
    with pytest.raises(ValueError, match="another type"):
        model.score(X, y.astype(str))


def test_prune_matches_a_refit_and_keeps_the_original():
    model = DecisionTreeRegressor().fit(X_real, y_real)
    path = model.cost_complexity_pruning_path(X_real, y_real)
    pruned = model.prune(path.ccp_alphas[-5])
    refit = DecisionTreeRegressor(**pruned.get_params()).fit(X_real, y_real)
    assert_array_equal(pruned.apply(X_real), refit.apply(X_real))
    assert pruned.get_n_leaves() < 20 < model.get_n_leaves() and model.ccp_alpha == 0


@pytest.mark.parametrize(
    "use",
    [
        lambda model: model.predict(X),
        lambda model: model.apply(X),
        lambda model: model.score(X, y),
        lambda model: model.get_depth(),
        lambda model: model.prune(0.1),
        lambda model: model.feature_importances_,
    ],
)
def test_use_before_fit(use):
    with pytest.raises(ValueError, match="not fitted"):
        use(DecisionTreeClassifier())


def test_a_refit_forgets_the_earlier_columns():
    model = DecisionTreeClassifier().fit(pd.DataFrame(X, columns=list("abcd")), y)
    assert model.feature_names_in_.tolist() == list("abcd")
    assert not hasattr(model.fit(X[:, :2], y), "feature_names_in_")
    assert model.n_features_in_ == 2


@pytest.mark.parametrize(
    "damage", [{"classes_": np.arange(2)}, {"schema_": Schema(2)}, {"tree_": None}], ids=str
)
def test_unpickling_checks_that_the_parts_agree(damage):
    model = DecisionTreeClassifier().fit(X, y)
    vars(model).update(damage)
    with pytest.raises(ValueError, match="damaged"):
        pickle.loads(pickle.dumps(model))


def test_repr_and_notebook_view():
    model = DecisionTreeClassifier(max_depth=2, criterion="entropy")
    assert repr(model) == "DecisionTreeClassifier(criterion='entropy', max_depth=2)"
    assert model._repr_html_() is None
    assert "petal" in model.fit(*load_iris(return_X_y=True, as_frame=True))._repr_html_()


def test_progress_bar(capsys, monkeypatch):
    DecisionTreeClassifier(verbose=True).fit(X, y)
    assert "100%" in capsys.readouterr().err
    monkeypatch.setitem(sys.modules, "tqdm.auto", None)
    with pytest.raises(ImportError, match=r"flatcart\[progress\]"):
        DecisionTreeClassifier(verbose=True).fit(X, y)


@pytest.mark.parametrize("kind", [DecisionTreeClassifier, DecisionTreeRegressor])
@pytest.mark.parametrize("dtype", [int, float])
def test_score_matches_outputs_by_name(kind, dtype):
    outputs = pd.DataFrame({"a": y, "b": (2 - y).astype(dtype)})
    assert kind().fit(X, outputs).score(X, outputs[["b", "a"]]) == 1


def test_outputs_of_different_types_keep_their_labels():
    days = pd.to_datetime(y, unit="D").astype("M8[ns]")
    predicted = DecisionTreeClassifier().fit(X, pd.DataFrame({"a": y, "b": days})).predict(X)
    assert list(predicted[-1]) == [2, days[-1]]
    numbers = pd.DataFrame({"a": y, "b": y * 1.0})
    assert DecisionTreeClassifier().fit(X, numbers).predict(X).dtype == float
