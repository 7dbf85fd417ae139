import pickle

import numpy as np
import pandas as pd
import pytest
from export.export_cases import ORIGINS, decimal_case
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import ensemble
from sklearn import tree as sk
from sklearn.datasets import load_diabetes, load_iris, make_classification
from sklearn.exceptions import NotFittedError

import flatcart
from flatcart import DecisionTreeClassifier, DecisionTreeRegressor, from_sklearn, to_sklearn

HAS_CATEGORIES = "categorical_features" in sk.DecisionTreeRegressor().get_params()
needs_categories = pytest.mark.skipif(not HAS_CATEGORIES, reason="needs scikit-learn 1.10")
pytestmark = pytest.mark.filterwarnings("error::UserWarning")


def numeric_data(n_outputs=1):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(400, 4)) * [1, 1e-3, 1e6, 1]
    y = X[:, :1] + X[:, 3:] ** 2 + rng.normal(size=(400, n_outputs))
    X[rng.random(X.shape) < 0.1] = np.nan
    y[np.isnan(X[:, 1])] += 3
    return X, y.squeeze()


def mixed_frame(n_rows, seed, letters="abcdefgh"):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "x": rng.normal(size=n_rows).astype(np.float32),
            "letter": pd.Categorical(rng.choice(list(letters), n_rows)),
            "code": pd.Categorical(rng.integers(0, 70, n_rows) * 3),
        }
    )
    y = frame.x + frame.letter.isin(list("adh")) + frame.code.astype(int) % 2
    return frame.mask(rng.random(frame.shape) < 0.1), y.to_numpy()


def around_thresholds(X, tree):
    """Rows with a value at and beside each float32, and each rounding boundary, of a split."""
    rows = []
    # Older versions' decision_path sends missing values another way than their apply.
    leaves, visitors = tree.apply(X.astype(np.float32)), np.zeros(tree.node_count, int)
    visitors[leaves] = np.arange(len(X))
    for node in np.flatnonzero(tree.children_left >= 0)[::-1]:
        visitors[node] = visitors[tree.children_left[node]]
    for node in np.flatnonzero((tree.children_left >= 0) & np.isfinite(tree.threshold)):
        near = np.float32(tree.threshold[node])
        grid = np.array([np.nextafter(near, -np.inf), near, np.nextafter(near, np.inf)], float)
        points = np.r_[grid, (grid[1:] + grid[:-1]) / 2, tree.threshold[node]]
        values = np.r_[points, np.nextafter(points, np.inf), np.nextafter(points, -np.inf)]
        block = np.tile(X[visitors[node]], (len(values), 1))
        block[:, tree.feature[node]] = values
        rows.append(block)
    return np.vstack([X, *rows])


@pytest.mark.parametrize("n_outputs", [1, 2])
@pytest.mark.parametrize(
    "params", [{}, {"max_leaf_nodes": 30}, {"splitter": "random"}, {"ccp_alpha": 0.005}]
)
@pytest.mark.parametrize("kind", [sk.DecisionTreeRegressor, sk.DecisionTreeClassifier])
def test_import_predicts_exactly_on_float64(kind, params, n_outputs):
    X, y = numeric_data(n_outputs)
    if kind is sk.DecisionTreeClassifier:
        y = np.array(["low", "mid", "high"])[np.digitize(y, [0, 2])]
    original = kind(random_state=0, **params).fit(X, y)
    model = from_sklearn(original)
    rows = around_thresholds(X, original.tree_)
    assert_array_equal(model.predict(rows), original.predict(rows))
    if kind is sk.DecisionTreeClassifier:
        assert_array_equal(model.predict_proba(rows), original.predict_proba(rows))
    if "max_leaf_nodes" not in params:
        assert_array_equal(model.apply(rows), original.apply(rows))
    assert_allclose(model.feature_importances_, original.feature_importances_, atol=1e-12)
    assert model.get_params().items() >= params.items()


