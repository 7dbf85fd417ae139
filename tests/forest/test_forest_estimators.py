"""The forests as scikit-learn's users know them."""

import copy
import pickle

import numpy as np
import pytest
import scipy.sparse
import sklearn.ensemble
from forest_tables import CLASSIFIERS, KINDS, REGRESSORS, assert_same_forest, numbers, raw, values
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.feature_selection import SelectFromModel
from sklearn.inspection import partial_dependence
from sklearn.model_selection import GridSearchCV
from sklearn.utils.estimator_checks import check_estimator

import flatcart
from flatcart import ExtraTreesClassifier, RandomForestClassifier, RandomForestRegressor


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("kind", KINDS)
def test_check_estimator(kind):
    results = check_estimator(kind(5), on_fail=None)
    failed = {r["check_name"]: r["exception"] for r in results if r["status"] == "failed"}
    # A weight is a chance in the draw, which repeating a row is not. scikit-learn's fail these too.
    excused = "check_sample_weight_equivalence" if kind().bootstrap else "nothing"
    assert len(results) > 40
    assert {name: error for name, error in failed.items() if not name.startswith(excused)} == {}


@pytest.mark.parametrize("kind", KINDS)
def test_parameters_defaults_and_attributes_are_scikit_learns(kind):
    peer = getattr(sklearn.ensemble, kind.__name__)
    assert getattr(flatcart.ensemble, kind.__name__) is kind
    theirs = peer().get_params()
    theirs.pop("categorical_features", None)
    assert theirs.items() <= kind().get_params().items()
    ours, theirs = (k(30, bootstrap=True, oob_score=True).fit(*numbers(kind)) for k in (kind, peer))
    public = {name for name in dir(theirs) if name[0] != "_" and hasattr(theirs, name)}
    assert {name for name in public if not hasattr(ours, name)} <= {"class_weight"} - set(
        vars(ours)
    )
    for name in "oob_prediction_", "oob_decision_function_", "feature_importances_":
        assert np.shape(getattr(ours, name, None)) == np.shape(getattr(theirs, name, None))


@pytest.mark.parametrize("kind", [RandomForestClassifier, RandomForestRegressor])
def test_help_names_every_parameter(kind):
    assert [name for name in kind().get_params() if name not in kind.__doc__] == []


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("table", [numbers, raw])
def test_the_forest_is_the_mean_of_its_trees(kind, table):
    model, (X, _) = kind(7, min_samples_leaf=2).fit(*table(kind)), table(kind, seed=1)
    assert_allclose(values(model, X), np.mean([values(tree, X) for tree in model], axis=0))
    assert_array_equal(model.apply(X).T, [tree.apply(X) for tree in model])
    importances = np.mean([tree.feature_importances_ for tree in model], axis=0)
    assert_allclose(model.feature_importances_, importances)
    paths, starts = model.decision_path(X)
    assert len(starts) == 8 and starts[-1] == paths.shape[1]
    assert (paths[:, starts[3] : starts[4]] != model[3].decision_path(X)).nnz == 0
    if kind in CLASSIFIERS:
        assert_array_equal(model.predict(X), model.classes_[values(model, X).argmax(axis=1)])
        assert_allclose(np.exp(model.predict_log_proba(X)), values(model, X))


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.slow
def test_a_seed_gives_the_same_results_on_any_threads(kind):
    X, y = raw(kind, 3000)
    options = {"bootstrap": True, "oob_score": True, "oob_importances": True, "random_state": 3}
    weight = np.random.default_rng(0).uniform(1, 2, len(y))
    first, second = (kind(60, n_jobs=n, **options).fit(X, y, weight) for n in (1, 2))
    assert_same_forest(first, second, X)
    assert_same_forest(first, pickle.loads(pickle.dumps(first)), X)
    assert_same_forest(first, copy.deepcopy(first), X)


def test_without_a_seed_numpy_governs_the_draws():
    X, y = numbers(RandomForestRegressor)
    np.random.seed(0)
    first, second = (RandomForestRegressor(3).fit(X, y) for _ in range(2))
    assert (first.predict(X) != second.predict(X)).any()
    np.random.seed(0)
    assert_same_forest(first, RandomForestRegressor(3).fit(X, y), X)


@pytest.mark.parametrize("kind", KINDS)
def test_sparse_rows_give_the_dense_forest(kind):
    X, y = numbers(kind)
    X[abs(X) < 0.8] = 0
    options = {"bootstrap": True, "oob_score": True, "oob_importances": True, "random_state": 0}
    dense, sparse = (kind(30, **options).fit(x, y) for x in (X, scipy.sparse.csc_array(X)))
    assert_same_forest(dense, sparse, scipy.sparse.csr_array(X))