@pytest.mark.parametrize("n_outputs", [1, 2])
@pytest.mark.parametrize("kind", [DecisionTreeRegressor, DecisionTreeClassifier])
def test_export_matches_on_float32(kind, n_outputs):
    X, y = numeric_data(n_outputs)
    model = kind().fit(X, y if kind is DecisionTreeRegressor else np.digitize(y, [0, 2]))
    exported = pickle.loads(pickle.dumps(to_sklearn(model)))
    rows = around_thresholds(X, exported.tree_).astype(np.float32)
    assert_array_equal(exported.predict(rows), model.predict(rows))
    assert_array_equal(exported.apply(rows), model.apply(rows))
    assert_array_equal(from_sklearn(exported).predict(rows), model.predict(rows))
    assert exported.get_depth() == model.get_depth()


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize("origin", ORIGINS)
def test_export_matches_on_rows_that_lie_on_thresholds(origin, dtype):
    model, _, rows = decimal_case(origin, dtype)
    told = origin == "earlier release" and dtype is np.float32
    assert_array_equal(to_sklearn(model, float32_data=told).apply(rows), model.apply(rows))


FINE_COLUMNS = {
    "unix seconds": lambda rng, n: rng.integers(1_700_000_000, 1_730_000_000, n),
    "unix milliseconds": lambda rng, n: rng.integers(1_700 * 10**9, 1_730 * 10**9, n),
    "unix fractions": lambda rng, n: rng.uniform(1.70e9, 1.73e9, n),
    "identifiers": lambda rng, n: 40_000_000 + rng.permutation(n),
    "long identifiers": lambda rng, n: 10**15 + rng.permutation(n),
    "prices": lambda rng, n: rng.uniform(1e6, 9e6, n).round(2),
    "latitudes": lambda rng, n: rng.uniform(59.90, 59.92, n).round(6),
    "finer latitudes": lambda rng, n: rng.uniform(59, 60, n).round(7),
    "offset": lambda rng, n: rng.normal(1e5, 1, n),
    "huge": lambda rng, n: rng.normal(size=n) * 1e60,
    "tiny": lambda rng, n: rng.normal(size=n) * 1e-60,
}


@pytest.mark.parametrize("name", FINE_COLUMNS)
def test_export_refuses_a_column_that_float32_is_too_coarse_for(name):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"plain": rng.integers(0, 3, 2000), name: FINE_COLUMNS[name](rng, 2000)})
    model = DecisionTreeRegressor().fit(X, rng.normal(size=2000))
    with pytest.raises(ValueError, match=f"too coarse for column '{name}'"):
        to_sklearn(model)
    assert to_sklearn(model, float32_data=True).get_n_leaves() == model.get_n_leaves()


DENSE_COLUMNS = {
    "dates as integers": lambda rng, n: 20240000 + rng.integers(1, 13, n) * 100 + rng.choice(28, n),
    "latitudes": FINE_COLUMNS["latitudes"],
    "offset": FINE_COLUMNS["offset"],
    "small offset": lambda rng, n: rng.normal(1000, 1, n),
}


@pytest.mark.parametrize("splitter", ["best", "random"])
@pytest.mark.parametrize("n_rows", [10, 100, 1000])
@pytest.mark.parametrize("name", DENSE_COLUMNS)
def test_export_agrees_on_new_rows_or_refuses(name, n_rows, splitter):
    for seed in range(5):
        rng = np.random.default_rng(seed)
        X, rows = (DENSE_COLUMNS[name](rng, n)[:, None] for n in (n_rows, 10_000))
        model = DecisionTreeRegressor(splitter=splitter, random_state=seed)
        model.fit(X, rng.normal(size=n_rows))
        try:
            exported = to_sklearn(model)
        except ValueError as error:
            assert "too coarse for column 0" in str(error)
        else:
            assert (exported.apply(rows) != model.apply(rows)).mean() < 0.002


@pytest.mark.parametrize(
    "values",
    [
        1700000011 + np.arange(2),
        1700000011 + np.arange(100) / 7,
        10**15 + np.arange(100),
        1234567.01 + np.arange(100),
    ],
)
def test_export_refuses_even_a_stump(values):
    model = DecisionTreeRegressor(max_depth=1).fit(values[:, None], np.arange(len(values)))
    with pytest.raises(ValueError, match="too coarse for column 0"):
        to_sklearn(model)


def test_export_takes_a_large_code_for_missing():
    X = np.repeat([3, 40, 999_999_999], 30)[:, None]
    model = DecisionTreeRegressor(max_depth=1).fit(X, X[:, 0] > 100)
    assert_array_equal(to_sklearn(model).predict(X), model.predict(X))


@pytest.mark.parametrize("max_depth", [1, 4, None])
@pytest.mark.parametrize("name", [name for name in FINE_COLUMNS if name not in ("huge", "tiny")])
def test_export_takes_any_float32_data(name, max_depth):
    rng = np.random.default_rng(0)
    X = FINE_COLUMNS[name](rng, 2000).astype(np.float32)[:, None]
    model = DecisionTreeRegressor(max_depth=max_depth).fit(X, rng.normal(size=2000))
    assert_array_equal(to_sklearn(model).apply(X), model.apply(X))


@pytest.mark.parametrize("max_depth", [1, None])
@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_export_takes_full_precision_data(dtype, max_depth):
    X, y = make_classification(20_000, flip_y=0.2, scale=np.logspace(-3, 9, 20), random_state=0)
    X = X.astype(dtype)
    model = DecisionTreeClassifier(max_depth=max_depth).fit(X, y)
    assert (to_sklearn(model).apply(X) == model.apply(X)).mean() > 0.999


@needs_categories
@pytest.mark.parametrize("splitter", ["best", "random"])
def test_import_of_categorical_splits(splitter):
    original = sk.DecisionTreeRegressor(
        categorical_features="from_dtype", splitter=splitter, random_state=0
    ).fit(*mixed_frame(600, 0))
    rows, _ = mixed_frame(2000, 1, "abcdefghAZ")
    assert_array_equal(from_sklearn(original).predict(rows), original.predict(rows))


@needs_categories
def test_export_of_categorical_splits():
    frame, y = mixed_frame(600, 0)
    model = DecisionTreeClassifier().fit(frame, np.digitize(y, [0, 1]))
    rows, _ = mixed_frame(2000, 1, "abcdefghz")
    with pytest.raises(ValueError, match=r"splits column '\w+' by category.*shap"):
        to_sklearn(model)
    exported = to_sklearn(model, categorical_splits=True)
    assert_array_equal(exported.predict_proba(rows), model.predict_proba(rows))
    codes = frame[["x", "code"]].to_numpy(float)
    model = DecisionTreeRegressor(categorical_features=[1]).fit(codes, y)
    exported = to_sklearn(model, categorical_splits=True)
    assert_array_equal(exported.predict(codes), model.predict(codes))


@needs_categories
def test_export_matches_every_spelling_of_training():
    frame = pd.DataFrame({"town": ["Oslo", "OSLO", " Oslo", "Nice", "nice", "Cork", None]})
    model = DecisionTreeRegressor().fit(frame, [1, 1, 1, 2, 2, 3, 4])
    exported = to_sklearn(model, categorical_splits=True)
    assert exported.predict(frame).tolist() == [1, 1, 1, 2, 2, 3, 4]


@pytest.mark.skipif(HAS_CATEGORIES, reason="needs scikit-learn before 1.10")
def test_export_of_categories_needs_a_newer_scikit_learn():
    with pytest.raises(ValueError, match=r"'letter'.*1\.10"):
        to_sklearn(DecisionTreeRegressor().fit(*mixed_frame(100, 0)))