def test_several_outputs():
    X, y = numbers(RandomForestClassifier)
    labels = np.column_stack([np.array(["a", "b", "c"])[y], np.where(X[:, 2] > 0, "yes", "no")])
    model = RandomForestClassifier(40, oob_score=True, random_state=0).fit(X, labels)
    assert [each.shape for each in model.predict_proba(X)] == [(300, 3), (300, 2)]
    assert (model.predict(X) == labels).mean() > 0.99 and model.score(X, labels) > 0.99
    assert model.oob_decision_function_.shape == (300, 3, 2) and 0.6 < model.oob_score_ < 0.99
    model = RandomForestRegressor(40, oob_score=True, random_state=0).fit(X, X[:, :2])
    assert model.predict(X).shape == model.oob_prediction_.shape == (300, 2)


def test_a_record_with_a_gap_and_an_unseen_level():
    model = RandomForestClassifier(20, random_state=0).fit(*raw(RandomForestClassifier))
    assert model.predict({"size": 2.5, "town": "Bodø", "day": None}).tolist() == ["top"]
    assert model.feature_names_in_.tolist() == ["size", "town", "day"]
    assert model.is_categorical_.tolist() == [False, True, False]


@pytest.mark.parametrize("kind", REGRESSORS)
def test_monotonic_constraints_hold(kind):
    X, y = numbers(kind)
    model = kind(10, monotonic_cst=[1, 0, 0, 0, 0]).fit(X, y)
    assert (model.predict(X + np.array([0.1, 0, 0, 0, 0])) >= model.predict(X)).all()


def test_each_tree_is_pruned():
    X, y = numbers(RandomForestRegressor)
    full, pruned = (
        RandomForestRegressor(4, ccp_alpha=a, random_state=0).fit(X, y) for a in (0, 0.05)
    )
    for big, small in zip(full, pruned, strict=True):
        assert_array_equal(big.prune(0.05).tree_.threshold, small.tree_.threshold)
        assert 1 < small.get_n_leaves() < 30


def test_in_scikit_learns_tools():
    X, y = numbers(RandomForestRegressor)
    model = RandomForestRegressor(10, random_state=0)
    assert GridSearchCV(model, {"max_depth": [1, 6]}, cv=2).fit(X, y).best_params_["max_depth"] == 6
    assert SelectFromModel(model, threshold=0.08).fit(X, y).get_support(True).tolist() == [0, 1]
    curve = partial_dependence(model.fit(X, y), X, [0], grid_resolution=4)["average"][0]
    assert (np.diff(curve) > 0).all()


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"n_estimators": 0}, "'n_estimators' parameter"),
        ({"n_estimators": 2.0}, "'n_estimators' parameter"),
        ({"bootstrap": "no"}, "'bootstrap' parameter"),
        ({"oob_score": "accuracy"}, "'oob_score' parameter"),
        ({"max_samples": 0}, "'max_samples' parameter"),
        ({"max_samples": 1e12}, "draws a tree, but the limit"),
        ({"max_samples": 0.5, "bootstrap": False}, "max_samples is only available if bootstrap"),
        ({"oob_score": True, "bootstrap": False}, "oob_score is only available if bootstrap"),
        ({"oob_importances": True, "bootstrap": False}, "oob_importances is only available"),
        ({"class_weight": "even"}, "'balanced', 'balanced_subsample'"),
        ({"ccp_alpha": -1}, "'ccp_alpha' parameter"),
        ({"criterion": "poisson"}, "'criterion' parameter"),
        ({"oob_score": lambda *_: int("x")}, "invalid literal"),
    ],
)
def test_a_failed_fit_leaves_the_model_whole(parameters, message):
    X, y = numbers(RandomForestClassifier)
    model = RandomForestClassifier(40, random_state=0).fit(X, y)
    earlier = copy.deepcopy(model)
    with pytest.raises(ValueError, match=message):
        model.set_params(**parameters).fit(X[:, :2], y > 0)
    assert_same_forest(model, earlier, X)


@pytest.mark.parametrize("kind", KINDS)
def test_infinity_is_refused_by_its_column_even_in_a_row_that_no_tree_draws(kind):
    X, y = raw(kind)
    X.loc[7, "size"] = np.inf
    with pytest.raises(ValueError, match="infinity in column 'size'"):
        kind(1, bootstrap=True, max_samples=2, random_state=0).fit(X, y)


def test_before_a_fit():
    model = ExtraTreesClassifier()
    assert model and not hasattr(model, "estimators_") and not hasattr(model, "oob_score_")
    for use in len, list, lambda m: m.predict([[0]]), lambda m: m.estimators_samples_:
        with pytest.raises(ValueError, match="not fitted"):
            use(model)


def test_progress_bar(capsys):
    pytest.importorskip("tqdm")
    RandomForestRegressor(5, verbose=2).fit(*numbers(RandomForestRegressor))
    assert "Growing the forest: 100%" in capsys.readouterr().err