@pytest.mark.parametrize(
    "column",
    [pd.date_range("2024", periods=300), pd.Categorical(range(300)), pd.cut(range(300), 3)],
    ids=["dates", "many levels", "ordered levels"],
)
def test_export_refuses_by_name(column):
    model = DecisionTreeRegressor().fit(pd.DataFrame({"odd": column}), np.arange(300))
    with pytest.raises(ValueError, match="cannot represent column 'odd'"):
        to_sklearn(model)


def test_an_exported_tree_can_be_fitted_again():
    X, y = load_diabetes(return_X_y=True, as_frame=True)
    model = DecisionTreeRegressor(monotonic_cst={"bmi": 1}, random_state=np.random.default_rng(0))
    exported = to_sklearn(model.fit(X, y)).fit(X, y)
    assert exported.monotonic_cst == [int(name == "bmi") for name in X]


@pytest.mark.parametrize("task", ["Classifier", "Regressor"])
@pytest.mark.parametrize("kind", ["DecisionTree", "DecisionTreeCV", "ExtraTree"])
def test_each_kind_maps_to_its_namesake(kind, task):
    X, y = load_iris(return_X_y=True)
    name = kind.removesuffix("CV") + task
    model = getattr(flatcart, name + "CV" * kind.endswith("CV"))(random_state=0).fit(X, y)
    exported = to_sklearn(model)
    back = from_sklearn(exported)
    assert (type(exported), type(back)) == (getattr(sk, name), getattr(flatcart, name))
    assert_array_equal(exported.predict(X), model.predict(X))
    assert_array_equal(back.predict(X), model.predict(X))


def test_import_of_a_forest_tree():
    X, y = load_iris(return_X_y=True)
    member = ensemble.ExtraTreesClassifier(2, random_state=0).fit(X, y).estimators_[0]
    assert_array_equal(from_sklearn(member).predict_proba(X), member.predict_proba(X))


def test_wrong_and_unfitted_models():
    with pytest.raises(TypeError, match="scikit-learn decision tree"):
        from_sklearn(DecisionTreeClassifier())
    with pytest.raises(TypeError, match="flatcart model"):
        to_sklearn(sk.DecisionTreeClassifier())
    with pytest.raises(NotFittedError):
        from_sklearn(sk.DecisionTreeClassifier())
    with pytest.raises(NotFittedError):
        to_sklearn(DecisionTreeClassifier())


def test_scikit_learn_prints_an_exported_tree():
    X, y = load_iris(return_X_y=True)
    text = sk.export_text(to_sklearn(DecisionTreeClassifier(max_depth=2).fit(X, y)))
    assert text.count("class:") == 3


@pytest.mark.filterwarnings("default")
def test_shap_values_add_up_to_our_prediction():
    shap = pytest.importorskip("shap")
    X, y = load_diabetes(return_X_y=True, as_frame=True)
    X = X.astype(np.float32).mask(np.random.default_rng(0).random(X.shape) < 0.05)
    model = DecisionTreeRegressor(max_depth=5).fit(X, y)
    explainer = shap.TreeExplainer(to_sklearn(model))
    assert_allclose(explainer.shap_values(X).sum(1) + explainer.expected_value, model.predict(X))


@pytest.mark.filterwarnings("default")
def test_dtreeviz_follows_our_path():
    dtreeviz = pytest.importorskip("dtreeviz")
    iris = load_iris()
    model = DecisionTreeClassifier(max_depth=3).fit(iris.data, iris.target)
    view = dtreeviz.model(
        to_sklearn(model), iris.data, iris.target, feature_names=iris.feature_names
    )
    path = [node.id for node in view.shadow_tree.predict_path(iris.data[77])]
    assert path == model.decision_path(iris.data[77:78]).indices.tolist()
    assert "petal" in view.explain_prediction_path(iris.data[77])
